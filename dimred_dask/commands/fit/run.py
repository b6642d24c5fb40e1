"""Fit one setting on all samples, and save the model."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from dimred_dask.blocks.layout import is_small
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.forecast import (
    SLOW_SECONDS,
    Forecast,
    Work,
    fold_seconds,
    forecast_of,
    trial_workplace,
    warn_if_slow,
)
from dimred_dask.commands.common.method_defaults import (
    own_classifier,
    preprocess_for,
    settings_for,
    usual_classifiers,
)
from dimred_dask.commands.common.outcome import outcome_notes, settled_outcome, training_target
from dimred_dask.commands.common.panel_steps import on_a_panel
from dimred_dask.commands.common.preparation import Preparation, facts_for_new_data
from dimred_dask.commands.common.roles import (
    batch_notes,
    covariate_names,
    samples_of,
)
from dimred_dask.commands.common.room import check_room
from dimred_dask.commands.common.thresholds import goal_of, require_threshold
from dimred_dask.commands.common.workplace import Workplace, workplace
from dimred_dask.commands.fit.result import FitResult
from dimred_dask.data.dataset import Dataset, require_unchanged
from dimred_dask.data.memory import Given
from dimred_dask.data.output import csv_bytes
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, Fold, Nest
from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.core.leading import N_AXES
from dimred_dask.methods.core.routing import Routing
from dimred_dask.metrics.scorers import metric_of_outcome
from dimred_dask.model.chain import feature_table
from dimred_dask.model.files import write_model
from dimred_dask.model.formula import formula_files
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import LastFits
from dimred_dask.progress import command_started
from dimred_dask.refusals import sound
from dimred_dask.report.wording import batch_alarms
from dimred_dask.settings.base import PATH_FIELDS
from dimred_dask.settings.study import Fitting
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.predictors.calibration import AnyCalibration, Calibration
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.prevalence import prevalence_of
from dimred_dask.steps.preprocessing.automatic import Reading, is_automatic
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.registry import Registry, classifier_steps, covariate_steps
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.claims import require_inputs_spared
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate, remove, write_atomically
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.class_sizes import class_sizes, require_labels
from dimred_dask.validation.selection.calibrating import Calibrator
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import k_parts, nest_of, roles_for

_SAVING_SECONDS = 1.5  # with the profile
_A_MOMENT = 2  # seconds, for one fit
_LEAST_TO_CHECK = 3  # samples
_MOST_CHECKED = 20_000
_CALIBRATION_SIZES = (2000, 6000, 20_000)


def run(settings: Fitting, step: StepRunner = directly, given: Given | None = None) -> FitResult:
    settings = settings.anchored()
    given = given or Given(settings.data)
    out = locate(settings.out)
    require_inputs_spared([out / WORK], settings._inputs(), out)
    with workplace(settings.out, "model", settings._inputs()) as place:
        data = step("read the data", place.read, given, settings)
        settings = _settled(settings, data, place)
        prepared = step("check the data", _prepare, settings, data, given.name, place)
        _announce_if_slow(settings, prepared)
        model = step("fit the model", _fit, settings, prepared, place)
        step("save the model", _save, model, prepared, place)
        remove(place.work)
    return FitResult(model, out)


def forecast(settings: Fitting, step: StepRunner = directly) -> Forecast:
    """Read and check the data, leaving the model's folder untouched."""
    started = command_started.get() or time.monotonic()
    settings = settings.anchored()
    with trial_workplace(settings.out, "model") as place:
        data = place.read(Given(settings.data), settings)
        settings = _settled(settings, data, place)
        prepared = _prepare(settings, data, settings.data, place)
        return _forecast(settings, prepared, time.monotonic() - started)


def _forecast(settings: Fitting, prepared: Preparation, spent: float) -> Forecast:
    samples = prepared.samples
    candidates = _candidates(settings, prepared)
    whole = fold_seconds(samples, candidates[:1], samples.shape[0])
    trained = [len(fold.train) for fold in _quick_nest(samples, candidates).inner]
    if samples.has_outcome and not trained:
        trained = [min(_calibration_size(samples, candidates), samples.shape[0])]
    seconds = whole + sum(fold_seconds(samples, candidates, count) for count in trained)
    work = Work(1 + len(trained) * len(candidates), seconds, own_seconds=_SAVING_SECONDS)
    if samples.matrix.in_memory:  # One fit is one task.
        work = replace(work, seconds=0.0, own_seconds=seconds + _SAVING_SECONDS)
    name = settings.method
    return forecast_of(work, samples, {name: candidates[:1]}, {name: whole}, spent)


