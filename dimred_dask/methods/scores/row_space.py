"""Uncentred rows in at most min(n, D) coordinates, for scores that depend on the origin."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import COLUMNS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import significant
from dimred_dask.kernels.moments import gram_matrix
from dimred_dask.methods.core.training import TrainingSet, stage


@dataclass(frozen=True, eq=False)
class RowSpace:
    """A tall matrix with the same inner products between rows as the data."""

    rows: Matrix
    weights: np.ndarray | None = None  # rows @ weights' @ X is X; None if `rows` is X

    def column_squares(self, X: Matrix, cross: np.ndarray) -> np.ndarray:
        """Given R'R for rows R in these coordinates, return R's sum of squares in each feature."""
        if self.weights is None:
            return cross.diagonal()
        return X.map(COLUMNS, partial(_quadratic_forms, self.weights @ cross @ self.weights.T))


@stage
def row_space(data: TrainingSet) -> RowSpace:
    if data.matrix.tall:
        return RowSpace(data.matrix)
    spectrum = significant(gram_matrix(data.matrix), cut=1e-14)
    lengths = np.sqrt(spectrum.values)
    return RowSpace(Matrix.holding(spectrum.vectors * lengths), spectrum.vectors / lengths)


def _quadratic_forms(form: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", block, form @ block)
