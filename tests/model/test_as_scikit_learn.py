"""A saved model as a fitted scikit-learn classifier."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

from dimred_dask import InputError, WeightedRidge, fit
from tests.samples import blobs

RNG = np.random.default_rng(0)
Y = np.arange(80) % 2
X = RNG.normal(size=(80, 6))
X[:, 2] += 2 * Y
X *= [1, 10, 100, 1, 0.1, 5]
FRAME = pd.DataFrame(X).add_prefix("g")


@pytest.fixture
def model(tmp_path):
    return fit(FRAME, "lda", labels=Y, classifier="linear", out=tmp_path / "model")


def test_it_has_classes_a_score_and_a_short_repr(model):
    assert is_classifier(model)
    assert model.classes_.tolist() == ["0", "1"]
    assert model.score(FRAME, Y) == np.mean(model.predict(FRAME) == Y.astype(str)) > 0.75
    assert repr(model) == "Model(method='lda', n_features=6, classes=['0', '1'])"
    with pytest.raises(InputError, match="None of the labels"):
        model.score(FRAME, Y + 7)


def test_permutation_importance_finds_the_feature_that_matters(model):
    found = permutation_importance(model, FRAME, Y, n_repeats=2, random_state=0)
    assert found.importances_mean.argmax() == 2


def test_cross_validation_cannot_score_it_on_its_own_training_samples(model):
    with pytest.raises(InputError, match="cannot be fitted again"):
        cross_val_score(model, FRAME, Y, error_score="raise")


@pytest.mark.parametrize(
    ("method", "preprocess"),
    [("ridge", None), ("fisher+lda", None), ("pca", ["log1p", "top_variance:4", "standardize"])],
)
def test_the_coefficients_give_the_log_odds(method, preprocess, tmp_path):
    values = X - X.min(axis=0)
    params = {"n_features_to_select": 3} if "fisher" in method else {}
    settings = {"params": params, "preprocess": preprocess, "out": tmp_path / "model"}
    model = fit(values, method, labels=Y, classifier="linear", **settings)
    shares = model.predict_proba(values)
    log_odds = np.log(shares[:, 1] / shares[:, 0])
    linear = (np.log1p(values) if preprocess else values) @ model.coef_[0]
    assert_allclose(log_odds - log_odds.mean(), linear - linear.mean(), atol=1e-6)


def test_a_model_that_is_not_linear_has_no_coefficients(tmp_path):
    assert not hasattr(fit(X, "lda", labels=Y, classifier="knn", out=tmp_path / "model"), "coef_")


def test_it_annotates_an_anndata_by_its_genes_names(model):
    cells = anndata.AnnData(FRAME.iloc[:, ::-1].rename(index=str))
    assert model.annotate(cells) is cells
    assert_array_equal(cells.obs["dimred_predicted"], model.predict(FRAME))
    assert_allclose(cells.obs["dimred_probability_1"], model.predict_proba(FRAME)[:, 1])
    assert_allclose(cells.obsm["X_dimred"], model.transform(FRAME))


def test_weighted_ridge_predicts_the_labels_that_it_was_given():
    values, codes = blobs(60, 6, spread=3)
    labels = np.array(["x", "b", "m"], dtype=object)[codes]
    ridge = WeightedRidge().fit(values, np.where(np.arange(60) < 5, None, labels))
    assert ridge.classes_.tolist() == ["b", "m", "x"]
    assert ridge.score(values, labels) > 0.9
