"""Calibrate a candidate's probabilities, intervals or risks on its out-of-fold predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest, rows_tested_in
from dimred_dask.steps.predictors.calibration import (
    AnyCalibration,
    Calibration,
    Goal,
    calibration_for,
)
from dimred_dask.steps.predictors.intervals import numeric_calibration
from dimred_dask.steps.predictors.prevalence import prevalence_of
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.targets.numeric import NumericPrediction
from dimred_dask.validation.splits import training_side


@dataclass(frozen=True, eq=False)
class Calibrator:
    prevalence: str | None = None  # for which probabilities are to hold, if not training's
    goal: Goal | None = None
    _rescored: dict[tuple[Fold, str], tuple[Fold, ...]] = field(default_factory=dict)

    def for_outer_fold(
        self, engine: Engine, nest: Nest, winner: Candidate
    ) -> AnyCalibration | None:
        """What the winner's predictions on the inner folds say of its probabilities."""
        if not nest.inner:
            return None
        engine.run([(fold, [winner]) for fold in nest.inner], "calibration", whole=True)
        if any(engine.fold_result(fold, winner).score is None for fold in nest.inner):
            return None  # It stopped racing before it met that fold.
        pooled: Any = engine.pooled(nest.inner, winner)
        if isinstance(pooled, NumericPrediction):
            tested = engine.samples.target.take(rows_tested_in(nest.inner))
            return numeric_calibration(tested, pooled)
        classes = engine.samples.classes
        training_shares = classes.take(nest.fold.train).shares
        calibration = _fitted(engine, nest.inner, winner, training_shares)
        if calibration is not None and np.count_nonzero(training_shares) == 2:
            calibration = replace(calibration, positive=classes.positive)
        if calibration is not None and calibration.positive is not None and self.goal:
            y = classes.codes[rows_tested_in(nest.inner)]
            if len(np.unique(y)) == 2:
                calibration = calibration.with_cut(y, pooled.probabilities, self.goal)
        # All folds get one prevalence. A fold's own falls for the very class that it tests, which
        # would turn an AUC over pooled folds upside down.
        prevalence = classes.take(training_side(engine.samples)).shares
        if self.prevalence is not None:
            prevalence = prevalence_of(self.prevalence, classes.names, prevalence, classes.positive)
        if calibration is None or np.array_equal(prevalence, training_shares):
            return calibration
        return replace(calibration, prevalence=prevalence)

    def rescore(self, engine: Engine, folds: list[Fold], candidate: Candidate) -> None:
        """Give a candidate the inner scores that it has once calibrated, as it would be saved."""
        if self._rescored.get((folds[0], candidate.key)) == tuple(folds):
            return
        self._rescored[folds[0], candidate.key] = tuple(folds)
        classes = engine.samples.classes
        in_use = np.any([fold.roles for fold in folds], axis=0)
        calibration = _fitted(engine, folds, candidate, classes.take(in_use).shares)
        if calibration is None:
            return
        for fold in folds:
            result = engine.fold_result(fold, candidate)
            assert isinstance(result.prediction, ClassPrediction)
            score = engine.trial.metric(classes.take(fold.test), calibration(result.prediction))
            engine.fold_results[fold][candidate.key] = replace(result, score=score)


def _fitted(
    engine: Engine, folds: list[Fold], candidate: Candidate, training_shares: np.ndarray
) -> Calibration | None:
    prediction = engine.pooled(folds, candidate)
    assert isinstance(prediction, ClassPrediction)
    if prediction.probabilities is None:
        return None
    y = engine.samples.y[rows_tested_in(folds)]
    return calibration_for(y, prediction.probabilities, training_shares)
