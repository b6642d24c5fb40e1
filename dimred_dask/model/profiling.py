"""Teach a fitted model what its training data looked like, so that it can notice other data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import URGENT, Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.engine.tasks import Pending
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced, stratified_sample
from dimred_dask.metrics.verification import has_both_kinds_of_pair
from dimred_dask.model.labelling import calibrated_predictions, signs
from dimred_dask.model.model import Model
from dimred_dask.model.novelty import ClassCentroids, Nonconformity, Novelty
from dimred_dask.model.shift.check import ShiftCheck
from dimred_dask.model.shift.class_mix import ClassMix
from dimred_dask.model.shift.outliers import usual_samples
from dimred_dask.model.shift.overlap import Seen
from dimred_dask.model.shift.profile import FeatureRanges, Profile, deviations_of, skewness
from dimred_dask.model.training import LastFits
from dimred_dask.steps.lineage import n_unmixed, needed_columns, used_columns
from dimred_dask.steps.predictors.matching import MatchThresholds
from dimred_dask.steps.preprocessing.batches import CORRECT_BATCHES
from dimred_dask.steps.preprocessing.transforms import Asinh, Impute
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.people import People

T = TypeVar("T")

_LONGEST_SCAN = 3  # seconds
_ENOUGH_HELD_OUT = 500
_MAX_ROWS = 5000
_MAX_VALUES = 2**24
_WATCHED = 500
_CENTROID_COLUMNS = 2000
_MIX_VALUES = 2**22


def with_training_profile(model: Model, fits: LastFits, nest: Nest, candidate: Candidate) -> Model:
    """Add the profile and, if the nest has inner folds, what tells a novel class."""
    engine = fits.engine
    folds = novelty_folds(nest, engine.samples)
    for fold in folds:
        fits.start(fold, [candidate], urgent=True)
    run = partial(_started, engine)
    profiled = run(partial(_profiled, model, nest))
    twins = [(fits.model(fold, candidate), fold) for fold in folds]
    signs = [
        run(partial(_held_out_signs, replace(twin, _calibration=model._calibration), fold))
        for twin, fold in twins
        if isinstance(twin, Model)
    ]
    shift, centroids = profiled.result()
    if not signs:
        return replace(model, _shift=shift)
    held_out = np.vstack([pending.result() for pending in signs])
    unmixed, reduced = centroids
    novelty = Novelty(unmixed, reduced, Nonconformity(held_out))
    return replace(model, _shift=shift, _novelty=novelty)


def match_thresholds(fits: LastFits, nest: Nest, candidate: Candidate) -> MatchThresholds | None:
    """From the impostor pairs of the inner folds, whose people their fits had not seen."""
    engine = fits.engine
    target = engine.samples.target
    folds = [fold for fold in nest.inner if has_both_kinds_of_pair(target.take(fold.test))]
    for fold in folds:
        fits.start(fold, [candidate], urgent=True)
    twins = [(fits.model(fold, candidate), fold) for fold in folds]
    found = [
        _started(engine, partial(_held_out_thresholds, twin, fold))
        for twin, fold in twins
        if isinstance(twin, Model)
    ]
    if not found:
        return None
    return MatchThresholds(np.mean([each.result().similarities for each in found], axis=0))


def _held_out_thresholds(twin: Model, fold: Fold, samples: Samples) -> MatchThresholds:
    return MatchThresholds.of(twin._extent.centre, samples.take(fold.test).through(twin._steps))


def novelty_folds(nest: Nest, samples: Samples) -> list[Fold]:
    """The first inner folds, until they hold out enough samples to tell what is novel."""
    if samples.pools or not samples.has_classes or isinstance(samples.target, People):
        return []
    n_tested = np.cumsum([len(fold.test) for fold in nest.inner])
    return nest.inner[: np.searchsorted(n_tested, _ENOUGH_HELD_OUT) + 1]


def _started(engine: Engine, job: Callable[[Samples], T]) -> Pending[T]:
    """In a task, unless the data is so small that this costs more, or its passes take long."""
    samples = engine.samples
    if is_small(*samples.shape) or samples.size.scan > _LONGEST_SCAN:
        return Pending(partial(job, samples))
    return engine.tasks.later(job, URGENT)


def _profiled(
    model: Model, nest: Nest, samples: Samples
) -> tuple[ShiftCheck, list[ClassCentroids]]:
    some = _some(samples, nest.fold.train)
    shift = _with_profile(model, samples.take(nest.fold.train_view), some)._shift
    return shift, _centroids(model, some) if novelty_folds(nest, samples) else []


def _some(samples: Samples, rows: np.ndarray) -> Samples:
    """A stratified sample of these rows: of the labelled ones, if there are labels."""
    strata = np.full(samples.shape[0], -1)
    strata[rows] = samples.target.strata[rows]
    count = min(_MAX_ROWS, max(50, _MAX_VALUES // samples.shape[1]))
    return samples.in_memory(stratified_sample(strata, count, 0))


def _with_profile(model: Model, train: Samples, some: Samples) -> Model:
    names = model.preprocess
    steps = model._steps
    level = names.index("standardize") if "standardize" in names else len(names)
    level = max(level, names.index(CORRECT_BATCHES) + 1 if CORRECT_BATCHES in names else 0)
    moments = column_moments(train.through(steps[:level]).matrix)
    needed = needed_columns(steps, model.n_features)
    raw = _only(some.matrix, needed)
    profile = Profile(
        level=level,
        means=moments.mean,
        deviations=np.sqrt(moments.within / moments.count),
        raw_means=Impute.learn(some.with_matrix(raw)).means,
        raw_deviations=deviations_of(raw),
        unlogged_skew=_unlogged_skew(steps[:level], some.with_matrix(raw)),
        weights=_weights(model, some),
    )
    model = replace(model, _shift=ShiftCheck(profile))
    alive = used_columns(steps[:level], model.n_features)
    used = used_columns(steps, model.n_features)
    prepared = some.through(steps[:level]).matrix

    def ranges_of(columns: np.ndarray) -> FeatureRanges | None:
        watched = evenly_spaced(columns, _WATCHED)
        values = prepared.take(columns=alive.searchsorted(watched)).collect()
        return FeatureRanges.learn(watched, values, some.target.strata)

    check = ShiftCheck(
        profile,
        used_ranges=ranges_of(np.sort(used)) if len(used) < len(alive) else None,
        # A few chosen features vary much by class, so others show a change of scale sooner.
        all_ranges=ranges_of(alive),
        usual=usual_samples(model, some.matrix, raw, prepared, train.shape[0]),
    )
    if model.outcome:
        check = replace(
            check,
            class_mix=_class_mix(prepared, np.sort(alive.searchsorted(used)), some.as_classes().y),
            seen=Seen.learn(_only(train.matrix, needed), train.groups, profile),
        )
    return replace(model, _shift=check)


def _class_mix(prepared: Matrix, places: np.ndarray, y: np.ndarray) -> ClassMix | None:
    rows = np.sort(evenly_spaced(np.argsort(y, kind="stable"), _MIX_VALUES // len(places) + 50))
    mix = ClassMix.learn(prepared.take(rows, places).collect(), y[rows])
    return None if mix is None else replace(mix, columns=places[mix.columns])


def _only(matrix: Matrix, columns: np.ndarray) -> Matrix:
    is_whole = np.array_equal(columns, np.arange(matrix.shape[1]))
    return matrix if is_whole else matrix.take(columns=columns)


def _unlogged_skew(early: Sequence[Fitted], raw: Samples) -> float | None:
    logs = [step for step in early if isinstance(step, Asinh)]
    if not logs or any(step.row_wise for step in early[: early.index(logs[0])]):
        return None
    before = skewness(raw.matrix)
    after = skewness(logs[0].apply(raw))
    return (before + after) / 2 if after < before else None


def _weights(model: Model, some: Samples) -> np.ndarray:
    """Coefficients times each feature's deviation; or, if not linear, the class means' spread."""
    rows = unmixed = some.through(model._steps[: n_unmixed(model._steps)])
    parts = []
    for step in model._steps[n_unmixed(model._steps) :]:
        parts.append((step, rows.shape[1]))
        rows = rows.through([step])
    weights = model._classifier.pulled_back(None, rows.shape[1]) if model._classifier else None
    for step, width in reversed(parts):
        weights = step.pulled_back(weights, width)
    strata = some.as_classes().target.strata
    moments = column_moments(unmixed.matrix, np.unique(strata, return_inverse=True)[1])
    if weights is not None:
        sizes = np.sqrt(moments.total) * np.linalg.norm(weights, axis=1)
    else:
        sizes = np.sqrt(moments.between if model.outcome else moments.total)
    return sizes / (sizes.sum() or 1)


def _held_out_signs(twin: Model, fold: Fold, samples: Samples) -> np.ndarray:
    centroids = _centroids(twin, _some(samples, fold.train))
    unmixed, reduced = _spaces(twin, _some(samples, fold.test))
    return signs(centroids, [unmixed, reduced], calibrated_predictions(twin, reduced))


def _centroids(model: Model, some: Samples) -> list[ClassCentroids]:
    centroids = []
    for rows in _spaces(model, some):
        columns = evenly_spaced(np.arange(rows.shape[1]), _CENTROID_COLUMNS)
        values = rows.matrix.take(columns=columns).collect()
        centroids.append(ClassCentroids.learn(columns, values, some.y, len(model.classes)))
    return centroids


def _spaces(model: Model, rows: Samples) -> tuple[Samples, Samples]:
    unmixed = rows.through(model._steps[: (count := n_unmixed(model._steps))])
    return unmixed, unmixed.through(model._steps[count:])
