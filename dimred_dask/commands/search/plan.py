"""From a study's tables to the candidates that a search will try."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from dimred_dask.commands.common.panel_steps import on_a_panel
from dimred_dask.commands.common.roles import covariate_names
from dimred_dask.commands.common.room import AFFORDABLE_BYTES, check_room
from dimred_dask.commands.search import defaults
from dimred_dask.commands.search.grids import default_grid
from dimred_dask.commands.search.picture_variants import with_picture_variants
from dimred_dask.data.dataset import Dataset
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.folds import TRAIN
from dimred_dask.engine.memory import classifier_bytes
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Size, lack_of_room
from dimred_dask.progress import duration
from dimred_dask.settings.fields import ParameterTable
from dimred_dask.settings.study import Study
from dimred_dask.steps.external.estimators import require_savable
from dimred_dask.steps.method_tables import axes_of, registry_of, table_list
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.clustering import Clustering
from dimred_dask.steps.predictors.matching import Matcher
from dimred_dask.steps.preprocessing.automatic import Reading, expanded, is_automatic
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.registry import AnyClassifier, classifier_steps, covariate_steps, points
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.class_sizes import class_sizes
from dimred_dask.validation.splits import Splits

MAX_POINTS = 200_000
LONG_SECONDS = 60  # on one core, as estimated

# A default method is left out if it would take longer than both of these.
_AFFORDABLE_SECONDS = 1200
_AFFORDABLE_TIMES_LDA = 30


@dataclass(frozen=True, eq=False)
class Piece:
    """The smallest part of a method's grid that is worth trying apart, and its own table."""

    name: str
    table: ParameterTable
    candidates: list[Candidate]


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study  # with every default spelled out
    classifier_options: ClassifierOptions
    by_method: dict[str, list[Candidate]]
    seconds: dict[str, float]  # on one core, over all folds
    notes: list[str]
    pieces: list[Piece]  # all of the grid, if there is a time budget

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for candidates in self.by_method.values() for candidate in candidates]

    @property
    def expected_seconds(self) -> float:
        seconds = sum(self.seconds.values()) * (1 + self.study.validation.permutations)
        return min(seconds, self.study.time_budget or seconds)

    @property
    def is_long(self) -> bool:
        return sum(self.seconds.values()) > LONG_SECONDS

    def cut_to(self, pieces: set[Piece]) -> "Plan":
        """The plan of a study that asks for just these, with no budget."""
        tables: dict[str, Any] = {}
        by_method: dict[str, list[Candidate]] = {}
        for piece in filter(pieces.__contains__, self.pieces):
            tables.setdefault(piece.name, []).append(piece.table)
            by_method.setdefault(piece.name, []).extend(piece.candidates)
        study = self.study.model_copy(update={"methods": tables, "time_budget": None})
        return replace(self, study=study, by_method=by_method)


