"""A step for one of several matrices, written STEP@MATRIX. It leaves the other columns alone.

Samples that lack that matrix play no part in the step, and stay missing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.kernels.finite import IS_GAP
from dimred_dask.kernels.totals import row_sums
from dimred_dask.steps.protocol import FITTED_KINDS, Fitted
from dimred_dask.steps.samples import Samples

ONLY = "only"
BALANCE = "balance_assays"


def scoped(step: str, assay: str) -> str:
    return f"{step}@{assay}"


def unscoped(step: str) -> tuple[str, str]:
    """The step, and its matrix or else ""."""
    name, _, assay = step.partition("@")
    return name, assay


def steps_on(assay: str, steps: Sequence[str]) -> list[str]:
    """Those that this matrix passes through; for "", those that all do."""
    return [name for name, scope in map(unscoped, steps) if scope in ("", assay)]


def has_values(matrix: Matrix) -> np.ndarray:
    """A mask of the rows that are not missing throughout."""
    return row_sums(matrix.then(IS_GAP)) < matrix.shape[1]


def of_one_assay(samples: Samples, columns: np.ndarray) -> tuple[Samples, np.ndarray]:
    """These columns of the samples that have them, and those rows."""
    assay_samples = replace(samples, matrix=samples.matrix.take(columns=columns), assays=None)
    rows = np.flatnonzero(has_values(assay_samples.matrix))
    return assay_samples if len(rows) == assay_samples.shape[0] else assay_samples.take(rows), rows


@dataclass(frozen=True, eq=False)
class OnAssay(Fitted, kind="on_assay"):
    columns: np.ndarray
    step: Fitted  # that only maps entries

    row_wise = True

    def apply(self, rows: Samples) -> Matrix:
        matrix = rows.matrix
        present = has_values(matrix.take(columns=self.columns))
        scoped = matrix.take(columns=self.columns)
        scoped = scoped.then(Entrywise(_absent_as_zero, (present,), keeps_zeros=True))
        places = np.full(matrix.shape[1], -1)
        places[self.columns] = np.arange(len(self.columns))
        for step in self.step.apply(rows.with_matrix(scoped)).steps[len(scoped.steps) :]:
            func = partial(_inside, step.func, len(step.by_row))
            by_column = (places >= 0, *(values[places] for values in step.by_column))
            matrix = matrix.then(
                Entrywise(func, (present, *step.by_row), by_column, step.keeps_zeros)
            )
        return matrix

    def state(self) -> dict[str, Any]:
        return {"assay_columns": self.columns, "step_kind": self.step.kind} | self.step.state()

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        columns = state.pop("assay_columns")
        return cls(columns, FITTED_KINDS[state.pop("step_kind")].restored(state))


def _absent_as_zero(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    return np.where(present, values, 0.0)


def _inside(
    func: Callable, n_by_row: int, values: np.ndarray, present: np.ndarray, *parameters: np.ndarray
) -> np.ndarray:
    by_row = parameters[:n_by_row]
    is_own, *by_column = parameters[n_by_row:]
    inside = present & is_own
    return np.where(inside, func(np.where(inside, values, 0.0), *by_row, *by_column), values)
