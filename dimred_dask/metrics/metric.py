"""What a metric declares of itself. Choices, help, wording and intervals derive from that."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimred_dask.metrics.intervals import IntervalRule, Jackknife
from dimred_dask.metrics.scale import Scale
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.people import People
from dimred_dask.targets.target import Prediction, Target

REGISTERED: dict[str, "Metric"] = {}

_N_SHUFFLES = 10


def has_rows(target: Target) -> bool:
    return len(target) > 0


def has_two_classes(target: Target) -> bool:
    return len(target) > 0 and bool(target.strata.min() < target.strata.max())


def featureless_score(metric: "Metric", target: Target) -> float:
    return metric(target, target.featureless())


def shuffled_score(metric: "Metric", target: Target) -> float:
    """That of the right answers in a random order."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(target)) for _ in range(_N_SHUFFLES)]
    return float(np.mean([metric(target, target.permuted(order).perfect()) for order in orders]))


def best_guess_score(metric: "Metric", target: Target) -> float:
    """The best of guessing at random, and of always giving one answer, as suits an F1 score."""
    scores = [featureless_score(metric, target), shuffled_score(metric, target)]
    for row in np.unique(target.strata, return_index=True)[1]:
        scores.append(metric(target, target.perfect().take(np.full(len(target), row))))
    return metric.sign * float(np.nanmax(metric.sign * np.array(scores)))


@dataclass(frozen=True)
class Metric:
    name: str
    title: str  # "{positive}" in it stands for the positive class, where there is one
    formula: Callable[[Any, Any], float]  # of a target and a prediction
    target: type[Target] = Classes
    bounds: tuple[float, float] = (-math.inf, math.inf)
    greater_is_better: bool = True
    interval: IntervalRule = Jackknife()  # noqa: RUF009  It is frozen.
    chance_rule: Callable[["Metric", Any], float] = best_guess_score
    defined_on: Callable[[Any], bool] = has_rows
    weighs_classes_equally: bool = False
    favours_large_classes: bool = False  # so that classifiers should follow the classes' sizes
    needs_probabilities: bool = False
    judges_calibration: bool = False  # so that probabilities are calibrated before it is taken
    pools_folds: bool = True  # or else it is a mean over the folds
    has_units: bool = False  # those of the outcome
    clusters: bool = False  # whether k-means takes the classifier's place

    def __call__(self, target: Target, prediction: Prediction) -> float:
        """The score; NaN where these rows leave it undefined."""
        return self.formula(target, prediction) if self.defined_on(target) else np.nan

    @property
    def sign(self) -> int:
        """Times this, a better score is a greater one."""
        return 1 if self.greater_is_better else -1

    @property
    def is_share(self) -> bool:
        """Whether it is a share of samples, as accuracy is, and so reads as a percentage."""
        return self.target is Classes and self.bounds == (0, 1) and self.greater_is_better

    @property
    def matches(self) -> bool:
        """Whether a matcher of pairs takes the classifier's place."""
        return self.target is People

    @property
    def judges_a_classifier(self) -> bool:
        """Or else it judges the reduction itself, and two folds' predictions never compare."""
        return not (self.clusters or self.matches)

    def chance(self, target: Target) -> float:
        """The score to expect of predictions that know nothing of the features."""
        return self.chance_rule(self, target)

    def in_points_of_accuracy(self, gain: np.ndarray, target: Target) -> np.ndarray:
        """A gain on the scale of two classes' accuracy, where chance is 1/2 from perfect."""
        if self.is_share:
            return gain
        reach = abs(self(target, target.perfect()) - self.chance(target))
        return gain / (2 * reach) if reach > 0 else gain

    def scale(self, target: Target | None = None) -> Scale:
        positive = ""
        if isinstance(target, Classes) and target.positive is not None:
            positive = f" for {target.names[target.positive]!r}"
        title = self.title.replace("{positive}", positive)
        return Scale(title, self.greater_is_better, self.is_share or self.matches, self.has_units)


def register(metric: Metric) -> Metric:
    """Offer a metric to `--scoring`."""
    REGISTERED[metric.name] = metric
    return metric
