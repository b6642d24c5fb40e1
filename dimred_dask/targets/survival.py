"""Times to an event, some of them censored; and predictions of risk."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dimred_dask.kernels.survival import RiskSets, concordant_pairs
from dimred_dask.targets.classes import UNLABELLED, Classes
from dimred_dask.targets.numeric import NumericPrediction, NumericTarget, quantile_classes

_LEAST_STRATUM = 10
_AGAINST_SEPARATION = 1e-2  # A level without events would have a coefficient of minus infinity.


@dataclass(frozen=True, eq=False)
class RiskPrediction(NumericPrediction):
    """The values are log hazard ratios to an average sample."""

    is_high: np.ndarray | None = None  # whether the risk is above training's median
    survival: np.ndarray | None = None  # the probability of no event until the horizon

    def columns(self, horizon: float | None = None) -> dict[str, Any]:
        columns = {"risk": self.values}
        if self.is_high is not None:
            groups = np.where(self.is_high, "high", "low").astype(object)
            columns["risk_group"] = np.where(np.isnan(self.values), "unknown", groups)
        if self.survival is not None and horizon is not None:
            columns[survival_column(horizon)] = self.survival
        return columns


@dataclass(frozen=True, eq=False)
class Survival(NumericTarget):
    times: np.ndarray  # NaN for an unlabelled row
    events: np.ndarray  # False where the time is censored
    horizon: float | None = None  # at which predictions give the probability of survival

    outcome = "survival"
    prediction_type = RiskPrediction

    @classmethod
    def of(cls, times: np.ndarray, events: np.ndarray, horizon: float | None = None) -> Self:
        """Folds share the events evenly; or, if hardly any time is censored, the long times."""
        known = ~np.isnan(times)
        if np.count_nonzero(known & ~events) < _LEAST_STRATUM:
            halves = quantile_classes(times, 2)
            return cls(halves.codes, ("short times", "long times"), times, events, horizon)
        codes = np.where(known, events, UNLABELLED).astype(np.int32)
        return cls(codes, ("censored", "event"), times, events, horizon)

    @property
    def content(self) -> tuple:
        return self.outcome, self.times, self.events

    @property
    def identities(self) -> np.ndarray:
        return 2 * np.unique(self.times, return_inverse=True)[1] + self.events

    @property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.times, self.events)

    def regressed_on(self, Z: np.ndarray) -> np.ndarray:
        return self.risk_sets.cox(Z, _AGAINST_SEPARATION).coefficients

    def residuals(self, offsets: np.ndarray) -> np.ndarray:
        """Deviance residuals. Over the root of the share of events they rise as log hazards do."""
        residuals = self.risk_sets.deviance_residuals(offsets)
        return (residuals - residuals.mean()) / (np.sqrt(self.events.mean()) or 1.0)

    def as_classes(self) -> Classes:
        return replace(super().as_classes(), names=("longer survival", "shorter survival"))

    def featureless(self) -> RiskPrediction:
        return RiskPrediction(np.zeros(len(self)))

    def perfect(self) -> RiskPrediction:
        return RiskPrediction(np.where(self.events, 1.0, 0.0) - 2.0 * (self.identities // 2))

    def credits(self, prediction: RiskPrediction) -> np.ndarray:
        """A pair is the credit of both its samples, and so each moves the score twice as far."""
        right, counted = concordant_pairs(self.times, self.events, prediction.values)
        return 2 * right / (counted.mean() or 1.0)

    def columns(self, prediction: RiskPrediction) -> dict[str, Any]:
        truth = {"label": self.times, "event": np.where(self.known, self.events, np.nan)}
        return truth | prediction.columns(self.horizon)

    def facts(self) -> dict[str, Any]:
        return {"n_events": int(self.events[self.known].sum()), "horizon": self.horizon}


def survival_column(horizon: float) -> str:
    return f"survival_{horizon:.10g}"
