"""What is known about each sample: its label, group, fold and class shares."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.joining import join
from dimred_dask.data.names import (
    as_categories,
    as_names,
    as_text,
    default_label_column,
    find_column,
    names_ids,
    require_column,
    settle_spellings,
)
from dimred_dask.data.sheets import Sheet
from dimred_dask.data.tables.numerals import NotANumberError, decimal_mark, to_numbers
from dimred_dask.errors import InputError, listing

SHARE_TOLERANCE = 1e-6


def annotate(contents: Contents, request: Request) -> Contents:
    """Join the sheet and the memberships, and settle which column plays which role."""
    contents = _with_own_ids(contents, request)
    if request.sheet is not None:
        contents = _with_sheet(contents, request.sheet, request)
    if request.shares is not None:
        contents = _with_memberships(contents, request.shares, request)
    contents = _with_roles(contents, request)
    for role in ("label", "group", "fold"):
        if role in contents.roles:
            contents = _checked(contents, role, request)
    return replace(contents, notes=(*contents.notes, *_repeated_ids(contents.sample_ids)))


def _wanted(request: Request) -> dict[str, str | int]:
    options = request.options
    named = {"label": options.label_column, "group": options.group_column}
    named["fold"] = options.fold_column
    return {role: column for role, column in named.items() if column is not None}


def _own_column(contents: Contents, wanted: str | int, where: object) -> str:
    names = contents.header if contents.header and contents.samples_in == "rows" else None
    names = names or tuple(contents.columns)
    return names[require_column(wanted, names, where)]


def _with_own_ids(contents: Contents, request: Request) -> Contents:
    """Let --id-column choose among the annotations of a format that is not a table."""
    wanted, sheet = request.options.id_column, request.sheet
    if wanted is None or contents.header or (sheet is not None and not sheet.is_list):
        return contents
    name = _own_column(contents, wanted, request.path)
    ids = as_names(contents.columns[name])
    return replace(contents, sample_ids=ids, roles=contents.roles | {"id": name})


def _with_sheet(contents: Contents, sheet: Sheet, request: Request) -> Contents:
    names, roles = list(sheet.columns), {}
    for role, wanted in _wanted(request).items():
        position = None if sheet.is_list else find_column(wanted, names)
        if position is not None:
            roles[role] = names[position]
        elif not sheet.is_list and find_column(wanted, list(contents.columns)) is None:
            require_column(wanted, names, sheet.path)
    unnamed = request.options.label_column is None or sheet.is_list
    if unnamed and (usual := default_label_column(names, sheet.path)):
        roles["label"] = usual
    reserved = {roles["label"]} if "label" in roles else set()
    joined = join(sheet, contents, request, request.options.id_column, reserved)
    if unnamed and "label" not in roles:
        roles |= _only_other_column(contents, request, sheet, {*roles.values(), joined.id_column})
    ids = contents.sample_ids
    if joined.id_column is not None:
        roles["id"] = joined.id_column
        ids = as_names(joined.columns[joined.id_column]) if ids is None else ids
    return replace(
        contents,
        sample_ids=ids,
        columns=contents.columns | joined.columns,
        roles=contents.roles | roles,
        notes=(*contents.notes, *joined.notes),
    )


def _only_other_column(
    contents: Contents, request: Request, sheet: Sheet, taken: set[str | None]
) -> dict[str, str]:
    others = [name for name in sheet.columns if name not in taken]
    if len(others) == 1:
        return {"label": others[0]}
    labelled = "label" in contents.roles or default_label_column(list(contents.columns), sheet.path)
    if others and not labelled and request.shares is None:
        raise InputError(
            f"{sheet.path} has the columns {listing(others, 20)}. Say which one holds the labels "
            "with --label-column."
        )
    return {}


def _with_roles(contents: Contents, request: Request) -> Contents:
    roles, sheet = dict(contents.roles), request.sheet
    for role, wanted in _wanted(request).items():
        if sheet is None or (sheet.is_list and role != "label") or (not sheet.is_list and find_column(wanted, list(sheet.columns)) is None):
            roles[role] = _own_column(contents, wanted, request.path)
    if "label" not in roles:
        kept = [name for name in contents.columns if name not in contents.left_out]
        if usual := default_label_column(kept, request.path):
            roles["label"] = usual
    left_out = {n: why for n, why in contents.left_out.items() if n not in roles.values()}
    spare = [name for name in contents.columns if name not in {*roles.values(), *left_out}]
    spare = [name for name in spare if name in contents.header]
    left_out |= dict.fromkeys(spare, "named like the labels, which come from another column")
    return replace(contents, roles=roles, left_out=left_out)


def _checked(contents: Contents, role: str, request: Request) -> Contents:
    """Tidy a role's column. A sample may lack a label, but not a group or a fold."""
    name, sheet = contents.roles[role], request.sheet
    source = sheet.path if sheet is not None and name in sheet.columns else request.path
    where = f"Column {name!r} of {source}"
    values = as_categories(contents.columns[name])
    values = settle_spellings(values, request.options.similar_labels, where)
    empty, notes = np.flatnonzero(np.equal(values, np.array(None))), contents.notes
    if len(empty) and role != "label":
        raise InputError(
            f"{where} gives no {role} for {_some_samples(contents, empty)}. Give every sample "
            f"a {role}."
        )
    if len(empty) and contents.memberships is None:
        count = f"{len(empty):,} of {len(values):,} samples have no label"
        notes = (*notes, f"{count}: {_some_samples(contents, empty)}.")
    columns = contents.columns | {name: as_text(pa.array(values, pa.string()))}
    return replace(contents, columns=columns, notes=notes)


