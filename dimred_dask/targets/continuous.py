"""A continuous outcome, and predictions of it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dimred_dask.targets.numeric import NumericPrediction, NumericTarget, quantile_classes


@dataclass(frozen=True, eq=False)
class MeasurePrediction(NumericPrediction):
    low: np.ndarray | None = None  # the ends of the 95% prediction interval
    high: np.ndarray | None = None

    def columns(self, horizon: float | None = None) -> dict[str, Any]:
        interval = {} if self.low is None else {"low": self.low, "high": self.high}
        return {"predicted": self.values} | interval


@dataclass(frozen=True, eq=False)
class Continuous(NumericTarget):
    values: np.ndarray  # NaN for an unlabelled row

    outcome = "continuous"
    prediction_type = MeasurePrediction

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        halves = quantile_classes(values, 2)
        return cls(halves.codes, halves.names, values)

    @property
    def content(self) -> tuple:
        return self.outcome, self.values

    @property
    def identities(self) -> np.ndarray:
        return np.unique(self.values, return_inverse=True)[1]

    def regressed_on(self, Z: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(Z, self.values - self.values.mean(), rcond=1e-8)[0]

    def residuals(self, offsets: np.ndarray) -> np.ndarray:
        return self.values - offsets

    def featureless(self) -> MeasurePrediction:
        return MeasurePrediction(np.full(len(self), self.values.mean()))

    def perfect(self) -> MeasurePrediction:
        return MeasurePrediction(self.values)

    def credits(self, prediction: MeasurePrediction) -> np.ndarray:
        return -((prediction.values - self.values) ** 2) / (2 * self.values.var() or 1.0)

    def columns(self, prediction: MeasurePrediction) -> dict[str, Any]:
        return {"label": self.values} | prediction.columns()

    def facts(self) -> dict[str, Any]:
        values = self.values[self.known]
        return {"mean": float(values.mean()), "sd": float(values.std())}
