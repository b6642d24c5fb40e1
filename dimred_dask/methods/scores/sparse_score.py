"""The sparse score: how well a lasso on the other samples rebuilds each feature."""

from functools import partial

import numpy as np
from numpy.linalg import norm
from scipy.optimize import nnls

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.totals import row_norms, unit_rows
from dimred_dask.methods.core.base import Selector
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import column_spread
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.scores.laplacian import smoothness
from dimred_dask.methods.scores.row_space import row_space

_ROWS_PER_JOB = 128
_NEW_PER_ROUND = 16
_SLACK = 1e-9


class SparseScore(Selector):
    """Keep the features that a sparse mix of other samples rebuilds best.

    Each row u, at unit length, is fitted by the others u_j, with the shares s_j that minimise |u -
    sum s_j u_j|^2 / 2 + tau sum |s_j|. A feature scores the mean square of the residuals, at the
    rows' own lengths, over its variance. Time grows at least as n_samples squared. The lasso form
    is our choice.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    tau : float, default 0.1
        The lasso's penalty, between 0 and 1.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The negated scores, so that larger is better; -inf for a constant feature.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Liu and Zhang (2014). Sparsity score: a novel graph-preserving feature selection method.
    International Journal of Pattern Recognition and Artificial Intelligence 28(4).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SparseScore
    >>> X = scale(load_wine().data)
    >>> selector = SparseScore(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [1, 2, 12]
    """

    _citation = "Liu and Zhang (2014), sparsity score"
    _if_flat = "Lower tau."

    def __init__(self, *, n_features_to_select: int | float = 0.2, tau: float = 0.1) -> None:
        self.n_features_to_select = n_features_to_select
        self.tau = tau

    def _score(self, data: TrainingSet) -> Scores:
        announce_quadratic("The sparse score", data.shape[0], self._cost(Size(*data.shape)).each)
        space = row_space(data)
        norms = row_norms(space.rows)
        atoms = unit_rows(space.rows, norms)
        if atoms.in_memory:
            atoms = Matrix.holding(atoms.read())
        jobs = [
            partial(_residual_cross, atoms, start, norms[start : start + _ROWS_PER_JOB], self.tau)
            for start in range(0, len(norms), _ROWS_PER_JOB)
        ]
        squares = space.column_squares(data.matrix, atoms.add_up(jobs))
        return Scores(-smoothness(squares, column_spread(data).within))

    def _cost(self, size: Size) -> Cost:
        searches = 4 * tile_seconds(size.n_samples, size.short)
        return Cost(
            size.product + size.eigen, searches + size.n_samples * (3e-4 + 1e-5 * size.short)
        )


def _residual_cross(atoms: Matrix, start: int, norms: np.ndarray, tau: float) -> np.ndarray:
    """R'R for the lasso residuals of a run of rows.

    A residual is the point nearest to its row with |u_j . r| <= tau for all other rows j. Each
    round adds the most violated of these constraints and projects again, which is exact even where
    near-duplicate rows leave the coefficients undetermined.
    """
    targets = atoms.take(slice(start, start + len(norms))).read()
    residuals = targets.copy()
    pending = np.arange(len(targets))
    constraints = [np.empty((0, targets.shape[1]))] * len(targets)
    while len(pending):
        found = _most_violated(atoms, residuals[pending], start + pending, tau)
        moved = []
        for i, new in zip(pending, found, strict=True):
            if len(new):
                projected, constraints[i] = _project(
                    targets[i], np.vstack([constraints[i], new]), tau
                )
                # Each true step leads farther from the row, so this ends even a cycle of rounding.
                if norm(projected - targets[i]) > norm(residuals[i] - targets[i]):
                    moved.append(i)
                residuals[i] = projected
        pending = np.array(moved, dtype=int)
    residuals *= norms[:, None]
    return residuals.T @ residuals


def _most_violated(
    atoms: Matrix, residuals: np.ndarray, own_atoms: np.ndarray, tau: float
) -> list[np.ndarray]:
    """For each residual, a few other rows, signed so that their product with it exceeds tau."""
    n_rows, width = residuals.shape
    best = np.empty((n_rows, 0))
    vectors = np.empty((n_rows, 0, width))
    for first, block in atoms.row_blocks():
        products = residuals @ block.T
        inside = (own_atoms >= first) & (own_atoms < first + len(block))
        products[inside, own_atoms[inside] - first] = 0
        top = _largest(products)
        best = np.hstack([best, np.take_along_axis(products, top, axis=1)])
        vectors = np.hstack([vectors, block[top]])
        top = _largest(best)
        best = np.take_along_axis(best, top, axis=1)
        vectors = np.take_along_axis(vectors, top[:, :, None], axis=1)
    signed = vectors * np.sign(best)[:, :, None]
    violated = np.abs(best) > tau + _SLACK
    return [rows[keep] for rows, keep in zip(signed, violated, strict=True)]


def _largest(values: np.ndarray) -> np.ndarray:
    count = min(_NEW_PER_ROUND, values.shape[1])
    return np.argpartition(-np.abs(values), count - 1, axis=1)[:, :count]


def _project(target: np.ndarray, A: np.ndarray, tau: float) -> tuple[np.ndarray, np.ndarray]:
    """The r nearest to `target` with A r <= tau, and the rows of A that bind.

    This is Lawson and Hanson's least-distance problem (Solving Least Squares Problems, chapter 23).
    """
    excess = A @ target - tau
    last = np.zeros(len(target) + 1)
    last[-1] = 1
    weights = nnls(np.vstack([-A.T, excess]), last, maxiter=30 * len(A))[0]
    return target - weights @ A / (1 - excess @ weights), A[weights > 0]
