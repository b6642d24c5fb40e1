"""Fit one setting on all samples, and save the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import open_for_job
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, Fold, Nest
from dimred_dask.engine.outcomes import Trial
from dimred_dask.errors import InputError
from dimred_dask.jobs.defaults import preprocess_for
from dimred_dask.jobs.plan import check_room
from dimred_dask.jobs.roles import batch_notes, covariate_names, named_columns, samples_of
from dimred_dask.jobs.study import Fitting
from dimred_dask.methods.routing import Routing
from dimred_dask.model.files import write_model
from dimred_dask.model.model import Model, feature_table
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import fit_model
from dimred_dask.progress import warn_user
from dimred_dask.steps.automatic import AUTO, expanded, plain_steps, reading_of
from dimred_dask.steps.checks import scale_notes, surveyed
from dimred_dask.steps.classifiers.base import Teaching
from dimred_dask.steps.preprocessing import Preprocess
from dimred_dask.steps.registry import Registry, classifier_steps, covariate_steps
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.claims import require_inputs_spared
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate, remove, write_atomically
from dimred_dask.storage.publishing import Folder, holding
from dimred_dask.validation.classes import class_sizes, require_classes
from dimred_dask.validation.design import Validation
from dimred_dask.validation.metrics import METRICS
from dimred_dask.validation.splits import nest_of

_A_MOMENT = 2  # seconds, for one fit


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
        self.teaching = Teaching(settings.max_gallery)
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
        names = self._preprocess(samples)
        steps = (*map(Preprocess, names), *Registry().steps(settings.method, settings.params))
        steps += covariate_steps(settings.method, covariate_names(data, settings))
        if any(step.supervised for step in steps):
            require_classes(samples, settings.data, settings.method)
        elif len(samples.classes) < 2:
            samples = replace(samples, labels=None, classes=(), memberships=None)
        if samples.shape[0] < 2:
            raise InputError(f"{settings.data} holds one sample, and a fit needs more.")
        (classifier,) = classifier_steps(settings.classifier, self.teaching)
        self.candidate = Candidate(
            settings.method, settings.params, steps, classifier if samples.classes else None
        ).routed(Routing(not samples.matrix.in_memory, exact=settings.exact), samples.size)
        check_room([self.candidate], samples)
        self.samples, values = surveyed(samples, data, [names], settings.data)
        warn_user(self.notes, *scale_notes(values, data, names), *batch_notes(samples, names))

    def _preprocess(self, samples: Samples) -> list[str]:
        names, images = self.settings.preprocess, self.data.image_shape is not None
        if names is None:
            return preprocess_for(self.settings.method, plain_steps(images))
        if AUTO not in names:
            return names
        reading = reading_of(samples.matrix, np.arange(samples.shape[0]), images=images)
        warn_user(self.notes, *reading.notes)
        return preprocess_for(self.settings.method, expanded(names, reading))

    def fit(self) -> None:
        """A solver that was interrupted goes on from its last finished iteration."""
        engine = Engine(self.samples, Trial(METRICS["accuracy"]), scratch=self.work / "scratch")
        everyone = Fold(np.ones(self.samples.shape[0], np.int8))
        model = fit_model(engine, everyone, self.candidate, self.teaching, self.data)
        parts = model.diagnostics.get("approximation", {}).values()
        noted = " ".join(model.diagnostics["notes"])
        warn_user(self.notes, *model.diagnostics["notes"])
        warn_user(self.notes, *(part["how"] for part in parts if part["how"] not in noted))
        roles, diagnostics = named_columns(self.data, self.settings), {"notes": self.notes}
        model = replace(model, diagnostics=model.diagnostics | diagnostics, _roles=roles)
        nest = self._nest(everyone)
        self.model = with_training_profile(
            model, engine, nest, self.candidate, self.teaching, self.data
        )

    def _nest(self, everyone: Fold) -> Nest:
        """Folds on which to learn how strange known samples look, if that takes only a moment."""
        samples = self.samples
        if (
            self.candidate.classifier is None
            or total_seconds(units_of([self.candidate], samples.size)) > _A_MOMENT
            or class_sizes(samples, everyone.roles == TRAIN).min() < 2
        ):
            return Nest(everyone, [])
        return nest_of(samples, everyone, Validation())

    def save(self) -> Model:
        """Write the model and, if it ranks features, features.csv beside it."""
        with self.folder.publishing() as draft:
            write_model(self.model, draft.path)
            if self.model._ranked is not None:
                write_atomically(draft.path / "features.csv", csv_bytes(feature_table(self.model)))
        return self.model
