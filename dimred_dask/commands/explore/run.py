"""An exploration from start to finish, as steps that a flow can run and name one by one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.common.roles import named_columns, require_batches, samples_of
from dimred_dask.commands.common.views import views_text
from dimred_dask.commands.explore import summary as explored
from dimred_dask.commands.explore.associations import CLOSE, depth_association
from dimred_dask.commands.explore.cluster_count import N_DRAWS, count_clusters
from dimred_dask.commands.explore.split_halves import (
    HalfClustering,
    ShareExplained,
    UnlabelledTrial,
    halves,
    measures,
)
from dimred_dask.commands.explore.wording import alarms
from dimred_dask.data.dataset import require_unchanged
from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import open_for_job
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.errors import InputError
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import row_sums
from dimred_dask.methods.core.stages import principal
from dimred_dask.methods.fisher.pca import PCA
from dimred_dask.model.files import save_model
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import fit_model, fit_models, fit_steps
from dimred_dask.progress import report_progress, warn_user
from dimred_dask.refusals import sound
from dimred_dask.report.evidence import VIEWS
from dimred_dask.report.page import write_report
from dimred_dask.settings.base import PATH_FIELDS
from dimred_dask.settings.exploration import Exploration, candidates_of
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.clustering import Centres
from dimred_dask.steps.preprocessing.automatic import (
    COUNTS,
    expanded,
    followed_by,
    is_automatic,
    reading_of,
)
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.preprocessing.value_checks import require_usable, scale_notes, surveyed
from dimred_dask.steps.protocol import Failure
from dimred_dask.steps.reducers import Reducer
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate, remove, write_atomically
from dimred_dask.storage.publishing import Folder, holding
from dimred_dask.validation.leakage.copies import find_copies
from dimred_dask.validation.leakage.grouping import replicate_sets
from dimred_dask.validation.leakage.library_size import tenth_percentile

KIND = "exploration"
LEAST_SAMPLES = 12
_VARYING, _AXES = 2000, 50  # as is usual for clustering cells and tumours
_SECONDS_A_PAIR = 4e-8  # of samples, in one draw of the test


def explore(settings: Exploration) -> dict[str, Any]:
    """Write the exploration's folder, and return the content of its summary.json."""
    with Explore.holding(settings) as run:
        run.read()
        run.check()
        run.find_clusters()
        run.compare_methods()
        return run.write()


