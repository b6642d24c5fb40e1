import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedGroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from dimred_dask import DAGDA, LDA, MCFS, PCA, RSSDAIE, SFLFDA, FisherScore, GridSearch, InputError
from tests.samples import blobs, stored

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")

X, CODES = blobs(75, 14, spread=0.5)
Y = np.array(["b", "a", "-1"])[CODES]
WIDTHS = {"a__n_components": [1, 4, 2]}


@pytest.mark.parametrize(
    ("steps", "grid"),
    [
        ([DAGDA()], WIDTHS | {"a__t": [0.25, 4], "a__n_neighbors": [1, 9]}),
        ([SFLFDA()], WIDTHS | {"a__scaling": ["weighted", "orthonormal"]}),
        ([RSSDAIE(max_iter=5)], WIDTHS | {"a__max_subclasses": [2, 3]}),
        ([MCFS()], {"a__n_features_to_select": [6, 2, 1, 1.0]}),
        ([PCA(), LDA()], {"a__n_components": [3, 9], "b__n_components": [1, 2]}),
        (
            [StandardScaler(), SelectKBest(), LDA()],
            {"b__k": [3, 9], "a": [StandardScaler(), "passthrough"]},
        ),
        ([FisherScore(), PCA()], [{"a__n_features_to_select": [1, 1.0, 5]}, {"b": [LDA(), None]}]),
    ],
)
@pytest.mark.slow
def test_shared_stages_give_the_scores_of_separate_fits(steps, grid):
    named = list(zip("abc", steps, strict=False))
    ours = GridSearch(Pipeline(named), grid, cv=3).fit(X, Y)
    peer = Pipeline([*named, ("nearest", KNeighborsClassifier(1))])
    theirs = GridSearchCV(peer, grid, cv=3, scoring="balanced_accuracy").fit(X, Y)
    for key in ("split0_test_score", "mean_test_score", "std_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    assert (ours.best_params_, ours.best_score_) == (
        theirs.best_params_,
        pytest.approx(theirs.best_score_),
    )
    assert_array_equal(ours.predict(X + 0.5), theirs.predict(X + 0.5))
    assert ours.score(X + 0.5, Y) == pytest.approx(theirs.score(X + 0.5, Y))


def test_groups_a_borrowed_classifier_and_a_store_on_the_cluster(client, tmp_path):
    groups, grid = np.arange(75) // 3, {"n_components": [2, 5]}
    ours = GridSearch(PCA(), grid, cv=3, classifier=SVC()).fit(
        stored(X, tmp_path), Y, groups=groups
    )
    peer, splitter = Pipeline([("a", PCA()), ("b", SVC())]), StratifiedGroupKFold(3)
    theirs = GridSearchCV(
        peer, {"a__n_components": [2, 5]}, cv=splitter, scoring="balanced_accuracy"
    )
    theirs.fit(X, Y, groups=groups)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_masked_labels_are_neither_learnt_nor_scored():
    known = np.arange(75) % 3 > 0
    searches = [
        GridSearch(SFLFDA(), {"beta": [0.01, 0.5]}).fit(X, labels, labelled=known)
        for labels in (Y, np.where(known, Y, "a"))
    ]
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in searches))
    assert_array_equal(*(search.predict(X) for search in searches))


def test_a_failed_point_ranks_last_and_all_failing_is_an_error():
    results = GridSearch(PCA(), {"n_components": [99, 3]}).fit(X, Y).cv_results_
    assert results["rank_test_score"].tolist() == [2, 1]
    assert "n_components=99" in results["message"][0]
    with pytest.raises(InputError, match="Every grid point failed"):
        GridSearch(PCA(), {"n_components": [99]}).fit(X, Y)
    with pytest.raises(InputError, match="Did you mean 'n_components'"):
        GridSearch(PCA(), {"components": [2]}).fit(X, Y)


@parametrize_with_checks(
    [
        GridSearch(PCA(), {"n_components": [1, 2]}, cv=2),
        GridSearch(
            Pipeline([("a", StandardScaler()), ("b", LDA())]), {}, cv=2, classifier="logistic"
        ),
    ]
)
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_cross_validation_knows_it_for_a_classifier():
    search = GridSearch(LDA(), {"reg": [0.1, 1]}, cv=3)
    assert cross_val_score(search, *load_iris(return_X_y=True), cv=3).mean() > 0.9


def test_unlabelled_rows_reach_no_supervised_step_however_deep():
    known = np.arange(75) % 3 > 0
    union = FeatureUnion([("best", SelectKBest(k=3)), ("pca", PCA(n_components=2))])
    found = GridSearch(union, {"best__k": [2, 3]}).fit(X, np.where(known, Y, None))
    alone = GridSearch(union, {"best__k": [2, 3]}).fit(X[known], Y[known])
    assert_allclose(found.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])
    assert_allclose(found.transform(X), alone.transform(X))


@pytest.mark.parametrize("scaler", [MaxAbsScaler(), StandardScaler()])
def test_sparse_input_gives_what_dense_input_gives(scaler):
    pipeline, grid = Pipeline([("a", scaler), ("b", PCA())]), {"b__n_components": [2, 6]}
    dense, thin = (GridSearch(pipeline, grid).fit(form(X), Y) for form in (np.array, csr_array))
    assert_allclose(thin.cv_results_["mean_test_score"], dense.cv_results_["mean_test_score"])
    assert_array_equal(thin.predict(csr_array(X)), dense.predict(X))


def test_a_column_transformer_finds_its_columns_by_name_even_text_ones():
    frame = pd.DataFrame(X).add_prefix("g").assign(sex=np.array(["f", "m"])[np.arange(75) % 2])
    columns = ColumnTransformer(
        [("a", StandardScaler(), ["g1", "g5", "g9"]), ("b", OneHotEncoder(), ["sex"])]
    )
    steps, grid = [("columns", columns), ("pca", PCA())], {"pca__n_components": [1, 3]}
    ours = GridSearch(Pipeline(steps), grid).fit(frame, Y)
    peer = Pipeline([*steps, ("nearest", KNeighborsClassifier(1))])
    theirs = GridSearchCV(peer, grid, scoring="balanced_accuracy").fit(frame, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(ours.predict(frame), theirs.predict(frame))


def test_auc_over_folds_of_one_sample_is_pooled():
    data, y = blobs(20, 3, 2, spread=30)
    found = GridSearch(PCA(), {}, cv=LeaveOneOut(), scoring="roc_auc", classifier="logistic").fit(
        data, y
    )
    assert found.best_score_ == 1
    assert np.isnan(found.cv_results_["split0_test_score"]).all()
