"""Pairing the rows of a sheet with the samples: by id, or by position if one side has no ids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.matching import match_samples
from dimred_dask.data.names import (
    LABEL_NAMES,
    folded,
    names_ids,
    positions_of,
    require_column,
)
from dimred_dask.data.samples.sheets import Sheet
from dimred_dask.data.tables.numerals import looks_numeric, matches
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import Column

_LIST_HEADINGS = {*LABEL_NAMES, "labels", "y", "target"}

Roles = Mapping[str, str]  # a column's name: its role


@dataclass(frozen=True, eq=False)
class Joined:
    """A sheet's columns in the order of the samples, with "" for a sample that it lacks."""

    columns: dict[str, pa.Array]
    id_column: str | None = None
    notes: tuple[str, ...] = ()
    absent: np.ndarray | None = None  # if joined by id, which samples have no row

    def absence_notes(self, sheet: Sheet, ids: np.ndarray | None) -> list[str]:
        if ids is None or self.absent is None or not self.absent.any():
            return []
        return [f"{sheet.path.name} has no row for the samples {listing(ids[self.absent])}."]


def join(
    sheet: Sheet, contents: Contents, request: Request, id_column: Column | None, used: Roles
) -> Joined:
    """Line a sheet up with the samples. `used` has the columns that a job needs, with roles."""
    if sheet.is_list:
        return _join_list(sheet, contents, request)
    ids = contents.sample_ids
    key = _id_column(sheet, contents, id_column, {n for n, role in used.items() if role == "label"})
    if ids is not None and key is not None:
        return _join_by_id(_with_header_as_row(sheet, key, ids), key, ids, request, used)
    if sheet.n_rows != contents.values.shape[0]:
        raise _count_mismatch(sheet, f"{sheet.n_rows:,} rows below its header", contents, request)
    lacking = sheet.path if key is None else request.path
    note = f"{sheet.path.name} was paired with the samples by position: {lacking.name} has no ids."
    return Joined(sheet.columns, key, (*sheet.notes, note))


def _id_column(
    sheet: Sheet, contents: Contents, wanted: Column | None, reserved: set[str]
) -> str | None:
    names = list(sheet.columns)
    ids = contents.sample_ids
    if wanted is not None:
        return names[require_column(wanted, names, sheet.path)]
    candidates = [name for name in sheet.id_candidates() if name not in reserved]
    # Ids that match nothing must be refused, but a column of measurements is not ids.
    evident = [n for n in candidates if names_ids(n) or not looks_numeric(sheet.columns[n]).all()]
    evident.sort(key=lambda name: not folded(name).startswith("sample"))
    # With a row for each lane, even the first column repeats.
    tried = [
        name for name in dict.fromkeys([*evident, *candidates, names[0]]) if name not in reserved
    ]
    best = None if ids is None else _best_matching(sheet, tried, ids)
    if ids is None or best is None:
        return next(iter(evident), None)
    if best not in (tried[0], contents.roles.get("id")) and _are_serial_numbers(
        sheet.columns[best]
    ):
        raise InputError(
            f"In {sheet.path}, the ids in {tried[0]!r} do not match the samples "
            f"({listing(ids, 3)}). The numbers in {best!r} do, but any count would. Make the ids "
            f"the same in both files, or pass --id-column {best!r}."
        )
    return best


def _best_matching(sheet: Sheet, names: list[str], ids: np.ndarray) -> str | None:
    for count in (_n_equal, _n_matched):
        found = {name: count(ids, sheet.ids(name)) for name in names}
        if any(found.values()):
            return max(names, key=found.__getitem__)
    return None


def _n_equal(ids: np.ndarray, listed: np.ndarray) -> int:
    return int(np.count_nonzero(positions_of(ids, listed) >= 0))


def _n_matched(ids: np.ndarray, listed: np.ndarray) -> int:
    match = match_samples(ids, listed)
    return match.count + bool(match.clash)


def _are_serial_numbers(cells: pa.Array) -> bool:
    whole = matches(cells, r"^\d{1,9}$").all()
    return bool(whole and pc.max(cells.cast(pa.int64())).as_py() <= 2 * len(cells))


