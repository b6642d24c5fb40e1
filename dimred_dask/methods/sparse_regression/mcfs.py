"""Multi-cluster feature selection."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import descending
from dimred_dask.methods.core.base import feature_count
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import centred, column_spread, principal
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.scores.laplacian import heat_graph
from dimred_dask.methods.sparse_regression.lasso_path import LassoPath
from dimred_dask.methods.sparse_regression.udfs import ClusterSelector

_DENSE_ROWS = 1500


class MCFS(ClusterSelector):
    """Multi-cluster feature selection.

    Regresses each of the neighbour graph's smoothest eigenvectors on the features by the lasso, up
    to as many non-zero coefficients as features are wanted. So the ranking depends on
    `n_features_to_select`.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    n_clusters : int, optional
        The eigenvectors. By default the number of classes in `y`, or 5 without `y`.
    n_neighbors : int, default 5
        How many neighbours each row has. Equal distances go to the lower row number.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "auto" is exact, and so quadratic, except in a search of over 50,000 rows.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        Each feature's largest absolute coefficient.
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
    Cai, Zhang and He (2010). Unsupervised feature selection for multi-cluster data. ACM SIGKDD
    Conference on Knowledge Discovery and Data Mining.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import MCFS
    >>> X = scale(load_wine().data)
    >>> selector = MCFS(n_features_to_select=3, n_clusters=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [0, 6, 9]
    """

    _citation = "Cai, Zhang and He (2010), Unsupervised feature selection for multi-cluster data"
    _nested = False  # though every count shares the lasso paths
    _if_flat = "Raise n_clusters."

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        n_clusters: int | None = None,
        n_neighbors: int = 5,
        neighbors: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.neighbors = neighbors

    def _score(self, data: TrainingSet) -> Scores:
        n_rows, n_columns = data.shape
        wanted = feature_count(self.n_features_to_select, n_columns)
        n_vectors = min(self._cluster_count(data), n_rows - 1)
        paths, n_pieces = _paths(data, self.n_neighbors, n_vectors)
        scores = np.zeros(n_columns)
        for path in paths:
            columns, coefficients = path.first_with(max(1, min(wanted, n_rows - 2)))
            scores[columns] = np.maximum(scores[columns], np.abs(coefficients))
        notes = []
        if n_pieces > 2:
            notes.append(
                f"The neighbour graph falls into {n_pieces} pieces, so its first eigenvectors are "
                "not unique. Raise n_neighbors."
            )
        if np.count_nonzero(scores) < min(wanted, int((column_spread(data).within > 0).sum())):
            notes.append(
                f"Only {np.count_nonzero(scores)} features have a score, and the rest follow in "
                "index order. Lower n_features_to_select, or raise n_clusters."
            )
        return Scores(scores, notes=tuple(notes))

    def _cost(self, size: Size) -> Cost:
        knot = 2e-4 + size.short * size.n_features / 1e9
        n_knots = 1.5 * min(size.short, self._width(size)) * (self.n_clusters or size.n_classes)
        return Cost(size.sweep + 2 * size.eigen + 2e-4 * size.n_samples, n_knots * knot)


@stage
def _paths(data: TrainingSet, n_neighbors: int, n_vectors: int) -> tuple[list[LassoPath], int]:
    """A lasso path for each eigenvector, and the number of the graph's connected pieces."""
    graph, weights = heat_graph(data, n_neighbors)
    half = sparse.csr_array((weights, (graph.heads, graph.tails)), shape=(data.shape[0],) * 2)
    Y = _smoothest_vectors(half + half.T, n_vectors)
    X = centred(data)
    Y = Y - Y.mean(axis=0)
    spectrum = principal(data)
    if data.matrix.tall:
        # Any X and Y with the same X'X and X'Y have the same paths, and these have D rows at most.
        lengths = np.sqrt(spectrum.values)[:, None]
        Y = spectrum.vectors.T @ transposed_times(X, Y) / lengths
        X = Matrix.holding(lengths * spectrum.vectors.T * (column_spread(data).within > 0))
    return [LassoPath(X, y) for y in Y.T], connected_components(half, directed=False)[0]


def _smoothest_vectors(W: sparse.csr_array, count: int) -> np.ndarray:
    """The lowest solutions of L y = value Deg y with y' Deg y = 1, after the constant one."""
    n_rows = W.shape[0]
    roots = np.sqrt(np.maximum(W.sum(axis=1), np.finfo(float).tiny))
    normalised = sparse.diags_array(1 / roots) @ W @ sparse.diags_array(1 / roots)
    constant = roots / np.linalg.norm(roots)  # moved from eigenvalue 1 to -2, below all others
    if n_rows <= max(_DENSE_ROWS, 2 * count + 2):
        deflated = normalised.toarray() - 3 * np.outer(constant, constant)
        return descending(deflated).vectors[:, :count] / roots[:, None]
    operator = LinearOperator(
        W.shape, lambda v: normalised @ v - 3 * constant * (constant @ v), dtype=float
    )
    start = np.random.default_rng(0).standard_normal(n_rows)
    basis_size = min(n_rows, max(64, 4 * count))
    return (
        eigsh(operator, count, which="LA", v0=start, ncv=basis_size, tol=1e-12)[1] / roots[:, None]
    )
