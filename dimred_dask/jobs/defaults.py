"""What a search does where its study is silent. `study.toml` spells all of it out."""

from typing import Any

import numpy as np

from dimred_dask.jobs.study import Study
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.sizes import Size
from dimred_dask.steps.automatic import AUTO, Reading, expanded, followed_by
from dimred_dask.steps.registry import COVARIATES, Table
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.intervals import effective_count
from dimred_dask.validation.metrics import METRICS

# In a tie the earlier method wins, so the plainer ones come first.
DEFAULT_METHODS = (
    *("ridge", "lda", "pca", "fisher+lda", "elasticnet", "none"),
    *("sflfda", "dagda", "rssdaie", "ispca", "lowrank", "random"),
)
_SCREENED, _LOW_RANK_SIDE = 500, 250
_MANY_VALUES, _HELD_OUT, _AMPLE = 10**8, 0.2, 2000  # The last is of effective test samples.
_MANY_ROWS = 50_000
_MANY_CLASSES = 20  # Among so many, some classes mask others in a regression on indicators.


def with_suitable_design(study: Study, samples: Samples) -> tuple[Study, list[str]]:
    """Large data gets one hold-out for its folds, unless the study says how to split."""
    validation, rows = study.validation, np.flatnonzero(samples.y >= 0)
    if (
        validation.model_fields_set & {"outer", "inner", "repeats"}
        or validation.single_splits
        or "fold" in samples.columns
        or samples.shape[0] * samples.shape[1] < _MANY_VALUES
        or _HELD_OUT * effective_count(samples, rows, METRICS[study.scoring].by_class) < _AMPLE
    ):
        return study, []
    validation = validation.model_copy(update={"holdout": _HELD_OUT, "inner": 1})
    note = (
        f"So many samples need no folds: {_HELD_OUT:.0%} are held out to judge, and one split of "
        "the rest chooses. --outer 5 gives nested folds, at about ten times the cost."
    )
    return study.model_copy(update={"validation": validation}), [note]


def with_defaults(study: Study, reading: Reading, size: Size, *, images: bool) -> Study:
    """The study with its methods, preprocessing, classifiers and rules all named."""
    preprocess = expanded([AUTO] if study.preprocess is None else study.preprocess, reading)
    clusters, free = METRICS[study.scoring].clusters, study.classifiers is None
    strongest = "lda" if images or size.n_classes >= _MANY_CLASSES else "ridge"
    methods = study.methods or {name: {} for name in DEFAULT_METHODS}
    settings = {
        "preprocess": preprocess,
        "classifiers": _classifiers(study, size),
        "methods": methods | {COVARIATES: methods.get(COVARIATES, {})}
        if study.covariates
        else methods,
        "incumbent": study.incumbent or (None if study.methods or clusters else strongest),
        "calibrate": (free and not clusters) if study.calibrate is None else study.calibrate,
    }
    return study.model_copy(update=settings)


def usual_table(
    name: str, asked: Study, preprocess: list[str], size: Size, screened: bool
) -> Table:
    """What a method's table holds unless it says otherwise, given the study as it was asked.

    Solvers that will be iterative need not be `screened`.
    """
    table: Table = {"preprocess": preprocess_for(name, preprocess)}
    last = METHODS.get(name.rpartition("+")[2])
    if last and last._classifier and asked.classifiers is None:
        table["classifiers"] = ["linear" if asked.covariates else last._classifier]
    if name == "ridge" and asked.scoring == "accuracy":
        table["class_weight"] = [None]
    if asked.methods or asked.grid != "quick":
        return table
    if screened and (screen := _screens(size).get(name)):
        table["preprocess"] = followed_by(table["preprocess"], [screen])
    return table | _economies(name, size, scaled="standardize" in preprocess, exact=asked.exact)


def economy_notes(asked: Study, names: list[str], size: Size) -> list[str]:
    counts = {name: step.partition(":")[2] for name, step in _screens(size).items()}
    spared = [f"{name} {count}" for name, count in counts.items() if name in names]
    if asked.methods or asked.grid != "quick" or not spared:
        return []
    return [
        "To save time, some methods see only so many features, screened inside each fold: "
        f"{', '.join(spared)}. Name a method in --methods to give it all."
    ]


def _screens(size: Size) -> dict[str, str]:
    """For the default comparison: the step that keeps a costly solver's input small."""
    screens = {}
    if size.n_features > _SCREENED:
        screens = {"rssdaie": f"top_fisher:{_SCREENED}", "ispca": f"top_variance:{_SCREENED}"}
    if size.short > _LOW_RANK_SIDE:  # Each of its rounds is cubic in the shorter side.
        screens["lowrank"] = f"top_variance:{_LOW_RANK_SIDE}"
    return screens


def preprocess_for(name: str, steps: list[str]) -> list[str]:
    """The general steps, less `standardize` for a method that measures what it would erase."""
    first = METHODS.get(name.partition("+")[0])
    return [
        step for step in steps if not (first and first._measures_scale and step == "standardize")
    ]


def _economies(name: str, size: Size, *, scaled: bool, exact: bool) -> Table:
    """For the default comparison: stop a solver once more steps would not move its score."""
    if name == "rssdaie":
        # Standardised features want a heavy penalty on W, and images at unit length light ones.
        lambda1, lambda2 = (30.0, 1.0) if scaled else (1e-4, 1e-4)
        widths = size.dimensions([max(5, size.n_classes - 1)], _SCREENED)
        penalties = {"lambda1": [lambda1], "lambda2": [lambda2]}
        return {"n_components": widths, **penalties, "tol": [1e-2], "max_iter": [20]}
    return early_stops(name, size, exact=exact)


def early_stops(name: str, size: Size, *, exact: bool = False) -> Table:
    """Those economies that need no labels."""
    if name == "ispca":
        return {"tol": [1e-2], "max_iter": [5]}
    if name == "lowrank":
        sampled = size.n_samples > 1000 and not exact
        return {"tol": [1e-2]} | ({"n_sampled_rows": [500]} if sampled else {})
    return {}


def _classifiers(study: Study, size: Size) -> list[Any]:
    if METRICS[study.scoring].clusters:  # Only the saved model has a classifier.
        return list(study.classifiers or ["1nn"])[:1]
    if study.classifiers is not None:
        return study.classifiers
    if study.scoring == "roc_auc" or size.n_samples > _MANY_ROWS:
        return ["linear"]
    return ["linear", "knn"]
