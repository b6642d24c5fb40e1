"""Principal component analysis."""

import numpy as np

from dimred_dask.kernels.eigen import fix_signs
from dimred_dask.methods.base import Grid, Projector
from dimred_dask.methods.results import Projection, dimension_within_rank
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.stages import coordinates, mean, principal
from dimred_dask.methods.training import TrainingSet


class PCA(Projector):
    """Principal component analysis, exact at every size.

    The components are the leading unit eigenvectors of the covariance matrix, each with its
    largest entry positive. Memory grows as min(n_samples, n_features) squared.

    Parameters
    ----------
    n_components : int, optional
        By default, every direction whose variance exceeds 1e-10 of the largest.

    Attributes
    ----------
    explained_variance_ : array of shape (n_components,)
    """

    _citation = "Hotelling (1933), Journal of Educational Psychology 24"

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    def _solve(self, data: TrainingSet) -> Projection:
        values = principal(data).values
        width = dimension_within_rank(self.n_components, len(values), len(values))
        # Wide data's coordinates are its principal scores already.
        vectors = principal(data).vectors if data.matrix.tall else np.eye(len(values))
        axes = fix_signs(coordinates(data).lift(vectors[:, :width]))
        variance = values[:width] / (data.shape[0] - 1)
        return Projection(mean(data), axes.T, {"explained_variance": variance})

    def _width(self, size: Size) -> int:
        return self.n_components or size.rank

    def _cost(self, size: Size) -> Cost:
        return Cost(size.product + size.eigen, 2 * size.scan)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        # Leave a margin: duplicate rows and constant columns lower the rank.
        return {"n_components": size.dimensions([2, 5, 10, 20, 50, 100], int(0.8 * size.rank))}
