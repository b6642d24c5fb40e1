"""Fold a linear chain of steps into one signed coefficient for each feature."""

import numpy as np

from dimred_dask.model.chain import FittedChain
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.predictors.logistic import Softmax
from dimred_dask.steps.predictors.regression import LinearScore
from dimred_dask.steps.reductions import Project


def coefficients(model: FittedChain) -> np.ndarray:
    """As `Model.coef_` describes them. Raises `AttributeError`, so that `hasattr` can ask."""
    not_linear = AttributeError(
        f"This model, {model.method} with {model.diagnostics.get('classifier')}, is not linear, "
        "and so has no coef_. To get one that is, give classifiers=['linear']."
    )
    if not isinstance(model._classifier, Softmax | LinearScore):
        raise not_linear
    weights = model._classifier.weights.reshape(len(model._classifier.centre), -1)
    widths = _input_widths(model)
    n_early = len(model._steps)
    for step, width in zip(model._steps[::-1], widths[::-1], strict=True):
        pulled = step.pulled_back(weights, width)
        if pulled is None:
            break
        weights = pulled
        n_early -= 1
    early = model._steps[:n_early]
    if any(step.mixes for step in early):
        raise not_linear
    by_class = np.zeros((weights.shape[1], model.n_features))
    by_class[:, used_columns(early, model.n_features)] = weights.T
    if not model.classes:
        return by_class[0] * getattr(model._calibration, "slope", 1.0)
    if isinstance(model._calibration, Calibration):
        by_class *= model._calibration.power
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
