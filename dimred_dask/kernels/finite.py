"""Find and name values that are missing or infinite."""

from functools import partial

import numpy as np

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError


def gaps_as(values: np.ndarray) -> Entrywise:
    """The step that fills each column's missing entries with its one of `values`."""
    return Entrywise(_filled, by_column=(values,), keeps_zeros=True)


def _filled(entries: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(entries), values, entries)


def first_bad_cell(matrix: Matrix, *, allow_missing: bool = False) -> tuple[int, int, float] | None:
    """The row, column and value of the first entry that is not finite, if there is one."""
    axis = matrix.long_axis
    find = partial(_bad_cell, axis, allow_missing)
    return min(matrix.reduce(axis, find, range(matrix.shape[axis])), default=None)


def require_finite(sums: np.ndarray, matrix: Matrix) -> None:
    """Refuse a matrix whose sums are not finite. Checking sums spares clean data a pass."""
    if np.isfinite(sums).all():
        return
    cell = first_bad_cell(matrix)
    if cell is None:
        raise InputError("The values are too large to square in float64. Rescale the data.")
    raise InputError(
        f"X holds {'NaN' if np.isnan(cell[2]) else 'infinity'} in row {cell[0]}, column {cell[1]} "
        "(counted from 0). Impute or remove such values first."
    )


def _bad_cell(axis: int, allow_missing: bool, block: np.ndarray, positions: range) -> list[tuple]:
    bad = np.isinf(block) if allow_missing else ~np.isfinite(block)
    if not bad.any():
        return []
    row, column = map(int, np.unravel_index(bad.argmax(), bad.shape))
    place = (positions[row], column) if axis == ROWS else (row, positions[column])
    return [(*place, float(block[row, column]))]


def _is_gap(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).astype(np.float64)


IS_GAP = Entrywise(_is_gap, keeps_zeros=True)
GAPS_AS_ZERO = Entrywise(partial(np.nan_to_num, posinf=0, neginf=0), keeps_zeros=True)
