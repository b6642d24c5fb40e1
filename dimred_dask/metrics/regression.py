"""Scores of a continuous outcome."""

import math
from dataclasses import replace

import numpy as np

from dimred_dask.metrics.intervals import JackknifeOfLogs
from dimred_dask.metrics.metric import Metric, featureless_score, register
from dimred_dask.targets.continuous import Continuous, MeasurePrediction


def _r2(target: Continuous, prediction: MeasurePrediction) -> float:
    return float(1 - _root_mean_square(target, prediction) ** 2 / target.values.var())


def _root_mean_square(target: Continuous, prediction: MeasurePrediction) -> float:
    return float(np.sqrt(np.mean((prediction.values - target.values) ** 2)))


def _mean_absolute(target: Continuous, prediction: MeasurePrediction) -> float:
    return float(np.mean(np.abs(prediction.values - target.values)))


def _error_of_the_median(metric: Metric, target: Continuous) -> float:
    return metric(target, MeasurePrediction(np.full(len(target), np.median(target.values))))


def _pearson(target: Continuous, prediction: MeasurePrediction) -> float:
    return _correlation(target.values, prediction.values)


def _spearman(target: Continuous, prediction: MeasurePrediction) -> float:
    return _correlation(_ranks(target.values), _ranks(prediction.values))


def _correlation(truth: np.ndarray, predicted: np.ndarray) -> float:
    """0 if all get one prediction."""
    return float(np.corrcoef(truth, predicted)[0, 1]) if np.ptp(predicted) > 0 else 0.0


def _ranks(values: np.ndarray) -> np.ndarray:
    ascending = np.sort(values)
    return ascending.searchsorted(values, "left") + ascending.searchsorted(values, "right")


def _varies(target: Continuous) -> bool:
    return len(target) > 2 and bool(np.ptp(target.values) > 0)


R2 = register(
    Metric(
        "r2",
        "R\N{SUPERSCRIPT TWO}",
        _r2,
        Continuous,
        bounds=(-math.inf, 1),
        interval=JackknifeOfLogs(perfect=1),
        chance_rule=featureless_score,
        defined_on=_varies,
    )
)
RMSE = register(
    Metric(
        "rmse",
        "root mean squared error",
        _root_mean_square,
        Continuous,
        bounds=(0, math.inf),
        greater_is_better=False,
        interval=JackknifeOfLogs(perfect=0),
        chance_rule=featureless_score,
        has_units=True,
    )
)
register(
    replace(
        RMSE,
        name="mae",
        title="mean absolute error",
        formula=_mean_absolute,
        chance_rule=_error_of_the_median,
    )
)
# Pooled, a correlation runs low on noise: a fold's mean rises as its test samples' falls.
PEARSON = register(
    replace(
        R2,
        name="pearson",
        title="Pearson correlation",
        formula=_pearson,
        bounds=(-1, 1),
        pools_folds=False,
    )
)
register(replace(PEARSON, name="spearman", title="Spearman correlation", formula=_spearman))
