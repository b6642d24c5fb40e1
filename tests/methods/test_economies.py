"""Short cuts in a search's fits, which must not change their answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import CSPCA, DAGDA, LDA, PCA, RSSDAIE, SFLFDA, LowRankScore, WeightedRidge
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels import eigen
from dimred_dask.kernels.eigen import resolved_in_float32
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.core.stages import principal
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.fisher.local_fisher import local_fisher_scatters
from dimred_dask.methods.scores import low_rank_solver
from dimred_dask.methods.sparse_regression import sparse_pca_solver
from dimred_dask.methods.subclass import admm
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Linear
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from tests.dense.fisher import affinity, pair_scatters
from tests.samples import blobs, gap

X, Y = blobs(40, 600)


def training(values=X, **more):
    return TrainingSet(as_matrix(values), Classes.numbered(Y), **more)


@pytest.mark.parametrize("least", [1, 1e-4, 1e-9])
def test_the_polar_factor_is_that_of_the_svd(least):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(n, 8)))[0] for n in (200, 8))
    found = admm._nearest_orthonormal(left * np.geomspace(1, least, 8) @ right)
    assert_allclose(found, left @ right, atol=1e-14 / least + 1e-9)


@pytest.mark.parametrize("least", [1, 1e-4, 1e-6, 1e-9])
def test_the_polar_factor_in_float32_is_orthonormal_and_right_where_that_can_tell(least):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(n, 8)))[0] for n in (200, 8))
    values = np.geomspace(1, least, 8)
    found = admm._nearest_orthonormal((left * values @ right).astype(np.float32))
    assert_allclose(found.T @ found, np.eye(8), atol=1e-3)
    assert_allclose(found @ right.T * values, left * values, atol=1e-6)


def test_tuning_in_float32_gives_the_same_projection():
    single, double = (RSSDAIE(max_iter=30)._result(training(is_tuning=t)) for t in (True, False))
    assert 0 < gap(single.components.T, double.components.T) < 1e-3


def test_a_lambda2_that_is_never_reached_is_solved_once(monkeypatch):
    solved, solve = [], admm.solve
    monkeypatch.setattr(admm, "solve", lambda *args: solved.append(args[0].lambda2) or solve(*args))
    shared = training()
    fits = [RSSDAIE(lambda2=limit, max_iter=5)._result(shared) for limit in (0.01, 100, 1000)]
    assert solved == [0.01, 100]
    alone = RSSDAIE(lambda2=1000, max_iter=5)._result(training())
    assert_array_equal(fits[-1].components, alone.components)


ILL_CONDITIONED = np.geomspace(1, 1e-3, 40)[:, None] * X
WITH_COPIES = np.vstack([X[:35], X[:5]])


@pytest.mark.parametrize(
    "values", [X, ILL_CONDITIONED, WITH_COPIES], ids=["plain", "ill", "copies"]
)
@pytest.mark.parametrize(
    ("alpha", "beta"), [(1e-6, 0), (1e-6, 1e-4), (0.01, 1), (2, 1), (1, 100), (1e6, 1e6), (1e30, 1)]
)
def test_sparse_pca_scores_in_tuning_are_those_of_a_last_fit(values, alpha, beta):
    method = CSPCA(alpha=alpha, beta=beta, max_iter=30, tol=0)
    tuned, last = (method._result(training(values, is_tuning=t)).scores for t in (True, False))
    assert np.linalg.norm(tuned - last) < 1e-3 * np.linalg.norm(last)


def test_light_penalties_of_one_ratio_are_solved_once(monkeypatch):
    solved, solve = [], sparse_pca_solver.solve
    monkeypatch.setattr(
        sparse_pca_solver, "solve", lambda *args: solved.append(args[1]) or solve(*args)
    )
    shared = training(is_tuning=True)
    for alpha in (1e-6, 1e-4, 1e-2, 10):
        CSPCA(alpha=alpha, beta=3 * alpha, max_iter=5)._result(shared)
    assert solved[1:] == [10]


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr(Size, "is_wide_and_slow", property(lambda s: s.n_features > s.n_samples))


@pytest.mark.parametrize(("least", "error"), [(0.5, 1e-5), (7e-5, 1e-2), (1e-8, None), (0, None)])
def test_float32_resolves_a_gram_matrix_or_says_that_it_cannot(least, error):
    rng = np.random.default_rng(0)
    vectors = np.linalg.qr(rng.normal(size=(200, 200)))[0]
    values = np.array([1, *[max(least, 1e-4)] * 197, least, 0])
    found = resolved_in_float32((vectors * values @ vectors.T).astype(np.float32), vectors[:, -1])
    if error is None:
        assert found is None
    else:
        assert_allclose(found.values, values[:-1], rtol=error)


@pytest.mark.parametrize("method", [PCA(n_components=5), LDA(reg=0.01), WeightedRidge()], ids=repr)
def test_a_slow_trial_in_float32_gives_the_saved_models_projection(method, slow):
    trial, saved = (method._result(training(X + 1e4, is_trial=t)) for t in (True, False))
    # LDA divides float32's rounding by the share of the scatter that lies within classes.
    assert 0 < gap(trial.components.T, saved.components.T) < 1e-3


@pytest.mark.parametrize("values", [WITH_COPIES, ILL_CONDITIONED, 1e30 * X])
def test_a_trial_that_float32_would_spoil_is_made_in_float64(values, slow):
    trial, saved = (principal(training(values, is_trial=t)) for t in (True, False))
    assert_array_equal(trial.values, saved.values)


@pytest.mark.parametrize(
    "method",
    [PCA(n_components=5), SFLFDA(solver="iterative"), DAGDA(n_components=4, solver="iterative")],
    ids=repr,
)
def test_a_trial_knows_the_image_of_its_training_rows(method, slow):
    values, y = blobs(150, 600)
    data = TrainingSet(as_matrix(values + 3), Classes.numbered(y), is_trial=True)
    result = method._result(data)
    for projection in (result, result.first(1)):
        expected = projection.apply(data.matrix).read()
        assert_allclose(projection.of_training.read(), expected, atol=1e-4 * np.abs(expected).max())
    assert method._result(training()).of_training is None


@pytest.mark.parametrize(("weight", "max_iter"), [(0.4, 500), (3.2, 500), (3.2, 7), (1e-4, 500)])
def test_skipped_low_rank_rounds_are_those_that_would_have_run(weight, max_iter, monkeypatch):
    rounds, one_round = [], low_rank_solver._round
    monkeypatch.setattr(low_rank_solver, "_round", lambda *a: rounds.append(1) or one_round(*a))
    method = LowRankScore(error_weight=weight, max_iter=max_iter, theta=0.1)
    quick = method._result(training(X[:, :12]))
    assert (len(rounds) < quick.details["n_iter"]) == (weight > 0.1)
    monkeypatch.setattr(low_rank_solver, "_RESOLVED_RESIDUAL", np.inf)
    plain = method._result(training(X[:, :12]))
    assert_array_equal(quick.details["history"]["rank"], plain.details["history"]["rank"])
    residuals = (result.details["history"]["residual"] for result in (quick, plain))
    assert_allclose(*residuals, atol=1e-10)
    assert_allclose(quick.scores, plain.scores, rtol=1e-8)


def test_the_linear_discriminant_is_the_same_from_principal_scores(slow):
    classifier = Linear(ClassifierOptions())
    trial, saved = (
        classifier.fit(Samples(as_matrix(X + 5), Classes.numbered(Y), is_trial=t))
        for t in (True, False)
    )
    assert 0 < gap(trial.weights, saved.weights) < 1e-4
    assert_allclose(trial.intercepts, saved.intercepts, rtol=1e-4)


def test_small_classes_summed_in_bundles_give_the_scatters_of_all_pairs():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(92), [1, 50, *[4] * 90]))
    values = rng.normal(size=(len(y), 5)) + 1e6 * rng.normal(size=(92, 5))[y]
    scales = rng.uniform(1, 2, len(y))
    data = TrainingSet(as_matrix(values), Classes.numbered(y))
    within = local_fisher_scatters(data, scales)[0]
    near = values - values[np.unique(y, return_index=True)[1]][y]
    assert_allclose(within, pair_scatters(near, np.eye(92)[y], affinity(near, scales))[1], 1e-8)


def test_a_factor_of_many_rows_gives_what_its_svd_does(monkeypatch):
    values, y = blobs(900, 250, 220)
    by_square = LDA().fit(values, y)
    monkeypatch.setattr(eigen, "_MANY_ROWS", 1000)
    by_svd = LDA().fit(values, y)
    assert 0 < np.abs(by_square.components_ - by_svd.components_).max() < 1e-8
