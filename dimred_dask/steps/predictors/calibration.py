"""Calibrate a classifier's probabilities on its out-of-fold predictions, at a known prevalence."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.steps.predictors.intervals import PredictionInterval, RiskCalibration
from dimred_dask.targets.classes import ClassPrediction

NEAR_UNDERFLOW = 680.0
_POWERS = np.geomspace(1e-3, 64, 17)
_LEANINGS = (-1.0, 2.0)
_SMOOTHINGS = (1e-9, 1.0)
_MAX_VALUES = 200_000
_FAR = 20.0  # exp(-20) is 2e-9


@dataclass(frozen=True, eq=False)
class Calibration:
    """p is proportional to prevalence * ((share + smoothing) / training_share**leaning)**power.

    `leaning` is how far the classifier itself favours the large classes: 0 if it weighs them
    equally, and 1 if it follows their sizes. With two classes this is Platt's scaling. Labels stay.
    """

    power: float
    doubt: float = 0.0  # spread over all classes, in models of format 2; those have no prevalence
    smoothing: float = 0.0  # for votes, which give a class 0 that is merely unlikely
    leaning: float = 0.0
    training_shares: np.ndarray | None = None
    prevalence: np.ndarray | None = None  # if it is not that of training

    def __call__(self, predictions: ClassPrediction) -> ClassPrediction:
        if (shares := predictions.probabilities) is None:
            return predictions
        return ClassPrediction(predictions.labels, self.adjusted(shares))

    def adjusted(self, shares: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            scores = self.power * np.log(shares + self.smoothing)
            if self.training_shares is not None:
                trained = self.training_shares > 0
                prevalence = self.training_shares if self.prevalence is None else self.prevalence
                scores += np.log(prevalence * trained)
                scores -= (
                    self.power * self.leaning * np.log(np.where(trained, self.training_shares, 1))
                )
        return (1 - self.doubt) * softmax(scores, _FAR) + self.doubt / shares.shape[1]


def softmax(scores: np.ndarray, far: float) -> np.ndarray:
    """Shares in proportion to exp(scores), which fall slowly once `far` below the best of a row.

    Otherwise rounding would tie the unlikely samples of a class, and understate its AUC.
    """
    gaps = scores.max(axis=1, keepdims=True) - scores
    odds = np.exp(-np.minimum(gaps, far)) / np.maximum(1, 1 + gaps - far)
    return odds / odds.sum(axis=1, keepdims=True)


def calibration_for(y: np.ndarray, shares: np.ndarray, training_shares: np.ndarray) -> Calibration:
    """The one of least log loss on these held-out samples.

    As in Platt (1999), a label counts as right only (n + 1) times in (n + 2), so that n samples
    without an error do not pass for certainty.
    """
    from scipy.optimize import minimize

    error = 1 / (len(y) + 2)
    rows = np.random.default_rng(0).permutation(len(y))[: max(1, _MAX_VALUES // shares.shape[1])]
    y = y[rows]
    shares = shares[rows]
    trained = training_shares > 0
    is_own = y[:, None] == np.arange(shares.shape[1])
    others = training_shares * ~is_own
    others /= np.maximum(others.sum(axis=1, keepdims=True), 1e-300)
    targets = ((1 - error) * is_own + error * others)[:, trained]
    has_zeros = bool((shares[:, trained] == 0).any())

    def calibration(point: np.ndarray) -> Calibration:
        power = np.exp(point[0])
        leaning = point[1]
        smoothing = has_zeros * np.exp(point[2])
        return Calibration(float(power), 0.0, float(smoothing), float(leaning), training_shares)

    def loss(point: np.ndarray) -> float:
        probabilities = calibration(point).adjusted(shares)[:, trained]
        return float(-np.vdot(targets, np.log(probabilities)) / len(y))

    starts = [np.array([np.log(power), 0.0, np.log(0.01)]) for power in _POWERS]
    bounds = [np.log(_POWERS[[0, -1]]), _LEANINGS, np.log(_SMOOTHINGS)]
    return calibration(minimize(loss, min(starts, key=loss), bounds=bounds).x)


AnyCalibration = Calibration | PredictionInterval | RiskCalibration
