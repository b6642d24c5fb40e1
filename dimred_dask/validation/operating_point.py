"""How a test of two classes does at its threshold, and whether its probabilities are true."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import logit

from dimred_dask.metrics.intervals import Interval
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.by_class import ByClass

_TINY = 1e-9


def two_class_facts(
    tested: Classes, prediction: ClassPrediction, by_class: ByClass | None, calibration: Any
) -> dict[str, Any]:
    """`operating_point` and `calibration`, at the prevalence for which the probabilities hold."""
    positive = tested.positive
    if not by_class or positive is None or len(tested.present_strata) != 2:
        return {"operating_point": None, "calibration": None}
    shares = tested.shares
    threshold = None
    if isinstance(calibration, Calibration) and calibration.training_shares is not None:
        shares = (
            calibration.training_shares
            if calibration.prevalence is None
            else calibration.prevalence
        )
        threshold = None if calibration.positive is None else calibration.threshold
    prevalence = float(shares[positive])
    figures = by_class[tested.names[positive]]
    found, cleared = (Interval(**figures[name]) for name in ("sensitivity", "specificity"))  # type: ignore[arg-type]
    point = {
        "positive": tested.names[positive],
        "threshold": threshold,
        "prevalence": prevalence,
        "sensitivity": asdict(found),
        "specificity": asdict(cleared),
        "ppv": _predictive_value(found, cleared, prevalence),
        "npv": _predictive_value(cleared, found, 1 - prevalence),
    }
    return {"operating_point": point, "calibration": _calibration(tested, prediction, prevalence)}


def weights_at(is_positive: np.ndarray, prevalence: float) -> np.ndarray:
    """Weights with a mean of 1, under which the positive samples have this share."""
    share = is_positive.mean()
    return np.where(is_positive, prevalence / share, (1 - prevalence) / (1 - share))


def _predictive_value(found: Interval, cleared: Interval, prevalence: float) -> dict | None:
    """By Bayes' rule. Each end is where hits and false alarms are at their joint 95% limits.

    The limits of their ratio follow from those of each share (Donner and Zou, 2012).
    """
    hit, false = found.score, 1 - cleared.score
    if hit + false == 0:
        return None
    least = _least_ratio(hit, found.low, false, 1 - cleared.low)
    inverse = _least_ratio(false, 1 - cleared.high, hit, found.high)
    odds = prevalence / (1 - prevalence)
    value = odds * hit / (odds * hit + false)
    return asdict(Interval(value, odds * least / (odds * least + 1), odds / (odds + inverse)))


def _least_ratio(top: float, top_low: float, bottom: float, bottom_high: float) -> float:
    """The r at which top - r * bottom is just its two margins, added in quadrature."""
    product = top * bottom
    spread = top_low * (2 * top - top_low)
    root = np.sqrt(max(product**2 - spread * bottom_high * (2 * bottom - bottom_high), 0))
    return float(spread / (product + root)) if spread > 0 else 0.0


def _calibration(tested: Classes, prediction: ClassPrediction, prevalence: float) -> dict | None:
    """The slope of the outcome's log odds on the predicted ones (Cox, 1958); 1 is perfect."""
    if prediction.probabilities is None:
        return None
    shares = prediction.probabilities[:, tested.positive]
    has_one = ~np.isnan(shares)
    shares = shares[has_one]
    is_positive = tested.codes[has_one] == tested.positive
    if is_positive.all() or not is_positive.any():
        return None
    weights = weights_at(is_positive, prevalence)
    facts = {"brier": float(np.mean(weights * (shares - is_positive) ** 2))}
    odds = logit(np.clip(shares, _TINY, 1 - _TINY))
    cases, others = odds[is_positive], odds[~is_positive]
    if cases.min() >= others.max() or cases.max() <= others.min():  # The slope would be infinite.
        return facts | {"slope": None, "intercept": None}
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(C=1e12, tol=1e-8).fit(odds[:, None], is_positive, weights)
    return facts | {"slope": float(fit.coef_[0, 0]), "intercept": float(fit.intercept_[0])}
