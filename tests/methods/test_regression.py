"""The methods that take a continuous outcome."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, enet_path

from dimred_dask import PLS, CorrelationScore, ElasticNetSelector, WeightedRidge
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.targets.continuous import Continuous
from tests.dense import ridge

shapes = pytest.mark.parametrize("shape", [(60, 8), (24, 50)])


def measured(n_samples, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, n_features))
    return X, 7 + X[:, :3] @ [2, -1, 0.5] + rng.normal(size=n_samples)


def fitted_ridge(X, y, **params):
    with TrainingSet(Matrix.holding(X), Continuous.of(y)) as data:
        return WeightedRidge(**params)._result(data)


@shapes
def test_the_ridge_matches_refits_without_each_row(shape):
    X, y = measured(*shape)
    found = fitted_ridge(X, y).apply(Matrix.holding(X[:5] + 1)).read()[:, 0]
    assert_allclose(found, ridge.regression_outputs(X, y, X[:5] + 1), atol=1e-6)


def test_the_iterative_ridge_is_the_same_model():
    X, y = measured(600, 200)
    exact, iterative = (fitted_ridge(X, y, solver=solver) for solver in ("exact", "iterative"))
    assert_allclose(iterative.components, exact.components, atol=2e-3)


@shapes
def test_pls_predicts_as_scikit_learns_does(shape):
    X, y = measured(*shape)
    scores = PLS(n_components=3).fit_transform(X, y)
    expected = PLSRegression(3, scale=False).fit(X, y).predict(X)
    assert_allclose(LinearRegression().fit(scores, y).predict(scores), expected)


@shapes
def test_correlation_skips_unlabelled_rows(shape):
    X, y = measured(*shape)
    found = CorrelationScore().fit(X, np.r_[np.nan, y[1:]]).scores_
    assert_allclose(found, ridge.correlation(X[1:], y[1:]))


@shapes
def test_the_elastic_net_ranks_as_features_enter_in_any_unit(shape):
    X, y = measured(*shape)
    found = ElasticNetSelector().fit(X, 1000 * y).scores_
    centred, target = X - X.mean(0), (y - y.mean()) / y.std() / 2
    share = np.geomspace(1, 0.1, 13)[5]
    alpha = share * np.abs(centred.T @ target).max() / len(y) / 0.5
    entered = enet_path(centred, target, l1_ratio=0.5, alphas=[alpha])[1][:, 0] != 0
    assert 1 < entered.sum() < X.shape[1]
    assert ((found > share) == entered).all()
