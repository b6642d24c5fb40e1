"""Every method against its dense formulas: tall and wide, in memory and on a real cluster."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dimred_dask import LDA, METHODS, RSSDAIE, SFLFDA, LowRankScore
from tests.dense import fisher, graph, ridge, scores, subclass
from tests.samples import SHAPES, blobs, gap, small_blocks, stored

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")

TEN = {"max_iter": 10, "tol": 0}
PROJECTIONS = [
    (fisher.pca, {}, 1e-8),
    (fisher.lda, {}, 1e-8),
    (fisher.lda, {"reg": np.inf}, 1e-8),
    (fisher.lfda, {}, 1e-6),
    (fisher.lfda, {"n_neighbors": 40, "scaling": "weighted"}, 1e-6),
    (fisher.sflfda, {}, 1e-6),
    (fisher.sflfda, {"beta": 0.5, "n_neighbors": 3, "scaling": "orthonormal"}, 1e-6),
    (graph.dagda, {}, 1e-6),
    (graph.dagda, {"n_neighbors": 12, "t": 0.25, "sigma": 4, "reg": 1.0}, 1e-6),
    (graph.slda, {"n_neighbors": 12}, 1e-6),
    (graph.dagdne, {}, 1e-6),
    (graph.dne, {"n_neighbors": 12}, 1e-6),
    (graph.lpp, {"t": 2.0}, 1e-6),
    (graph.npe, {}, 1e-6),
    (graph.udp, {}, 1e-6),
    *[(subclass.rssdaie, {"variant": v, **TEN}, 1e-6) for v in (1, 2, 3)],
    (subclass.rssdaie, {"lambda1": 0.1, "lambda2": 1.0, "max_subclasses": 5, **TEN}, 1e-6),
    (subclass.rssdaie, {"init": "scatter", **TEN}, 1e-6),
    (subclass.rslda, {"lambda2": 0.01, **TEN}, 1e-6),
    *[(subclass.ssda, {"variant": v, "max_subclasses": 4}, 1e-8) for v in (1, 2, 3)],
    (subclass.sda, {"n_subclasses": 3}, 1e-8),
    (subclass.l1lda, {}, 1e-5),
    (ridge.pls, {}, 1e-8),
]
SELECTORS = [
    (scores.variance, {}, 1e-10),
    (scores.fisher, {}, 1e-10),
    (ridge.correlation, {}, 1e-10),
    (scores.laplacian, {}, 1e-9),
    (scores.laplacian, {"metric": "cosine", "n_neighbors": 3}, 1e-9),
    (scores.srcfs, {"n_subspaces": 3, "n_partitions": 2}, 1e-9),
    (scores.sparse, {}, 1e-5),
    (scores.spca, TEN, 1e-8),
    (scores.cspca, TEN, 1e-8),
    (scores.cspca, {"alpha": 1.0, "beta": 5.0, **TEN}, 1e-8),
    (scores.ispca, TEN, 1e-8),
    (scores.mcfs, {"n_clusters": 2, "n_features_to_select": 6, "n_neighbors": 15}, 1e-8),
]


def cases(table):
    return pytest.mark.parametrize(
        ("dense", "params", "tolerance"), table, ids=[row[0].__name__ for row in table]
    )


@pytest.fixture(params=SHAPES)
def route(request):
    return request.param


@pytest.fixture(params=["memory", pytest.param("cluster", marks=pytest.mark.slow)])
def fit(request, route, tmp_path):
    def in_memory(estimator, X, *args, **kwargs):
        assert estimator.fit(X, *args, **kwargs).route_ == route
        return estimator

    def on_cluster(estimator, X, *args, **kwargs):
        request.getfixturevalue("client")
        length = 10 if route == "tall" else 23
        with dask.config.set(small_blocks(X, length)):
            return in_memory(estimator, stored(X, tmp_path, length), *args, **kwargs)

    return in_memory if request.param == "memory" else on_cluster


@cases(PROJECTIONS)
def test_projection_matches_its_formulas(dense, params, tolerance, route, fit):
    X, y = blobs(*SHAPES[route])
    W = fit(METHODS[dense.__name__](n_components=2, **params), X, y).components_.T
    expected = dense(X, y, 2, **params)
    assert gap(W, expected) < tolerance
    assert_allclose(W, expected, atol=10 * tolerance * np.abs(expected).max())


@cases(SELECTORS)
def test_selector_matches_its_formulas(dense, params, tolerance, route, fit):
    X, y = blobs(*SHAPES[route])
    selector, expected = fit(METHODS[dense.__name__](**params), X, y), dense(X, y, **params)
    assert_allclose(selector.scores_, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    assert selector.order_[0] == expected.argmax()


@pytest.mark.parametrize("params", [{}, {"sharpness": 1, "class_weight": None}])
def test_weighted_ridge_matches_refits_without_each_row(params, route, fit):
    X, y = blobs(*SHAPES[route], spread=0.6)
    y[:4] = 1
    new = blobs(5, X.shape[1], seed=1)[0]
    found = fit(METHODS["ridge"](**params), X, y).transform(new)
    assert_allclose(found, ridge.ridge_outputs(X, y, new, **params), atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_elastic_net_ranks_as_features_enter_the_convex_problem(n_classes, route, fit):
    X, y = blobs(*SHAPES[route], n_classes)
    found = fit(METHODS["elasticnet"](l1_ratio=0.7), X, y).scores_
    entered = np.zeros(X.shape[1], dtype=bool)
    for share in np.geomspace(1, 0.1, 13)[1:5]:
        entered |= ridge.elastic_net_members(X, y, share, 0.7)
        assert ((found > share) == entered).all()
    assert 0 < entered.sum() < X.shape[1]


def test_udfs_matches_its_formulas(route, fit):
    X, y = blobs(*SHAPES[route])
    params = {"n_clusters": 3, "max_iter": 2, "tol": 0}
    found = fit(METHODS["udfs"](**params), X, y).scores_
    assert_allclose(found, scores.udfs(X, y, **params), atol=1e-6)
    assert (found**2).sum() == pytest.approx(3)


def test_sparse_l1lda_matches_its_formulas(route, fit):
    X, y = blobs(*SHAPES[route])
    W = fit(METHODS["l1lda"](n_components=2, delta=0.5), X, y).components_.T
    assert gap(W, subclass.l1lda(X, y, 2, delta=0.5)) < 1e-5


def test_low_rank_score_matches_its_formulas(route, fit):
    X, y = blobs(*SHAPES[route], spread=3)
    weight = 0.1 if route == "tall" else 0.2  # low enough for some rows to be outliers
    selector = fit(LowRankScore(error_weight=weight), X, y)
    basis, n_rounds = scores.low_rank_basis(X, weight)
    assert (selector.rank_, selector.n_iter_) == (basis.shape[1], n_rounds)
    assert 1 < selector.rank_ < min(X.shape)
    assert_allclose(selector.scores_, scores.lowrank(X, y, weight), rtol=1e-8)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(
    ("estimator", "dense", "params"),
    [
        (LDA, fisher.lda, {}),
        (SFLFDA, fisher.sflfda, {}),
        (SFLFDA, fisher.sflfda, {"scale_from": "all"}),
    ],
)
def test_partly_labelled_and_fuzzy_fits_match(estimator, dense, params, soft, route, fit):
    X, y = blobs(*SHAPES[route])
    U, known = fisher.one_hot(y), np.arange(len(y)) % 4 > 0
    if soft:
        U = 0.6 * U + 0.4 * np.random.default_rng(0).dirichlet(np.ones(3), len(y))
    given = {"memberships": U} if soft else {"y": y}
    W = fit(estimator(**params), X, labelled=known, **given).components_.T
    assert gap(W, dense(X, y, 2, U=U * known[:, None], **params)) < 1e-6


def test_rssdaie_keeps_to_the_literal_solver_for_a_hundred_iterations(route):
    X, y = blobs(*SHAPES[route])
    fitted = RSSDAIE(n_components=3, tol=0).fit(X, y)
    sub = subclass.subclasses(X, y, 3)
    within, between = subclass.scatters(X, y, sub, 3)
    W, objective = subclass.admm(X, within - 1e-4 * between, 3, 1e-4, 1e-4, "pca", 100)
    assert (fitted.subclass_labels_ == sub).all()
    assert gap(fitted.components_.T, W) < 1e-6
    assert_allclose(fitted.history_["objective"], objective, rtol=1e-8)
    assert (fitted.n_iter_, fitted.converged_) == (100, False)


def test_udfs_keeps_to_its_formulas_to_the_end(route):
    X, y = blobs(*SHAPES[route])
    params = {"n_clusters": 3, "max_iter": 30, "tol": 0}
    assert_allclose(
        METHODS["udfs"](**params).fit(X).scores_, scores.udfs(X, y, **params), atol=1e-6
    )


def test_mcfs_follows_the_path_through_columns_that_leave():
    X, y = blobs(31, 200)
    params = {"n_clusters": 4, "n_features_to_select": 28, "n_neighbors": 15}
    assert_allclose(
        METHODS["mcfs"](**params).fit(X).scores_, scores.mcfs(X, y, **params), atol=1e-8
    )
