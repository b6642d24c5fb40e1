"""Calibrate a classifier's probabilities on its out-of-fold predictions, at a known prevalence."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.steps.predictors.intervals import PredictionInterval, RiskCalibration
from dimred_dask.targets.classes import ClassPrediction

NEAR_UNDERFLOW = 680.0
_POWERS = np.geomspace(1e-3, 64, 17)
_LEANINGS = (-1.0, 2.0)
_SMOOTHINGS = (1e-9, 1.0)
_MAX_VALUES = 200_000
_FAR = 20.0  # exp(-20) is 2e-9


@dataclass(frozen=True)
class Goal:
    """The one figure that a threshold is set for."""

    sensitivity: float | None = None
    specificity: float | None = None


@dataclass(frozen=True, eq=False)
class Calibration:
    """p is proportional to prevalence * ((share + smoothing) / training_share**leaning)**power.

    `leaning` is how far the classifier itself favours the large classes: 0 if it weighs them
    equally, and 1 if it follows their sizes. With two classes this is Platt's scaling. Labels stay,
    unless a `cut` sets the raw log odds from which a sample is of the `positive` class.
    """

    power: float
    doubt: float = 0.0  # spread over all classes, in models of format 2; those have no prevalence
    smoothing: float = 0.0  # for votes, which give a class 0 that is merely unlikely
    leaning: float = 0.0
    training_shares: np.ndarray | None = None
    prevalence: np.ndarray | None = None  # if it is not that of training
    positive: int | None = None
    cut: float | None = None

    def __call__(self, predictions: ClassPrediction) -> ClassPrediction:
        if (shares := predictions.probabilities) is None:
            return predictions
        labels = predictions.labels
        if self.cut is not None:
            positive, negative = self.two_classes
            labels = np.where(self.log_odds(shares) >= self.cut, positive, negative)
        return ClassPrediction(labels, self.adjusted(shares))

    @property
    def two_classes(self) -> tuple[int, int]:
        """The positive one, and the other that training had."""
        assert self.positive is not None
        assert self.training_shares is not None
        others = np.setdiff1d(np.flatnonzero(self.training_shares), self.positive)
        return self.positive, int(others[0])

    @property
    def threshold(self) -> float:
        """The calibrated probability of the positive class, from which a sample is given it."""
        assert self.training_shares is not None
        raw = np.zeros((1, len(self.training_shares)))
        raw[0, list(self.two_classes)] = softmax(np.array([[self.cut or 0.0, 0.0]]), NEAR_UNDERFLOW)
        return float(self.adjusted(raw)[0, self.positive])

    def log_odds(self, shares: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(shares[:, list(self.two_classes)], np.finfo(float).tiny))
        return logs[:, 0] - logs[:, 1]

    def with_cut(self, y: np.ndarray, shares: np.ndarray, goal: "Goal") -> "Calibration":
        """The k-th of n held-out scores leaves k / (n + 1) of new ones below it, on average."""
        positive, negative = self.two_classes
        odds = self.log_odds(shares)
        if goal.sensitivity is not None:
            cut = np.quantile(odds[y == positive], 1 - goal.sensitivity, method="weibull")
        else:
            cut = np.quantile(odds[y == negative], goal.specificity or 0.5, method="weibull")
            cut += 1e-9 * (1 + abs(cut))  # A tie with it stays negative.
        return replace(self, cut=float(cut))

    def offsets(self, n_classes: int) -> np.ndarray:
        """What is added to each class's power * log(share)."""
        if self.training_shares is None:
            return np.zeros(n_classes)
        trained = self.training_shares > 0
        prevalence = self.training_shares if self.prevalence is None else self.prevalence
        lean = self.power * self.leaning * np.log(np.where(trained, self.training_shares, 1))
        with np.errstate(divide="ignore"):
            return np.log(prevalence * trained) - lean

    def adjusted(self, shares: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            scores = self.power * np.log(shares + self.smoothing) + self.offsets(shares.shape[1])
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
