"""From a study's method tables to the recipes that a search will try."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import duration
from dimred_dask.methods import METHODS
from dimred_dask.methods.sizes import Size, require_room
from dimred_dask.study.costs import largest_solve, total_seconds, units_of
from dimred_dask.study.folds import TRAIN, Splits, class_sizes
from dimred_dask.study.recipes import Recipe, Step, chain_of, preprocessed_size, steps_of
from dimred_dask.study.samples import Samples
from dimred_dask.study.scoring import is_clustering
from dimred_dask.study.settings import Study, Table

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
    recipes: dict[str, list[Recipe]]  # by method
    seconds: dict[str, float]  # on one core, over all folds
    notes: list[str]

    @property
    def all_recipes(self) -> list[Recipe]:
        return [recipe for recipes in self.recipes.values() for recipe in recipes]


def make_plan(study: Study, samples: Samples, splits: Splits, *, images: bool) -> Plan:
    """Size the grids to the smallest training set, so that every fold tries the same points."""
    study = study.model_copy(
        update={
            "preprocess": default_preprocess(images)
            if study.preprocess is None
            else study.preprocess,
            "classifiers": _classifiers(study, samples.size),
        }
    )
    counts = [np.count_nonzero((f.roles == TRAIN) & (samples.y >= 0)) for f in splits.inner_folds]
    n_classes = int(np.count_nonzero(class_sizes(samples, splits.final.fold.roles == TRAIN)))
    size = Size(int(min(counts)), samples.size.n_features, n_classes)
    asked = study.methods or {name: {} for name in DEFAULT_METHODS}
    tables = {name: _spelled_out(name, table, study, size) for name, table in asked.items()}
    _require_few_points(tables, len(study.classifiers or ()))
    recipes = {name: _recipes(name, tables[name], study) for name in tables}
    typical = replace(size, n_samples=len(splits.inner_folds[0].train))
    n_folds = len(splits.inner_folds) + len(splits.outer)
    seconds = {
        name: n_folds * total_seconds(units_of(points, typical, study.max_gallery))
        for name, points in recipes.items()
    }
    notes = []
    for name in list(recipes):
        if study.methods:
            check_room(recipes[name], samples)
        elif reason := _why_not(recipes[name], samples, seconds[name], seconds["lda"]):
            notes.append(f"{name} is left out: {reason} Name it in --methods to run it anyway.")
            del recipes[name]
    if not recipes:
        check_room(_recipes("lda", tables["lda"], study), samples)
    kept = {name: tables[name][0] if len(tables[name]) == 1 else tables[name] for name in recipes}
    study = study.model_copy(update={"methods": kept})
    return Plan(study, recipes, {name: seconds[name] for name in recipes}, notes)


def default_preprocess(images: bool) -> list[str]:
    return ["unit_rows"] if images else ["standardize"]


def preprocess_for(name: str, steps: list[str]) -> list[str]:
    """The general steps, less `standardize` for a method that measures what it would erase."""
    measures_scale = any(METHODS[part]._measures_scale for part in chain_of(name)[:1])
    return [step for step in steps if not (measures_scale and step == "standardize")]


def check_room(recipes: list[Recipe], samples: Samples) -> None:
    """Refuse, before any work, recipes that are too big in both directions."""
    require_room(largest_solve(recipes, samples.size), streamed=not samples.matrix.in_memory)


def default_grid(name: str, kind: str, size: Size) -> list[Table]:
    """The quick or the paper's grid of a method or chain, as a list of tables."""
    parts = chain_of(name)
    tables: list[tuple[Table, Size]] = [({}, size)]
    for part in parts:
        prefix = f"{part}__" if len(parts) > 1 else ""
        tables = [
            (table | {prefix + key: values for key, values in own.items()}, leaving)
            for table, arriving in tables
            for own, leaving in _step_tables(part, kind, arriving, last=part == parts[-1])
        ]
    return [table for table, _ in tables]


def _step_tables(part: str, kind: str, size: Size, *, last: bool) -> list[tuple[Table, Size]]:
    """A step's tables, each with the size of its output. What follows is sized to each width."""
    method = METHODS[part]
    grid = method._quick_grid(size) if kind == "quick" else method._paper_grid(size)
    variants = method._quick_variants() if kind == "quick" else [{}]
    tables = [grid | {key: [value] for key, value in variant.items()} for variant in variants]
    if last:
        return [(table, size) for table in tables]
    key = method._width_parameter
    return [
        (
            table | {key: [width]},
            size.with_features(Step.of(method, {key: width}).build()._width(size)),
        )
        for table in tables
        for width in table.get(key, [None])[-3:]
    ]


def _spelled_out(name: str, given: Table | list[Table], study: Study, size: Size) -> list[Table]:
    tables = []
    for table in given if isinstance(given, list) else [given]:
        steps = table.get("preprocess", preprocess_for(name, study.preprocess or []))
        own = (
            {} if steps == study.preprocess and "preprocess" not in table else {"preprocess": steps}
        )
        if table.keys() - {"preprocess"}:
            tables.append(table | own)
        else:
            grids = default_grid(name, study.grid, preprocessed_size(size, tuple(steps)))
            tables += [grid | own for grid in grids]
    return tables


def _axes(table: Table) -> Table:
    return {key: values for key, values in table.items() if key != "preprocess"}


def _require_few_points(tables: dict[str, list[Table]], n_classifiers: int) -> None:
    grids = [_axes(table) for group in tables.values() for table in group]
    total = n_classifiers * sum(prod(map(len, axes.values())) for axes in grids)
    if total > MAX_POINTS:
        raise InputError(
            f"The grid has {total:,} points, and the limit is {MAX_POINTS:,}. Thin its axes."
        )


def _recipes(name: str, tables: list[Table], study: Study) -> list[Recipe]:
    classifiers = study.classifiers or []
    chosen = [tuple(table.get("preprocess", study.preprocess or [])) for table in tables]
    recipes = {}
    for table, preprocess in zip(tables, chosen, strict=True):
        axes = _axes(table)
        for values in product(*axes.values()):
            params: dict[str, Any] = dict(zip(axes, values, strict=True))
            steps = steps_of(name, params)
            params |= {"preprocess": list(preprocess)} if len(set(chosen)) > 1 else {}
            for classifier in classifiers:
                shown = params | ({"classifier": classifier} if len(classifiers) > 1 else {})
                recipe = Recipe(name, shown, preprocess, steps, classifier)
                recipes[recipe.key] = recipe
    return list(recipes.values())


def _classifiers(study: Study, size: Size) -> list[str]:
    if is_clustering(study.scoring):  # Only the saved model has a classifier.
        return list(study.classifiers or ["1nn"])[:1]
    if study.classifiers is not None:
        return list(dict.fromkeys(study.classifiers))
    if study.scoring == "roc_auc" or size.n_samples > _MANY_ROWS:
        return ["logistic"]
    return ["logistic", "knn"]


def _why_not(recipes: list[Recipe], samples: Samples, seconds: float, lda_seconds: float) -> str:
    try:
        check_room(recipes, samples)
    except InputError:
        return "it needs more memory than there is."
    if seconds > max(_AFFORDABLE_SECONDS, _AFFORDABLE_TIMES_LDA * lda_seconds):
        return f"it would take about {duration(seconds)} on one core."
    return ""
