"""Sensitivity, specificity and AUC of each class against the rest."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dimred_dask.metrics.intervals import WIDE_INFLATION, wilson
from dimred_dask.metrics.ranking import AUC_VARIABILITY, ROC_AUC, area_under_curve
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.estimates import effective_count
from dimred_dask.validation.held_out import HeldOut

ByClass = dict[str, dict[str, dict[str, float] | None]]
ClassParts = Sequence[tuple[np.ndarray, Any]]  # rows, with their `ClassPrediction`


def nested_by_class(held: HeldOut) -> ByClass:
    """An AUC is taken over the parts that `--scoring roc_auc` takes it over."""
    repeats: ClassParts = held.by_repeat()
    ranked = held.by_fold() if ranks_within_folds(held) else repeats
    if all(prediction.probabilities is None for _, prediction in repeats):
        ranked = []
    worth = held.estimate.worth_of_a_group()
    return _by_class(held.samples, repeats, ranked, WIDE_INFLATION, worth)


def ranks_within_folds(held: HeldOut) -> bool:
    """Whether every fold has an AUC of its own."""
    target = held.samples.target
    return all(ROC_AUC.defined_on(target.take(choice.fold.test)) for choice in held.choices)


def fixed_by_class(samples: Samples, rows: np.ndarray, prediction: ClassPrediction) -> ByClass:
    """For a model that learnt from none of these rows."""
    parts = [(rows, prediction)]
    ranked = [] if prediction.probabilities is None else parts
    return _by_class(samples, parts, ranked, inflation=1, worth=1)


def _by_class(
    samples: Samples, repeats: ClassParts, ranked: ClassParts, inflation: float, worth: float
) -> ByClass:
    """Means over the parts, with Wilson's intervals on the effective count over `inflation`.

    A figure is None where it has no samples to rest on, or an AUC no probabilities.
    """
    tested = repeats[0][0]
    by_class: ByClass = {}
    for code in np.unique(samples.y[tested]):
        inside = samples.y == code
        against_the_rest = replace(samples, target=Classes.numbered(inside.astype(np.int8)))
        scores = {
            "sensitivity": [_share(p.labels == code, inside[rows]) for rows, p in repeats],
            "specificity": [_share(p.labels != code, ~inside[rows]) for rows, p in repeats],
            "auc": [_area(inside[rows], p, code) for rows, p in ranked],
        }
        counted = {
            "sensitivity": tested[inside[tested]],
            "specificity": tested[~inside[tested]],
            "auc": tested,
        }
        entry: dict[str, dict[str, float] | None] = dict.fromkeys(scores)
        for name, rows in counted.items():
            if np.isnan(scores[name]).all():
                continue
            count = effective_count(against_the_rest, rows, by_class=True, worth=worth) / inflation
            if name == "auc":
                count /= AUC_VARIABILITY
            entry[name] = asdict(wilson(float(np.nanmean(scores[name])), count))
        by_class[samples.classes.names[code]] = entry
    return by_class


def _share(right: np.ndarray, among: np.ndarray) -> float:
    return float(right[among].mean()) if among.any() else np.nan


def _area(inside: np.ndarray, prediction: ClassPrediction, code: int) -> float:
    if inside.all() or not inside.any():
        return np.nan
    if prediction.probabilities is None:
        return area_under_curve(inside, prediction.labels == code)
    return area_under_curve(inside, prediction.probabilities[:, code])
