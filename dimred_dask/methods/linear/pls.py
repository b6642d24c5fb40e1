"""Partial least squares, by two products with the data for each component."""

import numpy as np

from dimred_dask.blocks.derived import times_vector, transposed_times
from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import fix_signs
from dimred_dask.methods.core.base import Grid, Projector
from dimred_dask.methods.core.results import Projection, dimension_within_rank
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import column_spread, covariances, labelled
from dimred_dask.methods.core.training import TrainingSet

_USUAL_WIDTH = 2
_EXHAUSTED = 1e-10  # of the first covariance


class PLS(Projector):
    """Project on the directions that covary most with the outcome (partial least squares).

    Each component has unit weights, and the largest covariance with the outcome among those whose
    scores are uncorrelated with the earlier ones'. A y with fractions is a continuous outcome.
    Classes are regressed as indicators, which is PLS-DA. Standardise the features first.

    Parameters
    ----------
    n_components : int, optional
        By default 2. Any beyond those that explain all of the outcome that can be are zero.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
    mean_ : array of shape (n_features,)
    n_components_ : int
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    de Jong (1993). SIMPLS: an alternative approach to partial least squares regression.
    Chemometrics and Intelligent Laboratory Systems 18(3).

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dimred_dask import PLS
    >>> X, y = load_diabetes(return_X_y=True)
    >>> PLS(n_components=3).fit(X, y / 100).transform(X).shape
    (442, 3)
    """

    _citation = "de Jong (1993), Chemometrics and Intelligent Laboratory Systems 18"
    _supervised = True
    _takes_numbers = True
    _needs_square = False

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        rank = Size(*data.shape).rank
        count = dimension_within_rank(self.n_components, _USUAL_WIDTH, rank)
        mean = column_spread(data).mean
        X = data.matrix.minus(mean)
        left = covariances(data)
        if not (first := np.linalg.norm(left)):
            raise InputError("No feature varies with the outcome among the training rows.")
        weights, loadings = np.zeros((2, count, data.shape[1]))
        for number in range(count):
            if np.linalg.norm(left) < _EXHAUSTED * first:
                break
            direction = np.linalg.eigh(left @ left.T)[1][:, -1] @ left
            weights[number] = direction / np.linalg.norm(direction)
            loading = transposed_times(X, times_vector(X, weights[number])[:, None])[:, 0]
            loading -= loadings.T @ (loadings @ loading)
            loadings[number] = loading / np.linalg.norm(loading)
            left = left - (left @ loadings.T) @ loadings
        return Projection(mean, fix_signs(weights.T).T)

    def _width(self, size: Size) -> int:
        return self.n_components or min(size.rank, _USUAL_WIDTH)

    def _cost(self, size: Size) -> Cost:
        return Cost(2 * size.scan, 2 * self._width(size) * size.times(1))

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_components": size.dimensions([1, 2, 4, 8, 12 + size.n_classes])}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_components": size.dimensions(range(1, 31))}
