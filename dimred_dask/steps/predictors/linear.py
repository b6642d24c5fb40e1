"""Linear classifiers in closed form."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.classifier import Classifier
from dimred_dask.steps.predictors.logistic import Softmax

_LEAST_SHRINKAGE = 1e-6


@dataclass(frozen=True, eq=False)
class Linear(Classifier, name="linear"):
    """Gaussian classes with one covariance, shrunk by the OAS rule of Chen et al. (2010)."""

    wording = "a linear discriminant"

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Softmax:
        present, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        centre = Z.mean(axis=0)
        members = codes == np.arange(len(present))[:, None]
        means = members @ Z / counts[:, None]
        residuals = Z - means[codes]
        means = means - centre
        solved = _solved(residuals, means.T, max(len(Z) - len(present), 1))
        priors = 0.0 if self.classifier_options.balanced else np.log(counts)
        weights = np.zeros((Z.shape[1], n_classes))
        intercepts = np.full(n_classes, -np.inf)
        weights[:, present] = solved
        intercepts[present] = priors - 0.5 * np.einsum("kj,jk->k", means, solved)
        return Softmax(centre, weights, intercepts)

    def seconds(self, size: Size) -> float:
        return 2e-4 + size.product + size.eigen / 5


@dataclass(frozen=True, eq=False)
class Largest(Classifier, name="largest"):
    """For a method whose outputs are the classes' scores already."""

    wording = "its own class scores"

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Softmax:
        present = np.unique(y)
        if Z.shape[1] != len(present):
            raise InputError(
                f"The classifier largest needs an output for each of the {len(present)} classes, "
                f"as ridge gives, but there are {Z.shape[1]}. Use linear."
            )
        weights = np.zeros((Z.shape[1], n_classes))
        intercepts = np.full(n_classes, -np.inf)
        # At this scale the probabilities are, to first order, the regressed indicators.
        weights[np.arange(len(present)), present] = len(present)
        intercepts[present] = 0
        return Softmax(np.zeros(Z.shape[1]), weights, intercepts)

    def seconds(self, size: Size) -> float:
        return 2e-4


def _solved(residuals: np.ndarray, right: np.ndarray, freedom: int) -> np.ndarray:
    """Solve with the shrunk covariance of the residuals, through the smaller square matrix."""
    n_rows, width = residuals.shape
    rows = residuals / np.sqrt(freedom)
    square = rows.T @ rows if n_rows >= width else rows @ rows.T
    trace = square.trace()
    squares = np.vdot(square, square)
    if trace <= 1e-20 * np.vdot(right, right):  # Each class is one point: take the nearest.
        return right * (1e3 / (np.vdot(right, right) or 1.0))
    spread = (freedom + 1) * (squares - trace**2 / width)
    share = (squares + trace**2) / spread if spread > 0 else 1.0
    share = np.clip(share, _LEAST_SHRINKAGE, 1)
    ridge = share * trace / width
    system = (1 - share) * square + ridge * np.eye(len(square))
    if n_rows >= width:
        return np.linalg.solve(system, right)
    return (right - (1 - share) * rows.T @ np.linalg.solve(system, rows @ right)) / ridge
