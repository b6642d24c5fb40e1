"""Selectors that look at each feature by itself, or at none."""

import numpy as np

from dimred_dask.methods.core.base import Selector
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    class_spread,
    column_spread,
    labelled,
    squared_correlations,
)
from dimred_dask.methods.core.training import TrainingSet


class _OnePass(Selector):
    _needs_square = False

    def __init__(self, *, n_features_to_select: int | float = 0.2) -> None:
        self.n_features_to_select = n_features_to_select

    def _cost(self, size: Size) -> Cost:
        return Cost(2 * size.scan, 2 * size.scan)


class VarianceScore(_OnePass):
    """Keep the features of largest variance.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The variances.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dimred_dask import VarianceScore
    >>> X = load_wine().data
    >>> selector = VarianceScore(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [3, 4, 12]
    """

    _measures_scale = True
    _if_flat = "Variances mean nothing after standardising: leave that step out."

    def _score(self, data: TrainingSet) -> Scores:
        return Scores(column_spread(data).within / data.shape[0])


class FisherScore(_OnePass):
    """Keep the features with the largest ratio of between-class to within-class variance.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The ratios: 0 for a constant feature, and inf for one that varies only between classes.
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
    Fisher (1936). The use of multiple measurements in taxonomic problems. Annals of Eugenics 7(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dimred_dask import FisherScore
    >>> X, y = load_wine(return_X_y=True)
    >>> selector = FisherScore(n_features_to_select=3).fit(X, y)
    >>> selector.get_support(indices=True).tolist()
    [6, 11, 12]
    """

    _citation = "Fisher (1936), Annals of Eugenics 7"
    _supervised = True

    def _score(self, data: TrainingSet) -> Scores:
        data = labelled(data)
        moments = class_spread(data)
        # Class means are rounded, which leaves a trace of scatter where there is none.
        within = np.where(moments.within > 1e-28 * moments.total, moments.within, 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return Scores(np.where(moments.between > 0, moments.between / within, 0.0))


class CorrelationScore(_OnePass):
    """Keep the features that correlate most with the outcome, in either direction.

    A y with fractions is a continuous outcome. Of classes, a feature's best correlation with one
    class against the rest counts.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The size of Pearson's correlation; 0 for a constant feature.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dimred_dask import CorrelationScore
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = CorrelationScore(n_features_to_select=2).fit(X, y / 100)
    >>> selector.get_support(indices=True).tolist()
    [2, 8]
    """

    _supervised = True
    _takes_numbers = True

    def _score(self, data: TrainingSet) -> Scores:
        return Scores(np.sqrt(squared_correlations(labelled(data)).max(axis=0)))


class RandomSelection(_OnePass):
    """Keep features at random: the baseline that a selector has to beat.

    Each fold of a study draws afresh, or the same features would look stable.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    random_state : int, default 0
        The seed.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        Random numbers.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dimred_dask import RandomSelection
    >>> X = load_wine().data
    >>> selector = RandomSelection(n_features_to_select=3).fit(X)
    >>> selector.transform(X).shape
    (178, 3)
    """

    def __init__(
        self, *, n_features_to_select: int | float = 0.2, random_state: int | None = 0
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.random_state = random_state

    def _score(self, data: TrainingSet) -> Scores:
        seed = None if self.random_state is None else self.random_state + data.draw
        draws = 1 - np.random.default_rng(seed).random(data.shape[1])
        return Scores(draws * (column_spread(data).within > 0))
