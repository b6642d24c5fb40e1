"""The positive class, and a threshold for a chosen sensitivity or specificity."""

import math
from dataclasses import replace
from typing import Any

from dimred_dask.data.names import as_categories, as_text, positions_of
from dimred_dask.errors import InputError, unknown
from dimred_dask.settings.study import Training
from dimred_dask.steps.predictors.calibration import Goal
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.class_sizes import class_sizes
from dimred_dask.validation.splits import training_side


def goal_of(settings: Training) -> Goal | None:
    return Goal(settings.sensitivity, settings.specificity) if settings._sets_a_threshold else None


def with_asked_positive(samples: Samples, settings: Training) -> Samples:
    if settings.positive is None and not settings._sets_a_threshold:
        return samples
    if not samples.has_classes or samples.classes.positive is None:
        raise InputError(
            "--positive, --sensitivity and --specificity need two classes. Take two, or merge "
            "some, with --classes."
        )
    classes = samples.classes
    if settings.positive is not None:
        (code,) = positions_of(
            as_categories(as_text([settings.positive])).astype(str), classes.names
        )
        if code not in classes.present_strata:
            raise unknown("--positive class", settings.positive, classes.names)
        samples = replace(samples, target=replace(classes, positive=int(code)))
    if settings._sets_a_threshold:
        _require_enough(samples, settings)
    return samples


def require_threshold(settings: Training, calibration: Any) -> None:
    if settings._sets_a_threshold and getattr(calibration, "cut", None) is None:
        raise InputError(
            "A threshold needs calibrated probabilities, and so inner folds and a classifier that "
            "gives some, such as linear."
        )


def _require_enough(samples: Samples, settings: Training) -> None:
    """Even the lowest of n scores is missed by one new sample in n + 1."""
    classes = samples.classes
    sizes = class_sizes(samples, training_side(samples))
    (other,) = set(classes.take(training_side(samples)).present_strata) - {classes.positive}
    assert classes.positive is not None
    code = other if settings.specificity else classes.positive
    goal = settings.sensitivity or settings.specificity or 0.0
    least = math.ceil(goal / (1 - goal) - 1e-9)
    if sizes[code] < least:
        raise InputError(
            f"A threshold for {100 * goal:g}% needs {least:,} independent samples of "
            f"{classes.names[code]!r}, and there are {sizes[code]:,}. Ask for less."
        )
