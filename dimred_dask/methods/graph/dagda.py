"""DAG-DA and its relatives: pull same-class neighbours together, push other-class ones apart."""

from typing import ClassVar

import numpy as np

from dimred_dask.kernels.eigen import Pencil, significant
from dimred_dask.kernels.graphs import Graph, edge_scatter
from dimred_dask.methods.core.base import Grid, Projector, paper_dimensions, projection_from
from dimred_dask.methods.core.results import Projection, dimension_within_rank
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import coordinates, labelled, neighbors
from dimred_dask.methods.core.training import TrainingSet, stage


class GraphProjector(Projector):
    """A projection from the scatter of a neighbour graph."""

    n_neighbors: int

    def _cost(self, size: Size) -> Cost:
        scatter = 2 * self.n_neighbors * size.with_features(size.short).product
        return Cost(size.product + size.eigen + size.sweep, scatter + 2 * size.eigen + size.scan)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return super()._quick_grid(size) | {"n_neighbors": [3, 7]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_components": paper_dimensions(size), "n_neighbors": [1, 3, 5, 7]}


class _TwoGraphs(GraphProjector):
    _supervised = True
    _double: ClassVar[bool]

    def _project(self, data: TrainingSet, t: float, sigma: float, reg: float) -> Projection:
        data = labelled(data)
        pencil = _pencil(data, self._double, self.n_neighbors, t, sigma)
        width = dimension_within_rank(self.n_components, data.n_classes - 1, pencil.rank)
        return projection_from(data, pencil.solve(reg, width))


class _Weighted(_TwoGraphs):
    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        t: float = 1.0,
        sigma: float = 1.0,
        reg: float = 0.1,
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.t = t
        self.sigma = sigma
        self.reg = reg
        self.solver = solver
        self.neighbors = neighbors

    def _solve(self, data: TrainingSet) -> Projection:
        return self._project(data, self.t, self.sigma, self.reg)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return super()._quick_grid(size) | {"reg": [0.1, 1.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        widths = [0.25, 1.0, 4.0]
        ridges = [0.01, 0.1, 1.0, np.inf]
        return super()._paper_grid(size) | {"t": widths, "sigma": widths, "reg": ridges}


class _Unweighted(_TwoGraphs):
    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        solver: str = "auto",
        neighbors: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.solver = solver
        self.neighbors = neighbors

    def _solve(self, data: TrainingSet) -> Projection:
        return self._project(data, np.inf, np.inf, np.inf)


class DAGDA(_Weighted):
    """Double adjacent graph-based discriminant analysis.

    Joins each row to its nearest rows of the same class, and of other classes. SL sums (x_i -
    x_j)(x_i - x_j)' over the first graph's edges, each weighted by exp(-its squared length /
    width), and SN over the second's. Each direction w solves

        (SN - SL) w = value (SL + SN + g I) w

    The weights are our reading of the paper, and the ridge g is ours.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 3
        In each graph. Ties go to the lower row number, and a small class gives those it has.
    t : float, default 1
        The width of the same-class weights, in mean squared edge lengths. inf gives weights of 1.
    sigma : float, default 1
        The same for other-class weights.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of SL + SN. inf gives orthonormal directions.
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
    Luo, Zhang, Xue and Li (2018). Double adjacent graph-based discriminant analysis for small size
    sample. Journal of Data Acquisition and Processing 33(3), 504-511.
    doi:10.16337/j.1004-9037.2018.03.014

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import DAGDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = DAGDA(n_components=3).fit(X, y)
    >>> model.transform(X).shape
    (178, 3)
    >>> model.eigenvalues_.round(2).tolist()
    [0.72, 0.6, 0.07]
    """

    _citation = "Luo, Zhang, Xue and Li (2018), Journal of Data Acquisition and Processing 33(3)"
    _is_as_good_on_axes = True
    _double = True


class SLDA(_Weighted):
    """`DAGDA` with a single neighbour graph, split by whether an edge's labels agree.

    SL sums (x_i - x_j)(x_i - x_j)' over the same-class edges, each weighted by exp(-its squared
    length / width), and SN over the rest. Each direction w solves (SN - SL) w = value (SL + SN + g
    I) w. This is the method of Lou et al. (2012) as the DAG-DA paper describes it; `reg=0` is the
    published form.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
    t : float, default 1
        The width of the same-class weights, in mean squared edge lengths. inf gives weights of 1.
    sigma : float, default 1
        The same for other-class weights.
    reg : float, default 0.1
        g as a multiple of the mean eigenvalue of SL + SN. inf gives orthonormal directions.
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
    Luo, Zhang, Xue and Li (2018). Double adjacent graph-based discriminant analysis for small size
    sample. Journal of Data Acquisition and Processing 33(3), 504-511.
    doi:10.16337/j.1004-9037.2018.03.014

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SLDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = SLDA(n_neighbors=7).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "Lou et al. (2012), as described by Luo, Zhang, Xue and Li (2018)"
    _double = False


class DAGDNE(_Unweighted):
    """Double adjacency graphs-based DNE: `DAGDA` with weights of 1 and orthonormal directions.

    SL sums (x_i - x_j)(x_i - x_j)' over each row's nearest rows of the same class, and SN over
    those of other classes. Each direction w solves (SN - SL) w = value w.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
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
    Ding and Zhang (2015). Double adjacency graphs-based discriminant neighborhood embedding.
    Pattern Recognition 48(5).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import DAGDNE
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = DAGDNE().fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "Ding and Zhang (2015), double adjacency graphs-based DNE"
    _double = True


class DNE(_Unweighted):
    """Discriminant neighbourhood embedding: `SLDA` with weights of 1 and orthonormal directions.

    SL sums (x_i - x_j)(x_i - x_j)' over the neighbour graph's same-class edges, and SN over the
    rest. Each direction w solves (SN - SL) w = value w.

    Parameters
    ----------
    n_components : int, optional
        By default classes - 1; it may be more.
    n_neighbors : int, default 3
        How many neighbours each row has. Equal distances go to the lower row number.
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
    Zhang, Xue, Lu and Guo (2006). Discriminant neighborhood embedding for classification. Pattern
    Recognition 39(11).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import DNE
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = DNE(n_neighbors=7).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "Zhang et al. (2006), discriminant neighborhood embedding"
    _double = False


@stage
def plain_graph(data: TrainingSet, n_neighbors: int) -> Graph:
    """The graph that joins each row to its nearest rows of any class."""
    return Graph.of(neighbors(data, n_neighbors).plain.first(n_neighbors))


@stage
def _graphs(data: TrainingSet, double: bool, n_neighbors: int) -> tuple[Graph, Graph]:
    """The same-class edges and the other-class edges."""
    if double:
        lists = neighbors(data, n_neighbors)
        return Graph.of(lists.same.first(n_neighbors)), Graph.of(lists.other.first(n_neighbors))
    graph = plain_graph(data, n_neighbors)
    same = data.y[graph.heads] == data.y[graph.tails]
    return graph.where(same), graph.where(~same)


@stage
def _scatter(
    data: TrainingSet, double: bool, n_neighbors: int, side: int, width: float
) -> np.ndarray:
    graphs = _graphs(data, double, n_neighbors)
    typical = float(np.concatenate([graph.distances for graph in graphs]).mean())
    return edge_scatter(
        coordinates(data).data.matrix, graphs[side], graphs[side].heat(width * typical)
    )


@stage
def _pencil(data: TrainingSet, double: bool, n_neighbors: int, t: float, sigma: float) -> Pencil:
    same = _scatter(data, double, n_neighbors, 0, t)
    other = _scatter(data, double, n_neighbors, 1, sigma)
    return Pencil.of(other - same, None, significant(same + other))
