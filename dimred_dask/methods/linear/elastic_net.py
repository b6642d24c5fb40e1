"""Rank features by when they enter the elastic net's path."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import significant
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core import stages
from dimred_dask.methods.core.base import Grid, Selector, rank_features
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import class_spread, column_spread, labelled, standard_outcome
from dimred_dask.methods.core.training import TrainingSet

PATH = np.geomspace(1, 0.1, 13)  # penalties, as shares of the one at which all features are out
_SHARED_COLUMNS = 1700  # A pass returns no more than the square of this.


class ElasticNetSelector(Selector):
    """Keep the features that enter first as an elastic net's penalty falls.

    Each class's indicator is regressed on the features, with classes weighed equally. The
    coefficients w bear the penalty alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2), and alpha
    falls along one path a class, which serves every `n_features_to_select`. Unlike `FisherScore` it
    holds back a feature that repeats a chosen one, and every class gets features of its own.
    A y with fractions is a continuous outcome, which has one path. Standardise the features first.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    l1_ratio : float, default 0.5
        1 is the lasso. Less lets correlated features enter together.
    n_screened : int, default 200
        Only this many features, those that covary most with a class, may enter its path.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        About the penalty at which each feature enters, as a share of the largest. Those that never
        do have negative scores, in the order of their covariance with the classes.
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
    Zou and Hastie (2005). Regularization and variable selection via the elastic net. Journal of the
    Royal Statistical Society B 67(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import ElasticNetSelector
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> selector = ElasticNetSelector(n_features_to_select=3).fit(X, y)
    >>> selector.get_support(indices=True).tolist()
    [0, 11, 12]
    """

    _citation = "Zou and Hastie (2005), Journal of the Royal Statistical Society B 67"
    _supervised = True
    _takes_numbers = True
    _needs_square = False

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        l1_ratio: float = 0.5,
        n_screened: int = 200,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.l1_ratio = l1_ratio
        self.n_screened = n_screened

    def _score(self, data: TrainingSet) -> Scores:
        data = labelled(data)
        centre, covariances, shares, response = _problem(data)
        pulls = np.abs(covariances) * reciprocal(np.abs(covariances).max(axis=1, keepdims=True))
        screened = [rank_features(pull, pull == 0)[: self.n_screened] for pull in pulls]
        union = np.unique(screened)
        scores = pulls.max(axis=0) - 1.5
        X = data.matrix.minus(centre).take(columns=union)
        picks = np.searchsorted(union, screened)
        if streams := X.tall or (X.by_rows and not is_small(*X.shape)):
            scatters = _scatters(X if data.matrix.by_rows else materialize(X), shares, picks)
        else:
            weighted = np.sqrt(shares)[:, None] * X.collect()
        for k, columns in enumerate(screened):
            covariance = covariances[k, columns]
            scatter = next(scatters) if streams else None
            if not pulls[k].any():
                continue
            if scatter is not None:
                rows, target = _compressed(scatter, covariance)
            else:
                rows = weighted[:, picks[k]]
                target = np.sqrt(shares) * response(k)
            entry = _entry_penalties(rows, target, np.abs(covariance).max(), self.l1_ratio)
            scores[columns] = np.maximum(scores[columns], entry)
        return Scores(np.where(column_spread(data).within > 0, scores, -2.0))

    def _cost(self, size: Size) -> Cost:
        screened = size.with_features(min(size.n_features, self.n_screened))
        return Cost(0, 5 * size.scan + size.n_classes * (screened.product + screened.eigen + 5e-3))

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        if size.n_features < 400:
            return super()._quick_grid(size)
        return {"n_features_to_select": [5, 20, 50]}


def _problem(
    data: TrainingSet,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Callable[[int], np.ndarray]]:
    """The weighted centre and covariances, the rows' weights, and each centred response.

    A continuous outcome gets the spread that the indicator of one of two classes has.
    """
    if not data.has_classes:
        shares = np.full(data.shape[0], 1 / data.shape[0])
        centre = column_spread(data).mean
        return centre, stages.covariances(data) / 2, shares, lambda _: standard_outcome(data) / 2
    moments = class_spread(data)
    c = data.n_classes
    centre = moments.means[0] + (moments.means - moments.means[0]).mean(axis=0)
    covariances = (moments.means - centre)[: 1 if c == 2 else c] / c  # Two mirror each other.
    return centre, covariances, (1 / (c * moments.counts))[data.y], lambda k: (data.y == k) - 1 / c


def _scatters(X: Matrix, shares: np.ndarray, picks: np.ndarray) -> Iterator[np.ndarray]:
    """The weighted scatter of each class's own columns."""
    if X.shape[1] <= _SHARED_COLUMNS:
        scatter = X.reduce_rows(weighted_scatter, shares)
        yield from (scatter[np.ix_(picked, picked)] for picked in picks)
        return
    count = max(1, _SHARED_COLUMNS**2 // picks.shape[1] ** 2)
    for start in range(0, len(picks), count):
        yield from X.reduce_rows(partial(_block_scatters, picks[start : start + count]), shares)


def _block_scatters(picks: np.ndarray, block: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.array([weighted_scatter(block[:, picked], shares) for picked in picks])


def _compressed(scatter: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few rows and a target with these cross products, and so with the same path."""
    spectrum = significant(scatter)
    roots = np.sqrt(spectrum.values)
    return roots[:, None] * spectrum.vectors.T, spectrum.vectors.T @ covariance / roots


def _entry_penalties(
    rows: np.ndarray, target: np.ndarray, largest: float, l1_ratio: float
) -> np.ndarray:
    """Each column's first point on the path, or -inf. Within a point, larger coefficients lead."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    root = np.sqrt(len(rows))  # scikit-learn divides the squared error by the number of rows
    X = np.asfortranarray(root * rows)
    alphas = largest / l1_ratio * PATH[1:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Only the order of entry is used.
        path = enet_path(
            X, root * target, l1_ratio=l1_ratio, alphas=alphas, precompute=False, check_input=False
        )[1]
    entry = np.full(rows.shape[1], -np.inf)
    for point, sizes in enumerate(np.abs(path).T):
        new = np.isinf(entry) & (sizes > 0)
        entry[new] = PATH[point + 1] - np.diff(PATH)[point] * sizes[new] / (2 * sizes.max())
    return entry
