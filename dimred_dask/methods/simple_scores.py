"""Selectors that look at each feature by itself, or at none."""

import numpy as np

from dimred_dask.methods.base import Selector
from dimred_dask.methods.results import Scores
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.stages import class_spread, column_spread, labelled
from dimred_dask.methods.training import TrainingSet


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
        Larger is better, in every selector.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    """

    _measures_scale = True
    _if_flat = "Variances mean nothing after standardising: leave that step out."

    def _score(self, data: TrainingSet) -> Scores:
        return Scores(column_spread(data).within / data.shape[0])


class FisherScore(_OnePass):
    """Keep the features with the largest ratio of between-class to within-class variance.

    A constant feature scores 0, and one that varies only between classes scores infinity. The
    parameter and attributes are those of `VarianceScore`.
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


class RandomSelection(_OnePass):
    """Keep features at random: the baseline that a selector has to beat.

    Each fold of a study draws afresh, or the same features would look stable.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
    random_state : int, default 0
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
