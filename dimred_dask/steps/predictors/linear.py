"""Linear classifiers in closed form."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.errors import InputError
from dimred_dask.methods.core.leading import has_exact_axes
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    class_spread,
    coordinates,
    labelled,
    mean,
    spares_precision,
)
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.fisher.krylov_lda import shrunk_solutions, within_squares
from dimred_dask.steps.predictors.classifier import Classifier
from dimred_dask.steps.predictors.logistic import Softmax
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples

_LEAST_SHRINKAGE = 1e-6
_WIDEST_GAP = 60  # in log odds, between the means of the two nearest classes


@dataclass(frozen=True, eq=False)
class Linear(Classifier, name="linear"):
    """Gaussian classes with one covariance, shrunk by the OAS rule of Chen et al. (2010)."""

    iterates: bool = False  # on all rows, with no square matrix and no dense copy

    wording = "a linear discriminant"

    def fit(self, train: Samples) -> Fitted:
        if not self.iterates:
            return self._in_coordinates(train) or super().fit(train)
        data = labelled(train)
        moments = class_spread(data)
        means = moments.means - moments.mean
        solved, noted = data.cache.noting(partial(_solved_iteratively, data, means.T))
        present = train.classes.present_strata
        n_classes = len(train.classes.names)
        fitted = self._softmax(moments.mean, means, solved, moments.counts, present, n_classes)
        return replace(fitted, _approximation=noted)

    def routed(self, routing: Routing, size: Size) -> "Linear":
        return replace(self, iterates=True) if routing.is_slow(size) else self

    def peak_bytes(self, size: Size) -> int:
        return 0 if self.iterates else super().peak_bytes(size)

    def cost(self, size: Size) -> Cost:
        if self.iterates:
            return Cost(0, size.krylov(15, size.n_classes))
        if size.shares_exact_axes:
            return size.after_principal(size.eigen / 3)
        return super().cost(size)

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Softmax:
        return self._learn(Z, y, n_classes, Z.shape[1])

    def _in_coordinates(self, train: Samples) -> Softmax | None:
        """The same fit, from the principal scores that other methods of a search need anyway."""
        n_rows, width = train.shape
        if not (has_exact_axes(train.matrix) and spares_precision(train)):
            return None
        if len(self.classifier_options.gallery_rows(train)) < n_rows:
            return None
        space = coordinates(train)
        scores = space.data.matrix.read()
        inner = self._learn(scores, train.target.strata, len(train.classes.names), width)
        return Softmax(mean(train), space.lift(inner.weights), inner.intercepts)

    def _learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int, n_features: int) -> Softmax:
        present, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        centre = Z.mean(axis=0)
        members = sparse.csr_array((np.ones(len(Z)), (codes, np.arange(len(Z)))))
        means = members @ Z / counts[:, None]
        residuals = means[codes]
        np.subtract(Z, residuals, out=residuals)
        means = means - centre
        solved = _solved(residuals, means.T, max(len(Z) - len(present), 1), n_features)
        return self._softmax(centre, means, solved, counts, present, n_classes)

    def _softmax(
        self,
        centre: np.ndarray,
        means: np.ndarray,
        solved: np.ndarray,
        counts: np.ndarray,
        present: np.ndarray,
        n_classes: int,
    ) -> Softmax:
        """`means` are about the centre, and `solved` is the inverse covariance times them."""
        priors = 0.0 if self.classifier_options.balanced else np.log(counts)
        weights = np.zeros((len(centre), n_classes))
        intercepts = np.full(n_classes, -np.inf)
        weights[:, present] = solved
        intercepts[present] = priors - 0.5 * np.einsum("kj,jk->k", means, solved)
        # Where training's classes collapse to points, the odds would leave floating point's range.
        products = means @ solved
        gaps = (products.diagonal()[:, None] + products.diagonal()) / 2 - products
        least = gaps[~np.eye(len(gaps), dtype=bool)].min(initial=np.inf)
        factor = _WIDEST_GAP / least if _WIDEST_GAP < least < np.inf else 1.0
        return Softmax(centre, factor * weights, factor * intercepts)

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


def _solved(residuals: np.ndarray, right: np.ndarray, freedom: int, n_features: int) -> np.ndarray:
    """Solve with the shrunk covariance of the residuals, through the smaller square matrix.

    They may be coordinates in a subspace of the `n_features`.
    """
    n_rows, width = residuals.shape
    square = residuals.T @ residuals if n_rows >= width else residuals @ residuals.T
    square /= freedom
    trace = square.trace()
    squares = np.vdot(square, square)
    if trace <= 1e-20 * np.vdot(right, right):  # Each class is one point: take the nearest.
        return right * (1e3 / (np.vdot(right, right) or 1.0))
    share = _shrinkage(trace, squares, n_features, freedom)
    ridge = share * trace / n_features
    system = (1 - share) * square + ridge * np.eye(len(square))
    if n_rows >= width:
        return np.linalg.solve(system, right)
    duals = np.linalg.solve(system, residuals @ right)
    return (right - residuals.T @ ((1 - share) / freedom * duals)) / ridge


def _solved_iteratively(data: TrainingSet, right: np.ndarray) -> np.ndarray:
    n_rows, width = data.shape
    freedom = max(n_rows - data.n_classes, 1)
    trace = float(class_spread(data).within.sum()) / freedom
    share = _shrinkage(trace, within_squares(data) / freedom**2, width, freedom)
    if share == 1:
        return right / (trace / width)
    scale = freedom / (1 - share)
    return scale * shrunk_solutions(data, right, scale * share * trace / width)


def _shrinkage(trace: float, squares: float, width: int, freedom: int) -> float:
    """The OAS rule, from the covariance's trace and the sum of its entries' squares."""
    spread = (freedom + 1) * (squares - trace**2 / width)
    share = (squares + trace**2) / spread if spread > 0 else 1.0
    return float(np.clip(share, _LEAST_SHRINKAGE, 1))