def _with_memberships(contents: Contents, sheet: Sheet, request: Request) -> Contents:
    numeric = {name for name in sheet.columns if not names_ids(name)} - {next(iter(sheet.columns))}
    if sheet.is_list or not numeric:
        raise InputError(f"{sheet.path} needs a header, and a column of shares for each class.")
    joined = join(sheet, contents, request, None, numeric)
    classes = [name for name in joined.columns if name != joined.id_column]
    mark = request.options.decimal or decimal_mark(
        pa.concat_arrays([joined.columns[name] for name in classes])
    )
    shares = np.empty((contents.values.shape[0], len(classes)))
    for position, name in enumerate(classes):
        try:
            shares[:, position] = np.nan_to_num(to_numbers(joined.columns[name], mark))
        except NotANumberError as error:
            sample = _some_samples(contents, np.array([error.position]))
            problem = error.advice(mark)
            raise InputError(f"{sheet.path}, {sample}, column {name!r}: {problem}.") from None
    _check_shares(shares, contents, sheet)
    return replace(
        contents,
        memberships=shares,
        membership_classes=tuple(as_categories(pa.array(classes))),
        notes=(*contents.notes, *joined.notes),
    )


def _check_shares(shares: np.ndarray, contents: Contents, sheet: Sheet) -> None:
    totals = shares.sum(axis=1)
    # The slack lets 0.333333 three times pass, whose sum is off by the tolerance plus rounding.
    off = np.abs(totals - 1) > SHARE_TOLERANCE * (1 + 1e-6)
    wrong = np.flatnonzero((off & shares.any(axis=1)) | (shares < 0).any(axis=1))
    if len(wrong):
        first = ", ".join(f"{share:g}" for share in shares[wrong[0]])
        raise InputError(
            f"{sheet.path}: the shares of {_some_samples(contents, wrong[:1])} are {first}, with "
            f"the sum {totals[wrong[0]]:.9g} ({len(wrong):,} such rows in all). Shares must be 0 "
            "or more and sum to 1; leave a row empty for an unlabelled sample."
        )


def _some_samples(contents: Contents, rows: np.ndarray) -> str:
    word = "samples" if len(rows) > 1 else "sample"
    if contents.sample_ids is not None:
        shown = listing(contents.sample_ids[rows[:8]])
    else:
        shown = ", ".join(str(row + 1) for row in rows[:8]) + " (counting from 1)"
    return f"{word} {shown}" + (f" and {len(rows) - 8:,} more" if len(rows) > 8 else "")


def _repeated_ids(ids: np.ndarray | None) -> list[str]:
    if ids is None or len(set(ids)) == len(ids):
        return []
    repeated = [name for name, count in Counter(ids).items() if count > 1]
    return [
        f"Some sample ids occur more than once: {listing(repeated)}. If these are repeated "
        "measurements, keep them in one fold with --group-column."
    ]
