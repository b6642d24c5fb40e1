"""SFL-FDA, and LFDA, of which it is the semi-supervised and fuzzy form."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from dimred_dask.kernels.cost import tile_seconds
from dimred_dask.kernels.eigen import Pencil, fix_signs
from dimred_dask.methods.core.base import Grid, Projector, projection_from, quick_dimensions
from dimred_dask.methods.core.leading import Span
from dimred_dask.methods.core.parameters import UNIT_INTERVAL, Rule
from dimred_dask.methods.core.results import Projection, dimension_within_rank
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    class_moments,
    coordinates,
    labelled,
    neighbors,
    principal,
)
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.fisher.lda import FuzzyProjector
from dimred_dask.methods.fisher.local_fisher import local_fisher_scatters, local_scales


class SFLFDA(FuzzyProjector):
    """Semi-supervised fuzzy local Fisher discriminant analysis: our reconstruction.

    With Sb and Sw the local scatters between and within classes of the labelled rows, C the
    covariance of all rows and v its mean non-zero eigenvalue, each direction w solves

        ((1 - beta) Sb + beta C) w = value ((1 - beta) Sw + beta v I) w

    With crisp labels this is Sugiyama's SELF, with a beta free of units. Our copy of the paper ends
    before its model; we followed its introduction.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 7
        A row's affinities are scaled by the distance to this neighbour.
    beta : float, default 0.03
        From 0 (labels only) to 1 (PCA).
    scale_from : {"labelled", "all"}, default "labelled"
        Where that neighbour is sought. "all" is quadratic in the number of all rows.
    scaling : {"plain", "weighted", "orthonormal"}, default "plain"
        Keep the eigenvectors, weight them by the roots of their values, or orthonormalise them.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "auto" is exact, and so quadratic, except in a search of over 50,000 rows.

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
    Yang, Deng and Li. A semi-supervised fuzzy dimension reduction method. In Chinese; our copy
    names no venue or year.

    Sugiyama, Idé, Nakajima and Sese (2010). Semi-supervised local Fisher discriminant analysis for
    dimensionality reduction. Machine Learning 78, 35-61.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SFLFDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> known = [row % 5 == 0 for row in range(len(y))]
    >>> model = SFLFDA().fit(X, y, labelled=known)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = (
        "Yang, Deng and Li, A semi-supervised fuzzy dimension reduction method (reconstructed); "
        "Sugiyama et al. (2010), Machine Learning 78"
    )
    _is_as_good_on_axes = True
    _rules: ClassVar[dict[str, Rule]] = {"beta": UNIT_INTERVAL}

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 7,
        beta: float = 0.03,
        scale_from: str = "labelled",
        scaling: str = "plain",
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.beta = beta
        self.scale_from = scale_from
        self.scaling = scaling
        self.solver = solver
        self.neighbors = neighbors

    def _solve_within(self, span: Span) -> Projection:
        return self._solve(self._compared(span.data), span.mean_variance)

    def _solve(self, data: TrainingSet, v: float | None = None) -> Projection:
        pencil = _blended_pencil(data, self.n_neighbors, self.scale_from, self.beta, v)
        width = dimension_within_rank(self.n_components, labelled(data).n_classes - 1, pencil.rank)
        return _scaled(projection_from(data, pencil.solve(0, width)), self.scaling)

    def _cost(self, size: Size) -> Cost:
        return _local_cost(size)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_components": quick_dimensions(size), "beta": [0.003, 0.03, 0.3]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        blends = [0.001, 0.01, 0.03, 0.1, 0.3, 0.5, 0.9]
        return super()._paper_grid(size) | {"n_neighbors": [3, 5, 7], "beta": blends}


class LFDA(Projector):
    """Local Fisher discriminant analysis.

    Sb and Sw are `LDA`'s scatters between and within classes, except that a same-class pair weighs
    less the further apart it is, so that a class may have several modes. Each direction w solves Sb
    w = value (Sw + g I) w. Time grows with the squares of the class sizes.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 7
        A row's affinities are scaled by the distance to this neighbour within its class.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of Sw.
    scaling : {"plain", "weighted", "orthonormal"}, default "plain"
        Keep the eigenvectors, weight them by the roots of their values, or orthonormalise them.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "auto" is exact, and so quadratic, except in a search of over 50,000 rows.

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
    Sugiyama (2007). Dimensionality reduction of multimodal labeled data by local Fisher
    discriminant analysis. Journal of Machine Learning Research 8, 1027-1061.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import LFDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = LFDA(n_components=3).fit(X, y)
    >>> model.transform(X).shape
    (178, 3)
    """

    _citation = "Sugiyama (2007), Journal of Machine Learning Research 8"
    _supervised = True

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 7,
        reg: float = 0.1,
        scaling: str = "plain",
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.reg = reg
        self.scaling = scaling
        self.solver = solver
        self.neighbors = neighbors

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        pencil = _lfda_pencil(data, self.n_neighbors)
        width = dimension_within_rank(self.n_components, data.n_classes - 1, pencil.rank)
        return _scaled(projection_from(data, pencil.solve(self.reg, width)), self.scaling)

    def _cost(self, size: Size) -> Cost:
        return _local_cost(size)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_components": quick_dimensions(size), "reg": [0.1, 1.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | {"n_neighbors": [3, 5, 7]}


@stage
def _lfda_pencil(data: TrainingSet, n_neighbors: int) -> Pencil:
    space = coordinates(data).data
    scales = local_scales(neighbors(data, n_neighbors).same, n_neighbors)
    crisp = space
    if space.memberships is not None:
        crisp = labelled(replace(space, target=replace(space.classes, memberships=None)))
    within, between = local_fisher_scatters(crisp, scales)
    return Pencil.of(between, within, principal(space))


@stage
def _labelled_scatters(
    data: TrainingSet, n_neighbors: int, scale_from: str
) -> tuple[np.ndarray, np.ndarray]:
    space = labelled(coordinates(data).data)
    among = labelled(data) if scale_from == "labelled" else data
    scales = local_scales(neighbors(among, n_neighbors).plain, n_neighbors)
    return local_fisher_scatters(space, scales[among.y >= 0])


@stage
def _blended_pencil(
    data: TrainingSet, n_neighbors: int, scale_from: str, beta: float, v: float | None
) -> Pencil:
    space = coordinates(data).data
    covariance = class_moments(space).total / data.shape[0]
    span = principal(space)
    within, between = _labelled_scatters(data, n_neighbors, scale_from)
    ridge = (v or covariance.trace() / len(span.values)) * np.eye(len(covariance))
    span = replace(span, values=span.values / data.shape[0])
    return Pencil.of(
        (1 - beta) * between + beta * covariance, (1 - beta) * within + beta * ridge, span
    )


def _scaled(result: Projection, scaling: str) -> Projection:
    directions = result.components.T
    if scaling == "weighted":
        directions = directions * np.sqrt(np.maximum(result.details["eigenvalues"], 0))
    elif scaling == "orthonormal":
        directions = fix_signs(np.linalg.qr(directions)[0])
    return replace(result, components=directions.T)


def _local_cost(size: Size) -> Cost:
    affinity = tile_seconds(size.n_samples, size.short) / size.n_classes
    if size.approximate:
        affinity = min(affinity, size.n_samples / 1024 * tile_seconds(1024, size.short))
    return Cost(3 * size.product + size.eigen + size.sweep + affinity, 3 * size.eigen + size.scan)
