"""Fold a linear chain of steps into one signed coefficient for each feature."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.model.chain import FittedChain
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.predictors.logistic import Softmax
from dimred_dask.steps.predictors.regression import LinearScore
from dimred_dask.steps.reductions import Project
from dimred_dask.steps.samples import Samples


@dataclass(frozen=True, eq=False)
class LinearPart:
    """The predictor's raw scores, as a linear map of what the first steps make of the features."""

    n_early: int  # how many steps those are
    weights: np.ndarray  # (their columns, scores)
    of_covariates: np.ndarray  # (encoded covariates, scores), for values less their means
    intercepts: np.ndarray  # where all columns are 0, and each covariate is at its mean


def linear_part(model: FittedChain, n_early: int = 0) -> LinearPart | None:
    """Fold in all the steps that can be, after the first `n_early`. None if it is not linear."""
    predictor = model._classifier
    if not isinstance(predictor, Softmax | LinearScore):
        return None
    weights = predictor.weights.reshape(len(predictor.centre), -1)
    constants = predictor.intercepts if isinstance(predictor, Softmax) else predictor.intercept
    intercepts = constants - predictor.centre @ weights
    of_covariates = np.zeros((0, weights.shape[1]))
    widths = _input_widths(model)
    count = len(model._steps)
    while count > n_early:
        step = model._steps[count - 1]
        if (pulled := step.pulled_back(weights, widths[count - 1])) is None:
            break
        if isinstance(step, WithCovariates):
            of_covariates = step.factors[:, None] * weights[-len(step.factors) :]
            pulled = np.broadcast_to(pulled, (len(pulled), weights.shape[1]))
        else:
            origin = Samples(Matrix.holding(np.zeros((1, widths[count - 1]))))
            intercepts = intercepts + step.apply(origin).collect()[0] @ weights
        weights = pulled
        count -= 1
    if any(step.mixes for step in model._steps[:count]):
        return None
    return LinearPart(count, weights, of_covariates, intercepts)


def as_reported(model: FittedChain, raw: np.ndarray) -> np.ndarray:
    """Turn raw scores, along the last axis, into calibrated ones: log odds, a measure or a risk.

    Two classes have one, of the positive class. With more, what all share is taken out.
    """
    if not model.classes:
        return raw * getattr(model._calibration, "slope", 1.0)
    scores = raw[..., trained_classes(model)] * getattr(model._calibration, "power", 1.0)
    if scores.shape[-1] == 2:
        return scores[..., :1] - scores[..., 1:]
    return scores - scores.mean(axis=-1, keepdims=True)


def trained_classes(model: FittedChain) -> list[int]:
    """The codes of those that a linear model can give; of two, the positive one first."""
    assert isinstance(model._classifier, Softmax)
    codes: list[int] = np.flatnonzero(np.isfinite(model._classifier.intercepts)).tolist()
    if len(codes) == 2 and model.classes[codes[0]] != model.positive:
        return codes[::-1]
    return codes


def not_linear(model: FittedChain) -> str:
    return f"This model, {model.method} with {model.diagnostics.get('classifier')}, is not linear"


def coefficients(model: FittedChain) -> np.ndarray:
    """As `Model.coef_` describes them. Raises `AttributeError`, so that `hasattr` can ask."""
    part = linear_part(model)
    if part is None:
        raise AttributeError(
            f"{not_linear(model)}, and so has no coef_. To get one that is, give "
            "classifiers=['linear']."
        )
    by_class = np.zeros((part.weights.shape[1], model.n_features))
    by_class[:, used_columns(model._steps[: part.n_early], model.n_features)] = part.weights.T
    if not model.classes:
        return as_reported(model, by_class[0])
    by_class *= getattr(model._calibration, "power", 1.0)
    if len(model.classes) == 2:
        return by_class[1:] - by_class[:1]
    return by_class - by_class.mean(axis=0)


def _input_widths(model: FittedChain) -> list[int]:
    """How many columns reach each step. After a user's own step that is not known, nor needed."""
    widths = []
    width = model.n_features
    for step in model._steps:
        widths.append(width)
        kept = step.kept_columns()
        if kept is not None:
            width = len(kept)
        elif isinstance(step, Project):
            width = step.result.width
    return widths
