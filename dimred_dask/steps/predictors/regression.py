"""Linear predictors of a measure or a risk. Covariates go unpenalised, and features add to them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dimred_dask.blocks.derived import times_vector
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.methods.core.results import Projection
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.steps.covariates import covariate_values
from dimred_dask.steps.predictors.classifier import Classifier, Labeller
from dimred_dask.steps.responses import Baseline
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.continuous import Continuous, MeasurePrediction
from dimred_dask.targets.numeric import NumericPrediction, NumericTarget
from dimred_dask.targets.survival import RiskPrediction


def numeric_prediction(outcome: str, values: np.ndarray) -> NumericPrediction:
    return MeasurePrediction(values) if outcome == Continuous.outcome else RiskPrediction(values)


@dataclass(frozen=True, eq=False)
class LinearScore(Labeller, kind="linear_score"):
    """(z - centre) @ weights + intercept."""

    outcome: str
    centre: np.ndarray
    weights: np.ndarray
    intercept: float
    _approximation: dict[str, Any] | None = None

    def details(self) -> dict[str, Any]:
        return {"approximation": self._approximation} if self._approximation else {}

    def predict(self, rows: Samples) -> NumericPrediction:
        values = times_vector(rows.matrix.minus(self.centre), self.weights) + self.intercept
        return numeric_prediction(self.outcome, values)

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray:
        return self.weights[:, None]


@dataclass(frozen=True, eq=False)
class Regression(Classifier, name="regression"):
    """A ridge of what the covariates leave, at the penalty of least leave-one-out error."""

    iterates: bool = False  # on all rows, with no square matrix and no dense copy

    wording = "ridge regression"
    predicts_classes = False

    def fit(self, train: Samples) -> LinearScore:
        assert isinstance(train.target, NumericTarget)
        options = self.classifier_options
        rows = np.flatnonzero(train.target.known) if self.iterates else options.gallery_rows(train)
        matrix = train.matrix if len(rows) == train.shape[0] else train.matrix.take(rows)
        width = train.shape[1] - covariate_values(train).shape[1]
        covariates = np.zeros((len(rows), 0))
        if width < train.shape[1]:
            covariates = matrix.take(columns=slice(width, None)).collect()
            matrix = matrix.take(columns=slice(width))
        baseline = Baseline.fitted(train.target.take(rows), covariates)
        added = Projection(np.zeros(0), np.zeros((1, 0)))
        if width:
            matrix = matrix if self.iterates else Matrix.holding(matrix.collect())
            with TrainingSet(matrix, Continuous.of(baseline.residuals)) as left:
                added = self._of_features(left)
        return LinearScore(
            options.outcome,
            np.r_[added.mean, baseline.centre],
            np.r_[added.components[0], baseline.weights],
            float(baseline.residuals.mean()),
            added.details.get("approximation"),
        )

    def _of_features(self, left: TrainingSet) -> Projection:
        from dimred_dask.methods.linear.ridge import WeightedRidge

        ridge = WeightedRidge(sharpness=0, solver="iterative" if self.iterates else "exact")
        return ridge._result(left)  # type: ignore[return-value]

    def routed(self, routing: Routing, size: Size) -> "Regression":
        return replace(self, iterates=True) if routing.is_slow(size) else self

    def peak_bytes(self, size: Size) -> int:
        return 0 if self.iterates else super().peak_bytes(size)

    def cost(self, size: Size) -> Cost:
        return Cost(0, size.krylov(25, 16)) if self.iterates else super().cost(size)

    def seconds(self, size: Size) -> float:
        return 6e-4 + size.product + size.eigen


@dataclass(frozen=True, eq=False)
class Direct(Regression, name="direct"):
    """For a method whose one output is the prediction already."""

    wording = "its own output"

    def _of_features(self, left: TrainingSet) -> Projection:
        if left.shape[1] != 1:
            raise InputError(
                f"The predictor direct needs one output, as ridge gives, but there are "
                f"{left.shape[1]}. Use regression."
            )
        return Projection(np.zeros(1), np.ones((1, 1)))

    def seconds(self, size: Size) -> float:
        return 2e-4