def make_plan(
    asked: Study,
    samples: Samples,
    splits: Splits,
    reading: Reading,
    data: Dataset,
) -> Plan:
    """Size the grids to the smallest training set, so that every fold tries the same points."""
    images = data.image_shape is not None
    if asked.panel_size and asked.prefer == "smallest":
        raise InputError("--panel-size and --prefer smallest each set the size. Keep one.")
    if not uses_auto(asked):
        reading = replace(reading, n_features=None)
    study = defaults.with_defaults(asked, reading, samples.size, images=images)
    classifier_options = ClassifierOptions(
        study.max_gallery,
        study.validation.seed,
        not study._metric.favours_large_classes,
        str(study.outcome),
    )
    folds = [*splits.inner_folds, *(nest.fold for nest in splits.outer)]
    counts = [np.count_nonzero((fold.roles == TRAIN) & samples.target.known) for fold in folds]
    n_classes = int(np.count_nonzero(class_sizes(samples, splits.final.fold.roles == TRAIN)))
    size = Size(int(min(counts)), reading.n_features or samples.shape[1], n_classes)
    size = replace(size, density=samples.size.density)
    routing = Routing(not samples.matrix.in_memory, hurried=True, exact=study.exact)
    prefilters = not routing.is_slow(samples.size)
    tables = {
        name: _spelled_out(name, given, asked, study, reading, size, prefilters)
        for name, given in study.methods.items()
    }
    _require_few_points(tables, study, classifier_options)
    candidates = partial(_candidates, study=study, classifier_options=classifier_options, data=data)
    typical = replace(size, n_samples=len(folds[0].train))

    def grid_of(name: str, method_tables: list[ParameterTable]) -> list[Candidate]:
        return [c.routed(routing, samples.size) for c in candidates(name, method_tables)]

    def seconds_of(grid: list[Candidate]) -> float:
        return len(folds) * total_seconds(units_of(grid, typical))

    notes = list[str]()
    if images:
        tables, notes = with_picture_variants(
            tables, asked, study, typical, lambda *method: seconds_of(grid_of(*method))
        )
    grids = {name: grid_of(name, method_tables) for name, method_tables in tables.items()}
    require_savable(
        step for grid in grids.values() for candidate in grid for step in candidate.saved_steps
    )
    seconds = {name: seconds_of(grid) for name, grid in grids.items()}
    first = next(iter(grids.values()))
    for name in list(grids):
        if asked.methods:
            check_room(grids[name], samples)
        elif reason := _reason_to_leave_out(
            grids[name], samples, seconds[name], seconds["lda"], study
        ):
            notes.append(f"{name} is left out: {reason}")
            del grids[name]
    if not grids:
        check_room(first, samples)
    if asked.incumbent not in (None, False, *grids):
        raise unknown("incumbent", str(asked.incumbent), grids)
    kept = {name: tables[name][0] if len(tables[name]) == 1 else tables[name] for name in grids}
    incumbent = study.incumbent if study.incumbent in grids else False
    study = study.model_copy(update={"methods": kept, "incumbent": incumbent})
    is_long = sum(seconds[name] for name in grids) > LONG_SECONDS
    study = defaults.with_strategy(study, asked, is_long=is_long)
    if study.prefer == "smallest" and all(
        c.n_used(size) == size.n_features for grid in grids.values() for c in grid
    ):
        notes.append("No method here selects features, so none is smaller. Add fisher+lda.")
    notes += defaults.prefilter_notes(asked, list(grids), size) if prefilters else []
    pieces = []
    for name in grids if study.time_budget else ():
        planned = {candidate.key: candidate for candidate in grids[name]}
        for table in (piece for whole in tables[name] for piece in _cut_up(name, whole)):
            keys = [candidate.key for candidate in grid_of(name, [table])]
            if new := [planned.pop(key) for key in keys if key in planned]:
                pieces.append(Piece(name, table, new))
    return Plan(
        study, classifier_options, grids, {name: seconds[name] for name in grids}, notes, pieces
    )


def uses_auto(asked: Study) -> bool:
    """Whether some method's preprocessing is left to `auto`."""
    tables = [table for given in asked.methods.values() for table in table_list(given)] or [{}]
    return any(is_automatic(table.get("preprocess", asked.preprocess)) for table in tables)


def _spelled_out(
    name: str,
    given: ParameterTable | list[ParameterTable],
    asked: Study,
    study: Study,
    reading: Reading,
    size: Size,
    prefilters: bool,
) -> list[ParameterTable]:
    tables = []
    parts = name.split("+")
    for table in table_list(given):
        owners = {key.partition("__")[0] if len(parts) > 1 else name for key in axes_of(table)}
        table = defaults.usual_table(name, asked, reading, size, prefilters) | table
        steps = expanded(table.pop("preprocess"), reading)
        table |= {} if steps == study.preprocess else {"preprocess": steps}
        if owners.isdisjoint(METHODS):
            width = min([size.n_features, *(Preprocess(step).width(size) for step in steps)])
            panels = study.prefer == "smallest"
            grid = default_grid(
                parts,
                study.grid,
                size.with_features(width),
                panels=panels,
                panel_size=study.panel_size,
            )
            if study.exact:
                grid = [
                    {k: v for k, v in axes.items() if "n_sampled_rows" not in k} for axes in grid
                ]
            tables += [axes | table for axes in grid]
        else:
            tables.append(table)
    return [table for number, table in enumerate(tables) if table not in tables[:number]]


