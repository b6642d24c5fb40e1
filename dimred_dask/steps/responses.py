"""What a step learns from where the outcome is a measure or a survival time.

Covariates are fitted first, without a penalty. Steps then learn what those leave: as a number, or
cut into thirds for a method that needs classes. All of it happens inside the fold.
"""

from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.training import stage
from dimred_dask.steps.covariates import covariate_values
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.numeric import NumericTarget, quantile_classes

_N_BINS = 3


@dataclass(frozen=True, eq=False)
class Baseline:
    """The model of the covariates alone."""

    centre: np.ndarray
    weights: np.ndarray
    residuals: np.ndarray  # of the rows that it was fitted on

    @classmethod
    def fitted(cls, target: NumericTarget, covariates: np.ndarray) -> "Baseline":
        centre = covariates.mean(axis=0)
        weights = np.zeros(len(centre))
        if len(centre):
            factors = reciprocal(covariates.std(axis=0))
            weights = factors * target.regressed_on((covariates - centre) * factors)
        return cls(centre, weights, target.residuals((covariates - centre) @ weights))


def taught(train: Samples, *, takes_numbers: bool) -> Samples:
    """The same samples, with a target that the step can learn from."""
    if not isinstance(train.target, NumericTarget):
        return train
    return _with_response(train) if takes_numbers else _with_bins(train)


@stage
def _with_response(train: Samples) -> Samples:
    assert isinstance(train.target, NumericTarget)
    known = train.target.known
    response = np.full(len(known), np.nan)
    baseline = Baseline.fitted(train.target.take(known), covariate_values(train)[known])
    response[known] = baseline.residuals
    return replace(train, target=Continuous.of(response))


@stage
def _with_bins(train: Samples) -> Samples:
    return replace(train, target=quantile_classes(_with_response(train).values, _N_BINS))
