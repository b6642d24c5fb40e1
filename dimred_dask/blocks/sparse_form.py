"""Centred and scaled data, as the stored blocks plus one row that all samples share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_dask.blocks.matrix import Matrix, Shift
from dimred_dask.blocks.sources import MemorySource

DENSEST = 0.3  # Beyond this share of stored entries, dense products are faster.


@dataclass(frozen=True, eq=False)
class ShiftedForm:
    """A view as `base * factors + offsets`, so that `base` can keep its zeros."""

    base: Matrix
    shifts: tuple[Shift, ...]

    def shifted(self, rows: np.ndarray) -> np.ndarray:
        """What rows of `base`, or their means, are in the view."""
        for shift in self.shifts:
            rows = shift(rows)
        return rows

    def shifted_sums(self, sums: np.ndarray, right: np.ndarray) -> np.ndarray:
        """What `base.T @ right` is for the view."""
        return (self.factors * sums.T).T + np.multiply.outer(self.offsets, right.sum(axis=0))

    @cached_property
    def offsets(self) -> np.ndarray:
        return self.shifted(np.zeros((1, self.base.shape[1])))[0]

    @cached_property
    def factors(self) -> np.ndarray:
        factors = np.ones(self.base.shape[1])
        for shift in self.shifts:
            factors = factors * shift.factors
        return factors


def shifted_form(matrix: Matrix) -> ShiftedForm:
    steps = list(matrix.steps)
    shifts = []
    while steps and isinstance(last := steps[-1], Shift):
        shifts.append(last)
        steps.pop()
    return ShiftedForm(replace(matrix, steps=tuple(steps)), tuple(reversed(shifts)))


def sparse_form(matrix: Matrix) -> ShiftedForm | None:
    """None if the source is dense, or a step other than a last shift fills its zeros."""
    if (density := matrix.source.density) is None or density > DENSEST:
        return None
    form = shifted_form(matrix)
    return form if all(step.keeps_zeros for step in form.base.steps) else None


def held_form(matrix: Matrix) -> ShiftedForm | None:
    """Of a whole float64 array in memory that is only shifted, so that a product needs no copy.

    Shifting a product afterwards loses no more than storing the unshifted values did.
    """
    form = shifted_form(matrix)
    source = matrix.source
    is_plain = isinstance(source, MemorySource) and source.array.dtype == np.float64
    is_whole = isinstance(matrix.rows, range) and isinstance(matrix.columns, range)
    return form if is_plain and is_whole and matrix.is_held_dense and not form.base.steps else None