def _cut_up(name: str, table: ParameterTable) -> list[ParameterTable]:
    """A table for each combination of the values, but for widths that one solve serves."""
    widths = {
        (f"{part}__" if "+" in name else "") + METHODS[part]._width_parameter
        for part in name.split("+")
        if part in METHODS and METHODS[part]._nested
    }
    axes = {key: values for key, values in axes_of(table).items() if key not in widths}
    return [table | {key: [value] for key, value in point.items()} for point in points(axes)]


def _require_few_points(
    tables: dict[str, list[ParameterTable]], study: Study, classifier_options: ClassifierOptions
) -> None:
    total = sum(
        len(_classifiers(table, study, classifier_options))
        * prod(map(len, axes_of(table).values()))
        for group in tables.values()
        for table in group
    )
    if total > MAX_POINTS:
        raise InputError(
            f"The grid has {total:,} points, and the limit is {MAX_POINTS:,}. Thin its axes."
        )


def _candidates(
    name: str,
    tables: list[ParameterTable],
    study: Study,
    classifier_options: ClassifierOptions,
    data: Dataset,
) -> list[Candidate]:
    chosen = [tuple(table.get("preprocess", study.preprocess or [])) for table in tables]
    labellers = [_classifiers(table, study, classifier_options) for table in tables]
    several = len({step.key for steps in labellers for step in steps}) > 1
    stand_in = _stand_in(study)
    candidates = {}
    last = covariate_steps(name, covariate_names(data, study))
    if last and stand_in:
        raise InputError("--covariates go to a classifier, and the k-means scores use none.")
    for table, preprocess, classifiers in zip(tables, chosen, labellers, strict=True):
        registry = registry_of(name, table)
        first = tuple(map(Preprocess, preprocess))
        for params in points(axes_of(table)):
            steps = on_a_panel(first + registry.steps(name, params) + last, study, data)
            params |= {"preprocess": list(preprocess)} if len(set(chosen)) > 1 else {}
            for classifier in classifiers:
                shown = params | (_classifier_params(classifier) if several else {})
                candidate = Candidate(name, shown, steps, classifier, stand_in)
                candidates[candidate.key] = candidate
    return list(candidates.values())


def _stand_in(study: Study) -> Step | None:
    if study._metric.clusters:
        return Clustering(study.validation.seed)
    return Matcher() if study._metric.matches else None


def _classifiers(
    table: ParameterTable, study: Study, classifier_options: ClassifierOptions
) -> list[AnyClassifier]:
    given = table.get("classifiers", study.classifiers or [])
    return [
        *{
            s.key: s
            for classifier in given
            for s in classifier_steps(classifier, classifier_options)
        }.values()
    ]


def _classifier_params(classifier: AnyClassifier) -> dict[str, Any]:
    prefixed = {f"classifier__{key}": value for key, value in classifier.params.items()}
    return {"classifier": classifier.name} | prefixed


def _reason_to_leave_out(
    grid: list[Candidate], samples: Samples, seconds: float, lda_seconds: float, study: Study
) -> str:
    fewer = "Keep fewer features, as top_variance:2000 does."
    try:
        check_room(grid, samples)
    except InputError:
        return f"it needs more memory than there is. {fewer}"
    if (need := classifier_bytes(grid, samples.size)) > AFFORDABLE_BYTES:
        return f"its classifier would hold {need / 2**30:.0f} GiB. Name it in --methods to run it."
    affordable = seconds <= max(_AFFORDABLE_SECONDS, _AFFORDABLE_TIMES_LDA * lda_seconds)
    if affordable or study.time_budget:  # A budget decides for itself what there is time for.
        return ""
    # A method that is named gets every feature, for which an exact solver may lack the room.
    refused = study.exact and lack_of_room(samples.size, streamed=not samples.matrix.in_memory)
    advice = fewer if refused else "Name it in --methods to wait."
    return f"it would take about {duration(seconds)} on one core. {advice}"
