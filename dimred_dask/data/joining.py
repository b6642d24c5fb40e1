"""Pairing the rows of a sheet with the samples: by id, or by position if one side has no ids."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import (
    LABEL_NAMES,
    folded,
    names_ids,
    positions_of,
    require_column,
)
from dimred_dask.data.options import Column
from dimred_dask.data.sheets import Sheet
from dimred_dask.data.tables.numerals import looks_numeric
from dimred_dask.errors import InputError, listing

_LIST_HEADINGS = {*LABEL_NAMES, "labels", "y", "target"}


@dataclass(frozen=True, eq=False)
class Joined:
    """A sheet's columns in the order of the samples, with "" for a sample that it lacks."""

    columns: dict[str, pa.Array]
    id_column: str | None = None
    notes: tuple[str, ...] = ()


def join(
    sheet: Sheet, contents: Contents, request: Request, id_column: Column | None, reserved: set[str]
) -> Joined:
    """Line a sheet up with the samples. Columns in `reserved` are not taken for ids."""
    if sheet.is_list:
        return _join_list(sheet, contents, request)
    ids = contents.sample_ids
    key = _id_column(sheet, ids, id_column, reserved)
    if ids is not None and key is not None:
        return _join_by_id(_with_header_as_row(sheet, key, ids), key, ids, request)
    if sheet.n_rows != contents.values.shape[0]:
        raise _count_mismatch(sheet, f"{sheet.n_rows:,} rows below its header", contents, request)
    lacking = sheet.path if key is None else request.path
    note = f"{sheet.path.name} was paired with the samples by position: {lacking.name} has no ids."
    return Joined(sheet.columns, key, (*sheet.notes, note))


def _id_column(
    sheet: Sheet, ids: np.ndarray | None, wanted: Column | None, reserved: set[str]
) -> str | None:
    names = list(sheet.columns)
    if wanted is not None:
        return names[require_column(wanted, names, sheet.path)]
    candidates = [name for name in sheet.id_candidates() if name not in reserved]
    if ids is not None and candidates:
        found = {name: (positions_of(ids, sheet.ids(name)) >= 0).sum() for name in candidates}
        best = max(candidates, key=found.__getitem__)
        if found[best]:
            return best
    # Ids that match nothing must be refused, but a column of measurements is not ids.
    evident = (n for n in candidates if names_ids(n) or not looks_numeric(sheet.columns[n]).all())
    return next(evident, None)


def _with_header_as_row(sheet: Sheet, key: str, ids: np.ndarray) -> Sheet:
    """A sheet whose id column is headed by a sample's id has no header."""
    if positions_of([key], ids)[0] < 0:
        return sheet
    columns = {n: pa.concat_arrays([pa.array([n]), text]) for n, text in sheet.columns.items()}
    return replace(sheet, columns=columns, lines=np.insert(sheet.lines, 0, sheet.lines[0] - 1))


def _join_by_id(sheet: Sheet, key: str, ids: np.ndarray, request: Request) -> Joined:
    listed = sheet.ids(key)
    rows = positions_of(ids, listed)
    if (rows < 0).all():
        raise InputError(
            f"No id in column {key!r} of {sheet.path} ({listing(listed, 4)}) matches a sample of "
            f"{request.path} ({listing(ids, 4)}). Make the ids the same in both files, or choose "
            "the sheet's column of ids with --id-column."
        )
    first = positions_of(listed, listed)
    _refuse_conflicts(sheet, listed, first)
    notes = list(sheet.notes)
    if len(extra := listed[~np.isin(first, rows)]):
        notes.append(f"{sheet.path.name} has rows that match no sample: {listing(extra)}.")
    if len(absent := ids[rows < 0]):
        notes.append(f"{sheet.path.name} has no row for the samples {listing(absent)}.")
    order = pa.array(rows, mask=rows < 0)
    columns = {name: text.take(order).fill_null("") for name, text in sheet.columns.items()}
    return Joined(columns, key, tuple(notes))


def _refuse_conflicts(sheet: Sheet, listed: np.ndarray, first: np.ndarray) -> None:
    for name, text in sheet.columns.items():
        differs = pc.not_equal(text, text.take(first)).to_numpy(zero_copy_only=False)
        differs = differs & (listed != "")
        if differs.any():
            row = int(differs.argmax())
            raise InputError(
                f"{sheet.path} lists {listed[row]!r} in rows {sheet.lines[first[row]]} and "
                f"{sheet.lines[row]}, which differ in {name!r}. Keep one row for each sample."
            )


def _join_list(sheet: Sheet, contents: Contents, request: Request) -> Joined:
    """An empty line is an unlabelled sample, unless the count is right only without it."""
    lines, n_samples = sheet.columns["label"], contents.values.shape[0]
    heading = lines[0].as_py() if len(lines) else ""
    expected = {*_LIST_HEADINGS, folded(str(request.options.label_column))}
    unique = heading and pc.sum(pc.equal(lines, heading)).as_py() == 1
    headed = unique and (folded(heading) in expected or _heads(lines, n_samples))
    labels = lines[1:] if headed else lines
    filled = _filled(labels)
    if len(filled) == n_samples:
        labels = labels.take(filled)
    elif len(labels) < n_samples or filled.max(initial=0) >= n_samples:
        raise _count_mismatch(sheet, f"{len(filled):,} labels", contents, request)
    surprising = headed and folded(heading) not in expected
    notes = (f"{sheet.path.name}: took the first line, {heading!r}, for a heading.",)
    return Joined({"label": labels[:n_samples]}, notes=notes if surprising else ())


def _heads(lines: pa.Array, n_samples: int) -> bool:
    """Whether there is exactly one line too many."""
    filled = _filled(lines)
    return n_samples + 1 in (len(filled), filled[-1] + 1) and len(filled) != n_samples


def _filled(lines: pa.Array) -> np.ndarray:
    return np.flatnonzero(pc.not_equal(lines, "").to_numpy(zero_copy_only=False))


def _count_mismatch(sheet: Sheet, has: str, contents: Contents, request: Request) -> InputError:
    n_samples, n_features = contents.values.shape
    other = "columns" if contents.samples_in == "rows" else "rows"
    fix = "Give one for each sample, in the same order, or give both files a column of sample ids."
    if sheet.fits(n_features):
        fix = f"If the samples are its {other}, pass --samples-in {other}."
    return InputError(
        f"{sheet.path} has {has}, but {request.path} has {n_samples:,} samples. {fix}"
    )
