"""Unsupervised projections that keep neighbours close: LPP, NPE and UDP."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from dimred_dask.kernels.eigen import Pencil, significant
from dimred_dask.kernels.graphs import Graph, edge_scatter, reduce_differences
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.methods.core.base import Grid, projection_from
from dimred_dask.methods.core.results import Projection, dimension_within_rank
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.core.stages import (
    centred,
    class_moments,
    coordinates,
    neighbors,
    principal,
)
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.graph.dagda import GraphProjector, plain_graph

T = TypeVar("T")


class _Local(GraphProjector):
    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        reg: float = 0.1,
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.reg = reg
        self.solver = solver
        self.neighbors = neighbors

    def _pencil(self, data: TrainingSet) -> Pencil:
        raise NotImplementedError

    def _solve(self, data: TrainingSet) -> Projection:
        pencil = self._pencil(data)
        width = dimension_within_rank(self.n_components, 10, pencil.rank)
        return projection_from(data, pencil.solve(self.reg, width))


class LPP(_Local):
    """Locality preserving projections.

    SL sums (x_i - x_j)(x_i - x_j)' over the neighbour graph's edges, each weighted by exp(-its
    squared length / width). With T the scatter of the rows weighted by their degrees, each
    direction w solves (T - SL) w = value (T + g I) w.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or the rank if that is less.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
    t : float, default 1
        The width, in mean squared edge lengths. inf gives weights of 1.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of T.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes. "auto" is exact if there is memory for that.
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
    He and Niyogi (2003). Locality preserving projections. Advances in Neural Information Processing
    Systems 16.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import LPP
    >>> X = scale(load_wine().data)
    >>> model = LPP(n_components=2).fit(X)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "He and Niyogi (2003), Locality preserving projections"

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        t: float = 1.0,
        reg: float = 0.1,
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        super().__init__(
            n_components=n_components,
            n_neighbors=n_neighbors,
            reg=reg,
            solver=solver,
            neighbors=neighbors,
        )
        self.t = t

    def _pencil(self, data: TrainingSet) -> Pencil:
        return _lpp_pencil(data, self.n_neighbors, self.t)

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | {"t": [0.25, 1.0, 4.0]}


class NPE(_Local):
    """Neighbourhood preserving embedding.

    Rebuilds each row from its neighbours, with weights that sum to 1. With R the residuals and St
    the total scatter, each direction w solves (St - R'R) w = value (St + g I) w.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or the rank if that is less.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of St.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes. "auto" is exact if there is memory for that.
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
    He, Cai, Yan and Zhang (2005). Neighborhood preserving embedding. IEEE International Conference
    on Computer Vision.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import NPE
    >>> X = scale(load_wine().data)
    >>> model = NPE(n_components=2).fit(X)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "He et al. (2005), Neighborhood preserving embedding"

    def _pencil(self, data: TrainingSet) -> Pencil:
        return _npe_pencil(data, self.n_neighbors)


class UDP(_Local):
    """Unsupervised discriminant projection.

    SL sums (x_i - x_j)(x_i - x_j)' over mutual neighbours. With St the total scatter of the n rows,
    each direction w solves (n St - SL) w = value (SL + g I) w.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or the rank if that is less.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of SL.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes. "auto" is exact if there is memory for that.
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
    Yang, Zhang, Yang and Niu (2007). Globally maximizing, locally minimizing: unsupervised
    discriminant projection with applications to face and palm biometrics. IEEE Transactions on
    Pattern Analysis and Machine Intelligence 29(4).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import UDP
    >>> X = scale(load_wine().data)
    >>> model = UDP(n_components=2).fit(X)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "Yang et al. (2007), unsupervised discriminant projection"

    def _pencil(self, data: TrainingSet) -> Pencil:
        return _udp_pencil(data, self.n_neighbors)


def patch_neighbors(data: TrainingSet, n_neighbors: int) -> np.ndarray:
    """Each row's nearest rows, without padding."""
    return neighbors(data, n_neighbors).plain.indices[:, : min(n_neighbors, data.shape[0] - 1)]


def reduce_patches(data: TrainingSet, n_neighbors: int, func: Callable[[Any], T]) -> T:
    """Merge `func` over (rows, k, D) differences from each row to its neighbours."""
    heads = np.arange(data.shape[0])[:, None]
    tails = patch_neighbors(data, n_neighbors)
    return reduce_differences(coordinates(data).data.matrix, heads, tails, func)


@stage
def _lpp_pencil(data: TrainingSet, n_neighbors: int, t: float) -> Pencil:
    space = coordinates(data).data
    graph = plain_graph(data, n_neighbors)
    weights = graph.heat(t * float(graph.distances.mean()))
    total = centred(space).reduce_rows(weighted_scatter, graph.degrees(weights, data.shape[0]))
    return Pencil.of(total - edge_scatter(space.matrix, graph, weights), None, significant(total))


@stage
def _npe_pencil(data: TrainingSet, n_neighbors: int) -> Pencil:
    space = coordinates(data).data
    residual = reduce_patches(data, n_neighbors, _residual_scatter)
    return Pencil.of(class_moments(space).total - residual, None, principal(space))


def _residual_scatter(differences: np.ndarray) -> np.ndarray:
    local = differences @ differences.mT
    trace = np.trace(local, axis1=1, axis2=2)
    local += np.where(trace > 0, 1e-3 * trace, 1.0)[:, None, None] * np.eye(local.shape[1])
    weights = np.linalg.solve(local, np.ones(local.shape[1]))
    residuals = np.einsum("ik,ikj->ij", weights / weights.sum(axis=1)[:, None], differences)
    return residuals.T @ residuals


@stage
def _udp_pencil(data: TrainingSet, n_neighbors: int) -> Pencil:
    space = coordinates(data).data
    graph = Graph.of(neighbors(data, n_neighbors).plain.first(n_neighbors), mutual=True)
    local = edge_scatter(space.matrix, graph, graph.heat(np.inf))
    return Pencil.of(data.shape[0] * class_moments(space).total - local, local, principal(space))
