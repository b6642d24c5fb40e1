"""Turn a predicted number into what a user can act on, by its out-of-fold predictions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.targets.continuous import Continuous, MeasurePrediction
from dimred_dask.targets.numeric import NumericPrediction
from dimred_dask.targets.survival import RiskPrediction, Survival
from dimred_dask.targets.target import Target

LEVEL = 0.95
_MOST_TIMES = 1000
_TRUST_IN_THE_SCALE = 4.0  # A risk's slope is taken to be 1, give or take a half.
_LEAST_SLOPE = 0.05  # so that the order of the risks stays


@dataclass(frozen=True, eq=False)
class PredictionInterval:
    """A conformal interval (Lei et al., 2018): it holds 95% of the held-out errors."""

    half_width: float

    @classmethod
    def learn(cls, target: Continuous, predicted: np.ndarray) -> "PredictionInterval":
        """Under 19 errors have no such quantile, and are taken to be normal."""
        errors = np.sort(np.abs(predicted - target.values))
        rank = math.ceil(LEVEL * (len(errors) + 1) - 1e-9)
        if rank <= len(errors):
            return cls(float(errors[rank - 1]))
        from scipy.special import stdtrit

        spread = stdtrit(len(errors), (1 + LEVEL) / 2) * np.sqrt(np.mean(errors**2))
        return cls(float(max(errors[-1], spread)))

    def __call__(self, prediction: NumericPrediction) -> MeasurePrediction:
        values = prediction.values
        return MeasurePrediction(values, values - self.half_width, values + self.half_width)


@dataclass(frozen=True, eq=False)
class RiskCalibration:
    """A Cox model of the held-out risks, with Breslow's baseline hazard."""

    slope: float
    median: float  # of the risks as they come; it parts the two risk groups
    times: np.ndarray  # the last is the end of follow-up
    hazards: np.ndarray  # cumulative, at a risk of 0
    horizon: float | None

    @classmethod
    def learn(cls, target: Survival, risks: np.ndarray) -> "RiskCalibration":
        sets = target.risk_sets
        fit = sets.cox(risks[:, None], _TRUST_IN_THE_SCALE, prior=1.0)
        slope = max(float(fit.coefficients[0]), _LEAST_SLOPE)
        kept = np.r_[evenly_spaced(np.flatnonzero(sets.n_events), _MOST_TIMES), -1].astype(int)
        hazards = sets.cumulative_hazard(slope * risks)
        return cls(slope, float(np.median(risks)), sets.times[kept], hazards[kept], target.horizon)

    @property
    def hazard(self) -> float:
        """The cumulative one at the horizon."""
        return float(np.r_[0, self.hazards][self.times.searchsorted(self.horizon or 0, "right")])

    def at(self, horizon: float | None) -> "RiskCalibration":
        """For another horizon, if one is given."""
        if horizon is None:
            return self
        require_followed(horizon, self.times[-1])
        return replace(self, horizon=horizon)

    def __call__(self, prediction: NumericPrediction) -> RiskPrediction:
        risks = self.slope * prediction.values
        survival = None
        if self.horizon is not None:
            survival = np.exp(-self.hazard * np.exp(np.minimum(risks, 50)))
        return RiskPrediction(risks, prediction.values > self.median, survival)


def numeric_calibration(
    target: Target, prediction: NumericPrediction
) -> PredictionInterval | RiskCalibration:
    if isinstance(target, Survival):
        return RiskCalibration.learn(target, prediction.values)
    assert isinstance(target, Continuous)
    return PredictionInterval.learn(target, prediction.values)


def require_followed(horizon: float, longest: float) -> None:
    if horizon > longest:
        raise InputError(
            f"--horizon {horizon:g} lies past the longest follow-up in training, {longest:g}. Give "
            "it in the unit of the time column."
        )
