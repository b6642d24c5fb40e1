"""What the mathematics promises, and what a user is told when a setting is degenerate."""

import cvxpy
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dimred_dask import (
    CSPCA,
    DAGDA,
    LDA,
    MCFS,
    METHODS,
    PCA,
    RSSDAIE,
    SDA,
    SFLFDA,
    SPCA,
    SSDA,
    DimredWarning,
    FisherScore,
    InputError,
    LowRankScore,
    VarianceScore,
)
from tests.dense import scores, subclass
from tests.dense.graph import total
from tests.samples import blobs, gap


def crossed_modes(seed, n_samples=200):
    """Two classes with equal means: one at +-4 on axis 0, the other on axis 1."""
    X = np.random.default_rng(seed).normal(size=(n_samples, 10))
    rows = np.arange(n_samples)
    X[rows, rows % 2] += np.where(rows % 4 < 2, 4, -4)
    return X, rows % 2


@pytest.mark.parametrize(
    ("estimator", "low", "high"),
    [
        (RSSDAIE(n_components=2, max_subclasses=2), 0.97, 1),
        (SSDA(n_components=2, max_subclasses=2), 0.97, 1),
        (SDA(n_components=2), 0.97, 1),
        (LDA(), 0, 0.85),
    ],
)
def test_subclass_methods_separate_what_lda_cannot(estimator, low, high):
    pipeline = make_pipeline(estimator, KNeighborsClassifier(1)).fit(*crossed_modes(0))
    assert low <= pipeline.score(*crossed_modes(1, 2000)) <= high


def test_a_big_class_is_split_from_a_sample_about_as_tightly():
    X, y = crossed_modes(0, 1600)

    def spread(sub):
        return sum(np.trace(total(X[(y == c) & (sub == j)])) for c in (0, 1) for j in (0, 1))

    with pytest.warns(DimredWarning, match="approximate.*100 sampled rows"):
        sampled = RSSDAIE(max_subclasses=2, max_ward_rows=100, max_iter=1).fit(X, y)
    assert sampled.subclasses_sampled_
    assert spread(sampled.subclass_labels_) < 1.02 * spread(subclass.subclasses(X, y, 2))


def test_rssdaie_stops_when_it_has_converged_and_scales_as_its_model_does():
    X, y = blobs(400, 6)
    plain = RSSDAIE(n_components=3).fit(X, y)
    scaled = RSSDAIE(n_components=3, lambda1=9e-4, lambda2=3e-4).fit(3 * X, y)
    assert plain.converged_
    assert len(plain.history_) == plain.n_iter_ < 100
    assert gap(scaled.components_.T, plain.components_.T) < 1e-3


def test_lda_without_a_ridge_spans_scikit_learns_subspace():
    X, y = blobs(120, 7, 4)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).scalings_[:, :3]
    assert subspace_angles(LDA(reg=0).fit(X, y).components_.T, theirs).max() < 1e-8


def test_sflfda_at_beta_one_is_pca_and_ignores_masked_labels():
    X, y = blobs(60, 5)
    known = np.arange(60) % 3 > 0
    W = SFLFDA(beta=1, scaling="orthonormal").fit(X, y).components_
    assert_allclose(W, PCA(n_components=2).fit(X).components_, atol=1e-8)
    masked = SFLFDA().fit(X, np.where(known, y, 9), labelled=known)
    assert_array_equal(masked.components_, SFLFDA().fit(X, np.where(known, y, None)).components_)


@pytest.mark.parametrize("name", ["lda", "dagda", "sflfda", "rssdaie"])
def test_minus_one_is_a_class_like_any_other(name):
    X, y = blobs(45, 4)
    fits = [METHODS[name]().fit(X, labels).components_ for labels in (y - 1, y + 1)]
    assert_array_equal(*fits)


