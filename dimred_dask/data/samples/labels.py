"""What is known about each sample: its label, group and fold."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.features.sheet_columns import without_sheet_columns
from dimred_dask.data.missing import column_without
from dimred_dask.data.names import (
    as_categories,
    as_names,
    default_label_column,
    find_column,
    require_column,
    settle_spellings,
    some_samples,
)
from dimred_dask.data.samples.joining import join
from dimred_dask.data.samples.memberships import with_memberships
from dimred_dask.data.samples.sheets import Sheet
from dimred_dask.data.samples.subsets import only_classes, only_samples, only_where
from dimred_dask.data.tables.columns import OF_SAMPLES
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.outcome import EVENT
from dimred_dask.settings.reading import COVARIATE, WHERE

_UNLISTED = "is not in the sheet"


def annotate(contents: Contents, request: Request) -> Contents:
    """Join the sheet and the memberships, and settle which column plays which role."""
    checked = contents.roles if contents.checked and request.sheet is None else {}
    contents = _with_own_columns(contents, request)
    if request.sheet is not None:
        contents = _with_sheet(contents, request.sheet, request)
    if request.shares is not None:
        contents = with_memberships(contents, request.shares, request)
    contents = _without_codes(_with_default_labels(contents, request))
    if request.options._is_ungrouped():
        roles = {role: name for role, name in contents.roles.items() if role != "group"}
        contents = replace(contents, roles=roles)
    contents = only_where(contents, request.options.where)
    for role in ("label", "group", "fold", "batch"):
        if role in contents.roles and checked.get(role) != contents.roles[role]:
            contents = _with_tidy_column(contents, role, request)
        if role == "label":
            contents = only_classes(contents, request.options.classes)
    return contents.noting(*_repeated_ids(contents.sample_ids))


def _with_own_columns(contents: Contents, request: Request) -> Contents:
    """Give roles to the data file's columns. A sample sheet's take their place later."""
    chosen = request.roles
    ids = contents.sample_ids
    if request.options.id_column is not None and not contents.header:
        chosen["id"] = request.options.id_column
    roles = {}
    for role, wanted in chosen.items():
        if not request.has_sample_sheet:
            in_table = contents.header and contents.samples_in == "rows"
            names = contents.header if in_table else tuple(contents.columns)
            roles[role] = names[require_column(wanted, names, request.path)]
        elif (found := find_column(wanted, list(contents.columns), by_position=False)) is not None:
            roles[role] = list(contents.columns)[found]
    if "id" in roles:
        ids = as_names(contents.columns[roles["id"]])
    return replace(contents, sample_ids=ids, roles=contents.roles | roles)


def _with_sheet(contents: Contents, sheet: Sheet, request: Request) -> Contents:
    roles = _sheet_roles(contents, sheet, request)
    used = {name: role for role, name in sorted(roles.items(), key=lambda pair: pair[0] == "label")}
    joined = join(sheet, contents, request, request.options.id_column, used)
    taken = [name for role, name in roles.items() if not role.startswith(WHERE)]
    if "label" not in roles | request.roles and request.options._wants_labels():
        roles |= _only_other_column(contents, request, sheet, {*taken, joined.id_column})
    ids = contents.sample_ids
    if joined.id_column is not None:
        roles["id"] = joined.id_column
        ids = as_names(joined.columns[joined.id_column]) if ids is None else ids
    sheet.require_unrepeated(roles.values())
    contents = replace(
        contents.noting(*joined.notes),
        sample_ids=ids,
        columns=contents.columns | joined.columns,
        roles=contents.roles | roles,
    )
    if request.options.unlisted == "keep":
        contents = contents.noting(*joined.absence_notes(sheet, ids))
    elif ids is not None and joined.absent is not None and joined.absent.any():
        contents = only_samples(contents, ~joined.absent, _UNLISTED).noting(
            f"Left out {joined.absent.sum():,} of {len(ids):,} samples, which {sheet.path.name} "
            "does "
            f"not list: {listing(ids[joined.absent])}. --unlisted keep takes them without a label."
        )
    return without_sheet_columns(contents, list(joined.columns), request)


def _sheet_roles(contents: Contents, sheet: Sheet, request: Request) -> dict[str, str]:
    if sheet.is_list:
        return {"label": "label"}
    names = list(sheet.columns)
    roles = {}
    for role, wanted in request.roles.items():
        in_data = find_column(wanted, list(contents.columns), by_position=False) is not None
        if not in_data or find_column(wanted, names) is not None:
            roles[role] = names[require_column(wanted, names, sheet.path)]
    for role, name in request.known_roles.items():
        at = find_column(name, names, by_position=False)
        if role not in request.roles and at is not None:
            roles[role] = names[at]
    if "label" not in request.roles | roles and (usual := default_label_column(names, sheet.path)):
        roles["label"] = usual
    return roles


def _only_other_column(
    contents: Contents, request: Request, sheet: Sheet, taken: set[str | None]
) -> dict[str, str]:
    others = [name for name in sheet.columns if name not in taken]
    if len(others) == 1:
        return {"label": others[0]}
    labelled = "label" in contents.roles or default_label_column(list(contents.columns), sheet.path)
    serves_a_model = any(role != "label" for role in request.known_roles)
    if others and not (labelled or serves_a_model) and request.shares is None:
        raise InputError(
            f"{sheet.path} has the columns {listing(others, 20)}. Say which one holds the labels "
            "with --label-column."
        )
    return {}


def _with_default_labels(contents: Contents, request: Request) -> Contents:
    roles = dict(contents.roles)
    taken = {name for role, name in roles.items() if not role.startswith(WHERE)}
    spare = [name for name in contents.columns if name not in {*taken, *contents.left_out}]
    if "label" not in roles and (usual := default_label_column(spare, request.path)):
        roles["label"] = usual
    unused = pd.Index([name for name in spare if name in contents.header])
    if contents.feature_names is not None and len(unused):
        unused = unused[~unused.isin(contents.feature_names)]
    left_out = dict.fromkeys(unused, OF_SAMPLES) | contents.left_out
    left_out = {name: why for name, why in left_out.items() if name not in roles.values()}
    return replace(contents, roles=roles, left_out=left_out)


def _without_codes(contents: Contents) -> Contents:
    """Empty those cells of the labels and the covariates that hold a code for a missing entry."""
    columns = dict(contents.columns)
    for role, name in contents.roles.items():
        if role in ("label", EVENT) or role.startswith(COVARIATE):
            of_labels = not role.startswith(COVARIATE)
            columns[name] = column_without(
                columns[name], contents.missing_values, of_labels=of_labels
            )
    return replace(contents, columns=columns)


def _with_tidy_column(contents: Contents, role: str, request: Request) -> Contents:
    """Tidy a role's column. A sample may lack a label, but no group, fold or batch."""
    name = contents.roles[role]
    sheet = request.sheet
    source = sheet.path if sheet is not None and name in sheet.columns else request.path
    where = f"Column {name!r} of {source}"
    values = as_categories(contents.columns[name])
    values = settle_spellings(values, request.options.similar_labels, where)
    empty = np.flatnonzero(np.equal(values, np.array(None)))
    notes = contents.notes
    samples = some_samples(contents.sample_ids, empty)
    if len(empty) and role != "label":
        raise InputError(f"{where} gives no {role} for {samples}. Give every sample a {role}.")
    if len(empty) and contents.memberships is None:
        notes = (*notes, f"No label for {len(empty):,} of {len(values):,}: {samples}.")
    columns = contents.columns | {name: pa.array(values, pa.string()).fill_null("")}
    return replace(contents, columns=columns, notes=notes)


def _repeated_ids(ids: np.ndarray | None) -> list[str]:
    if ids is None or len(set(ids)) == len(ids):
        return []
    repeated = [name for name, count in Counter(ids).items() if count > 1]
    return [f"Some sample ids occur more than once: {listing(repeated)}."]
