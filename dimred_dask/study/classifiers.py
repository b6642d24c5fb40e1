"""The classifiers that label reduced samples. Fitted, they are plain arrays."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import FLOPS, sweep_seconds
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.neighbors import nearest_in_gallery
from dimred_dask.methods.sizes import Size

Predictions = tuple[np.ndarray, np.ndarray | None]  # class codes, and probabilities if any

_KNN_NEIGHBORS = 5


@dataclass(frozen=True, eq=False)
class Vote:
    """The commonest class among the nearest gallery rows; on a tie, that of the nearer row.

    With a gallery of class means and one neighbour, this is the nearest-centroid rule.
    """

    gallery: np.ndarray
    labels: np.ndarray
    n_classes: int
    n_neighbors: int

    def predict(self, block: np.ndarray) -> Predictions:
        count = min(self.n_neighbors, len(self.gallery))
        nearest = self.labels[nearest_in_gallery(block, self.gallery, count).indices]
        if self.n_neighbors == 1:
            return nearest[:, 0], None
        rows, votes = np.arange(len(block)), np.zeros((len(block), self.n_classes))
        for column in nearest.T:
            votes[rows, column] += 1
        return nearest[rows, votes[rows[:, None], nearest].argmax(axis=1)], votes / count


@dataclass(frozen=True, eq=False)
class Softmax:
    """Multinomial logistic regression."""

    centre: np.ndarray
    weights: np.ndarray  # (d, n_classes)
    intercepts: np.ndarray  # -inf for a class that training did not hold

    def predict(self, block: np.ndarray) -> Predictions:
        probabilities = softmax((block - self.centre) @ self.weights + self.intercepts, axis=1)
        return probabilities.argmax(axis=1), probabilities


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A scikit-learn classifier, fitted on class codes."""

    estimator: Any
    n_classes: int

    def predict(self, block: np.ndarray) -> Predictions:
        probabilities = None
        if hasattr(self.estimator, "predict_proba"):
            probabilities = np.zeros((len(block), self.n_classes))
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(block)
        return self.estimator.predict(block), probabilities


Classifier = Vote | Softmax | Borrowed


def fit_classifier(
    kind: Any, Z: np.ndarray, y: np.ndarray, n_classes: int, balanced: bool
) -> Classifier:
    """Fit a classifier given by name, or a scikit-learn one. `balanced` weighs classes equally."""
    if not isinstance(kind, str):
        return Borrowed(clone(kind).fit(Z, y), n_classes)
    if kind == "logistic":
        return _logistic(Z, y, n_classes, balanced)
    if kind == "centroid":
        moments = column_moments(Matrix.holding(Z), y)
        present = np.flatnonzero(moments.counts)
        return Vote(moments.means[present], present, n_classes, 1)
    return Vote(np.ascontiguousarray(Z), y, n_classes, 1 if kind == "1nn" else _KNN_NEIGHBORS)


def predict_all(classifier: Classifier, Z: Matrix) -> Predictions:
    """Predict by one pass over row blocks."""
    codes, probabilities = zip(*Z.reduce_rows(partial(_predict_block, classifier)), strict=True)
    joined = None if probabilities[0] is None else np.concatenate(probabilities)
    return np.concatenate(codes).astype(np.int32), joined


def classifier_seconds(kind: Any, size: Size, max_gallery: int) -> float:
    """Roughly, to fit on `size` and to label half as many rows."""
    gallery = min(size.n_samples, max_gallery)
    if kind == "logistic":
        return 4e-3 + 100 * gallery * size.n_classes * (size.n_features / FLOPS + 1e-8)
    if kind == "centroid":
        return 2e-4 + 2 * size.scan
    return 2e-4 + size.scan + sweep_seconds(np.sqrt(gallery * size.n_samples), size.n_features)


def _predict_block(classifier: Classifier, block: np.ndarray) -> list[Predictions]:
    return [classifier.predict(block)]


def _logistic(Z: np.ndarray, y: np.ndarray, n_classes: int, balanced: bool) -> Softmax:
    if y.min() == y.max():
        raise InputError("The training rows hold one class, and logistic regression needs two.")
    # One scale for all columns keeps the method's geometry, and frees the penalty of its units.
    centre = Z.mean(axis=0)
    scale = np.sqrt(Z.var(axis=0).mean()) or 1.0
    weights_of_classes = "balanced" if balanced else None
    # Newton steps take a quarter of L-BFGS's time on hundreds of columns.
    model = LogisticRegression(class_weight=weights_of_classes, solver="newton-cg", tol=1e-3)
    with (
        warnings.catch_warnings(),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.simplefilter("ignore")  # about convergence, which its score will tell
        model.fit((Z - centre) / scale, y)
    weights, intercepts = np.zeros((Z.shape[1], n_classes)), np.full(n_classes, -np.inf)
    intercepts[model.classes_] = 0
    fitted = model.classes_[-len(model.coef_) :]  # two classes have one set of weights
    weights[:, fitted], intercepts[fitted] = model.coef_.T / scale, model.intercept_
    return Softmax(centre, weights, intercepts)
