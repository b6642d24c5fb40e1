"""Give a cohort its predicted measures, or its risks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.errors import InputError
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.cohort import Cohort
from dimred_dask.steps.predictors.intervals import RiskCalibration
from dimred_dask.targets.numeric import NumericPrediction


@dataclass(frozen=True, eq=False)
class Estimates:
    predictions: NumericPrediction  # NaN for a sample that is not usable
    horizon: float | None
    notes: list[str] = field(default_factory=list)

    def counts(self, rows: np.ndarray) -> dict[str, int]:
        """By risk group, if there are any."""
        groups = self.columns(rows).get("risk_group", np.empty(0))
        names, counts = np.unique(groups, return_counts=True)
        return {f"{name} risk": int(count) for name, count in zip(names, counts, strict=True)}

    def columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """What a table of predictions says of these samples."""
        return self.predictions.take(rows).columns(self.horizon)


def raw_predictions(model: FittedChain, cohort: Cohort) -> tuple[Any, Any]:
    """Each sample's, or its group's; with the calibration that holds for those, if one does."""
    assert model._classifier is not None
    raw = model._classifier.predict(cohort.reduced)
    groups = cohort.groups
    if groups is not None:
        codes = pd.factorize(groups)[0]
        raw = raw.pooled(codes, cohort.usable.astype(float), len(model.classes)).take(codes)
    if (groups is not None) == (model.score_by == "group"):
        return raw, model._calibration
    if getattr(model._calibration, "cut", None) is not None:
        raise InputError(f"The model's threshold holds by {model.score_by}. Leave out --score-by.")
    return raw.brief(), None


def estimate_cohort(model: FittedChain, cohort: Cohort, horizon: float | None = None) -> Estimates:
    raw, calibration = raw_predictions(model, cohort)
    if isinstance(calibration, RiskCalibration):
        calibration = calibration.at(horizon)
        horizon = calibration.horizon
    elif horizon is not None:
        raise InputError("--horizon needs a survival model whose risks were calibrated.")
    raw = replace(raw, values=np.where(cohort.usable, raw.values, np.nan))
    return Estimates(raw if calibration is None else calibration(raw), horizon)
