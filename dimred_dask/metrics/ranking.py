"""Scores of how probabilities rank a class above the rest. A bare label counts as 0 or 1."""

import numpy as np

from dimred_dask.metrics.intervals import WIDE_INFLATION, Wilson
from dimred_dask.metrics.metric import Metric, featureless_score, has_two_classes, register
from dimred_dask.targets.classes import Classes, ClassPrediction


def area_under_curve(inside: np.ndarray, scores: np.ndarray) -> float:
    """How often a sample of the class outscores one of the others; a tie counts half."""
    members = scores[inside]
    others = np.sort(scores[~inside])
    twice_wins = others.searchsorted(members, "left") + others.searchsorted(members, "right")
    return float(twice_wins.sum() / (2 * len(members) * len(others)))


def _mean_precision(inside: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over the class's samples, of the precision at that sample's score."""
    members = np.sort(scores[inside])
    n_found = len(members) - members.searchsorted(members)
    n_called = len(scores) - np.sort(scores).searchsorted(members)
    return float(np.mean(n_found / n_called))


def _roc_auc(target: Classes, prediction: ClassPrediction) -> float:
    shares = prediction.shares(len(target.names))
    codes = target.present_strata
    return float(np.mean([area_under_curve(target.codes == c, shares[:, c]) for c in codes]))


def _average_precision(target: Classes, prediction: ClassPrediction) -> float:
    shares = prediction.shares(len(target.names))
    codes = target.scored_classes
    return float(np.mean([_mean_precision(target.codes == c, shares[:, c]) for c in codes]))


# Near chance an AUC's variance is 1 / (3 n) (Hanley and McNeil, 1982), and a share's 1 / (4 n).
AUC_VARIABILITY = 4 / 3

ROC_AUC = register(
    Metric(
        "roc_auc",
        "ROC AUC",
        _roc_auc,
        bounds=(0, 1),
        interval=Wilson(AUC_VARIABILITY, WIDE_INFLATION),
        chance_rule=featureless_score,
        defined_on=has_two_classes,
        weighs_classes_equally=True,
        needs_probabilities=True,
        pools_folds=False,  # Two fits' probabilities need not compare.
    )
)
# This one is pooled: in a fold of a few positive samples even noise has a high precision.
register(
    Metric(
        "average_precision",
        "average precision{positive}",
        _average_precision,
        bounds=(0, 1),
        chance_rule=featureless_score,
        defined_on=has_two_classes,
        weighs_classes_equally=True,
        needs_probabilities=True,
    )
)
