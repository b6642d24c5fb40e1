"""The mean of three ridge regressions on the classes, with ever sharper weights on the features.

Signal may be spread over thousands of genes or sit in five, and few samples cannot tell which. So
nothing is chosen: one ridge suits each case. `tests/dense/ridge.py` has the plain formulas.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from dimred_dask.errors import unknown
from dimred_dask.kernels.moments import Moments
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.base import Grid, Projector
from dimred_dask.methods.core.inputs import encode_labels
from dimred_dask.methods.core.leading import scatter_trace
from dimred_dask.methods.core.results import Projection
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    class_spread,
    column_spread,
    covariances,
    is_in_float32_range,
    labelled,
    spares_precision,
    squared_correlations,
)
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.linear.ridge_exact import (
    OneResponse,
    Responses,
    RidgeFit,
    tall_ridges,
    wide_ridges,
)
from dimred_dask.methods.linear.ridge_krylov import KrylovRidges, krylov_ridges
from dimred_dask.metrics.metric import Metric
from dimred_dask.targets.survival import Survival

_MODERATION = 0.05  # of a feature's variance, added to its variance within classes
_LEAST_WEIGHT = 1e-4
_CLOSE_ENOUGH = 1e-3
_SLOW_SECONDS = 0.3
_SAFE_PENALTY = 1e-3  # far above float32's rounding


class WeightedRidge(ClassifierMixin, Projector):
    """Predict each class, or a number, by the mean of three ridge regressions.

    Each regresses the class indicators on the features, each feature times a weight: 1 in the
    first; its F ratio to the power `sharpness` / 4 in the second; and in the third, to the power
    `sharpness`, its best F ratio for one class against the rest. Each takes the penalty of least
    leave-one-out error, in closed form, and has its mean leave-one-out output subtracted. The
    largest output names the class, so it is a classifier too. Standardise the features first.

    Parameters
    ----------
    sharpness : float, default 4
        0 gives a plain ridge regression.
    class_weight : "balanced", dict or None, default "balanced"
        Whether classes weigh equally, or samples do; or each class's weight for one sample.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" solves the same regressions by a Krylov method, and estimates the leverages
        that choose their penalties. "auto" takes it where that is much faster.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_components_, n_features)
        The coefficients, with a row for each class.
    mean_ : array of shape (n_features,)
        A point whose outputs are all 0; it is near the mean if classes weigh equally.
    n_components_ : int
    scores_ : array of shape (n_features,)
        The length of each feature's coefficients.
    penalties_ : array of shape (3,)
        As multiples of the weighted rows' mean squared length.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Hoerl and Kennard (1970). Ridge regression: biased estimation for nonorthogonal problems.
    Technometrics 12(1).

    Allen (1974). The relationship between variable selection and data augmentation and a method for
    prediction. Technometrics 16(1).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import WeightedRidge
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = WeightedRidge().fit(X, y)
    >>> model.predict(X[[0, 100, 177]]).tolist()
    [0, 1, 2]
    """

    _citation = "Hoerl and Kennard (1970), Technometrics 12; leave-one-out as in Allen (1974)"
    _supervised = True
    _takes_numbers = True
    _classifier = "largest"
    _shows_fit = True
    _iterates_faithfully = True

    def __init__(
        self,
        *,
        sharpness: float = 4,
        class_weight: str | dict | None = "balanced",
        solver: str = "auto",
    ) -> None:
        self.sharpness = sharpness
        self.class_weight = class_weight
        self.solver = solver

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from samples in rows and their classes. None or NaN marks an unlabelled one."""
        super().fit(X, y)
        self.classes_ = encode_labels(y, len(np.asarray(y)))[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's score; or with two classes, the second's less the first's."""
        scores = np.asarray(self.transform(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of largest score."""
        largest = np.asarray(self.transform(X)).argmax(axis=1)
        return self.classes_[largest]

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        if not data.has_classes:
            return self._regression(data)
        moments = class_spread(data)
        priors = self._priors(data.classes.names, moments.counts)
        priors = priors / priors.sum()
        centre = moments.means[0] + priors @ (moments.means - moments.means[0])
        fits = self._ridges(
            data,
            centre,
            Responses(data.shape[0], priors, moments.counts),
            (moments.means - centre) * priors[:, None],
            _feature_weights(moments, self.sharpness),
        )
        mean = _mean_of(fits, centre)
        # The targets were centred on the priors, which a class needs back to be the largest.
        offset = np.mean([fit.offset for fit in fits], axis=0) - (priors - priors.mean())
        shift = np.linalg.lstsq(mean.components, offset, rcond=1e-8)[0]
        return replace(mean, mean=centre + shift)

    def _regression(self, data: TrainingSet) -> Projection:
        """Two ridges, since sharper weights only lose here. The output is centred on 0."""
        weights = np.ones((1, data.shape[1]))
        if self.sharpness:
            sharper = _relative_f(squared_correlations(data)) ** (self.sharpness / 8)
            weights = np.vstack([weights, sharper])
        centre = column_spread(data).mean
        crossed = data.values.std() * covariances(data)
        fits = self._ridges(data, centre, OneResponse.of(data.values), crossed, weights)
        return _mean_of(fits, centre)

    def _ridges(
        self,
        data: TrainingSet,
        centre: np.ndarray,
        responses: Responses,
        crossed: np.ndarray,
        weights: np.ndarray,
    ) -> list[RidgeFit]:
        """`crossed` holds the weighted covariances of each response with the features."""
        X = data.matrix.minus(centre)
        y = data.y if data.has_classes else data.values
        if self._iterates:
            scatter_trace(data)  # refuses data without any variation
            return _noted(data, krylov_ridges(X, y, responses, weights))
        if data.matrix.tall:
            return tall_ridges(X, y, responses, crossed, weights)
        is_slow = Size(*X.shape).product > _SLOW_SECONDS
        single = is_slow and responses.penalties[0] >= _SAFE_PENALTY and is_in_float32_range(data)
        return wide_ridges(X, y, responses, weights, single=single, roughly=spares_precision(data))

    def _solve_iteratively(self, data: TrainingSet) -> Projection:
        return self._solve(data)

    def _priors(self, names: tuple[str, ...], counts: np.ndarray) -> np.ndarray:
        """In proportion to each class's total weight."""
        if self.class_weight is None:
            return counts
        if isinstance(self.class_weight, str):
            return np.ones(len(counts))
        weights = {str(label): weight for label, weight in self.class_weight.items()}
        for label in weights.keys() - set(names):
            raise unknown("class in class_weight:", label, names)
        return counts * np.array([weights.get(name, 1.0) for name in names[: len(counts)]])

    def _width(self, size: Size) -> int:
        return size.n_classes

    def _cost(self, size: Size) -> Cost:
        return Cost(0, 3 * (size.product + size.eigen) + 10 * size.scan)

    def _iterative_cost(self, size: Size) -> Cost:
        return Cost(0, size.krylov(60, size.n_classes + 4))

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"sharpness": [4]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"sharpness": [0, 2, 4, 8]}

    @classmethod
    def _settings_for(cls, metric: Metric) -> Grid:
        if metric.target is Survival:  # Few events cannot tell which features to favour.
            return {"sharpness": [0]}
        return {"class_weight": [None]} if metric.favours_large_classes else {}


def _mean_of(fits: list[RidgeFit], centre: np.ndarray) -> Projection:
    W = np.mean([fit.coefficients for fit in fits], axis=0)
    details = {
        "scores": np.linalg.norm(W, axis=1),
        "penalties": np.array([fit.penalty for fit in fits]),
    }
    return Projection(centre, W.T, details)


def _noted(data: TrainingSet, found: KrylovRidges) -> list[RidgeFit]:
    data.cache.note(
        "solve",
        f"It was solved in {found.n_passes} Krylov passes, to within {found.error:.1g} of the "
        "least error, with estimated leverages.",
        n_passes=found.n_passes,
        residual=found.error,
        converged=found.error < _CLOSE_ENOUGH,
    )
    return found.fits


def _feature_weights(moments: Moments, sharpness: float) -> np.ndarray:
    """A (3, D) table, each row with a largest entry of 1."""
    by_class = moments.offsets**2 * reciprocal(moments.total)
    against_rest = by_class / (1 - moments.counts / moments.count)[:, None]
    overall = _relative_f(by_class.sum(axis=0, keepdims=True))[0]
    best = _relative_f(against_rest).max(axis=0)
    weights = np.array([np.ones(len(best)), overall ** (sharpness / 4), best**sharpness])
    return weights * (weights >= _LEAST_WEIGHT)


def _relative_f(explained: np.ndarray) -> np.ndarray:
    """From shares of variance explained, F ratios over their row's largest."""
    ratios = explained / (1 - explained + _MODERATION)
    largest = ratios.max(axis=1, keepdims=True)
    return np.where(largest > 1e-20, ratios * reciprocal(largest), 1.0)
