"""Linear discriminant analysis with shrinkage, for crisp and for fuzzy classes."""

from typing import Any, Self

import numpy as np

from dimred_dask.kernels.eigen import Pencil, Spectrum, fix_signs
from dimred_dask.methods.core.base import Grid, Projector, paper_dimensions, projection_from
from dimred_dask.methods.core.leading import class_offsets
from dimred_dask.methods.core.results import Projection, dimension, dimension_within_rank
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    class_moments,
    column_spread,
    coordinates,
    labelled,
    principal,
)
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.fisher.krylov_lda import fisher_directions

_LEAST_REST = 1e-5


class FuzzyProjector(Projector):
    """A supervised projection that also takes soft labels and unlabelled rows."""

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
            Soft labels: each sample's class memberships, which sum to 1; all 0 if unlabelled.
        labelled : boolean array of shape (n_samples,), optional
            False marks a sample whose label or shares are to be ignored.
        """
        return self._fit(X, y, memberships, labelled)


class LDA(FuzzyProjector):
    """Fisher's linear discriminant with a ridge; with memberships, fuzzy FDA.

    With Sb and Sw the scatters between and within classes, each over the number of labelled rows,
    each direction w solves Sb w = value (Sw + g I) w within the span of the data, and has w' (Sw +
    g I) w = 1. Unlabelled rows are left out.

    Parameters
    ----------
    n_components : int, optional
        At most, and by default, classes - 1.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of Sw in that span. 0 is the textbook method, which
        needs more samples than features; inf ignores Sw.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" solves the same problem to a relative residual of 1e-4. "auto" takes it where
        that is much faster.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        The directions, one a row.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    eigenvalues_ : array of shape (n_components_,)
        The values, largest first.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Fisher (1936). The use of multiple measurements in taxonomic problems. Annals of Eugenics 7(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import LDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = LDA(reg=0).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    >>> model.eigenvalues_.round(2).tolist()
    [9.08, 4.13]
    """

    _citation = "Fisher (1936), Annals of Eugenics 7"
    _iterates_faithfully = True

    def __init__(
        self,
        *,
        n_components: int | None = None,
        reg: float = 0.1,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.reg = reg
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        most = self._most_directions(data)
        space = coordinates(data).data
        width = dimension_within_rank(self.n_components, most, len(principal(space).values))
        solution = _against_the_total(space, self.reg, width)
        return projection_from(data, solution or _fisher_pencil(space).solve(self.reg, width))

    def _solve_iteratively(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        most = self._most_directions(data)
        found = fisher_directions(data, self.reg, self.n_components or most)
        width = dimension_within_rank(self.n_components, most, found.vectors.shape[1])
        directions = fix_signs(found.vectors).T
        details = {"eigenvalues": found.values[:width]}
        return Projection(column_spread(data).mean, directions, details, spectrum=found.values)

    def _most_directions(self, data: TrainingSet) -> int:
        most = data.n_classes - 1
        dimension(self.n_components, most, most, f"{data.n_classes} classes give")
        return most

    @property
    def _suits_iteration(self) -> bool:
        return self.reg > 0

    def _iterative_cost(self, size: Size) -> Cost:
        return Cost(size.krylov(30, size.n_classes), size.times(size.n_classes))

    def _width(self, size: Size) -> int:
        return self.n_components or min(size.rank, max(1, size.n_classes - 1))

    def _cost(self, size: Size) -> Cost:
        return size.after_principal(2 * size.scan + 1e-3)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"reg": [0.01, 0.1, 1.0, 10.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_components": paper_dimensions(size, size.n_classes - 1), "reg": [1e-3, 0.1]}


def _against_the_total(data: TrainingSet, reg: float, width: int) -> Spectrum | None:
    """Solve Sb w = share (Sb + Sw + g I) w, which needs no decomposition of Sw.

    That has the same directions. None if a share is so near 1 that its rest is lost in rounding.
    """
    pencil = _total_pencil(data)
    total = pencil.denominator.sum()
    within = total - np.vdot(pencil.numerator, pencil.numerator)
    if not 0 < reg < np.inf or within < _LEAST_REST * total:
        return None
    shares = pencil.solve(reg * within / total, width)
    rests = 1 - shares.values
    if rests.min() < _LEAST_REST:
        return None
    return Spectrum(shares.values / rests, shares.vectors / np.sqrt(rests[:width]))


@stage
def _total_pencil(data: TrainingSet) -> Pencil:
    n_rows = data.shape[0]
    span = principal(data)
    offsets = class_moments(data).offsets if data.memberships is None else class_offsets(data)
    covariance = Spectrum(span.values / n_rows, span.vectors)
    return Pencil.of(offsets / np.sqrt(n_rows), None, covariance, factored=True)


@stage
def _fisher_pencil(data: TrainingSet) -> Pencil:
    moments = class_moments(data)
    if data.memberships is None:
        offsets = moments.offsets
        within = moments.within
    else:
        offsets = class_offsets(data)
        within = moments.total - offsets.T @ offsets
    n_rows = data.shape[0]
    return Pencil.of(offsets / np.sqrt(n_rows), within / n_rows, principal(data), factored=True)
