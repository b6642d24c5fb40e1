"""Multinomial logistic regression."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimred_dask.blocks.derived import times
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.sparse_form import sparse_form
from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import FLOPS
from dimred_dask.methods.core.parameters import POSITIVE
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.calibration import NEAR_UNDERFLOW, softmax
from dimred_dask.steps.predictors.classifier import Classifier, Labeller, parameter
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import ClassPrediction


@dataclass(frozen=True, eq=False)
class Softmax(Labeller, kind="softmax"):
    """Probabilities proportional to exp((z - centre) @ weights + intercepts)."""

    centre: np.ndarray
    weights: np.ndarray  # (d, n_classes)
    intercepts: np.ndarray  # -inf for a class that training did not hold
    _approximation: dict[str, Any] | None = None

    def details(self) -> dict[str, Any]:
        return {"approximation": self._approximation} if self._approximation else {}

    def label(self, block: np.ndarray) -> ClassPrediction:
        return self._of_scores((block - self.centre) @ self.weights)

    def predict(self, rows: Samples) -> ClassPrediction:
        if is_small(*rows.shape) or not sparse_form(rows.matrix):
            return super().predict(rows)
        return self._of_scores(times(rows.matrix.minus(self.centre), self.weights).collect())

    def _of_scores(self, scores: np.ndarray) -> ClassPrediction:
        probabilities = softmax(scores + self.intercepts, NEAR_UNDERFLOW)
        return ClassPrediction(probabilities.argmax(axis=1), probabilities)

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray:
        finite = self.weights[:, np.isfinite(self.intercepts)]
        return finite - finite.mean(
            axis=1, keepdims=True
        )  # What all classes share decides nothing.


@dataclass(frozen=True, eq=False)
class Logistic(Classifier, name="logistic"):
    C: float = parameter(1.0, POSITIVE)

    wording = "logistic regression"

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Softmax:
        from sklearn import config_context
        from sklearn.linear_model import LogisticRegression

        if y.min() == y.max():
            raise InputError("The training rows hold one class, and logistic regression needs two.")
        # One scale for all columns keeps the method's geometry, and frees C of their units.
        centre = Z.mean(axis=0)
        scale = np.sqrt(Z.var(axis=0).mean()) or 1.0
        class_weight = "balanced" if self.classifier_options.balanced else None
        # Newton steps take a quarter of L-BFGS's time on hundreds of columns.
        model = LogisticRegression(
            C=self.C, class_weight=class_weight, solver="newton-cg", tol=1e-3
        )
        with (
            warnings.catch_warnings(),
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            warnings.simplefilter("ignore")  # about convergence, which its score will tell
            model.fit((Z - centre) / scale, y)
        weights = np.zeros((Z.shape[1], n_classes))
        intercepts = np.full(n_classes, -np.inf)
        intercepts[model.classes_] = 0
        fitted = model.classes_[-len(model.coef_) :]  # two classes have one set of weights
        weights[:, fitted] = model.coef_.T / scale
        intercepts[fitted] = model.intercept_
        return Softmax(centre, weights, intercepts)

    def seconds(self, size: Size) -> float:
        return 4e-3 + 100 * size.n_samples * size.n_classes * (size.n_features / FLOPS + 1e-8)