class Explore:
    """The steps of an exploration, to be called in the order in which they stand."""

    def __init__(self, settings: Exploration, folder: Folder) -> None:
        self.settings, self.folder, self.work = settings, folder, folder.path / WORK
        self.notes: list[str] = []

    @classmethod
    @contextmanager
    def holding(cls, settings: Exploration) -> Iterator["Explore"]:
        """Claim and lock the folder."""
        settings = settings.anchored()
        with holding(locate(settings.out), KIND, settings._inputs()) as folder:
            yield cls(settings, folder)
            remove(folder.path / WORK / "scratch")

    def read(self) -> None:
        self.data = open_for_job(self.settings.data, self.work / "data", self.settings)
        warn_user(self.notes, *self.data.notes)

    def check(self) -> None:
        """Set any labels aside, check every value, and draw the samples to learn from."""
        settings, data, samples = self.settings, self.data, samples_of(self.data, self.settings)
        samples = replace(samples, labels=None, classes=(), memberships=None)
        everyone = np.arange(samples.shape[0])
        self.everyone, values = surveyed(samples, data, settings.data)
        self.values, self.reading = values, reading_of(samples, everyone, data, values)
        reading = self.reading
        require_batches(samples, self.steps)
        require_usable(values, samples.matrix, data, self.steps, settings.data)
        self.rows = self._independent_rows()
        some = self.everyone.take(self.rows)
        self.samples = replace(some, fingerprint=digest(some.fingerprint, self.rows))
        warn_user(self.notes, *reading.notes * ("auto" in settings.preprocess))
        warn_user(self.notes, *scale_notes(values, data, self.steps))

    def find_clusters(self) -> None:
        """On principal axes, which follow from the covariance alone, so the test stays exact."""
        settings, samples = self.settings, self.samples
        scale_out(N_DRAWS * _SECONDS_A_PAIR * len(self.rows) ** 2 + self._seconds_to_compare())
        report_progress("looking for clusters", 0, 1)
        with workspace(self.work / "scratch"):
            candidate, model, centres = self._clustered()
            if self._thin_if_clusters_follow_depth(model, centres):
                candidate, model, centres = self._clustered()
            self.clusters = centres.predict(self.everyone.through(model._steps)).labels
            names = [str(code + 1) for code in range(self.count.n_clusters)]
            engine = self._engine(1)
            engine.samples = replace(samples, labels=self.clusters[self.rows], classes=tuple(names))
            roles = {r: n for r, n in named_columns(self.data, settings).items() if r != "label"}
            model = replace(model, classes=names, _classifier=centres, _roles=roles)
            model.diagnostics["classifier"] = "the nearest cluster"
            nest = Nest(self._whole, [])
            self.model = with_training_profile(
                model, engine, nest, candidate, ClassifierOptions(), self.data
            )
        report_progress("looking for clusters", 1, 1)
        warn_user(self.notes, *explored.count_notes(self.count, settings, self.data, self.rows))

    def compare_methods(self) -> None:
        """On halves of the samples; then rank the features on all, by each selector that worked."""
        self.engine = engine = self._engine(self.count.n_clusters)
        candidates, notes = self._candidates(self.count.n_clusters)
        warn_user(self.notes, *notes)
        self.splits = halves(len(self.rows), self.settings.seed)
        engine.run([(fold, candidates) for pair in self.splits for fold in pair], "halves")
        self.methods = {c: measures(engine, self.splits, c) for c in candidates}
        selectors = [c for c, own in self.methods.items() if own["feature_stability"] is not None]
        self.rankings = fit_models(engine, self._whole, selectors, ClassifierOptions(), self.data)

    def write(self) -> dict[str, Any]:
        """Write the folder, and return its summary."""
        with workspace(self.work / "scratch"):
            summary, marks = explored.summary(self), explored.effects_of(self)
            tables, views = explored.tables(self, marks), explored.views(self, marks)
        require_unchanged(self.data)
        settings = self.settings.model_dump(exclude=PATH_FIELDS)
        names = self.data.sample_ids, self.data.feature_names
        recipe = digest(self.everyone.key, *names, *self.data.columns.values(), settings)
        with self.folder.publishing(recipe) as draft:
            save_model(self.model, draft.path / "model")
            for name, table in tables.items():
                write_atomically(draft.path / f"{name}.csv", csv_bytes(table))
            write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
            write_atomically(draft.path / VIEWS, views_text(views))
            self.pictures = write_report(draft.path)
        sound(alarms(summary))
        return summary

    @property
    def steps(self) -> list[str]:
        return expanded(self.settings.preprocess, self.reading)

    @property
    def _whole(self) -> Fold:
        return Fold(np.ones(len(self.rows), np.int8))

    def _clustered(self) -> tuple[Candidate, Model, Centres]:
        """Find the axes, and count the clusters on them."""
        settings, samples, candidate = self.settings, self.samples, self._axes()
        model = fit_model(self._engine(1), self._whole, candidate, ClassifierOptions(), self.data)
        Z = samples.through(model._steps).matrix.collect()
        # With the same draws for all data, their luck would shift the level for every user.
        seed = int(digest(samples.fingerprint, settings.seed)[:7], 16)
        self.count = count_clusters(Z, settings.max_clusters, seed, settings.min_clusters)
        return candidate, model, Centres(self.count.centres, self.count.clusters)

    def _thin_if_clusters_follow_depth(self, model: Model, centres: Centres) -> bool:
        """Cell types differ in depth too, but they stay apart once it is equal."""
        if not (is_automatic(self.settings.preprocess) and self.reading.kind == COUNTS):
            return False
        clusters = centres.predict(self.samples.through(model._steps)).labels
        if (depth_association(self.samples, self.steps, clusters) or 0) <= CLOSE:
            return False
        depth = tenth_percentile(row_sums(self.samples.matrix.then(GAPS_AS_ZERO)), clusters)
        self.reading = reading_of(self.everyone, self.rows, self.data, self.values, depth)
        warn_user(
            self.notes,
            "The first clusters followed the samples' total counts (library size), so each sample "
            f"is thinned to {depth:,} reads. To keep all reads, name the steps in --preprocess.",
        )
        return True

    def _independent_rows(self) -> np.ndarray:
        """Replicates would pass for clusters, so each set of them gives one sample."""
        settings, rng = self.settings, np.random.default_rng(self.settings.seed)
        n_samples, groups = self.everyone.shape[0], self.everyone.groups
        rows, sets = rng.permutation(n_samples), groups
        if groups is None and not settings._is_ungrouped():
            copies = find_copies(self.everyone, self.values.row_hashes, self.reading.steps)
            sets = replicate_sets(self.data, copies)
        if sets is not None:
            rows = rows[np.unique(sets[rows], return_index=True)[1]]
        unit = "distinct samples" if groups is None else "groups"
        if len(rows) < LEAST_SAMPLES or self.everyone.shape[1] < 2:
            raise InputError(
                f"{settings.data} has {len(rows):,} {unit} and {self.everyone.shape[1]:,} "
                f"feature(s). Exploring needs at least {LEAST_SAMPLES} and 2."
                + " If the groups are batches, give them as --batch-column." * (groups is not None)
                + " If the samples are independent, give --group-column none."
                * (groups is None and len(rows) < n_samples)
            )
        rows = at_most(np.sort(rows), settings.max_samples, rng)
        if len(rows) < n_samples:
            warn_user(
                self.notes,
                f"All is learnt from {len(rows):,} of the {n_samples:,} samples"
                + (
                    ", no two of one group, subject or set of replicates"
                    if len(rows) < settings.max_samples
                    else ""
                )
                + ". The others join their nearest cluster."
                + " Raise --max-samples to find rarer clusters."
                * (len(rows) == settings.max_samples),
            )
        return rows

    def _axes(self) -> Candidate:
        steps = self.steps
        if self.data.image_shape is None and self.samples.shape[1] > _VARYING:
            is_screened = any(step.startswith("top_") for step in steps)
            steps = steps if is_screened else followed_by(steps, [f"top_variance:{_VARYING}"])
        first = tuple(map(Preprocess, steps))
        with self.samples.take() as train:
            prepared = fit_steps(train, Candidate("none", {}, first, None))
            if isinstance(prepared, Failure):
                raise InputError(prepared.message)
            params = {"n_components": min(_AXES, len(principal(prepared[0].train).values))}
        return Candidate("pca", params, (*first, Reducer(PCA, params)), None)

    def _probe(self, n_clusters: int) -> HalfClustering:
        return HalfClustering(n_clusters, tuple(self.steps), self.settings.seed)

    def _engine(self, n_clusters: int) -> Engine:
        trial = UnlabelledTrial(ShareExplained(), probe=self._probe(n_clusters))
        return Engine(self.samples, trial, self.work, self.work / "scratch")

    def _candidates(self, n_clusters: int) -> tuple[list[Candidate], list[str]]:
        return candidates_of(
            self.settings, self.reading, self.samples.size, self._probe(n_clusters)
        )

    def _seconds_to_compare(self) -> float:
        """Six halves take about as long as three fits of the whole, and there is a last one."""
        return 4 * total_seconds(units_of(self._candidates(2)[0], self.samples.size))
