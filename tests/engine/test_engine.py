"""The engine alone: on classes, and on a target that it has never heard of."""

import gc
import weakref
from dataclasses import dataclass

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestCentroid as ReferenceCentroid
from upath import UPath

from dimred_dask import PCA, WeightedRidge
from dimred_dask.blocks import packing
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.engine import engine as engine_module
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TEST, TRAIN, Fold
from dimred_dask.engine.trials import Trial
from dimred_dask.metrics.accuracy import ACCURACY
from dimred_dask.metrics.metric import Metric
from dimred_dask.metrics.ranking import ROC_AUC
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Linear
from dimred_dask.steps.predictors.nearest import NearestCentroid
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.target import Prediction, Target
from tests.samples import blobs, counts

ORDER = np.random.default_rng(0).permutation(60)
X, Y = (values[ORDER] for values in blobs(60, 6, spread=1))
SAMPLES = Samples(Matrix.holding(X), Classes.numbered(Y), fingerprint="blobs")
ROLES = np.where(np.arange(60) < 40, TRAIN, TEST).astype(np.int8)
OUTER = Fold(ROLES, outer=0)
INNER = Fold(ROLES, outer=0, inner=0)


def of_pca(width, classifier=Linear):
    steps = (Reducer(PCA, {"n_components": width}),)
    return Candidate("pca", {"n_components": width}, steps, classifier(ClassifierOptions()))


def test_a_fold_is_fitted_on_its_training_rows_and_scored_on_the_others():
    candidate = Candidate("none", {}, (), NearestCentroid(ClassifierOptions()))
    engine = Engine(SAMPLES, Trial(ACCURACY))
    engine.run([(OUTER, [candidate])], "folds")
    expected = ReferenceCentroid().fit(X[:40], Y[:40])
    assert engine.fold_result(OUTER, candidate).score == expected.score(X[40:], Y[40:])
    assert_array_equal(engine.pooled([OUTER], candidate).labels, expected.predict(X[40:]))


def test_a_setting_that_fails_leaves_its_reason_and_the_others_their_scores():
    candidates = [of_pca(7), of_pca(2)]
    engine = Engine(SAMPLES, Trial(ACCURACY))
    engine.run([(OUTER, candidates)], "folds")
    failed, worked = (engine.fold_result(OUTER, candidate) for candidate in candidates)
    assert (failed.score, "n_components" in failed.message) == (None, True)
    assert (worked.width, worked.score > 0.4) == (2, True)


def test_the_ledger_gives_a_later_engine_every_fit_under_another_metric(tmp_path):
    candidates = [of_pca(2), of_pca(7), of_pca(3, NearestCentroid), of_pca(4)]
    Engine(SAMPLES, Trial(ACCURACY), UPath(tmp_path)).run([(OUTER, candidates)], "folds")
    later = Engine(SAMPLES, Trial(ROC_AUC), UPath(tmp_path))
    afresh = Engine(SAMPLES, Trial(ROC_AUC))
    for engine in (later, afresh):
        engine.run([(OUTER, candidates)], "folds")
    assert (later.n_computed, afresh.n_computed) == (0, 4)
    for candidate in candidates:
        assert (
            later.fold_result(OUTER, candidate).score == afresh.fold_result(OUTER, candidate).score
        )


def test_probabilities_that_were_dropped_for_room_are_computed_when_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(engine_module, "_PROBABILITY_BYTES", 0)
    candidate = of_pca(2)
    engine = Engine(SAMPLES, Trial(ACCURACY, remembers=True), UPath(tmp_path))
    engine.run([(INNER, [candidate])], "folds")
    assert engine.fold_result(INNER, candidate).prediction.probabilities is None
    later = Engine(SAMPLES, Trial(ROC_AUC), UPath(tmp_path))
    later.run([(INNER, [candidate])], "folds")
    assert later.n_computed == 1
    assert later.fold_result(INNER, candidate).prediction.probabilities.shape == (20, 3)


@pytest.mark.parametrize("method", [PCA, WeightedRidge])
def test_a_folds_packed_rows_are_freed_with_no_help_from_the_cycle_collector(method, monkeypatch):
    """A worker has no room for two folds' rows, and the collector runs when it pleases."""
    packs = []
    pack = packing._source_of

    def watched(*arguments):
        source = pack(*arguments)
        packs.append(weakref.ref(source))
        return source

    monkeypatch.setattr(packing, "_source_of", watched)
    values, types = counts(60, 80)
    reducer = Reducer(method, {"solver": "iterative"})
    candidate = Candidate("tried", {}, (reducer,), NearestCentroid(ClassifierOptions()))
    gc.disable()
    try:
        with dask.config.set({"dimred.block-bytes": 200}):
            samples = Samples(as_matrix(values), Classes.numbered(types), fingerprint="counts")
            results = dict(Trial(ACCURACY).run(samples, OUTER, [candidate]))
        survivors = [alive() for alive in packs if alive() is not None]
    finally:
        gc.enable()
    assert results[candidate.key].score is not None
    assert packs
    assert survivors == []


@dataclass(frozen=True, eq=False)
class Guesses(Prediction):
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Amounts(Target):
    values: np.ndarray

    prediction_type = Guesses
    stratum_names = ("all",)
    strata = property(lambda self: np.zeros(len(self.values), dtype=int))
    content = property(lambda self: (self.values,))

    def take(self, rows):
        return Amounts(self.values[rows])


class LeastSquares(Step, Fitted):
    name = key = "least squares"

    def fit(self, train):
        fitted = LeastSquares()
        fitted.weights = np.linalg.lstsq(train.matrix.collect(), train.target.values)[0]
        return fitted

    def predict(self, rows):
        return Guesses(rows.matrix.collect() @ self.weights)


def test_the_engine_and_its_ledger_are_blind_to_classes(tmp_path):
    amounts = X[:, 0] + X[:, 1] ** 2
    samples = Samples(Matrix.holding(X), Amounts(amounts), fingerprint="blobs")
    error = Metric("mae", "error", lambda t, p: np.abs(t.values - p.values).mean(), Amounts)
    candidate = Candidate("none", {}, (), LeastSquares())
    expected = X[40:] @ np.linalg.lstsq(X[:40], amounts[:40])[0]
    for n_computed in (1, 0):
        engine = Engine(samples, Trial(error), UPath(tmp_path))
        engine.run([(OUTER, [candidate])], "folds")
        result = engine.fold_result(OUTER, candidate)
        assert engine.n_computed == n_computed
        assert_allclose(result.prediction.values, expected)
        assert result.score == pytest.approx(np.abs(amounts[40:] - expected).mean())
