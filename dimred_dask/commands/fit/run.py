"""Fit one setting on all samples, and save the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from dimred_dask.blocks.layout import is_small
from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import (
    batch_notes,
    covariate_names,
    named_columns,
    require_batches,
    samples_of,
)
from dimred_dask.commands.search.defaults import own_classifier, preprocess_for, usual_classifiers
from dimred_dask.commands.search.plan import check_room
from dimred_dask.data.dataset import require_unchanged
from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import open_for_job
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, Fold, Nest
from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.core.routing import Routing
from dimred_dask.metrics.metric import METRICS
from dimred_dask.model.files import write_model
from dimred_dask.model.model import Model, feature_table
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import fit_model
from dimred_dask.progress import warn_user
from dimred_dask.refusals import sound
from dimred_dask.report.wording import batch_alarms
from dimred_dask.settings.base import PATH_FIELDS
from dimred_dask.settings.study import Fitting
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.predictors.calibration import Calibration, class_shares
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.preprocessing.automatic import Reading, is_automatic
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.registry import Registry, classifier_steps, covariate_steps
from dimred_dask.storage.claims import require_inputs_spared
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate, remove, write_atomically
from dimred_dask.storage.publishing import Folder, holding
from dimred_dask.targets.prevalence import prevalence_note, prevalence_of
from dimred_dask.validation.class_sizes import class_sizes, require_classes
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import k_parts, nest_of, roles_for

_A_MOMENT = 2  # seconds, for one fit
_LEAST_TO_CHECK, _MOST_CHECKED, _MOST_CALIBRATED = 3, 20_000, 2000  # samples
_STRATEGY = Strategy(METRICS["balanced_accuracy"], calibrates=True)


def fit(settings: Fitting) -> Model:
    """Fit one method on all samples, and save the model."""
    with Fit.holding(settings) as run:
        run.read()
        run.check()
        run.fit()
        return run.save()


class Fit:
    """The steps of a fit, to be called in the order in which they stand."""

    def __init__(self, settings: Fitting, folder: Folder) -> None:
        self.settings, self.folder, self.work = settings, folder, folder.path / WORK
        self.classifier_options = ClassifierOptions(settings.max_gallery)
        self.notes: list[str] = []

    @classmethod
    @contextmanager
    def holding(cls, settings: Fitting) -> Iterator["Fit"]:
        """Claim and lock the model's folder."""
        settings = settings.anchored()
        out = locate(settings.out)
        require_inputs_spared([out / WORK], settings._inputs(), out)
        with holding(out, "model", settings._inputs()) as folder:
            yield cls(settings, folder)
            remove(folder.path / WORK)

    def read(self) -> None:
        self.data = open_for_job(self.settings.data, self.work / "data", self.settings)
        warn_user(self.notes, *self.data.notes)

    def check(self) -> None:
        """Refuse what cannot be fitted, and check every value."""
        settings, data, samples = self.settings, self.data, samples_of(self.data, self.settings)
        methods = Registry().steps(settings.method, settings.params)
        if any(step.supervised for step in (*map(Preprocess, settings.preprocess or []), *methods)):
            require_classes(samples, settings.data, settings.method)
        elif len(samples.classes) < 2:
            samples = replace(samples, labels=None, classes=(), memberships=None)
        if samples.shape[0] < 2:
            raise InputError(f"{settings.data} holds one sample, and a fit needs more.")
        # No step of `auto` makes room, so this need not wait for a pass over the values.
        routing = Routing(not samples.matrix.in_memory, exact=settings.exact)
        bare = Candidate(settings.method, settings.params, self._steps(Reading([])), None)
        check_room([bare.routed(routing, samples.size)], samples)
        self.prepared = Preparation.of(samples, data, settings, settings.data, self.notes)
        require_batches(samples, self._preprocess())
        self.prepared.require_usable([self._preprocess()])
        check_room(self._candidates(), samples)
        if samples.classes:
            self._check_design()
        self.samples = self.prepared.samples
        self.prepared.note_the_steps(
            self._preprocess(), automatic=is_automatic(settings.preprocess)
        )
        warn_user(self.notes, *batch_notes(samples, self._preprocess()))
        if settings.prevalence is not None:
            if not samples.classes:
                raise InputError(f"--prevalence needs labels, and {settings.data} has none.")
            warn_user(self.notes, prevalence_note(samples.classes, self._prevalence()))

    def fit(self) -> None:
        """A solver that was interrupted goes on from its last finished iteration."""
        engine = Engine(self.samples, _STRATEGY.trial(), scratch=self.work / "scratch")
        everyone = Fold(np.ones(self.samples.shape[0], np.int8))
        nest = self._nest(everyone)
        candidate, calibration = self._choice(engine, nest)
        model = fit_model(engine, everyone, candidate, self.classifier_options, self.data)
        parts = model.diagnostics.get("approximation", {}).values()
        noted = " ".join(model.diagnostics["notes"])
        warn_user(self.notes, *model.diagnostics["notes"])
        warn_user(self.notes, *(part["how"] for part in parts if part["how"] not in noted))
        model = replace(
            model,
            diagnostics=model.diagnostics | {"notes": self.notes, "alarms": self._alarms()},
            _roles=named_columns(self.data, self.settings),
            _calibration=calibration,
        )
        self.model = with_training_profile(
            model, engine, nest, candidate, self.classifier_options, self.data
        )

    def save(self) -> Model:
        """Write the model and, if it ranks features, features.csv beside it."""
        require_unchanged(self.data)
        settings = self.settings.model_dump(exclude=PATH_FIELDS)
        recipe = digest(self.samples.key, self.data.feature_names, settings)
        with self.folder.publishing(recipe) as draft:
            write_model(self.model, draft.path)
            if self.model._ranked is not None:
                write_atomically(draft.path / "features.csv", csv_bytes(feature_table(self.model)))
        sound(self._alarms())
        return self.model

    def _alarms(self) -> list[str]:
        return [*self.prepared.guard.alarms, *batch_alarms(self.prepared.confounders)]

    def _preprocess(self) -> list[str]:
        return preprocess_for(self.settings.method, self.settings.preprocess, self.prepared.reading)

    def _prevalence(self) -> np.ndarray:
        assert self.settings.prevalence is not None
        shares = class_shares(self.samples.y, len(self.samples.classes))
        return prevalence_of(self.settings.prevalence, self.samples.classes, shares)

    def _steps(self, reading: Reading) -> tuple[Step, ...]:
        settings = self.settings
        return (
            *map(Preprocess, preprocess_for(settings.method, settings.preprocess, reading)),
            *Registry().steps(settings.method, settings.params),
            *covariate_steps(settings.method, covariate_names(self.data, settings)),
        )

    def _candidates(self) -> list[Candidate]:
        """The one setting, with each classifier that a search would try."""
        settings, samples = self.settings, self.prepared.samples
        steps = self._steps(self.prepared.reading)
        named = settings.classifier or own_classifier(settings.method, bool(settings.covariates))
        images = self.data.image_shape is not None
        names = [named] if named else usual_classifiers(samples.size, images=images)
        classifiers: list[Any] = [None]
        if samples.classes:
            classifiers = [classifier_steps(name, self.classifier_options)[0] for name in names]
        routing = Routing(not samples.matrix.in_memory, exact=settings.exact)
        return [
            Candidate(settings.method, settings.params, steps, classifier).routed(
                routing, samples.size
            )
            for classifier in classifiers
        ]

    def _check_design(self) -> None:
        """The checks of a search, if there are samples enough to hold some out."""
        prepared, everyone = self.prepared, np.ones(self.prepared.samples.shape[0], dtype=bool)
        if class_sizes(prepared.samples, everyone).max() < _LEAST_TO_CHECK:
            return
        prepared.check_label_leakage()
        prepared.group(Validation(), seeks_copies=is_small(*prepared.samples.shape))
        samples = prepared.samples
        if class_sizes(samples, everyone).max() < _LEAST_TO_CHECK:
            return
        automatic = is_automatic(self.settings.preprocess)
        prepared.check_depth(self._preprocess(), everyone, automatic=automatic)
        some = np.zeros(samples.shape[0], dtype=bool)
        some[stratified_sample(samples.y, _MOST_CHECKED, 0)] = True
        folds = [Fold(roles_for(samples, some, test)) for test in k_parts(samples, some, 5, seed=0)]
        prepared.check_batches(self._preprocess(), folds)

    def _nest(self, everyone: Fold) -> Nest:
        """Folds of all samples, if fitting on them takes only a moment."""
        samples, candidates = self.samples, self._candidates()
        if (
            not samples.classes
            or total_seconds(units_of(candidates, samples.size)) > _A_MOMENT
            or class_sizes(samples, everyone.roles == TRAIN).min() < 2
        ):
            return Nest(everyone, [])
        return nest_of(samples, everyone, Validation())

    def _choice(self, engine: Engine, nest: Nest) -> tuple[Candidate, Calibration | None]:
        """Choose the classifier and calibrate it: on the nest, or else on one split of a sample."""
        candidates = self._candidates()
        first = candidates[0]
        if not self.samples.classes or not getattr(first.classifier, "gives_probabilities", True):
            return first, None
        if not nest.inner:
            engine, nest = self._small_nest()
        ranked = _STRATEGY.rank(engine, [nest], {"": candidates}, "calibration")["", nest]
        training_shares = class_shares(self.samples.y, len(self.samples.classes))
        if ranked and nest.inner:
            first, calibration = ranked[0], _STRATEGY.calibration(engine, nest, ranked[0])
        else:
            calibration = Calibration(power=1.0)
            warn_user(
                self.notes,
                "This setting could not be fitted on a part of the samples, so its probabilities "
                "are not calibrated. Go by its labels.",
            )
        if calibration is None:
            return first, None
        prevalence = None if self.settings.prevalence is None else self._prevalence()
        return first, replace(calibration, training_shares=training_shares, prevalence=prevalence)

    def _small_nest(self) -> tuple[Engine, Nest]:
        some = self.samples.take(stratified_sample(self.samples.y, _MOST_CALIBRATED, 0))
        whole = Fold(np.ones(some.shape[0], np.int8))
        engine = Engine(some, _STRATEGY.trial())
        if class_sizes(some, whole.roles == TRAIN).max() < 2:
            return engine, Nest(whole, [])
        return engine, nest_of(some, whole, Validation(inner=1))
