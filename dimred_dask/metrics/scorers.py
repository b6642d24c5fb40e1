"""Find the metric that `scoring` names: one of ours, or any scikit-learn scorer."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.metrics import metrics
from dimred_dask.metrics.metric import Metric
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.target import Target

Scorer = Callable[[Any, Any, Any], float]  # of an estimator, X and y


_USUAL = {"classes": "balanced_accuracy", "continuous": "r2", "survival": "c_index"}


def metric_of_outcome(scoring: str | Scorer | None, outcome: str) -> Metric:
    """The one that is named, which must serve this outcome; or else the usual one."""
    metric = metric_for(scoring or _USUAL[outcome])
    if metric.name not in metrics() and outcome == Continuous.outcome:
        return _metric_of_a_regressor(metric)
    if metric.target.outcome != outcome:
        suited = [name for name, other in metrics().items() if other.target.outcome == outcome]
        raise InputError(
            f"--scoring {metric.name} is for --outcome {metric.target.outcome}, and this outcome "
            f"is {outcome}. Use {listing(suited, 12)}."
        )
    return metric


def metric_for(scoring: str | Scorer) -> Metric:
    if isinstance(scoring, str) and scoring in metrics():
        return metrics()[scoring]
    if not isinstance(scoring, str):
        return _metric_of(scorer_name(scoring), scoring)
    from sklearn.metrics import get_scorer, get_scorer_names

    if scoring not in get_scorer_names():
        error = unknown("scoring", scoring, metrics())
        raise InputError(f"{error} The name of any scikit-learn scorer will do too.")
    return _metric_of(scoring, get_scorer(scoring))


def scorer_name(scorer: Scorer) -> str:
    return getattr(scorer, "__name__", None) or repr(scorer)


def require_scorable(metric: Metric, target: Target) -> None:
    """Refuse a scorer that cannot score these labels at all, with its own reason."""
    if not isinstance(metric.formula, _ScorerFormula):
        return
    labelled = target.take(target.known)
    try:
        metric.formula.strictly(labelled, labelled.featureless())
    except Exception as error:
        raise InputError(
            f"The scorer {metric.name} cannot score these labels: {error} It is called as "
            "scorer(estimator, X, y), and may use predict and predict_proba. For a function of "
            "labels and predictions, use sklearn.metrics.make_scorer."
        ) from error


def _metric_of(name: str, scorer: Scorer) -> Metric:
    """By scikit-learn's convention a greater score is better. Its range is not known."""
    formula = _ScorerFormula(scorer, _asks_for_probabilities(scorer))
    return Metric(
        name,
        name,
        formula,
        defined_on=formula.is_defined_on,
        weighs_classes_equally=True,  # It may, and that gives the more cautious count.
        needs_probabilities=formula.gives_probabilities,
        judges_calibration=formula.gives_probabilities,
    )


def _metric_of_a_regressor(metric: Metric) -> Metric:
    assert isinstance(metric.formula, _ScorerFormula)
    formula = _RegressionFormula(metric.formula.scorer, gives_probabilities=False)
    return Metric(metric.name, metric.title, formula, Continuous, defined_on=formula.is_defined_on)


@dataclass(frozen=True)
class _ScorerFormula:
    scorer: Scorer
    gives_probabilities: bool

    def __call__(self, target: Classes, prediction: ClassPrediction) -> float:
        try:
            return self.strictly(target, prediction)
        except ValueError:  # as where a fold lacks a class
            return np.nan

    def is_defined_on(self, target: Classes) -> bool:
        return len(target) > 0 and not np.isnan(self(target, target.featureless()))

    def strictly(self, target: Any, prediction: Any) -> float:
        labels = _as_typed(target.names)
        # A sample that was given no class counts as one of a wrong class.
        wrong = (target.codes + 1) % len(labels)
        predicted = np.where(prediction.is_unknown, wrong, prediction.labels)
        kind = _ReplayWithProbabilities if self.gives_probabilities else _Replay
        replay = kind(labels, replace(prediction, labels=predicted))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of classes that are never predicted, and the like
            return float(self.scorer(replay, np.arange(len(target))[:, None], labels[target.codes]))


class _RegressionFormula(_ScorerFormula):
    def strictly(self, target: Any, prediction: Any) -> float:
        replay = _ReplayOfNumbers(prediction.values)
        with warnings.catch_warnings(action="ignore"):
            return float(self.scorer(replay, np.arange(len(target))[:, None], target.values))


@dataclass(frozen=True)
class _Replay:
    """Passes for a fitted classifier, and repeats predictions that were made already."""

    labels: np.ndarray  # by code
    prediction: ClassPrediction

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels[self.prediction.labels]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


@dataclass(frozen=True)
class _ReplayOfNumbers:
    values: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.values

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())


class _ReplayWithProbabilities(_Replay):
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.prediction.shares(len(self.labels))[:, np.argsort(self.labels)]


def _asks_for_probabilities(scorer: Scorer) -> bool:
    two_samples = Classes.numbered(np.arange(2))
    try:
        _ScorerFormula(scorer, False).strictly(two_samples, two_samples.perfect())
    except Exception as error:  # Any other fault shows on the real labels.
        return isinstance(error, AttributeError)
    return False


def _as_typed(names: tuple[str, ...]) -> np.ndarray:
    """Labels as a program had them, so that a scorer's pos_label=1 finds its class."""
    if set(names) <= {"False", "True"}:
        return np.array(names) == "True"
    if all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in names):
        return np.array([int(name) for name in names])
    return np.array(names)