def _announce_if_slow(settings: Fitting, prepared: Preparation) -> None:
    samples = prepared.samples
    candidate = _candidates(settings, prepared)[0]
    if fold_seconds(samples, [candidate], samples.shape[0]) < SLOW_SECONDS / 2:
        return
    cheaper = ["--preprocess auto,top_variance:2000"] if samples.shape[1] > 2000 else []
    params = [step.params for step in candidate.transforms if isinstance(step, Reducer)]
    if any(given.get("solver") == "auto" for given in params) and samples.size.short > N_AXES:
        cheaper.append("--set solver=iterative")
    if any(given.get("neighbors") == "auto" for given in params):
        cheaper.append("--set neighbors=approximate")
    if any("max_iter" in given for given in params):
        cheaper.append("--set max_iter=20")
    warn_if_slow(_forecast(settings, prepared, 0.0).wall_seconds, cheaper)


def _settled(asked: Fitting, data: Dataset, place: Workplace) -> Fitting:
    """With the outcome named, and the parameters that a search would set for it."""
    outcome = settled_outcome(data, asked)
    usual = settings_for(asked.method, metric_of_outcome(None, outcome))
    params = {key: values[0] for key, values in usual.items()} | asked.params
    settings = asked.model_copy(update={"outcome": outcome, "params": params})
    place.note(*outcome_notes(data, asked, training_target(data, settings)))
    return settings


def _prepare(settings: Fitting, data: Dataset, name: str, place: Workplace) -> Preparation:
    """Refuse what cannot be fitted, and check every value."""
    samples = samples_of(data, settings)
    # No step of `auto` needs labels or makes room, so these checks need not wait for the values.
    bare = Candidate(settings.method, settings.params, _steps(settings, data, Reading([])), None)
    if settings.panel_size or any(step.supervised for step in bare.transforms):
        require_labels(samples, name, settings.method)
    elif len(samples.target.stratum_names) < 2:
        samples = samples.without_target()
    if samples.shape[0] < 2:
        raise InputError(f"{name} holds one sample, and a fit needs more.")
    check_room([bare.routed(_routing(settings, samples), samples.size)], samples)
    prepared = Preparation.of(samples, data, settings, name, place.notes)
    prepared.require_usable([_preprocess(settings, prepared)])
    check_room(_candidates(settings, prepared), samples)
    if samples.has_outcome:
        _check_design(settings, prepared)
        prepared.settle_the_unit()
    steps = _preprocess(settings, prepared)
    prepared.note_the_steps(steps, automatic=is_automatic(settings.preprocess))
    place.note(*batch_notes(samples, steps))
    if settings.prevalence is not None:
        if not samples.has_classes:
            raise InputError(f"--prevalence needs labels, and {name} has none.")
        prepared.note_prevalence(settings.prevalence)
    return prepared


def _fit(settings: Fitting, prepared: Preparation, place: Workplace) -> Model:
    """A solver that was interrupted goes on from its last finished iteration."""
    samples = prepared.samples
    options = _options(settings, samples)
    strategy = Strategy(
        metric_of_outcome(None, options.outcome), calibrator=Calibrator(goal=goal_of(settings))
    )
    engine = Engine(samples, strategy.trial(), scratch=place.scratch)
    candidates = _candidates(settings, prepared)
    nest = _quick_nest(samples, candidates)
    candidate, calibration = _chosen(strategy, engine, nest, candidates, place)
    require_threshold(settings, calibration)
    if isinstance(calibration, Calibration):
        classes = samples.classes
        prevalence = None
        if settings.prevalence is not None:
            prevalence = prevalence_of(
                settings.prevalence, classes.names, classes.shares, classes.positive
            )
        calibration = replace(calibration, training_shares=classes.shares, prevalence=prevalence)
    fits = LastFits(engine, options, prepared.data)
    model = fits.only_model(nest.fold, candidate)
    place.note(*model.diagnostics["notes"])
    noted = " ".join(model.diagnostics["notes"])
    for part in model.diagnostics.get("approximation", {}).values():
        if part["how"] not in noted:
            place.note(part["how"])
    alarms = [*prepared.guard.alarms, *batch_alarms(prepared.confounders)]
    model = replace(
        model,
        diagnostics=model.diagnostics | {"notes": place.notes, "alarms": alarms},
        **facts_for_new_data(prepared),
        _calibration=calibration,
    )
    return with_training_profile(model, fits, nest, candidate)


def _save(model: Model, prepared: Preparation, place: Workplace) -> None:
    """Write the model and, if it ranks features, features.csv beside it."""
    require_unchanged(prepared.data)
    settings = prepared.settings.model_dump(exclude={*PATH_FIELDS, "assays"})
    recipe = digest(prepared.samples.key, prepared.data.feature_names, settings)
    with place.folder.publishing(recipe) as draft:
        write_model(model, draft.path)
        if model._ranked is not None:
            write_atomically(draft.path / "features.csv", csv_bytes(feature_table(model)))
        for name, table in formula_files(model).items():
            write_atomically(draft.path / name, csv_bytes(table))
    sound(model.diagnostics["alarms"])


def _preprocess(settings: Fitting, prepared: Preparation) -> list[str]:
    return preprocess_for(settings.method, settings.preprocess, prepared.reading)


