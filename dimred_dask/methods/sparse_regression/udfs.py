"""Unsupervised discriminative feature selection.

`udfs` in `tests/dense/scores.py` has the plain form.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from dimred_dask.blocks.derived import derive, times_vector, transposed_times
from dimred_dask.blocks.layout import COLUMNS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import descending, significant
from dimred_dask.kernels.moments import cross_product, weighted_gram
from dimred_dask.kernels.totals import column_totals
from dimred_dask.methods.core.base import Grid, Selector
from dimred_dask.methods.core.results import Scores, iteration_details
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import centred, column_spread, gram, principal
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.graph.locality import patch_neighbors, reduce_patches
from dimred_dask.methods.sparse_regression.sparse_pca_solver import DELTA

# From a diagonal d and a count c to the c lowest eigenpairs of M + diag(d).
Lowest = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


class ClusterSelector(Selector):
    """A selector that looks for a given number of clusters."""

    _reads_labels = True
    n_clusters: int | None

    def _cluster_count(self, data: TrainingSet) -> int:
        if self.n_clusters is not None:
            return self.n_clusters
        return 5 if data.labels is None else max(1, len(np.unique(data.y[data.y >= 0])))


class UDFS(ClusterSelector):
    """Unsupervised discriminative feature selection.

    With M the sum of the ridge-whitened scatters of each row's neighbourhood, it seeks the W with
    orthonormal columns that minimises tr(W' M W) + gamma sum_j |row j of W|. On wide data very few
    rows stay large.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    n_clusters : int, optional
        W's columns. By default the number of classes in `y`, or 5 without `y`.
    n_neighbors : int, default 5
        How many neighbours each row has. Equal distances go to the lower row number.
    gamma : float, default 1
        The penalty on W's rows.
    ridge : float, default 1
        The ridge in each neighbourhood's whitening.
    max_iter : int, default 30
        The most iterations.
    tol : float, default 1e-4
        Stop once the scores change by less than this share.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "auto" is exact, and so quadratic, except in a search of over 50,000 rows.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The norms of W's rows.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective and change.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Yang, Shen, Ma, Huang and Zhou (2011). L2,1-norm regularized discriminative feature selection
    for unsupervised learning. International Joint Conference on Artificial Intelligence.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import UDFS
    >>> X = scale(load_wine().data)
    >>> selector = UDFS(n_features_to_select=3, n_clusters=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [6, 9, 11]
    """

    _citation = "Yang et al. (2011), L2,1-norm regularized discriminative feature selection"
    _if_flat = "Lower n_clusters below the number of features."

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        n_clusters: int | None = None,
        n_neighbors: int = 5,
        gamma: float = 1.0,
        ridge: float = 1.0,
        max_iter: int = 30,
        tol: float = 1e-4,
        neighbors: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.ridge = ridge
        self.max_iter = max_iter
        self.tol = tol
        self.neighbors = neighbors

    def _score(self, data: TrainingSet) -> Scores:
        varying = np.flatnonzero(column_spread(data).within > 0)
        leverage, rank = _leverage(data)
        count = min(self._cluster_count(data), len(varying))
        lowest = _eigensolver(data, self.n_neighbors, self.ridge)
        b = np.ones(len(varying))
        if len(varying) - rank > count:
            # With b = 1 the first step would be a tie across the null space; start from its mean.
            b = np.hypot(np.sqrt(np.maximum(1 - leverage[varying], 0)), DELTA)
        norms = np.zeros(len(varying))
        history = []
        for _ in range(self.max_iter):
            diagonal = self.gamma / (2 * b)
            values, W = lowest(diagonal, count)
            previous = norms
            norms = np.linalg.norm(W, axis=1)
            b = np.hypot(norms, DELTA)
            change = np.linalg.norm(norms - previous) / np.sqrt(count)
            history.append([values.sum() - diagonal @ norms**2 + self.gamma * norms.sum(), change])
            if change < self.tol:
                break
        details = iteration_details(np.array(history), "objective,change", change < self.tol)
        return Scores(np.bincount(varying, norms, data.shape[1]), details)

    def _cost(self, size: Size) -> Cost:
        step = size.eigen if size.n_samples >= size.n_features else size.product + 30 * size.scan
        return Cost(size.sweep + size.eigen + 6 * size.product, self.max_iter * step)

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | {"gamma": [1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4, 1e6]}


@stage
def _leverage(data: TrainingSet) -> tuple[np.ndarray, int]:
    """Each feature's squared norm among the right singular vectors, and their number."""
    if data.matrix.tall:
        axes = principal(data).vectors
        return (axes**2).sum(axis=1), axes.shape[1]
    spectrum = significant(gram(data), cut=1e-12)
    whiten = partial(_whitened_squares, spectrum.vectors / np.sqrt(spectrum.values))
    return column_totals(centred(data), whiten), len(spectrum.values)


def _whitened_squares(weights: np.ndarray, block: np.ndarray) -> np.ndarray:
    return ((weights.T @ block) ** 2).sum(axis=0)


@stage
def _eigensolver(data: TrainingSet, n_neighbors: int, ridge: float) -> Lowest:
    varying = np.flatnonzero(column_spread(data).within > 0)
    if data.matrix.tall:
        M = reduce_patches(data, n_neighbors, partial(_patch_scatter, ridge))
        return partial(_dense_lowest, M[np.ix_(varying, varying)])
    patches = np.column_stack([np.arange(data.shape[0]), patch_neighbors(data, n_neighbors)])
    local = np.concatenate(reduce_patches(data, n_neighbors, partial(_patch_inverses, ridge)))
    L = np.zeros((len(patches), len(patches)))
    np.add.at(L, (patches[:, :, None], patches[:, None, :]), local)
    spectrum = descending(L)
    root = (spectrum.vectors * np.sqrt(np.maximum(spectrum.values, 0))).T
    F = derive(centred(data).take(columns=varying), COLUMNS, len(L), partial(np.matmul, root))
    return partial(_factored_lowest, F)


def _whitening(ridge: float, differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch P (a row and its neighbours, centred), and (P P' + ridge I)^-1."""
    P = np.concatenate([np.zeros_like(differences[:, :1]), differences], axis=1)
    P -= P.mean(axis=1, keepdims=True)
    size = P.shape[1]
    scatter = P @ P.mT
    # Centring leaves one null direction, which no sum uses; filling it keeps the inverse accurate.
    filled = scatter + np.trace(scatter, axis1=1, axis2=2)[:, None, None] / size**2
    return P, np.linalg.inv(filled + ridge * np.eye(size))


def _patch_scatter(ridge: float, differences: np.ndarray) -> np.ndarray:
    P, inverse = _whitening(ridge, differences)
    return np.tensordot(P, inverse @ P, axes=([0, 1], [0, 1]))


def _patch_inverses(ridge: float, differences: np.ndarray) -> list[np.ndarray]:
    inverse = _whitening(ridge, differences)[1]
    centring = np.eye(inverse.shape[1]) - 1 / inverse.shape[1]
    return [centring @ inverse @ centring]


def _dense_lowest(M: np.ndarray, diagonal: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    spectrum = descending(M + np.diag(diagonal))
    return spectrum.values[-count:], spectrum.vectors[:, -count:]


def _factored_lowest(F: Matrix, diagonal: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For M = F'F: Lanczos on the shifted inverse, which Woodbury's identity applies."""
    size = len(diagonal)
    if size <= 2 * count + 2:
        return _dense_lowest(cross_product(F), diagonal, count)
    shift = 0.999 * diagonal.min()
    inverse = 1 / (diagonal - shift)
    core = np.linalg.inv(np.eye(F.shape[0]) + F.reduce_columns(weighted_gram, inverse))

    def apply(vector: np.ndarray) -> np.ndarray:
        scaled = inverse * vector
        return scaled - inverse * transposed_times(F, core @ times_vector(F, scaled))

    start = np.random.default_rng(0).standard_normal(size)
    operator = LinearOperator((size, size), apply, dtype=float)
    values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-12)
    return shift + 1 / values, vectors
