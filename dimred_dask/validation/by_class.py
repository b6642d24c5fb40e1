"""Sensitivity, specificity and AUC of each class against the rest."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from dimred_dask.steps.protocol import Predictions
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.intervals import effective_count, wilson
from dimred_dask.validation.metrics import METRICS, area_under_curve

FIGURES = ("sensitivity", "specificity", "auc")
ByClass = dict[str, dict[str, dict[str, float] | None]]


def by_class(
    samples: Samples, repeats: Sequence[tuple[np.ndarray, Predictions]], inflation: float
) -> ByClass:
    """Means over the repeats, with Wilson's intervals on the effective count over `inflation`.

    A figure is None where it has no samples to rest on, or an AUC no probabilities.
    """
    tested, result = repeats[0][0], {}
    for code in np.unique(samples.y[tested]):
        scores = np.array([_figures(samples.y[rows] == code, code, p) for rows, p in repeats])
        two = replace(samples, labels=(samples.y == code).astype(np.int8))
        rows = tested[two.y[tested] == 1], tested[two.y[tested] == 0], tested
        counts = np.array([effective_count(two, on, True) if len(on) else 0 for on in rows])
        counts = counts / inflation / [1, 1, METRICS["roc_auc"].variability]
        result[samples.classes[code]] = {
            name: None if np.isnan(own).all() else asdict(wilson(float(np.nanmean(own)), count))
            for name, own, count in zip(FIGURES, scores.T, counts.tolist(), strict=True)
        }
    return result


def _figures(inside: np.ndarray, code: int, predictions: Predictions) -> list[float]:
    called, shares = predictions.labels == code, predictions.probabilities
    return [
        called[inside].mean() if inside.any() else np.nan,
        1 - called[~inside].mean() if not inside.all() else np.nan,
        area_under_curve(inside, shares[:, code])
        if shares is not None and inside.any() and not inside.all()
        else np.nan,
    ]
