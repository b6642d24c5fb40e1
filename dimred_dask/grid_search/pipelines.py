"""scikit-learn estimators and pipelines as steps, and fitted steps as estimators again."""

from typing import Any

from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from dimred_dask.blocks.arrays import as_matrix, is_streamed
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods.core.base import Method, defaults
from dimred_dask.steps.external.estimators import ForeignStep, ForeignTransform, takes_sparse
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.reductions import Reduction


def steps_at(estimator: Any, points: list[dict[str, Any]]) -> list[tuple[Step, ...]]:
    """The steps at each grid point. Points that agree on a step share one object for it."""
    known: dict[tuple, Step] = {}

    def step(part: Any, params: dict[str, Any]) -> Step:
        key = (id(part), *((name, id(value)) for name, value in params.items()))
        if key not in known:
            known[key] = _step(part, params)
        return known[key]

    return [tuple(step(*part) for part in _parts(estimator, p).values()) for p in points]


def as_estimator(estimator: Any, point: dict[str, Any], steps: tuple[Fitted, ...], X: Any) -> Any:
    """A copy of the estimator at a grid point, as if it had been fitted to `X` by these steps."""
    copy = clone(estimator).set_params(**clone(point, safe=False))
    fitted = {}
    names = getattr(X, "columns", None)
    for (name, (part, _)), step in zip(_parts(copy, {}).items(), steps, strict=True):
        if isinstance(step, Reduction):
            width = step.result.n_features
            fitted[name] = part._fitted_as(step.result, X.shape[0] >= width)
            part.n_features_in_ = width
            if names is not None and all(isinstance(heading, str) for heading in names):
                part.feature_names_in_ = names.to_numpy(object)
        elif isinstance(step, ForeignTransform):
            fitted[name] = step.estimator
        names = None
    return copy.set_params(**fitted) if isinstance(copy, Pipeline) else fitted[""]


def transformed(estimator: Any, X: Any) -> Any:
    """`estimator.transform(X)`, with a dense array for each part that takes no other."""
    for part, _ in _parts(estimator, {}).values():
        dense_only = sparse.issparse(X) and not takes_sparse(part)
        if dense_only or (is_streamed(X) and not isinstance(part, Method)):
            X = as_matrix(X).collect()
        X = part.transform(X)
    return X


def _parts(estimator: Any, point: dict[str, Any]) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each transformer by name, with the parameters that the point gives it."""
    if not isinstance(estimator, Pipeline):
        return {"": (estimator, point)}
    parts = {name: (point.get(name, part), {}) for name, part in estimator.steps}  # type: ignore[var-annotated]
    for key, value in point.items():
        name, _, parameter = key.partition("__")
        if name not in parts:
            raise unknown("pipeline step", name, parts)
        if parameter:
            parts[name][1][parameter] = value
    return {name: part for name, part in parts.items() if part[0] not in (None, "passthrough")}


def _step(part: Any, params: dict[str, Any]) -> Step:
    if not hasattr(part, "transform"):
        raise InputError(f"{part!r} is not a transformer. Pass a classifier as `classifier`.")
    if not isinstance(part, Method):
        return ForeignStep(part, params)
    for key in params.keys() - defaults(type(part)).keys():
        raise unknown(f"parameter of {type(part).__name__}:", key, defaults(type(part)))
    step = Reducer(type(part), {key: getattr(part, key) for key in defaults(type(part))} | params)
    step.estimator()._check_parameters()
    return step
