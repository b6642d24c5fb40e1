"""What held-out predictions of a measure or a risk show besides their score."""

from dataclasses import asdict
from typing import Any

import numpy as np

from dimred_dask.metrics.intervals import INFLATION, Z_95, Interval, wilson
from dimred_dask.metrics.regression import RMSE
from dimred_dask.targets.continuous import Continuous, MeasurePrediction
from dimred_dask.targets.survival import RiskPrediction, Survival
from dimred_dask.validation.estimates import HeldOutScore, effective_count


def outcome_facts(estimate: HeldOutScore) -> dict[str, Any]:
    """Of the first repeat. Intervals count groups, and for a nested design half of them."""
    tested = estimate.tested
    if not isinstance(tested, Continuous | Survival):
        return {}
    parts = [part for _, part in estimate.first_parts]
    prediction = type(parts[0]).joined(parts)
    count = effective_count(estimate.samples, estimate.tested_rows, by_class=False)
    count /= INFLATION if estimate.is_nested else 1
    if isinstance(tested, Survival):
        assert isinstance(prediction, RiskPrediction)
        return tested.facts() | {"hazard_ratio": _hazard_ratio(tested, prediction, count)}
    assert isinstance(prediction, MeasurePrediction)
    return tested.facts() | _errors(tested, prediction, count)


def _errors(tested: Continuous, prediction: MeasurePrediction, count: float) -> dict[str, Any]:
    facts: dict[str, Any] = {"rmse": RMSE(tested, prediction), "coverage": None, "half_width": None}
    if prediction.low is not None and prediction.high is not None:
        is_held = (prediction.low <= tested.values) & (tested.values <= prediction.high)
        facts["coverage"] = asdict(wilson(float(is_held.mean()), count))
        facts["half_width"] = float(np.mean(prediction.high - prediction.low) / 2)
    return facts


def _hazard_ratio(tested: Survival, prediction: RiskPrediction, count: float) -> dict | None:
    """Of the high risk group to the low. It has no finite estimate unless both meet an event."""
    is_high = prediction.is_high
    if is_high is None or is_high.all() or not is_high.any():
        return None
    for group in (is_high, ~is_high):
        if not (tested.events & group & (tested.times <= tested.times[~group].max())).any():
            return None
    fit = tested.risk_sets.cox(is_high[:, None].astype(float))
    half = Z_95 * np.sqrt(fit.covariance[0, 0] * len(tested) / count)
    return asdict(Interval(*np.exp(fit.coefficients[0] + np.array([0, -half, half])).tolist()))
