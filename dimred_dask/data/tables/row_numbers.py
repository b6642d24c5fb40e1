"""Columns that only count a table's rows. Beside sorted labels, they give every label away."""

import numpy as np

from dimred_dask.data.names import letters
from dimred_dask.data.tables.numerals import matches
from dimred_dask.data.tables.table import Table

_LEAST_ROWS = 5
_LEAST_ROWS_INSIDE = 12  # One of thousands of genes may count 1 to 5 by chance.
# What R, readr, pandas and people call them. These may have gaps, where rows were filtered out.
_USUAL_HEADINGS = {"x", "x1", "v1", "1", "index", "level0", "row", "rownames", "rowid", "no", ""}


def row_number_columns(table: Table, candidates: np.ndarray) -> list[int]:
    """Those that count up from 0 or 1; or that stand first, rise, and have a usual heading."""
    if len(table.head.lines) < _LEAST_ROWS or not table.names or len(candidates) < 2:
        return []
    first_two = table.head.take(np.arange(2)).text(candidates).to_numpy(zero_copy_only=False)
    top, second = np.strings.partition(first_two.astype(str), ".")[0].reshape(2, -1)
    starting = ((top == "0") & (second == "1")) | ((top == "1") & (second == "2"))
    leading = candidates[:1] if candidates[0] < 2 else candidates[:0]
    if len(table.head.lines) < _LEAST_ROWS_INSIDE:
        starting[2:-1] = False
    found = []
    for at in np.union1d(candidates[starting], leading).tolist():
        steps = np.diff(numbers := _numbers(table, at))
        usual = at in leading and letters(table.names[at]) in _USUAL_HEADINGS
        counts = numbers[0] in (0, 1) and (steps == 1).all()
        counts = counts and (at == 0 or not _begins_a_scale(table, at, candidates))
        if counts or (
            usual and (steps > 0).all() and not (numbers % 1).any() and np.median(steps) < 3
        ):
            found.append(at)
    return found if len(found) < len(candidates) else []


def _begins_a_scale(table: Table, position: int, candidates: np.ndarray) -> bool:
    """Whether the next column is this one in other units, as a step and its time are."""
    later = candidates[candidates > position]
    steps = np.diff(_numbers(table, later[0])) if len(later) else np.ones(1)
    return bool(np.allclose(steps, steps[0]) and steps[0] not in (0, 1))


def _numbers(table: Table, position: int) -> np.ndarray:
    cells = table.head.text(np.array([position]))
    if not matches(cells, r"^\d{1,15}(\.\d+)?$").all():
        return np.full(len(cells), np.nan)
    return cells.cast("float64").to_numpy()
