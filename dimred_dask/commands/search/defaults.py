"""What a search does where its study is silent. `study.toml` spells all of it out."""

from dataclasses import replace
from typing import Any

import numpy as np

from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.sizes import Size
from dimred_dask.metrics.metric import METRICS
from dimred_dask.settings.study import Study
from dimred_dask.steps.preprocessing.automatic import Reading, expanded, followed_by, is_automatic
from dimred_dask.steps.registry import COVARIATES, ParameterTable
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.intervals import effective_count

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
    """Large data gets fewer folds, unless the study says how to split."""
    validation, rows = study.validation, np.flatnonzero(samples.y >= 0)
    if (
        validation.model_fields_set & {"outer", "inner", "repeats"}
        or validation.single_splits
        or "fold" in samples.columns
        or samples.shape[0] * samples.shape[1] < _MANY_VALUES
    ):
        return study, []
    by_class = METRICS[study.scoring].by_class
    if _HELD_OUT * effective_count(samples, rows, by_class) >= _AMPLE:
        design = {"holdout": _HELD_OUT, "inner": 1}
        note = (
            f"So many samples need no folds: {_HELD_OUT:.0%} are held out to judge, and one split "
            "of the rest chooses. --outer 5 gives nested folds, at about ten times the cost."
        )
    elif _HELD_OUT * effective_count(replace(samples, columns={}), rows, by_class) >= _AMPLE:
        design = {"outer": 3, "inner": 1}
        note = (
            "The samples are many but their groups are few, so three folds test every group, and "
            "one split of the rest chooses. --outer 5 gives nested folds, at about four times the "
            "cost."
        )
    else:
        return study, []
    return study.model_copy(update={"validation": validation.model_copy(update=design)}), [note]


def with_defaults(study: Study, reading: Reading, size: Size, *, images: bool) -> Study:
    """The study with its methods, preprocessing, classifiers and rules all named."""
    preprocess = expanded(study.preprocess, reading)
    clusters = METRICS[study.scoring].clusters
    strongest = "lda" if images or size.n_classes >= _MANY_CLASSES else "ridge"
    methods = study.methods or {name: {} for name in DEFAULT_METHODS}
    settings = {
        "preprocess": preprocess,
        "classifiers": _classifiers(study, size, images),
        "methods": methods | {COVARIATES: methods.get(COVARIATES, {})}
        if study.covariates
        else methods,
        "incumbent": study.incumbent or (None if study.methods or clusters else strongest),
        "calibrate": not clusters if study.calibrate is None else study.calibrate,
    }
    return study.model_copy(update=settings)


def usual_table(
    name: str, asked: Study, reading: Reading, size: Size, screened: bool
) -> ParameterTable:
    """What a method's table holds unless it says otherwise, given the study as it was asked.

    Solvers that will be iterative need not be `screened`.
    """
    table: ParameterTable = {"preprocess": preprocess_for(name, asked.preprocess, reading)}
    if asked.classifiers is None and (classifier := own_classifier(name, bool(asked.covariates))):
        table["classifiers"] = [classifier]
    if "ridge" in name.split("+") and asked.scoring == "accuracy":
        table["class_weight" if name == "ridge" else "ridge__class_weight"] = [None]
    if asked.methods or asked.grid != "quick":
        return table
    if screened and (screen := _screens(size).get(name)):
        table["preprocess"] = followed_by(table["preprocess"], [screen])
    scaled = "standardize" in table["preprocess"]
    return table | _economies(name, size, scaled=scaled, exact=asked.exact)


def own_classifier(name: str, has_covariates: bool) -> str | None:
    """The one that a method's outputs are made for, if there is one."""
    last = METHODS.get(name.rpartition("+")[2])
    if last is None or last._classifier is None:
        return None
    return "linear" if has_covariates else last._classifier


def usual_classifiers(size: Size, *, images: bool) -> list[str]:
    """Only a model of pictures may hold its training samples unasked, as a gallery."""
    if size.n_samples > _MANY_ROWS:
        return ["linear"]
    return ["linear", "knn" if images else "prototypes"]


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


def preprocess_for(name: str, asked: list[str] | None, reading: Reading) -> list[str]:
    """The general steps, less `standardize` for a method that needs the features' own scales."""
    steps = expanded(asked, reading)
    first = METHODS.get(name.partition("+")[0])
    if first is None:
        return steps
    is_better_off = first._prefers_own_scale and is_automatic(asked) and reading.shares_a_unit
    if first._measures_scale or is_better_off:
        return [step for step in steps if step != "standardize"]
    return steps


def _economies(name: str, size: Size, *, scaled: bool, exact: bool) -> ParameterTable:
    """For the default comparison: stop a solver once more steps would not move its score."""
    if name == "rssdaie":
        # Standardised features want a heavy penalty on W, and images at unit length light ones.
        lambda1, lambda2 = (30.0, 1.0) if scaled else (1e-4, 1e-4)
        widths = size.dimensions([max(5, size.n_classes - 1)], _SCREENED)
        penalties = {"lambda1": [lambda1], "lambda2": [lambda2]}
        return {"n_components": widths, **penalties, "tol": [1e-2], "max_iter": [20]}
    return early_stops(name, size, exact=exact)


def early_stops(name: str, size: Size, *, exact: bool = False) -> ParameterTable:
    """Those economies that need no labels."""
    if name == "ispca":
        return {"tol": [1e-2], "max_iter": [5]}
    if name == "lowrank":
        sampled = size.n_samples > 1000 and not exact
        return {"tol": [1e-2]} | ({"n_sampled_rows": [500]} if sampled else {})
    return {}


def _classifiers(study: Study, size: Size, images: bool) -> list[Any]:
    if METRICS[study.scoring].clusters:  # Only the saved model has a classifier.
        return list(study.classifiers or ["1nn" if images else "prototypes"])[:1]
    if study.classifiers is not None:
        return study.classifiers
    return ["linear"] if study.scoring == "roc_auc" else usual_classifiers(size, images=images)
