"""Make a classifier's probabilities as sure as its held-out predictions have earned."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.steps.protocol import Predictions

_POWERS = np.geomspace(1 / 64, 32, 45)
_DOUBTS = (0.0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7)
_MAX_VALUES = 200_000
_LOST_BESIDE_DOUBT = 20.0  # exp(-20) is 2e-9


@dataclass(frozen=True)
class Calibration:
    """Raise probabilities to a power, rescale them, and spread a share `doubt` over all classes.

    The order of a sample's classes, and so its label, stays.
    """

    power: float
    doubt: float

    def __call__(self, predictions: Predictions) -> Predictions:
        if (shares := predictions.probabilities) is None:
            return predictions
        return Predictions(predictions.labels, self.adjusted(shares))

    def adjusted(self, shares: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            sharpened = softmax(self.power * np.log(shares), _LOST_BESIDE_DOUBT)
        return (1 - self.doubt) * sharpened + self.doubt / shares.shape[1]


def softmax(scores: np.ndarray, far: float) -> np.ndarray:
    """Shares in proportion to exp(scores), which fall slowly once `far` below the best of a row.

    Otherwise rounding would tie the unlikely samples of a class, and understate its AUC.
    """
    gaps = scores.max(axis=1, keepdims=True) - scores
    odds = np.exp(-np.minimum(gaps, far)) / np.maximum(1, 1 + gaps - far)
    return odds / odds.sum(axis=1, keepdims=True)


def calibration_for(y: np.ndarray, shares: np.ndarray, *, balanced: bool) -> Calibration:
    """The one of least log loss. As in Platt (1999), n samples never earn more than 1 - 1/(n+2)."""
    n_rows, n_classes = shares.shape
    least = n_classes / (n_classes - 1) / (n_rows + 2)
    rows = np.arange(0, n_rows, -(-shares.size // _MAX_VALUES))
    y, shares, doubts = y[rows], shares[rows], np.maximum(_DOUBTS, min(least, 0.9))[:, None]
    weights = 1 / np.bincount(y)[y] if balanced else np.ones(len(y))
    losses = []
    for power in _POWERS:
        right = Calibration(power, 0).adjusted(shares)[np.arange(len(y)), y]
        losses.append(-np.log((1 - doubts) * right + doubts / n_classes) @ weights)
    # Where nothing is gained by being surer, as when all are right, take the mildest power.
    close = np.array(losses) <= np.min(losses) + 0.5 * weights.mean()
    number = np.flatnonzero(close.any(axis=1))[0]
    return Calibration(float(_POWERS[number]), float(doubts[np.argmin(losses[number]), 0]))
