"""scikit-learn estimators and pipelines as the steps of recipes."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods.base import Method
from dimred_dask.methods.lda import FuzzyProjector
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.training import TrainingSet
from dimred_dask.study.recipes import Step, defaults
from dimred_dask.study.samples import Samples


def steps_at(estimator: Any, points: list[dict[str, Any]]) -> list[tuple[Step, ...]]:
    """The steps at each grid point. Points that agree on a step share one object for it."""
    known: dict[tuple, Step] = {}

    def step(part: Any, params: dict[str, Any]) -> Step:
        key = (id(part), *((name, id(value)) for name, value in params.items()))
        if key not in known:
            known[key] = _step(part, params, len(known))
        return known[key]

    return [tuple(step(*part) for part in _parts(estimator, point)) for point in points]


def _parts(estimator: Any, point: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """Each transformer, with the parameters that the point gives it."""
    if not isinstance(estimator, Pipeline):
        return [(estimator, point)]
    parts = {name: (point.get(name, part), {}) for name, part in estimator.steps}  # type: ignore[var-annotated]
    for key, value in point.items():
        name, _, parameter = key.partition("__")
        if name not in parts:
            raise unknown("pipeline step", name, parts)
        if parameter:
            parts[name][1][parameter] = value
    return [(part, params) for part, params in parts.values() if part not in (None, "passthrough")]


class _Borrowed(Method):
    """Any scikit-learn transformer as a step. It is given its rows in memory."""

    _nested = False
    _needs_square = False
    _width_parameter = "width"

    def __init__(self, *, transformer: Any = None) -> None:
        self.transformer = transformer

    def _solve(self, data: TrainingSet) -> Any:
        X, rows = data.matrix.collect(), _rows_for(self.transformer, data.y)
        try:
            return _Transformer(clone(self.transformer).fit(X[rows], data.y[rows]))
        except ValueError as error:
            raise InputError(str(error)) from error

    def _width(self, size: Size) -> int:
        return size.n_features

    def _cost(self, size: Size) -> Cost:
        return Cost(0, size.product + 2e-3)


class _Transformer:
    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted

    def apply(self, matrix: Matrix) -> Matrix:
        return as_matrix(self.fitted.transform(matrix.collect().copy()))


def _step(part: Any, params: dict[str, Any], number: int) -> Step:
    if not hasattr(part, "transform"):
        raise InputError(f"{part!r} is not a transformer. Pass a classifier as `classifier`.")
    if not isinstance(part, Method):
        transformer = clone(part).set_params(**params)
        return Step(f"borrowed {number}", _Borrowed, {"transformer": transformer})
    for key in params.keys() - defaults(type(part)).keys():
        raise unknown(f"parameter of {type(part).__name__}:", key, defaults(type(part)))
    step = Step.of(type(part), {key: getattr(part, key) for key in defaults(type(part))} | params)
    step.build()._check_parameters()
    return step


def _rows_for(transformer: Any, labels: np.ndarray) -> np.ndarray:
    """The rows that a scikit-learn transformer may learn from: -1 would be a class to it."""
    supervised = transformer.__sklearn_tags__().target_tags.required
    return np.flatnonzero((labels >= 0) | (not supervised))


def fit_transform(estimator: Any, X: Any, samples: Samples, classes: np.ndarray) -> Any:
    """Fit each step on all rows, giving it the targets in the form that it understands."""
    y = np.where(samples.y >= 0, samples.y, np.nan)
    for part, _ in _parts(estimator, {}):
        if isinstance(part, FuzzyProjector):
            part.fit(X, y, memberships=samples.memberships)
        elif isinstance(part, Method):
            part.fit(X, y)
        else:
            X, rows = X if hasattr(X, "iloc") else np.asarray(X), _rows_for(part, samples.y)
            part.fit(X.take(rows, axis=0), classes[samples.y[rows]])
        X = part.transform(X)
    return X