def _steps(settings: Fitting, data: Dataset, reading: Reading) -> tuple[Step, ...]:
    return (
        *map(Preprocess, preprocess_for(settings.method, settings.preprocess, reading)),
        *Registry().steps(settings.method, settings.params),
        *covariate_steps(settings.method, covariate_names(data, settings)),
    )


def _options(settings: Fitting, samples: Samples) -> ClassifierOptions:
    return ClassifierOptions(
        settings.max_gallery, outcome=samples.target.outcome or Classes.outcome
    )


def _routing(settings: Fitting, samples: Samples) -> Routing:
    return Routing(not samples.matrix.in_memory, exact=settings.exact)


def _candidates(settings: Fitting, prepared: Preparation) -> list[Candidate]:
    """The one setting, with each classifier that a search would try."""
    samples = prepared.samples
    classifiers: list[Any] = [None]
    if samples.has_outcome:
        options = _options(settings, samples)
        built_in = own_classifier(settings.method, bool(settings.covariates), options.outcome)
        named = settings.classifier or built_in
        images = prepared.data.image_shape is not None
        names = (
            [named] if named else usual_classifiers(samples.size, options.outcome, images=images)
        )
        classifiers = [classifier_steps(name, options)[0] for name in names]
    steps = _steps(settings, prepared.data, prepared.reading)
    steps = on_a_panel(steps, settings, prepared.data)
    candidates = [Candidate(settings.method, settings.params, steps, c) for c in classifiers]
    return [candidate.routed(_routing(settings, samples), samples.size) for candidate in candidates]


def _check_design(settings: Fitting, prepared: Preparation) -> None:
    """The checks of a search, if there are samples enough to hold some out."""
    everyone = np.ones(prepared.samples.shape[0], dtype=bool)
    if class_sizes(prepared.samples, everyone).max() < _LEAST_TO_CHECK:
        return
    prepared.check_label_leakage()
    prepared.group(Validation(), seeks_copies=is_small(*prepared.samples.shape))
    samples = prepared.samples
    if class_sizes(samples, everyone).max() < _LEAST_TO_CHECK:
        return
    automatic = is_automatic(settings.preprocess)
    prepared.check_depth(_preprocess(settings, prepared), everyone, automatic=automatic)
    some = np.zeros(samples.shape[0], dtype=bool)
    some[stratified_sample(samples.target.strata, _MOST_CHECKED, 0)] = True
    folds = [Fold(roles_for(samples, some, test)) for test in k_parts(samples, some, 5, seed=0)]
    prepared.check_batches(_preprocess(settings, prepared), folds)


def _quick_nest(samples: Samples, candidates: list[Candidate]) -> Nest:
    """All samples; with inner folds, if fitting on them takes only a moment."""
    whole = Fold.of_all(samples.shape[0])
    if (
        not samples.has_outcome
        or (total_seconds(units_of(candidates, samples.size)) > _A_MOMENT and not samples.pools)
        or class_sizes(samples, whole.roles == TRAIN).min() < 2
    ):
        return Nest(whole, [])
    return nest_of(samples, whole, Validation())


def _calibration_size(samples: Samples, candidates: list[Candidate]) -> int:
    """The largest that takes only a few moments."""
    least, *larger = _CALIBRATION_SIZES
    sizes = [replace(samples.size, n_samples=min(count, samples.shape[0])) for count in larger]
    quick = [s.n_samples for s in sizes if total_seconds(units_of(candidates, s)) < 3 * _A_MOMENT]
    return max([least, *quick])


def _chosen(
    strategy: Strategy, engine: Engine, nest: Nest, candidates: list[Candidate], place: Workplace
) -> tuple[Candidate, AnyCalibration | None]:
    """Choose the classifier and calibrate it: on the nest, or else on one split of a sample."""
    first = candidates[0]
    if first.classifier is None or not getattr(first.classifier, "gives_probabilities", True):
        return first, None
    if not nest.inner:
        count = _calibration_size(engine.samples, candidates)
        some = engine.samples.take(stratified_sample(engine.samples.target.strata, count, 0))
        engine = Engine(some, strategy.trial())
        nest = Nest(Fold.of_all(some.shape[0]), [])
        if class_sizes(some, nest.fold.roles == TRAIN).max() >= 2:
            nest = nest_of(some, nest.fold, Validation(inner=1))
    ranked = strategy.rank(engine, [nest], {"": candidates}, "calibration")["", nest]
    if ranked and nest.inner:
        return ranked[0], strategy.calibration(engine, nest, ranked[0])
    if not engine.samples.has_classes:
        place.note(
            "This setting could not be fitted on a part of the samples, so it is not calibrated."
        )
        return first, None
    place.note(
        "This setting could not be fitted on a part of the samples, so its probabilities are not "
        "calibrated. Go by its labels."
    )
    return first, Calibration(power=1.0)
