"""Linear discriminant analysis with shrinkage, for crisp and for fuzzy classes."""

from typing import Any, Self

import numpy as np

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.kernels.eigen import Pencil
from dimred_dask.methods.base import Grid, Projector, paper_dimensions, projection_from
from dimred_dask.methods.results import Projection, dimension, dimension_within_rank
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.stages import centred, class_moments, coordinates, labelled, principal
from dimred_dask.methods.training import TrainingSet, stage


class FuzzyProjector(Projector):
    """A supervised projection that also takes class shares and unlabelled rows."""

    _supervised = True

    def fit(self, X: Any, y: Any = None, *, memberships: Any = None, labelled: Any = None) -> Self:
        """Learn from samples in rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            NumPy, pandas, SciPy sparse, Dask or Zarr.
        y : array of shape (n_samples,), optional
            Classes; None or NaN marks an unlabelled sample. Not used if `memberships` is given.
        memberships : array of shape (n_samples, n_classes), optional
            Each sample's class shares, which sum to 1; all 0 for an unlabelled sample.
        labelled : boolean array of shape (n_samples,), optional
            False marks a sample whose label or shares are to be ignored.
        """
        return self._fit(X, y, memberships, labelled)


class LDA(FuzzyProjector):
    """Fisher's linear discriminant with a ridge; with memberships, fuzzy FDA.

    Solves Sb w = value (Sw + g I) w within the span of the data, where g is `reg` times Sw's mean
    eigenvalue there. The scatters are divided by the number of labelled rows, and
    w' (Sw + g I) w = 1. Unlabelled rows are left out.

    Parameters
    ----------
    n_components : int, optional
        At most, and by default, classes - 1.
    reg : float, default 0.1
        0 is the textbook method, which needs more samples than features; inf ignores Sw.
    """

    _citation = "Fisher (1936), Annals of Eugenics 7"

    def __init__(self, *, n_components: int | None = None, reg: float = 0.1) -> None:
        self.n_components = n_components
        self.reg = reg

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        most = data.n_classes - 1
        dimension(self.n_components, most, most, f"{data.n_classes} classes give")
        pencil = _fisher_pencil(coordinates(data).data)
        width = dimension_within_rank(self.n_components, most, pencil.rank)
        return projection_from(data, pencil.solve(self.reg, width))

    def _width(self, size: Size) -> int:
        return self.n_components or min(size.rank, max(1, size.n_classes - 1))

    def _cost(self, size: Size) -> Cost:
        return Cost(size.product + 2 * size.eigen, 2 * size.scan + 1e-3)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"reg": [0.01, 0.1, 1.0, 10.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_components": paper_dimensions(size, size.n_classes - 1), "reg": [1e-3, 0.1]}


@stage
def _fisher_pencil(data: TrainingSet) -> Pencil:
    moments = class_moments(data)
    if data.memberships is None:
        offsets, within = moments.offsets, moments.within
    else:
        sums = transposed_times(centred(data), data.memberships).T
        offsets = sums / np.sqrt(data.memberships.sum(axis=0))[:, None]
        within = moments.total - offsets.T @ offsets
    n_rows = data.shape[0]
    return Pencil.of(offsets / np.sqrt(n_rows), within / n_rows, principal(data), factored=True)
