"""Scores of predicted labels. Classes that a test set lacks do not count."""

import numpy as np

from dimred_dask.metrics.intervals import Wilson, WilsonOfClasses
from dimred_dask.metrics.metric import Metric, featureless_score, has_two_classes, register
from dimred_dask.targets.classes import Classes, ClassPrediction


def _balanced_accuracy(target: Classes, prediction: ClassPrediction) -> float:
    sizes = np.bincount(target.codes)
    n_right = np.bincount(target.codes, target.hits(prediction))
    return float(np.mean(n_right[sizes > 0] / sizes[sizes > 0]))


def _accuracy(target: Classes, prediction: ClassPrediction) -> float:
    return float(np.mean(target.hits(prediction)))


def _matthews_correlation(target: Classes, prediction: ClassPrediction) -> float:
    """Gorodkin's (2004) form for any number of classes; 0 if all get one label."""
    n_right, n_true, n_predicted = _counts(target, prediction)
    total = float(len(target))
    covariance = n_right.sum() * total - n_true @ n_predicted
    variances = (total**2 - n_true @ n_true) * (total**2 - n_predicted @ n_predicted)
    return float(covariance / np.sqrt(variances)) if variances > 0 else 0.0


def _f1(target: Classes, prediction: ClassPrediction) -> float:
    """That of the positive class of two; and of more, the mean of all (the macro average)."""
    n_right, n_true, n_predicted = _counts(target, prediction)
    codes = target.scored_classes
    return float(np.mean(2 * n_right[codes] / (n_true[codes] + n_predicted[codes])))


def _counts(target: Classes, prediction: ClassPrediction) -> list[np.ndarray]:
    """By class: how many are right, are of it, and are taken for it. The last is `unknown`."""
    length = len(target.names) + 1
    predicted = np.where(prediction.is_unknown, length - 1, prediction.labels.astype(int))
    codes = (target.codes[target.hits(prediction)], target.codes, predicted)
    return [np.bincount(some, minlength=length).astype(np.float64) for some in codes]


BALANCED_ACCURACY = register(
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        _balanced_accuracy,
        bounds=(0, 1),
        interval=WilsonOfClasses(),
        chance_rule=featureless_score,
        weighs_classes_equally=True,
    )
)
ACCURACY = register(
    Metric(
        "accuracy",
        "accuracy",
        _accuracy,
        bounds=(0, 1),
        interval=Wilson(),
        chance_rule=featureless_score,
        favours_large_classes=True,
    )
)
register(
    Metric(
        "mcc",
        "Matthews correlation",
        _matthews_correlation,
        bounds=(-1, 1),
        chance_rule=featureless_score,
        defined_on=has_two_classes,
        weighs_classes_equally=True,
    )
)
register(
    Metric(
        "f1",
        "F1 score{positive}",
        _f1,
        bounds=(0, 1),
        defined_on=has_two_classes,
        weighs_classes_equally=True,
    )
)
