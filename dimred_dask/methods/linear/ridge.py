"""The mean of three ridge regressions on the classes, with ever sharper weights on the features.

Signal may be spread over thousands of genes or sit in five, and few samples cannot tell which. So
nothing is chosen: one ridge suits each case. `tests/dense/ridge.py` has the plain formulas.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import unknown
from dimred_dask.kernels.eigen import significant
from dimred_dask.kernels.moments import Moments, weighted_gram, weighted_scatter
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.base import Grid, Projector
from dimred_dask.methods.core.inputs import encode_labels
from dimred_dask.methods.core.results import Projection
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import class_spread, labelled
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.metrics.metric import Metric

PENALTIES = np.logspace(-3, 1, 9)  # times the rows' mean squared length
_MODERATION = 0.05  # of a feature's variance, added to its variance within classes
_LEAST_WEIGHT = 1e-4


class WeightedRidge(ClassifierMixin, Projector):
    """Map samples to one score a class, by the mean of three ridge regressions.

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
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.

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
    _classifier = "largest"
    _shows_fit = True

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
        moments = class_spread(data)
        priors = self._priors(data.classes.names, moments.counts)
        classes = _Classes(moments.counts, priors / priors.sum())
        centre = moments.means[0] + classes.priors @ (moments.means - moments.means[0])
        solve = _tall if data.matrix.tall else _wide
        weights = _feature_weights(moments, self.sharpness)
        fits = solve(data.matrix.minus(centre), data.y, classes, moments.means - centre, weights)
        W = np.mean([fit.coefficients for fit in fits], axis=0)
        offset = np.mean([fit.offset for fit in fits], axis=0)
        # The targets were centred on the priors, which a class needs back to be the largest.
        offset -= classes.priors - classes.priors.mean()
        shift = np.linalg.lstsq(W.T, offset, rcond=1e-8)[0]
        details = {
            "scores": np.linalg.norm(W, axis=1),
            "penalties": np.array([fit.penalty for fit in fits]),
        }
        return Projection(centre + shift, W.T, details)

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

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"sharpness": [4]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"sharpness": [0, 2, 4, 8]}

    @classmethod
    def _settings_for(cls, metric: Metric) -> Grid:
        return {"class_weight": [None]} if metric.favours_large_classes else {}


@dataclass(frozen=True, eq=False)
class _Classes:
    counts: np.ndarray
    priors: np.ndarray

    def shares(self, y: np.ndarray) -> np.ndarray:
        """Each row's weight. Over all rows they sum to 1."""
        return (self.priors / self.counts)[y]

    def targets(self, y: np.ndarray) -> np.ndarray:
        """Centred indicators, each row times the root of its weight."""
        indicators = y[:, None] == np.arange(len(self.counts))
        return (indicators - self.priors) * np.sqrt(self.shares(y))[:, None]


@dataclass(frozen=True, eq=False)
class _Fit:
    coefficients: np.ndarray  # (D, c)
    offset: np.ndarray  # (c,) the weighted mean of the leave-one-out outputs
    penalty: float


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


def _tall(
    X: Matrix, y: np.ndarray, classes: _Classes, means: np.ndarray, weights: np.ndarray
) -> list[_Fit]:
    """One pass for the scatter, and one for each ridge's leave-one-out errors."""
    scatter = X.reduce_rows(weighted_scatter, classes.shares(y))
    fits = []
    for w in weights:
        spectrum = significant(w[:, None] * scatter * w)
        values = spectrum.values
        axes = w[:, None] * spectrum.vectors / np.sqrt(values)
        loadings = axes.T @ means.T * classes.priors
        left_out = partial(_left_out_of_block, axes, values, loadings, classes)
        penalty, offset = _best_penalty(*X.reduce_rows(left_out, y))
        kept = _kept_shares(values, penalty, classes)
        fits.append(_Fit(axes @ (kept[:, None] * loadings), offset, penalty))
    return fits


def _wide(
    X: Matrix, y: np.ndarray, classes: _Classes, means: np.ndarray, weights: np.ndarray
) -> list[_Fit]:
    """One pass for the Gram matrices, and one to lift the solutions."""
    roots = np.sqrt(classes.shares(y))[:, None]
    duals = []
    chosen = []
    for gram in X.reduce_columns(_grams, weights.T):
        spectrum = significant(roots * gram * roots.T)
        U = spectrum.vectors
        values = spectrum.values
        loadings = U.T @ classes.targets(y)
        penalty, offset = _best_penalty(*_left_out(U, values, loadings, classes, y))
        duals.append(
            roots * U @ ((_kept_shares(values, penalty, classes) / values)[:, None] * loadings)
        )
        chosen.append((offset, penalty))
    lifted = np.hsplit(transposed_times(X, np.hstack(duals)), len(weights))
    parts = zip(weights, lifted, chosen, strict=True)
    return [_Fit(w[:, None] ** 2 * coefficients, *choice) for w, coefficients, choice in parts]


def _grams(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = [np.flatnonzero(w) if not w.all() else slice(None) for w in weights.T]
    return np.array([weighted_gram(block[:, j], weights[j, k] ** 2) for k, j in enumerate(used)])


def _kept_shares(values: np.ndarray, penalty: float, classes: _Classes) -> np.ndarray:
    """The share of each principal direction that a ridge keeps."""
    return values / (values + penalty * values.sum() / classes.counts.sum())


def _left_out_of_block(
    axes: np.ndarray,
    values: np.ndarray,
    loadings: np.ndarray,
    classes: _Classes,
    block: np.ndarray,
    y: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    U = np.sqrt(classes.shares(y))[:, None] * (block @ axes)
    return _left_out(U, values, loadings, classes, y)


def _left_out(
    U: np.ndarray, values: np.ndarray, loadings: np.ndarray, classes: _Classes, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each penalty, these rows' part of the leave-one-out error and of the mean output.

    U holds their left singular vectors. Leaving a row out divides its residual by 1 - leverage.
    """
    targets = classes.targets(y)
    shares = classes.shares(y)
    squares = U**2
    errors = []
    offsets = []
    for penalty in PENALTIES:
        kept = _kept_shares(values, penalty, classes)
        leverage = squares @ kept + shares
        residuals = (targets - U @ (kept[:, None] * loadings)) / (1 - leverage)[:, None]
        errors.append(np.vdot(residuals, residuals))
        offsets.append(np.sqrt(shares) @ (targets - residuals))
    return np.array(errors), np.array(offsets)


def _best_penalty(errors: np.ndarray, offsets: np.ndarray) -> tuple[float, np.ndarray]:
    best = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))[-1]
    return float(PENALTIES[best]), offsets[best]