@pytest.mark.parametrize("shape", [(8, 14), (14, 8)])
def test_cspca_reaches_a_convex_solvers_optimum_and_never_rises(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X -= X.mean(axis=0)
    W = cvxpy.Variable((shape[1], shape[1]))
    loss, rows = (cvxpy.sum(cvxpy.norm(A, axis=1)) for A in (X - X @ W, W))
    optimum = cvxpy.Problem(cvxpy.Minimize(loss + 2 * rows + cvxpy.normNuc(W))).solve("CLARABEL")
    objective = CSPCA(alpha=2.0, beta=1.0, max_iter=2000, tol=1e-8).fit(X).history_["objective"]
    assert objective[-1] == pytest.approx(optimum, rel=1e-3)
    assert (np.diff(objective) <= 1e-9 * objective[:-1]).all()


def test_sampled_low_rank_scores_are_close_and_say_so():
    X = blobs(1500, 8, spread=2)[0]
    with pytest.warns(DimredWarning, match="estimated from 300 of 1,500 rows"):
        sampled = LowRankScore(error_weight=1.6, n_sampled_rows=300).fit(X)
    assert_allclose(sampled.scores_, scores.lowrank(X, None, 1.6), rtol=0.05)


def test_selectors_keep_names_and_read_a_float_as_a_share():
    X, y = blobs(30, 10)
    frame = pd.DataFrame(X, columns=list("abcdefghij")).assign(j=y)
    assert FisherScore(n_features_to_select=1).fit(frame, y).get_feature_names_out() == ["j"]
    assert FisherScore().fit(frame, y).scores_[-1] == np.inf
    assert FisherScore(n_features_to_select=1.0).fit(X, y).transform(X).shape[1] == 10
    assert FisherScore(n_features_to_select=0.25).fit(X, y).transform(X).shape[1] == 3


TALL, WIDE = blobs(80, 6), blobs(20, 60)


@pytest.mark.parametrize(
    ("estimator", "data", "advice"),
    [
        (SPCA(alpha=1e6), WIDE, "alpha_max is .* Lower alpha"),
        (CSPCA(alpha=1e-3, beta=1e-3), TALL, "near 1. Raise alpha"),
        (VarianceScore(), (TALL[0] / TALL[0].std(axis=0), None), "after standardising"),
        (MCFS(n_clusters=1, n_features_to_select=40), WIDE, "Only 18 features have a score"),
        (DAGDA(reg=0, n_components=1), WIDE, "equal eigenvalues.*raise reg"),
    ],
)
def test_a_degenerate_setting_warns_and_names_the_parameter(estimator, data, advice):
    with pytest.warns(DimredWarning) as caught:
        estimator.fit(*data)
    assert pd.Series([str(warning.message) for warning in caught]).str.contains(advice).any()


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (LowRankScore(error_weight=1e3), WIDE, "no two samples are linked. Lower error_weight"),
        (LDA(reg=0), WIDE, "singular.*Raise reg"),
        (LDA(n_components=5), TALL, "n_components=5, but 3 classes give at most 2"),
        (LDA(), (TALL[0], np.zeros(80)), "1 class"),
        (LDA(), (TALL[0], TALL[1][:70]), "70 labels for 80 samples"),
        (PCA(), (np.ones((5, 3)), None), "every feature is constant"),
        (RSSDAIE(between_weight=0.06), TALL, "between_weight=0.06.*0.05.*0.1"),
        (RSSDAIE(lambda1=0), TALL, "lambda1=0, but it must be a number above 0"),
        (FisherScore(n_features_to_select=7), TALL, "has 6 feature"),
    ],
)
def test_an_impossible_setting_is_refused_with_the_numbers(estimator, data, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*data)


def test_memberships_must_sum_to_one():
    shares = np.eye(3)[TALL[1]]
    shares[4] = 0.5, 0.3, 0
    with pytest.raises(InputError, match=r"Row 4 .* sums to 0\.8"):
        SFLFDA().fit(TALL[0], memberships=shares)
