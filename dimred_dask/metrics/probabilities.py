"""Proper scoring rules, which judge the probabilities themselves. Lower is better."""

import math

import numpy as np

from dimred_dask.metrics.metric import Metric, featureless_score, register
from dimred_dask.targets.classes import Classes, ClassPrediction


def _brier(target: Classes, prediction: ClassPrediction) -> float:
    """The mean squared error, summed over the classes; for two, that of one of them."""
    n_classes = len(target.names)
    errors = prediction.shares(n_classes) - target.perfect().shares(n_classes)
    score = float(np.vdot(errors, errors) / len(target))
    has_two = n_classes == 2 or target.positive is not None
    return score / 2 if has_two else score


def _log_loss(target: Classes, prediction: ClassPrediction) -> float:
    """In nats. As in scikit-learn, a probability of 0 counts as the machine's epsilon."""
    of_the_truth = prediction.shares(len(target.names))[np.arange(len(target)), target.codes]
    return float(-np.log(np.maximum(of_the_truth, np.finfo(np.float64).eps)).mean())


register(
    Metric(
        "brier",
        "Brier score",
        _brier,
        bounds=(0, 2),
        greater_is_better=False,
        chance_rule=featureless_score,
        needs_probabilities=True,
        judges_calibration=True,
    )
)
register(
    Metric(
        "log_loss",
        "log loss",
        _log_loss,
        bounds=(0, math.inf),
        greater_is_better=False,
        chance_rule=featureless_score,
        needs_probabilities=True,
        judges_calibration=True,
    )
)
