"""The rules by which a metric gets its 95% confidence interval.

Cross-validation folds share training rows, so their scores vary together, and the model that is
saved is one more draw. Intervals that treat the predictions as independent cover too seldom. So for
a nested score each rule inflates the variance. benchmarks/coverage.py measures what that gives.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from dimred_dask.targets.target import Target

Z_95 = 1.959963984540054
INFLATION = 2
# For an AUC, and for the figures of one class, which also move with each fit's boundary.
WIDE_INFLATION = 3

_UNSEEN_ERRORS = 2  # as Agresti and Coull (1998) add to a share
_WIDEST_LOG = 10  # where nothing shows how a score varies
_MANY_SAMPLES = 10_000
_FRACTIONS = {1: "", 2: "half ", 3: "a third of ", 4: "a quarter of "}


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% confidence interval."""

    score: float
    low: float
    high: float


class Estimate(Protocol):
    """A score on held-out samples, with all that a rule may build on."""

    @property
    def is_nested(self) -> bool: ...

    @property
    def bounds(self) -> tuple[float, float]: ...

    @property
    def tested(self) -> Target: ...

    def score(self) -> float: ...

    def chance(self) -> float: ...

    def chance_on(self, target: Target) -> float: ...

    def effective_count(self) -> float: ...

    @property
    def jackknife_scores(self) -> np.ndarray:
        """The score with each of some parts of the samples left out in turn."""

    def cost_of_an_error(self) -> float:
        """How far the score moves if one more sample, or group, is predicted wrongly."""


class IntervalRule(ABC):
    @abstractmethod
    def __call__(self, estimate: Estimate) -> Interval: ...

    @abstractmethod
    def described(self, estimate: Estimate, unit: str) -> str:
        """For a paper's methods. `unit` is "samples" or "groups"."""


@dataclass(frozen=True)
class Jackknife(IntervalRule):
    """Serves any metric. A few errors that could have gone unseen count too.

    Without them a perfect score would have no variance, and so would pass for certain.
    """

    def __call__(self, estimate: Estimate) -> Interval:
        score = estimate.score()
        unseen = _UNSEEN_ERRORS * estimate.cost_of_an_error() ** 2
        inflation = INFLATION if estimate.is_nested else 1
        half = jackknife_half_width(estimate.jackknife_scores, inflation, unseen)
        lowest, highest = estimate.bounds
        return Interval(score, float(max(score - half, lowest)), float(min(score + half, highest)))

    def described(self, estimate: Estimate, unit: str) -> str:
        doubled = ", with the variance doubled" if estimate.is_nested else ""
        return f"a jackknife over the {unit} that allows for two unseen errors{doubled}"


@dataclass(frozen=True)
class JackknifeOfPeople(IntervalRule):
    """For a share of pairs, which are not independent. Samples make half as many that are."""

    def __call__(self, estimate: Estimate) -> Interval:
        score = float(np.clip(estimate.score(), 0, 1))
        half = jackknife_half_width(estimate.jackknife_scores, INFLATION)
        least = wilson(score, len(estimate.tested) / 2)
        low = max(min(score - half, least.low), 0.0)
        return Interval(score, low, min(max(score + half, least.high), 1.0))

    def described(self, estimate: Estimate, unit: str) -> str:
        return (
            "a jackknife over whole classes, with the variance doubled, and no narrower than "
            "Wilson's on half of the samples"
        )


@dataclass(frozen=True)
class JackknifeOfLogs(IntervalRule):
    """For a score of squared or absolute errors, whose distance from perfect is skewed.

    Such errors are never all 0 by luck, so no unseen ones are allowed for.
    """

    perfect: float

    def __call__(self, estimate: Estimate) -> Interval:
        score = estimate.score()
        distances = np.maximum(np.abs(estimate.jackknife_scores - self.perfect), 1e-300)
        half = jackknife_half_width(np.log(distances), INFLATION if estimate.is_nested else 1)
        factors = np.exp(min(half, _WIDEST_LOG) * np.array([-1, 1]))
        ends = np.clip(self.perfect + (score - self.perfect) * factors, *estimate.bounds)
        return Interval(score, float(ends.min()), float(ends.max()))

    def described(self, estimate: Estimate, unit: str) -> str:
        doubled = ", with the variance doubled" if estimate.is_nested else ""
        return f"a jackknife over the {unit}, on the log of the error{doubled}"


