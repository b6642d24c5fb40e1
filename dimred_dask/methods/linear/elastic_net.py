"""Rank features by when they enter the elastic net's path."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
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
        if not (X.tall or X.by_rows):
            X = Matrix.holding(X.collect())
        elif is_small(*X.shape) or not data.matrix.by_rows:
            X = materialize(X)
        scatters = _scatters(X, shares, picks)
        for k, (columns, scatter) in enumerate(zip(screened, scatters, strict=True)):
            if pulls[k].any():
                variance = shares @ response(k) ** 2
                entry = _entry_penalties(scatter, covariances[k, columns], variance, self.l1_ratio)
                scores[columns] = np.maximum(scores[columns], entry)
        return Scores(np.where(column_spread(data).within > 0, scores, -2.0))

    def _cost(self, size: Size) -> Cost:
        screened = size.with_features(min(size.n_features, self.n_screened))
        return Cost(0, 5 * size.scan + size.n_classes * (screened.product + 4e-3))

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


def _entry_penalties(
    scatter: np.ndarray, covariance: np.ndarray, variance: float, l1_ratio: float
) -> np.ndarray:
    """Each column's first point on the path, or -inf. Within a point, larger coefficients lead.

    The arguments are the weighted means of x x', of x times the response, and of its square.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    alphas = np.abs(covariance).max() / l1_ratio * PATH[1:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Only the order of entry is used.
        # Given the cross products, it reads only the shape of X and the length of y.
        path = enet_path(
            np.zeros((1, len(scatter))),
            np.sqrt([variance]),
            l1_ratio=l1_ratio,
            alphas=alphas,
            precompute=np.ascontiguousarray(scatter),
            Xy=covariance,
            check_input=False,
        )[1]
    entry = np.full(len(scatter), -np.inf)
    for point, sizes in enumerate(np.abs(path).T):
        new = np.isinf(entry) & (sizes > 0)
        entry[new] = PATH[point + 1] - np.diff(PATH)[point] * sizes[new] / (2 * sizes.max())
    return entry
