"""The Laplacian score, and SRCFS, which averages it over random subspaces."""

from functools import partial

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.graphs import Graph, edge_energy, weighted_squares
from dimred_dask.kernels.totals import column_totals, row_norms, unit_rows
from dimred_dask.methods.core.base import Grid, Selector
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import column_spread, neighbors
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.graph.dagda import plain_graph


class LaplacianScore(Selector):
    """Keep the features that vary least between neighbours.

    With w_ij the weights of the neighbour graph, d_i their sum at row i and m the mean of a feature
    f weighted by d, that feature scores sum_edges w_ij (f_i - f_j)^2 / sum_i d_i (f_i - m)^2.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    n_neighbors : int, default 5
        How many neighbours each row has. Equal distances go to the lower row number.
    metric : {"euclidean", "cosine"}, default "euclidean"
        Heat weights as wide as the mean neighbour distance; or neighbours by angle, with weight 1.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "auto" is exact, and so quadratic, except in a search of over 50,000 rows.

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
    He, Cai and Niyogi (2005). Laplacian score for feature selection. Advances in Neural Information
    Processing Systems 18.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import LaplacianScore
    >>> X = scale(load_wine().data)
    >>> selector = LaplacianScore(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [6, 9, 12]
    """

    _citation = "He, Cai and Niyogi (2005), Laplacian score for feature selection"
    _if_flat = "Raise n_neighbors."

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        n_neighbors: int = 5,
        metric: str = "euclidean",
        neighbors: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.neighbors = neighbors

    def _score(self, data: TrainingSet) -> Scores:
        return Scores(-_laplacian_scores(data, self.n_neighbors, self.metric))

    def _cost(self, size: Size) -> Cost:
        return Cost(size.sweep, 6 * size.scan)

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | {"metric": ["euclidean", "cosine"]}


class SRCFS(Selector):
    """Multi-subspace randomisation and collaboration.

    Cuts the shuffled features into subspaces, takes each subspace's `LaplacianScore` on its own
    neighbour graph, and averages over several shuffles.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    n_neighbors : int, default 5
        How many neighbours each row has. Equal distances go to the lower row number.
    n_subspaces : int, default 20
        Of each shuffle.
    n_partitions : int, default 10
        The shuffles. Tall data needs a neighbour search for every subspace of each.
    random_state : int, default 0
        Their seed.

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
    Huang, Cai and Wang (2019). Unsupervised feature selection with multi-subspace randomization and
    collaboration. Knowledge-Based Systems 182, 104856.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SRCFS
    >>> X = scale(load_wine().data)
    >>> selector = SRCFS(n_features_to_select=3, n_subspaces=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [6, 11, 12]
    """

    _citation = "Huang, Cai and Wang (2019), multi-subspace randomization and collaboration"
    _if_flat = "Lower n_subspaces, or raise n_neighbors."

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        n_neighbors: int = 5,
        n_subspaces: int = 20,
        n_partitions: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_neighbors = n_neighbors
        self.n_subspaces = n_subspaces
        self.n_partitions = n_partitions
        self.random_state = random_state

    def _score(self, data: TrainingSet) -> Scores:
        n_rows, n_columns = data.shape
        length = -(-n_columns // self.n_subspaces)
        runs = []
        for number in range(self.n_partitions):
            seed = None if self.random_state is None else [self.random_state, number]
            shuffled = np.random.default_rng(seed).permutation(n_columns)
            runs += [np.sort(run) for run in np.split(shuffled, range(length, n_columns, length))]
        # A small subspace is one job; a large one spreads its own passes over the cluster.
        small = is_small(n_rows, length)
        views = (data.matrix.take(columns=run) for run in runs)
        jobs = [partial(_subspace_scores, view, self.n_neighbors, small) for view in views]
        parts = data.matrix.run(jobs) if small else [job() for job in jobs]
        total = np.bincount(np.concatenate(runs), np.concatenate(parts))
        return Scores(-total / self.n_partitions)

    def _cost(self, size: Size) -> Cost:
        part = size.with_features(-(-size.n_features // self.n_subspaces))
        n_runs = self.n_partitions * min(self.n_subspaces, size.n_features)
        return Cost(0, n_runs * (part.sweep + 8 * part.scan))


@stage
def heat_graph(data: TrainingSet, n_neighbors: int) -> tuple[Graph, np.ndarray]:
    """The neighbour graph with weights exp(-d2 / (2 t^2)), t the mean distance to a neighbour."""
    listed = neighbors(data, n_neighbors).plain.distances[:, :n_neighbors]
    graph = plain_graph(data, n_neighbors)
    return graph, graph.heat(2 * np.sqrt(listed[np.isfinite(listed)]).mean() ** 2)


def smoothness(energy: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return energy / spread, with +inf, the worst, for a feature that has no spread."""
    return np.divide(energy, spread, out=np.full(len(spread), np.inf), where=spread > 0)


def _laplacian_scores(data: TrainingSet, n_neighbors: int, metric: str) -> np.ndarray:
    if metric == "cosine":
        directions = data.with_matrix(unit_rows(data.matrix, row_norms(data.matrix)))
        graph = plain_graph(directions, n_neighbors)
        weights = graph.heat(np.inf)
    else:
        graph, weights = heat_graph(data, n_neighbors)
    degrees = graph.degrees(weights, data.shape[0])
    centred = data.matrix.minus(column_spread(data).mean)
    sums, squares = column_totals(centred, _weighted_sums, degrees).T
    return smoothness(edge_energy(data.matrix, graph, weights), squares - sums**2 / degrees.sum())


def _weighted_sums(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.column_stack([weights @ block, weighted_squares(block, weights)])


def _subspace_scores(view: Matrix, n_neighbors: int, small: bool) -> np.ndarray:
    with TrainingSet(Matrix.holding(view.read()) if small else materialize(view)) as data:
        return _laplacian_scores(data, n_neighbors, "euclidean")
