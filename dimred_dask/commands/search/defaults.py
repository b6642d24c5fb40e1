"""What a search does where its study is silent. `study.toml` spells all of it out."""

from typing import Any

import numpy as np

from dimred_dask.commands.common.method_defaults import (
    own_classifier,
    preprocess_for,
    settings_for,
    usual_classifiers,
)
from dimred_dask.errors import InputError
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import Selector
from dimred_dask.methods.core.sizes import Size
from dimred_dask.settings.fields import ParameterTable
from dimred_dask.settings.study import Study
from dimred_dask.steps.preprocessing.automatic import Reading, expanded, followed_by
from dimred_dask.steps.registry import COVARIATES
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.estimates import effective_count

# In a tie the earlier method wins, so the plainer ones come first.
DEFAULT_METHODS = (
    "ridge", "lda", "pca", "fisher+lda", "elasticnet", "none",
    "sflfda", "dagda", "rssdaie", "ispca", "lowrank", "random",
)  # fmt: skip
# For a measure or a risk, PLS and a correlation filter take the place of Fisher's score.
NUMERIC_METHODS = (
    "ridge",
    "pls",
    "pca",
    "correlation",
    "elasticnet",
    "none",
    "lda",
    *DEFAULT_METHODS[6:],
)
_MANY_ROWS = 6000
_MANY_VALUES = 10**7
_VERY_MANY_ROWS = 50_000
_HELD_OUT = 0.2
_AMPLE = 1000  # effective test samples
_MANY_CLASSES = 20  # Among so many, some classes mask others in a regression on indicators.


def with_suitable_design(study: Study, samples: Samples) -> tuple[Study, list[str]]:
    """Many samples get fewer folds, unless the study says how to split."""
    validation = study.validation
    rows = np.flatnonzero(samples.target.known)
    n_values = len(rows) * samples.shape[1]
    if (
        validation.model_fields_set & {"outer", "inner", "repeats"}
        or validation.single_splits
        or "fold" in samples.columns
        or len(rows) < _MANY_ROWS
        or (n_values < _MANY_VALUES and len(rows) < _VERY_MANY_ROWS)
    ):
        return study, []
    if _HELD_OUT * effective_count(samples, rows, study._metric.weighs_classes_equally) >= _AMPLE:
        design = {"holdout": _HELD_OUT, "inner": 1}
        note = (
            f"So many samples need no folds: {_HELD_OUT:.0%} are held out to judge, and one split "
            "of the rest chooses. --outer 5 gives nested folds, at several times the cost."
        )
    else:
        design = {"outer": 3, "inner": 1}
        scarce = "a class is rare" if samples.groups is None else "their groups are few"
        note = (
            f"The samples are many but {scarce}, so three folds test them all, and one split of "
            "the rest chooses. --outer 5 gives nested folds, at about three times the cost."
        )
    return study.model_copy(update={"validation": validation.model_copy(update=design)}), [note]


def with_strategy(study: Study, asked: Study, *, is_long: bool) -> Study:
    """Say what `auto` stands for. A race needs a default method, and seeks the best score."""
    can_race = bool(study.incumbent) and study.prefer == "best"
    can_race &= study._metric.judges_a_classifier
    if study.strategy == "racing" and not can_race:
        raise InputError(
            "--strategy racing stops what cannot beat the default method. So it needs that among "
            "the methods (see --incumbent), and neither --prefer smallest nor a k-means score."
        )
    if study.strategy != "auto":
        return study
    races = is_long and can_race and _is_the_default_comparison(asked) and not study.time_budget
    return study.model_copy(update={"strategy": "racing" if races else "full"})


def with_defaults(study: Study, reading: Reading, size: Size, *, images: bool) -> Study:
    """The study with its methods, preprocessing, classifiers and rules all named."""
    classifies = study._metric.judges_a_classifier
    has_classes = study.outcome == Classes.outcome
    usual = DEFAULT_METHODS if has_classes else NUMERIC_METHODS
    methods = study.methods or {name: {} for name in usual}
    if study.covariates:
        methods = methods | {COVARIATES: methods.get(COVARIATES, {})}
    default_method = study.incumbent
    if default_method is None and classifies:
        suits_lda = has_classes and (images or size.n_classes >= _MANY_CLASSES)
        default_method = "lda" if suits_lda else "ridge"
    settings = {
        "preprocess": expanded(study.preprocess, reading),
        "classifiers": _classifiers(study, size, images),
        "methods": methods,
        "incumbent": default_method,
        "calibrate": classifies if study.calibrate is None else study.calibrate,
    }
    return study.model_copy(update=settings)


def usual_table(
    name: str, asked: Study, reading: Reading, size: Size, prefilters: bool
) -> ParameterTable:
    """What a method's table holds unless it says otherwise, given the study as it was asked.

    Solvers that will be iterative need no `prefilters`.
    """
    table: ParameterTable = {"preprocess": preprocess_for(name, asked.preprocess, reading)}
    classifier = own_classifier(name, bool(asked.covariates), asked.outcome)
    if asked.classifiers is None and classifier and not asked._metric.matches:
        table["classifiers"] = [classifier]
    is_bulky = not prefilters or (size.is_wide_and_slow and "unit_rows" not in reading.steps)
    if asked.classifiers is None and name == "none" and is_bulky and not asked._metric.matches:
        # Distances in so many features cost much, and tell little.
        table["classifiers"] = ["linear"]
    table |= settings_for(name, asked._metric)
    if not _is_the_default_comparison(asked) or name not in METHODS:
        return table
    prefilter = METHODS[name]._prefilter(size)
    if prefilters and prefilter:
        table["preprocess"] = followed_by(table["preprocess"], [prefilter])
    standardized = "standardize" in table["preprocess"]
    if asked.panel_size and not issubclass(METHODS[name], Selector):
        size = size.with_features(asked.panel_size)
    return table | METHODS[name]._shortcuts(size, standardized=standardized, exact=asked.exact)


def prefilter_notes(asked: Study, names: list[str], size: Size) -> list[str]:
    steps = {name: METHODS[name]._prefilter(size) for name in names if name in METHODS}
    counts = [f"{name} {step.partition(':')[2]}" for name, step in steps.items() if step]
    if asked.panel_size or not (counts and _is_the_default_comparison(asked)):
        return []
    return [
        "To save time, some methods see only so many features, pre-filtered inside each fold: "
        f"{', '.join(counts)}. Name a method in --methods to give it all."
    ]


def _is_the_default_comparison(asked: Study) -> bool:
    return not asked.methods and asked.grid == "quick"


def _classifiers(study: Study, size: Size, images: bool) -> list[Any]:
    if not study._metric.judges_a_classifier:  # Only the saved model has one.
        usual = "1nn" if images else "prototypes"
        return list(study.classifiers or ["centroid" if study._metric.matches else usual])[:1]
    if study.classifiers is not None:
        return study.classifiers
    if study._metric.needs_probabilities:
        return ["linear"]
    return usual_classifiers(size, study.outcome, images=images)
