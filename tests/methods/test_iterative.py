"""The iterative route, against dense linear algebra and against the exact route."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dimred_dask import (
    CSPCA,
    ISPCA,
    LDA,
    METHODS,
    PCA,
    SFLFDA,
    DimredWarning,
    InputError,
    LowRankScore,
    WeightedRidge,
)
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels import lanczos, shifted_systems
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.scatter_product import ScatterProduct
from dimred_dask.methods.core import base, routing
from dimred_dask.methods.core.base import Projector
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.linear import elastic_net, ridge
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Linear
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from tests.samples import blobs, counts, gap, stored

COUNTS, TYPES = counts(600, 300)
LOGS = COUNTS.log1p()
DENSE = LOGS.toarray()
PROJECTORS = [name for name, method in METHODS.items() if issubclass(method, Projector)]


def forms(folder):
    wide = stored(DENSE[:200], folder / "wide", 70)
    return {"sparse": LOGS, "dense": DENSE, "rows": stored(DENSE, folder, 130), "columns": wide}


@pytest.mark.parametrize("single", [True, False])
@pytest.mark.parametrize("form", ["sparse", "dense", "rows", "columns"])
def test_the_product_is_that_of_the_centred_scatter(form, single, tmp_path):
    X = forms(tmp_path)[form]
    factors, V = np.linspace(0, 2, 300), np.random.default_rng(0).normal(size=(300, 21))
    rows = DENSE[: X.shape[0]]
    centred = (rows - rows.mean(axis=0)) * factors
    with dask.config.set({"dimred.block-bytes": 20_000}):
        view = as_matrix(X).minus(rows.mean(axis=0), factors)
        found = ScatterProduct(view, np.sum(centred**2), single=single)(V)
    expected = centred.T @ centred @ V
    assert_allclose(found, expected, atol=(1e-5 if single else 1e-12) * np.abs(expected).max())


@pytest.mark.parametrize(("origin", "copied"), [(1, False), (1e4, True)])
def test_float32_data_is_multiplied_where_it_stands_unless_centring_would_cancel(origin, copied):
    X, V = (DENSE + origin).astype(np.float32), np.random.default_rng(0).normal(size=(300, 5))
    mean = X.mean(axis=0, dtype=np.float64)
    product = ScatterProduct(as_matrix(X).minus(mean), np.sum((X - mean) ** 2))
    expected = (X - mean).T @ (X - mean) @ V
    assert_allclose(product(V), expected, atol=1e-5 * np.abs(expected).max())
    assert np.shares_memory(product._blocks[0], X) != copied


@pytest.mark.parametrize("form", ["sparse", "dense", "rows", "columns"])
def test_axes_hold_the_variance_that_they_claim(form, tmp_path):
    X = forms(tmp_path)[form]
    centred = DENSE[: X.shape[0]] - DENSE[: X.shape[0]].mean(axis=0)
    true = np.linalg.svd(centred, compute_uv=False)[:10] ** 2
    fit = PCA(n_components=10, solver="iterative").fit(X)
    V, claim = fit.components_.T, fit.approximation_["axes"]
    values = np.sum((centred @ V) ** 2, axis=0)
    assert_allclose(V.T @ V, np.eye(10), atol=1e-10)
    assert_allclose(fit.explained_variance_, values / (len(centred) - 1), rtol=1e-5)
    assert 0.999 < values.sum() / true.sum() < 1 + 1e-12
    assert claim["variance_share"] == pytest.approx(values.sum() / np.sum(centred**2), rel=1e-5)
    residuals = np.linalg.norm(centred.T @ (centred @ V) - V * values, axis=0) / values
    assert claim["residual"] == pytest.approx(residuals.max(), abs=1e-5)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("spoilt", ["far from zero", "one huge feature", "tiny", "vast"])
def test_awkward_scales_lose_no_axis(spoilt, kind):
    X = DENSE.copy()
    X[:, 0] = X[:, 0] + 1e7 if spoilt == "far from zero" else X[:, 0]
    X[:, 1] = 1e4 * TYPES if spoilt == "one huge feature" else X[:, 1]
    X *= {"tiny": 1e-30, "vast": 1e30}.get(spoilt, 1)
    exact, found = (PCA(n_components=5, solver=s).fit(kind(X)) for s in ("exact", "iterative"))
    assert_allclose(found.explained_variance_, exact.explained_variance_, rtol=0.02)


def test_a_rank_below_the_block_ends_cleanly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 250))
    assert gap(PCA(solver="iterative").fit(X).components_.T, PCA().fit(X).components_.T) < 1e-8
    with pytest.raises(InputError, match="at most 3 direction"):
        PCA(n_components=4, solver="iterative").fit(X)


@pytest.mark.parametrize("reg", [0.01, 1.0, np.inf])
@pytest.mark.parametrize("n_rows", [600, 200])
def test_lda_solves_the_exact_problem(n_rows, reg):
    X, y = LOGS[:n_rows], TYPES[:n_rows]
    exact, found = (LDA(reg=reg, solver=s).fit(X, y) for s in ("exact", "iterative"))
    assert_allclose(found.eigenvalues_, exact.eigenvalues_, rtol=5e-3)
    assert gap(found.components_.T, exact.components_.T) < 0.01
    assert found.approximation_["solve"]["residual"] < 1e-4
    assert exact.approximation_ is None


@pytest.mark.parametrize("form", ["sparse", "dense", "rows", "columns"])
@pytest.mark.parametrize("restarts", [False, True])
def test_ridge_solves_the_dense_formulas_at_its_penalties(form, restarts, tmp_path, monkeypatch):
    monkeypatch.setattr(shifted_systems, "BASIS_BYTES", 0 if restarts else 2**28)
    X = forms(tmp_path)[form]
    y = TYPES[: X.shape[0]]
    rows = DENSE[: len(y)]
    found = WeightedRidge(solver="iterative").fit(X, y)
    shares = 1 / (4 * np.bincount(y)[y])
    centred = rows - shares @ rows
    members = []
    weights = ridge._feature_weights(column_moments(as_matrix(rows), y), 4)
    for w, penalty in zip(weights, found.penalties_, strict=True):
        scatter = (centred * w).T * shares @ (centred * w)
        system = scatter + penalty * scatter.trace() / len(y) * np.eye(300)
        members.append(
            w[:, None] * np.linalg.solve(system, (centred * w).T * shares @ np.eye(4)[y])
        )
    expected = np.mean(members, axis=0)
    outputs = centred @ expected
    assert np.linalg.norm(centred @ found.components_.T - outputs) < 0.01 * np.linalg.norm(outputs)
    exact = WeightedRidge(solver="exact").fit(X, y)
    assert np.abs(np.log10(found.penalties_ / exact.penalties_))[:2].max() < 0.6
    assert np.mean(found.predict(DENSE) == exact.predict(DENSE)) > 0.97


@pytest.mark.parametrize(
    ("method", "size", "solver"),
    [
        (WeightedRidge, Size(16_000, 5000, 12, 0.06), "iterative"),
        (LDA, Size(16_000, 5000, 12, 0.06), "iterative"),
        (WeightedRidge, Size(2000, 20_000, 33), None),
        (SFLFDA, Size(16_000, 5000, 12, 0.06), None),
    ],
)
def test_a_fit_takes_the_cheaper_route_only_to_the_same_model(method, size, solver, monkeypatch):
    monkeypatch.setattr(routing, "lack_of_room", lambda *_, **__: "")
    assert routing.Routing(streamed=False).settings(method(), size).get("solver") == solver


def test_the_linear_classifier_needs_no_dense_copy():
    with dask.config.set({"dimred.block-bytes": 20_000}):
        samples = Samples(as_matrix(LOGS), Classes.numbered(TYPES))
        exact, found = (
            Linear(ClassifierOptions(), iterates).fit(samples) for iterates in (False, True)
        )
        assert np.linalg.norm(found.weights - exact.weights) < 0.05 * np.linalg.norm(exact.weights)
        assert_allclose(found.predict(samples).probabilities, found.label(DENSE).probabilities)
    assert found.details()["approximation"]["solve"]["converged"]


def test_lda_takes_class_shares_and_refuses_no_ridge():
    shares = 0.8 * np.eye(4)[TYPES] + 0.05
    exact, found = (LDA(solver=s).fit(LOGS, memberships=shares) for s in ("exact", "iterative"))
    assert gap(found.components_.T, exact.components_.T) < 0.01
    with pytest.raises(InputError, match="reg=0 needs the exact solver"):
        LDA(reg=0, solver="iterative").fit(LOGS, TYPES)


def test_a_solver_that_runs_out_of_passes_warns(monkeypatch):
    monkeypatch.setattr(lanczos, "MAX_PASSES", 2)
    with pytest.warns(DimredWarning, match="stopped at its limit.*2 Lanczos passes"):
        assert not LDA(solver="iterative").fit(LOGS, TYPES).approximation_["solve"]["converged"]


@pytest.mark.filterwarnings("ignore::dimred_dask.DimredWarning")
@pytest.mark.parametrize("name", sorted({*PROJECTORS} - {"pca", "lda", "sflfda", "ridge", "pls"}))
def test_a_projection_is_its_exact_self_on_the_axes_and_class_means(name, monkeypatch):
    monkeypatch.setattr(base, "N_AXES", 10)
    X, y = blobs(150, 40, spread=0.5)
    centred, method = X - X.mean(axis=0), METHODS[name]
    basis = np.linalg.svd(centred, full_matrices=False)[2][:10]
    if method._supervised:
        means = np.array([centred[y == k].mean(axis=0) for k in range(2)])
        basis = np.linalg.qr(np.vstack([basis, means]).T)[0].T
    found = method(solver="iterative").fit(X, y)
    assert found.approximation_["span"]["n_directions"] == len(basis)
    assert_allclose(found.components_ @ basis.T @ basis, found.components_, atol=1e-4)
    if name not in ("ridge", "rssdaie", "rslda"):  # These depend on how the span is turned.
        inner = method().fit(centred @ basis.T, y)
        assert gap(found.transform(X), inner.transform(centred @ basis.T)) < 1e-2


def test_sflfda_keeps_the_whole_datas_mean_variance():
    # With beta = 1 the denominator is v I alone, so w' w = 1 / v.
    found = SFLFDA(beta=1, solver="iterative").fit(LOGS, TYPES)
    variances = DENSE.var(axis=0)
    assert_allclose(np.sum(found.components_**2, axis=1), 1 / variances[variances > 0].mean())


def test_unsupervised_projections_never_read_the_labels():
    a, b = (METHODS["lpp"](solver="iterative").fit(LOGS, y) for y in (TYPES, TYPES[::-1]))
    assert_array_equal(a.components_, b.components_)


def test_sparse_pca_on_all_its_axes_is_exact():
    X = blobs(80, 12)[0]
    exact, found = (CSPCA(solver=s, max_iter=30, tol=0).fit(X) for s in ("exact", "iterative"))
    assert found.alpha_max_ == pytest.approx(exact.alpha_max_)
    assert_allclose(found.scores_, exact.scores_, atol=2e-3)


def test_ispca_on_a_third_of_its_axes_chooses_much_the_same():
    exact, found = (ISPCA(solver=s, max_iter=5).fit(LOGS) for s in ("exact", "iterative"))
    assert np.mean(found.get_support()[exact.get_support()]) > 0.9
    assert found.approximation_.keys() == {"axes", "model"}


@pytest.mark.parametrize("form", ["sparse", "dense", "rows", "columns"])
def test_the_low_rank_score_is_its_formula_on_the_leading_vectors(form, tmp_path):
    X, rng = forms(tmp_path)[form], np.random.default_rng(0)
    rows = (rng.poisson(0.1, (50, 300)) * 1.0)[rng.integers(50, size=X.shape[0])]
    rows *= rng.uniform(1, 2, (len(rows), 1))  # rank 50
    X = sparse.csr_array(rows) if form == "sparse" else rows
    X = stored(rows, tmp_path, 70) if form in ("rows", "columns") else X
    U = np.linalg.svd(rows, full_matrices=False)[0][:, :50]
    C = np.abs(U @ U.T) / np.linalg.norm(U, axis=1)[:, None]
    C *= 1 / np.sqrt(len(rows)) <= C
    varying = np.flatnonzero(rows.std(axis=0) > 0)[:20]
    expected = [np.sum(C * np.subtract.outer(f, f) ** 2) / 2 / f.var() for f in rows.T[varying]]
    with dask.config.set({"dimred.block-bytes": 20_000}):
        found = LowRankScore(solver="iterative", n_sampled_rows=600).fit(X)
    assert_allclose(-found.scores_[varying], np.array(expected) / len(rows), rtol=1e-4)


def test_auto_is_exact_while_there_is_room(monkeypatch):
    assert PCA(n_components=3).fit(LOGS).approximation_ is None
    monkeypatch.setattr(routing, "lack_of_room", lambda size, streamed: "no room")
    fit = PCA(n_components=3).fit(LOGS)
    assert (fit.solver, list(fit.approximation_)) == ("auto", ["axes"])


def test_the_elastic_net_of_many_classes_needs_no_square_of_all_their_features(monkeypatch):
    whole = METHODS["elasticnet"](n_screened=20).fit(LOGS, TYPES)
    monkeypatch.setattr(elastic_net, "_SHARED_COLUMNS", 35)
    apart = METHODS["elasticnet"](n_screened=20).fit(LOGS, TYPES)
    assert_allclose(apart.scores_, whole.scores_, atol=1e-8)
