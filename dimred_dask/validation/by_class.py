"""Sensitivity, specificity and AUC of each class against the rest."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from dimred_dask.metrics.metric import METRICS, area_under_curve
from dimred_dask.steps.protocol import ClassPrediction
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.intervals import (
    WIDE_INFLATION,
    effective_count,
    wilson,
    worth_of_a_group,
)

ByClass = dict[str, dict[str, dict[str, float] | None]]
Parts = Sequence[tuple[np.ndarray, ClassPrediction]]  # rows that are scored together


def nested_by_class(held: HeldOut) -> ByClass:
    """An AUC is taken over the parts that `--scoring roc_auc` takes it over."""
    repeats = held.repeats()
    folds = replace(held, metric=METRICS["roc_auc"])
    has_two_classes = [np.ptp(held.samples.y[choice.fold.test]) > 0 for choice in held.choices]
    ranked = folds.parts if all(has_two_classes) else repeats
    if all(predictions.probabilities is None for _, predictions in repeats):
        ranked = []
    return _by_class(held.samples, repeats, ranked, WIDE_INFLATION, worth_of_a_group(held))


def fixed_by_class(samples: Samples, rows: np.ndarray, predictions: ClassPrediction) -> ByClass:
    """For a model that learnt from none of these rows."""
    parts = [(rows, predictions)]
    return _by_class(samples, parts, [] if predictions.probabilities is None else parts, 1, 1)


def _by_class(
    samples: Samples, repeats: Parts, ranked: Parts, inflation: float, worth: float
) -> ByClass:
    """Means over the parts, with Wilson's intervals on the effective count over `inflation`.

    A figure is None where it has no samples to rest on, or an AUC no probabilities.
    """
    y, tested, result = samples.y, repeats[0][0], {}
    for code in np.unique(y[tested]):
        two = replace(samples, labels=(y == code).astype(np.int8))
        inside, outside = tested[y[tested] == code], tested[y[tested] != code]
        figures = {
            "sensitivity": ([_share(p.labels == code, y[r] == code) for r, p in repeats], inside),
            "specificity": ([_share(p.labels != code, y[r] != code) for r, p in repeats], outside),
            "auc": ([_area(y[r] == code, p, code) for r, p in ranked], tested),
        }
        entry: dict[str, dict[str, float] | None] = dict.fromkeys(figures)
        for name, (scores, rows) in figures.items():
            if np.isnan(scores).all():
                continue
            count = effective_count(two, rows, by_class=True, worth=worth) / inflation
            if name == "auc":
                count /= METRICS["roc_auc"].variability
            entry[name] = asdict(wilson(float(np.nanmean(scores)), count))
        result[samples.classes[code]] = entry
    return result


def _share(right: np.ndarray, among: np.ndarray) -> float:
    return float(right[among].mean()) if among.any() else np.nan


def _area(inside: np.ndarray, predictions: ClassPrediction, code: int) -> float:
    if inside.all() or not inside.any():
        return np.nan
    if predictions.probabilities is None:
        return area_under_curve(inside, predictions.labels == code)
    return area_under_curve(inside, predictions.probabilities[:, code])
