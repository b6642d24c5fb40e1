"""Principal component analysis."""

from dataclasses import replace

import numpy as np

from dimred_dask.methods.core.base import Grid, Projector
from dimred_dask.methods.core.leading import N_AXES, leading
from dimred_dask.methods.core.results import Projection, dimension_within_rank
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    column_spread,
    coordinates,
    mean,
    principal,
    principal_axes,
)
from dimred_dask.methods.core.training import TrainingSet

_QUICK_WIDTHS = (2, 5, 10, 20, 50, 100)


class PCA(Projector):
    """Principal component analysis.

    The components are the leading unit eigenvectors of the covariance matrix, each with its largest
    entry positive.

    Parameters
    ----------
    n_components : int, optional
        By default, every direction whose variance exceeds 1e-10 of the largest; or 100, if the
        solver is iterative.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "exact" needs memory as min(n_samples, n_features) squared. "iterative" runs block Lanczos
        until the axes hold an estimated 99.95% of the variance that they could. "auto" is exact if
        there is room.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        The directions, one a row.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    explained_variance_ : array of shape (n_components_,)
        The eigenvalues, with n_samples - 1 as the divisor.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Hotelling (1933). Analysis of a complex of statistical variables into principal components.
    Journal of Educational Psychology 24(6).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import PCA
    >>> X = scale(load_wine().data)
    >>> model = PCA(n_components=2).fit(X)
    >>> model.transform(X).shape
    (178, 2)
    >>> model.explained_variance_.round(2).tolist()
    [4.73, 2.51]
    """

    _citation = "Hotelling (1933), Journal of Educational Psychology 24"

    def __init__(
        self,
        *,
        n_components: int | None = None,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        values = principal(data).values
        width = dimension_within_rank(self.n_components, len(values), len(values))
        found = _projection(mean(data), principal_axes(data, width), values[:width], data.shape[0])
        if data.is_trial and not data.matrix.tall:
            scores = coordinates(data).data.matrix
            found = replace(found, of_training=scores.take(columns=slice(width)))
        return found.with_usual_signs()

    def _solve_iteratively(self, data: TrainingSet) -> Projection:
        found = leading(data, self.n_components or N_AXES)
        dimension_within_rank(self.n_components, N_AXES, len(found.values))
        centre = column_spread(data).mean
        return _projection(centre, found.vectors, found.values, data.shape[0]).with_usual_signs()

    @property
    def _suits_iteration(self) -> bool:
        return self.n_components is not None

    def _iterative_cost(self, size: Size) -> Cost:
        return Cost(0, size.times(self._width(size)), size.axes)

    def _width(self, size: Size) -> int:
        return self.n_components or (min(N_AXES, size.rank) if self._iterates else size.rank)

    def _cost(self, size: Size) -> Cost:
        return size.after_principal(2 * size.scan)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        # Leave a margin: duplicate rows and constant columns lower the rank.
        limit = int(0.8 * size.rank)
        if size.n_samples > size.n_features or limit >= _QUICK_WIDTHS[-1]:
            return {"n_components": size.dimensions(_QUICK_WIDTHS, limit)}
        # The size is an inner fold's. A larger training set has more axes, and may need them all.
        return {"n_components": [*(width for width in _QUICK_WIDTHS if width <= limit), None]}


def _projection(mean: np.ndarray, axes: np.ndarray, values: np.ndarray, n_rows: int) -> Projection:
    return Projection(mean, axes.T, {"explained_variance": values / (n_rows - 1)})
