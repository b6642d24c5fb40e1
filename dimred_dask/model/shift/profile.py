"""A summary of a model's training values, against which a new cohort is judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dimred_dask.blocks.layout import COLUMNS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.finite import GAPS_AS_ZERO, IS_GAP
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal

_DRAWS = 30
_MAX_DRAWN = 128
_MARGIN = 0.25  # standard deviations: two honest cohorts differ by more than chance does


@dataclass(frozen=True, eq=False)
class FeatureRanges:
    """Where some features' mean and spread can lie in a cohort with any mix of the classes."""

    columns: np.ndarray  # of the training data
    bounds: np.ndarray  # rows: least and greatest class mean; deviation within classes and in all
    limits: np.ndarray  # the misfit that chance gives to cohorts of 1, 2, 4, ... samples

    @classmethod
    def learn(cls, columns: np.ndarray, values: np.ndarray, y: np.ndarray) -> Self | None:
        """Cohorts are drawn from the training rows themselves, which a factor allows for."""
        if not (varies := np.ptp(values, axis=0) > 0).any() or len(values) < 4:
            return None
        values = values[:, varies]
        (classes, codes) = np.unique(y, return_inverse=True)
        n = len(y)
        means = np.array([values[codes == code].mean(axis=0) for code in range(len(classes))])
        spreads = (values - means[codes]).std(axis=0), values.std(axis=0)
        bounds = np.array([means.min(axis=0), means.max(axis=0), *spreads])
        rng = np.random.default_rng(0)
        limits = []
        for size in 2 ** np.arange(int(np.log2(min(n // 2, _MAX_DRAWN))) + 1):
            draws = (values[rng.choice(n, size, replace=False)] for _ in range(_DRAWS))
            worst = max(_misfit(bounds, draw) for draw in draws)
            limits.append(worst * np.sqrt((n + size) / (n - size)))
        return cls(columns[varies], bounds, np.array(limits))

    def misfit(self, values: np.ndarray, present: np.ndarray) -> float | None:
        """Of a cohort's values of the present features; None if chance could explain it."""
        misfit = _misfit(self.bounds[:, present], values)
        limit = np.interp(np.log2(len(values)), np.arange(len(self.limits)), self.limits)
        return misfit if misfit > limit + _MARGIN else None

    def gaps(self, centres: np.ndarray, present: np.ndarray) -> np.ndarray:
        """How far values of the present features lie beyond all class means, in deviations."""
        low, high, _, deviations = self.bounds[:, present]
        return np.abs(centres - centres.clip(low, high)) / deviations


@dataclass(frozen=True, eq=False)
class Profile:
    """The features after the first `level` steps, which is where they are about to be scaled."""

    level: int
    means: np.ndarray  # of all columns that reach that level
    deviations: np.ndarray
    raw_means: np.ndarray  # of the needed columns, as they were read
    raw_deviations: np.ndarray
    unlogged_skew: float | None  # midway between their skewness before asinh and after, if it falls
    weights: np.ndarray  # each used column's share in the model's decisions
    signatures: np.ndarray | None = None  # of training samples, in a model of format 2
    signed_share: float = 1.0  # of the training samples, that which has a signature


def deviations_of(matrix: Matrix) -> np.ndarray:
    """Of each column's known values."""
    moments = column_moments(matrix.then(GAPS_AS_ZERO))
    deviations = np.sqrt(moments.within / moments.count)
    gappy = np.flatnonzero(column_moments(matrix.then(IS_GAP)).mean)
    if len(gappy):
        deviations[gappy] = matrix.take(columns=gappy).map(COLUMNS, _deviations)
    return deviations


def skewness(matrix: Matrix) -> float:
    """That of the median column that varies. A log changes it, and a shift or a factor does not."""
    each = matrix.map(COLUMNS, _skews_that_exist)
    return float(np.median(each)) if len(each) else 0.0


def _deviations(block: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(block).std(axis=0).filled(0)


def _skews_that_exist(block: np.ndarray) -> np.ndarray:
    known = np.ma.masked_invalid(block)
    scores = (known - known.mean(axis=0)) / known.std(axis=0)
    return (scores * scores * scores).mean(axis=0).compressed()


def _misfit(bounds: np.ndarray, values: np.ndarray) -> float:
    """How far the median feature's mean and spread are out of bounds, in training deviations."""
    mean = values.mean(axis=0)
    gap = mean - mean.clip(bounds[0], bounds[1])
    if len(values) > 1:
        spread = values.std(axis=0, ddof=1)
        gap = np.hypot(gap, spread - spread.clip(bounds[2], bounds[3]))
    return float(np.median(np.abs(gap) * reciprocal(bounds[3])))


@dataclass(frozen=True)
class Usual:
    """What single training samples were like."""

    n_samples: int
    constant_share: float
    typical_loss: float  # the share of the model's weight that lay on a sample's missing values
    greatest_loss: float
    reach: float  # the greatest of their `weighted_distances`