@dataclass(frozen=True)
class Wilson(IntervalRule):
    """For a score that varies as a share of the samples does."""

    variability: float = 1  # its variance over that of a share with the same value
    inflation: float = INFLATION

    def __call__(self, estimate: Estimate) -> Interval:
        return wilson(estimate.score(), estimate.effective_count() / self._divisor(estimate))

    def described(self, estimate: Estimate, unit: str) -> str:
        divisor = self._divisor(estimate)
        fraction = _FRACTIONS.get(divisor, f"{1 / divisor:.0%} of ")  # type: ignore[call-overload]
        return f"Wilson's, on {fraction}the effective number of {unit}"

    def _divisor(self, estimate: Estimate) -> float:
        return self.variability * (self.inflation if estimate.is_nested else 1)


@dataclass(frozen=True)
class WilsonOfClasses(Wilson):
    """For a mean of each class's share, whose errors may all lie in the smallest classes."""

    def __call__(self, estimate: Estimate) -> Interval:
        count = estimate.effective_count() / self._divisor(estimate)
        sizes = _class_sizes(estimate)
        return wilson_of_classes(estimate.score(), sizes * count * np.mean(1 / sizes) / len(sizes))

    def described(self, estimate: Estimate, unit: str) -> str:
        sizes = _class_sizes(estimate)
        widened = ", widened if a rare class required it" if sizes.max() > 2 * sizes.min() else ""
        return super().described(estimate, unit) + widened


@dataclass(frozen=True)
class WilsonOfClusters(Wilson):
    """Clusters of a few samples match their classes by luck, and those of many would not."""

    def __call__(self, estimate: Estimate) -> Interval:
        plain = super().__call__(estimate)
        many = estimate.tested.take(np.resize(np.arange(len(estimate.tested)), _MANY_SAMPLES))
        luck = max(estimate.chance() - estimate.chance_on(many), 0.0)
        return replace(plain, low=max(plain.low - luck, 0.0))


def jackknife_half_width(scores: np.ndarray, inflation: float, extra_variance: float = 0) -> float:
    """Infinite if the score rests on one sample or group, so that nothing shows how it varies."""
    from scipy.special import stdtrit

    freedom = len(scores) - 1
    if freedom < 1 or np.isnan(scores).any():
        return np.inf
    variance = inflation * freedom * np.var(scores) + inflation * extra_variance
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))


def wilson(score: float, count: float) -> Interval:
    """The score interval of a share among `count` samples (Wilson, 1927)."""
    centre = score + Z_95**2 / (2 * count)
    half = Z_95 * np.sqrt(score * (1 - score) / count + Z_95**2 / (4 * count**2))
    low = float((centre - half) / (1 + Z_95**2 / count))
    high = float((centre + half) / (1 + Z_95**2 / count))
    return Interval(score, min(max(low, 0.0), score), max(min(high, 1.0), score))


def wilson_of_classes(score: float, sizes: np.ndarray) -> Interval:
    """Invert the score test of a mean of shares, with the errors wherever they vary most.

    A rare class is often the hard one. With equal sizes this is Wilson's interval.
    """
    from scipy.optimize import brentq

    sizes = np.sort(sizes)
    n_classes = len(sizes)

    def beyond(mean: float) -> float:
        # Given their sum, error rates of max(1/2 - level * size, 0) have the most variance.
        total = n_classes * min(mean, 1 - mean)
        level = np.max((np.arange(1, n_classes + 1) / 2 - total) / sizes.cumsum())
        rates = np.maximum(0.5 - level * sizes, 0)
        return abs(score - mean) - Z_95 * np.sqrt(np.sum(rates * (1 - rates) / sizes)) / n_classes

    def end_toward(bound: float) -> float:
        inside = min(max(score, 1e-12), 1 - 1e-12)
        return float(brentq(beyond, inside, bound) if abs(bound - score) > 1e-9 else bound)

    return Interval(score, end_toward(0), end_toward(1))


def _class_sizes(estimate: Estimate) -> np.ndarray:
    sizes = estimate.tested.stratum_sizes
    return sizes[sizes > 0]
