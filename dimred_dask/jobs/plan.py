"""From a study's tables to the candidates that a search will try."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import largest_solve, total_seconds, units_of
from dimred_dask.engine.folds import TRAIN
from dimred_dask.errors import InputError
from dimred_dask.jobs.grids import default_grid
from dimred_dask.jobs.study import Study
from dimred_dask.jobs.tables import axes_of, listed, registry_of
from dimred_dask.kernels.cost import duration
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.sizes import Size, require_room
from dimred_dask.steps.classifiers.base import Teaching
from dimred_dask.steps.clustering import Clustering
from dimred_dask.steps.preprocessing import Preprocess
from dimred_dask.steps.registry import AnyClassifier, Table, classifier_steps, points
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.classes import class_sizes
from dimred_dask.validation.metrics import METRICS
from dimred_dask.validation.splits import Splits

# In a tie the earlier method wins, so the plainer ones come first.
DEFAULT_METHODS = (
    *("lda", "pca", "fisher+lda", "none"),
    *("sflfda", "dagda", "rssdaie", "ispca", "lowrank", "random"),
)
MAX_POINTS = 200_000

# A default method is left out if it would take longer than both of these.
_AFFORDABLE_SECONDS, _AFFORDABLE_TIMES_LDA = 1200, 30
_MANY_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study  # with every default spelled out
    teaching: Teaching
    by_method: dict[str, list[Candidate]]
    seconds: dict[str, float]  # on one core, over all folds
    notes: list[str]

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for candidates in self.by_method.values() for candidate in candidates]


def make_plan(study: Study, samples: Samples, splits: Splits, *, images: bool) -> Plan:
    """Size the grids to the smallest training set, so that every fold tries the same points."""
    preprocess = default_preprocess(images) if study.preprocess is None else study.preprocess
    filled = {"preprocess": preprocess, "classifiers": _classifiers(study, samples.size)}
    study = study.model_copy(update=filled)
    teaching = Teaching(study.max_gallery, study.validation.seed, study.scoring != "accuracy")
    classifiers = {s.key: s for c in study.classifiers or () for s in classifier_steps(c, teaching)}
    folds = [*splits.inner_folds, *(nest.fold for nest in splits.outer)]
    counts = [np.count_nonzero((fold.roles == TRAIN) & (samples.y >= 0)) for fold in folds]
    n_classes = int(np.count_nonzero(class_sizes(samples, splits.final.fold.roles == TRAIN)))
    size = Size(int(min(counts)), samples.shape[1], n_classes)
    asked = study.methods or {name: {} for name in DEFAULT_METHODS}
    tables = {name: _spelled_out(name, table, study, size) for name, table in asked.items()}
    _require_few_points(tables, len(classifiers))
    grids = {
        name: _candidates(name, tables[name], study, [*classifiers.values()]) for name in tables
    }
    typical = replace(size, n_samples=len(folds[0].train))
    seconds = {name: len(folds) * total_seconds(units_of(grids[name], typical)) for name in grids}
    notes, first = [], next(iter(grids.values()))
    for name in list(grids):
        if study.methods:
            check_room(grids[name], samples)
        elif reason := _why_not(grids[name], samples, seconds[name], seconds["lda"]):
            notes.append(f"{name} is left out: {reason} Name it in --methods to run it anyway.")
            del grids[name]
    if not grids:
        check_room(first, samples)
    kept = {name: tables[name][0] if len(tables[name]) == 1 else tables[name] for name in grids}
    study = study.model_copy(update={"methods": kept})
    return Plan(study, teaching, grids, {name: seconds[name] for name in grids}, notes)


def default_preprocess(images: bool) -> list[str]:
    return ["unit_rows"] if images else ["standardize"]


def preprocess_for(name: str, steps: list[str]) -> list[str]:
    """The general steps, less `standardize` for a method that measures what it would erase."""
    first = METHODS.get(name.partition("+")[0])
    return [
        step for step in steps if not (first and first._measures_scale and step == "standardize")
    ]


def check_room(candidates: list[Candidate], samples: Samples) -> None:
    """Refuse, before any work, candidates that are too big in both directions."""
    require_room(largest_solve(candidates, samples.size), streamed=not samples.matrix.in_memory)


def _spelled_out(name: str, given: Table | list[Table], study: Study, size: Size) -> list[Table]:
    tables, parts = [], name.split("+")
    for table in listed(given):
        steps = table.get("preprocess", preprocess_for(name, study.preprocess or []))
        if steps != study.preprocess:
            table = table | {"preprocess": steps}
        owners = {key.partition("__")[0] if len(parts) > 1 else name for key in axes_of(table)}
        if owners.isdisjoint(METHODS):
            width = min([size.n_features, *(Preprocess(step).width(size) for step in steps)])
            tables += [
                g | table for g in default_grid(parts, study.grid, size.with_features(width))
            ]
        else:
            tables.append(table)
    return tables


def _require_few_points(tables: dict[str, list[Table]], n_classifiers: int) -> None:
    grids = [axes_of(table) for group in tables.values() for table in group]
    total = n_classifiers * sum(prod(map(len, axes.values())) for axes in grids)
    if total > MAX_POINTS:
        raise InputError(
            f"The grid has {total:,} points, and the limit is {MAX_POINTS:,}. Thin its axes."
        )


def _candidates(
    name: str, tables: list[Table], study: Study, classifiers: list[AnyClassifier]
) -> list[Candidate]:
    chosen = [tuple(table.get("preprocess", study.preprocess or [])) for table in tables]
    clustering = Clustering(study.validation.seed) if METRICS[study.scoring].clusters else None
    candidates = {}
    for table, preprocess in zip(tables, chosen, strict=True):
        registry, first = registry_of(name, table), tuple(map(Preprocess, preprocess))
        for params in points(axes_of(table)):
            steps = first + registry.steps(name, params)
            params |= {"preprocess": list(preprocess)} if len(set(chosen)) > 1 else {}
            for classifier in classifiers:
                shown = params | (_shown(classifier) if len(classifiers) > 1 else {})
                candidate = Candidate(name, shown, steps, classifier, clustering)
                candidates[candidate.key] = candidate
    return list(candidates.values())


def _shown(classifier: AnyClassifier) -> dict[str, Any]:
    own = {f"classifier__{key}": value for key, value in classifier.params.items()}
    return {"classifier": classifier.name} | own


def _classifiers(study: Study, size: Size) -> list[Any]:
    if METRICS[study.scoring].clusters:  # Only the saved model has a classifier.
        return list(study.classifiers or ["1nn"])[:1]
    if study.classifiers is not None:
        return study.classifiers
    if study.scoring == "roc_auc" or size.n_samples > _MANY_ROWS:
        return ["logistic"]
    return ["logistic", "knn"]


def _why_not(grid: list[Candidate], samples: Samples, seconds: float, lda_seconds: float) -> str:
    try:
        check_room(grid, samples)
    except InputError:
        return "it needs more memory than there is."
    if seconds > max(_AFFORDABLE_SECONDS, _AFFORDABLE_TIMES_LDA * lda_seconds):
        return f"it would take about {duration(seconds)} on one core."
    return ""