def _with_header_as_row(sheet: Sheet, key: str, ids: np.ndarray) -> Sheet:
    """A sheet whose id column is headed by a sample's id has no header."""
    if positions_of([key], ids)[0] < 0:
        return sheet
    columns = {}
    for name, text in sheet.columns.items():
        columns[name] = pa.concat_arrays([pa.array([sheet.repeats.get(name, name)]), text])
    return replace(sheet, columns=columns, lines=np.insert(sheet.lines, 0, sheet.lines[0] - 1))


def _join_by_id(sheet: Sheet, key: str, ids: np.ndarray, request: Request, used: Roles) -> Joined:
    listed = sheet.ids(key)
    match = match_samples(ids, listed)
    if match.clash:
        raise InputError(
            f"{match.clash[0]!r} could be any of {listing(match.clash[1:])}, so {sheet.path} "
            f"cannot be joined to {request.path} one to one. Give the sheet a row for each sample, "
            "with its full id, and name any patient with --group-column."
        )
    if not match.count:
        raise InputError(
            f"No id in column {key!r} of {sheet.path} ({listing(listed, 4)}) matches a sample of "
            f"{request.path} ({listing(ids, 4)}). Make the ids the same in both files, or choose "
            "the sheet's column of ids with --id-column."
        )
    rows = match.positions
    first = positions_of(listed, listed)
    notes = [*sheet.notes, *(f"{sheet.path.name}: ids were matched {how}." for how in match.how)]
    if varying := _varying_columns(sheet, key, listed, first, used):
        notes.append(
            f"{sheet.path.name} has several rows for a sample. They differ only in "
            f"{listing(varying)}, which is left out."
        )
    if len(extra := pd.unique(listed[~np.isin(first, rows)])):
        notes.append(f"{sheet.path.name} has rows that match no sample: {listing(extra)}.")
    order = pa.array(rows, mask=rows < 0)
    kept = (name for name in sheet.columns if name not in varying)
    columns = {name: sheet.columns[name].take(order).fill_null("") for name in kept}
    return Joined(columns, key, tuple(notes), rows < 0)


def _varying_columns(
    sheet: Sheet, key: str, listed: np.ndarray, first: np.ndarray, used: Roles
) -> list[str]:
    """Those in which a sample's rows differ, as its lanes' files do. None may be needed."""
    varying = {}
    for name, text in sheet.columns.items():
        differs = pc.not_equal(text, text.take(first)).to_numpy(zero_copy_only=False)
        if name != key and (differs := differs & (listed != "")).any():
            varying[name] = int(differs.argmax())
    for name, row in varying.items():
        if name in used or "label" not in used.values():
            raise InputError(
                f"{sheet.path} lists {listed[row]!r} in rows {sheet.lines[first[row]]} and "
                f"{sheet.lines[row]}, which differ in {name!r}. Keep one row for each sample"
                + ("." if name in used else ", or name the labels with --label-column.")
            )
    return list(varying)


def _join_list(sheet: Sheet, contents: Contents, request: Request) -> Joined:
    """An empty line is an unlabelled sample, unless the count is right only without it."""
    lines = sheet.columns["label"]
    n_samples = contents.values.shape[0]
    heading = lines[0].as_py() if len(lines) else ""
    expected = {*_LIST_HEADINGS, folded(str(request.options.label_column))}
    unique = heading and pc.sum(pc.equal(lines, heading)).as_py() == 1
    headed = unique and (folded(heading) in expected or _heads(lines, n_samples))
    labels = lines[1:] if headed else lines
    filled = _filled_positions(labels)
    if len(filled) == n_samples:
        labels = labels.take(filled)
    elif len(labels) < n_samples or filled.max(initial=0) >= n_samples:
        raise _count_mismatch(sheet, f"{len(filled):,} labels", contents, request)
    notes = sheet.notes
    if headed and folded(heading) not in expected:
        notes += (f"{sheet.path.name}: took the first line, {heading!r}, for a heading.",)
    return Joined({"label": labels[:n_samples]}, notes=notes)


def _heads(lines: pa.Array, n_samples: int) -> bool:
    """Whether there is exactly one line too many."""
    filled = _filled_positions(lines)
    return n_samples + 1 in (len(filled), filled[-1] + 1) and len(filled) != n_samples


def _filled_positions(lines: pa.Array) -> np.ndarray:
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
