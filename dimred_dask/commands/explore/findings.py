"""The stages of an exploration, and what each establishes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.common.panel import rankings_table
from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import named_columns, samples_of
from dimred_dask.commands.common.workplace import Workplace
from dimred_dask.commands.explore.associations import CLOSE, depth_association
from dimred_dask.commands.explore.candidates import candidates_of
from dimred_dask.commands.explore.cluster_count import N_DRAWS, Count, count_clusters
from dimred_dask.commands.explore.split_halves import (
    HELD_OUT_R2,
    HalfClustering,
    UnlabelledTrial,
    halves,
    measures,
)
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import row_sums
from dimred_dask.methods.controls import is_control
from dimred_dask.methods.core.stages import principal
from dimred_dask.methods.fisher.pca import PCA
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import LastFits, fit_steps
from dimred_dask.progress import report_progress, warn_user
from dimred_dask.settings.exploration import Exploration
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.clustering import Centres
from dimred_dask.steps.preprocessing.automatic import COUNTS, expanded, followed_by, is_automatic
from dimred_dask.steps.preprocessing.thinning import tenth_percentile
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Failure
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.leakage.copies import find_copies
from dimred_dask.validation.leakage.grouping import replicate_sets

LEAST_SAMPLES = 12
_VARYING = 2000  # features, and axes, as is usual for clustering cells and tumours
_AXES = 50
_SECONDS_A_PAIR = 4e-8  # of samples, in one draw of the test


@dataclass(frozen=True, eq=False)
class Explored:
    """The checked data, and the independent samples from which all is learnt."""

    settings: Exploration
    place: Workplace
    prepared: Preparation  # of all samples
    rows: np.ndarray
    samples: Samples  # those rows

    @property
    def steps(self) -> list[str]:
        return expanded(self.settings.preprocess, self.prepared.reading)

    @property
    def whole(self) -> Fold:
        return Fold.of_all(len(self.rows))

    @property
    def seconds_to_cluster(self) -> float:
        return N_DRAWS * _SECONDS_A_PAIR * len(self.rows) ** 2

    @property
    def seconds_by_method(self) -> dict[str, float]:
        """Six halves take about as long as three fits of the whole, and there is a last one."""
        size = self.samples.size
        return {c.name: 4 * total_seconds(units_of([c], size)) for c in self.candidates(2)[0]}

    def engine(self, n_clusters: int) -> Engine:
        trial = UnlabelledTrial(HELD_OUT_R2, clustering=self._clustering(n_clusters))
        return Engine(self.samples, trial, self.place.work, self.place.scratch)

    def candidates(self, n_clusters: int) -> tuple[list[Candidate], list[str]]:
        clustering = self._clustering(n_clusters)
        return candidates_of(self.settings, self.prepared.reading, self.samples.size, clustering)

    def _clustering(self, n_clusters: int) -> HalfClustering:
        return HalfClustering(n_clusters, tuple(self.steps), self.settings.seed)


@dataclass(frozen=True, eq=False)
class Clusters:
    count: Count
    codes: np.ndarray  # of all samples
    model: Model


@dataclass(frozen=True, eq=False)
class Compared:
    """How each method did on halves of the samples."""

    measures: dict[str, dict[str, Any]]  # by method
    features: pd.DataFrame  # each selector's ranking, with the share of halves that chose each


def check(settings: Exploration, data: Dataset, name: str, place: Workplace) -> Explored:
    """Set any labels aside, check every value, and draw the samples to learn from."""
    samples = samples_of(data, settings).without_target()
    prepared = Preparation.of(samples, data, settings, name, place.notes)
    steps = expanded(settings.preprocess, prepared.reading)
    prepared.require_usable([steps])
    rows = _independent_rows(settings, prepared)
    some = prepared.samples.take(rows)
    some = replace(some, fingerprint=digest(some.fingerprint, rows))
    prepared.note_the_steps(steps, automatic=is_automatic(settings.preprocess))
    return Explored(settings, place, prepared, rows, some)


def find_clusters(explored: Explored) -> Clusters:
    """On principal axes, which follow from the covariance alone, so the test stays exact."""
    data = explored.prepared.data
    scale_out(explored.seconds_to_cluster + sum(explored.seconds_by_method.values()))
    report_progress("looking for clusters", 0, 1)
    with workspace(explored.place.scratch):
        candidate, model, count = _clustered(explored)
        if _thin_if_clusters_follow_depth(explored, model):
            candidate, model, count = _clustered(explored)
        codes = _cluster_codes(model, explored.prepared.samples)
        names = tuple(str(code + 1) for code in range(count.n_clusters))
        engine = explored.engine(1)
        engine.samples = replace(explored.samples, target=Classes(codes[explored.rows], names))
        roles = named_columns(data, explored.settings)
        roles.pop("label", None)
        model = replace(model, classes=list(names), _roles=roles)
        model.diagnostics["classifier"] = "the nearest cluster"
        nest = Nest(explored.whole, [])
        fits = LastFits(engine, ClassifierOptions(), data)
        model = with_training_profile(model, fits, nest, candidate)
    report_progress("looking for clusters", 1, 1)
    explored.place.note(*_count_notes(count, explored))
    return Clusters(count, codes, model)


def compare_methods(explored: Explored, n_clusters: int) -> Compared:
    """On halves of the samples; then rank the features on all, by each selector that worked."""
    engine = explored.engine(n_clusters)
    candidates, notes = explored.candidates(n_clusters)
    explored.place.note(*notes)
    splits = halves(len(explored.rows), explored.settings.seed)
    folds = [fold for pair in splits for fold in pair]
    engine.run([(fold, candidates) for fold in folds], "halves")
    found = {candidate.name: measures(engine, splits, candidate) for candidate in candidates}
    selectors = [c for c in candidates if found[c.name]["feature_stability"] is not None]
    selectors = [candidate for candidate in selectors if not is_control(candidate.name)]
    fits = LastFits(engine, ClassifierOptions(), explored.prepared.data)
    whole = explored.whole
    fits.start(whole, selectors)
    models = {candidate: fits.model(whole, candidate) for candidate in selectors}
    features = rankings_table(
        (model, [engine.fold_result(fold, candidate) for fold in folds])
        for candidate, model in models.items()
        if isinstance(model, Model)
    )
    return Compared(found, features)


def _independent_rows(settings: Exploration, prepared: Preparation) -> np.ndarray:
    """Replicates would pass for clusters, so each set of them gives one sample."""
    everyone = prepared.samples
    n_samples, n_features = everyone.shape
    rng = np.random.default_rng(settings.seed)
    rows = rng.permutation(n_samples)
    sets = everyone.groups
    if sets is None and not settings._is_ungrouped():
        copies = find_copies(everyone, prepared.values.row_hashes, prepared.reading.steps)
        sets = replicate_sets(prepared.data, copies)
    if sets is not None:
        rows = rows[np.unique(sets[rows], return_index=True)[1]]
    if len(rows) < LEAST_SAMPLES or n_features < 2:
        unit = "distinct samples" if everyone.groups is None else "groups"
        message = (
            f"{prepared.name} has {len(rows):,} {unit} and {n_features:,} feature(s). Exploring "
            f"needs at least {LEAST_SAMPLES} and 2."
        )
        if everyone.groups is not None:
            message += " If the groups are batches, give them as --batch-column."
        elif len(rows) < n_samples:
            message += " If the samples are independent, give --group-column none."
        raise InputError(message)
    rows = at_most(np.sort(rows), settings.max_samples, rng)
    if len(rows) < n_samples:
        note = f"All is learnt from {len(rows):,} of the {n_samples:,} samples"
        if len(rows) < settings.max_samples:
            note += ", no two of one group, subject or set of replicates"
        note += ". The others join their nearest cluster."
        if len(rows) == settings.max_samples:
            note += " Raise --max-samples to find rarer clusters."
        warn_user(prepared.notes, note)
    return rows


def _clustered(explored: Explored) -> tuple[Candidate, Model, Count]:
    """Find the axes, and count the clusters on them."""
    settings = explored.settings
    candidate = _principal_axes(explored)
    fits = LastFits(explored.engine(1), ClassifierOptions(), explored.prepared.data)
    model = fits.only_model(explored.whole, candidate)
    Z = explored.samples.through(model._steps).matrix.collect()
    # With the same draws for all data, their luck would shift the level for every user.
    seed = int(digest(explored.samples.fingerprint, settings.seed)[:7], 16)
    count = count_clusters(Z, settings.max_clusters, seed, settings.min_clusters)
    return candidate, replace(model, _classifier=Centres(count.centres, count.clusters)), count


def _cluster_codes(model: Model, samples: Samples) -> np.ndarray:
    assert model._classifier is not None
    return model._classifier.predict(samples.through(model._steps)).labels


def _principal_axes(explored: Explored) -> Candidate:
    steps = explored.steps
    is_wide = explored.prepared.data.image_shape is None and explored.samples.shape[1] > _VARYING
    if is_wide and not any(step.startswith("top_") for step in steps):
        steps = followed_by(steps, [f"top_variance:{_VARYING}"])
    first = tuple(map(Preprocess, steps))
    with explored.samples.take() as train:
        fitted = fit_steps(train, Candidate("none", {}, first, None))
        if isinstance(fitted, Failure):
            raise InputError(fitted.message)
        params = {"n_components": min(_AXES, len(principal(fitted[0].train).values))}
    return Candidate("pca", params, (*first, Reducer(PCA, params)), None)


def _thin_if_clusters_follow_depth(explored: Explored, model: Model) -> bool:
    """Cell types differ in library size too, but they stay apart once it is equal."""
    if not is_automatic(explored.settings.preprocess) or explored.prepared.reading.kind != COUNTS:
        return False
    codes = _cluster_codes(model, explored.samples)
    if (depth_association(explored.samples, explored.steps, codes) or 0) <= CLOSE:
        return False
    depth = tenth_percentile(row_sums(explored.samples.matrix.then(GAPS_AS_ZERO)), codes)
    explored.prepared.thin_to(depth, explored.rows)
    explored.place.note(
        "The first clusters followed the samples' total counts (library size), so each sample is "
        f"thinned to {depth:,} reads. To keep all reads, name the steps in --preprocess."
    )
    return True


def _count_notes(count: Count, explored: Explored) -> Iterator[str]:
    if len(count.outliers):
        names = sample_names(explored.prepared.data, explored.rows[count.outliers])
        yield (
            "These samples lie far from all others, so they did not shape the clusters: "
            f"{listing(names)}. Check them."
        )
    if count.n_clusters == explored.settings.max_clusters:
        yield (
            "As many clusters were found as were tried, so there may be more. Raise --max-clusters."
        )
