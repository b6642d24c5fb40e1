"""The designs that real studies use, and what the verdict says of each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from dimred_dask import InputError, load_model, search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.commands.search.defaults import with_suitable_design
from dimred_dask.commands.search.methods_paragraph import methods_paragraph
from dimred_dask.commands.search.verdict import search_verdict
from dimred_dask.settings.study import Study
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.splits import k_parts
from tests.samples import blobs

X, Y = blobs(60, 6, spread=0.7)
SIDE = np.where(np.arange(60) % 4 == 0, "Test", "train")
PLAIN = {"methods": ["none"], "preprocess": []}


def said(summary):
    return " ".join(search_verdict(summary))


@pytest.mark.parametrize(
    ("column", "condition"), [(SIDE, "side=test"), (SIDE == "Test", "SIDE = 1")]
)
def test_a_fixed_test_set_is_the_only_one_and_no_model_sees_it(column, condition, run, tmp_path):
    column = column if column.dtype.kind == "U" else column.astype(float)
    summary = run(X, Y, {"side": column}, validation={"test_where": condition}, **PLAIN)
    train, test = SIDE == "train", SIDE == "Test"
    guesses = KNeighborsClassifier(1).fit(X[train], Y[train]).predict(X[test])
    score = pytest.approx(balanced_accuracy_score(Y[test], guesses))
    assert summary["n_features"] == 6
    fold = {"repeat": 0, "fold": 0, "score": score, "n_train": 45, "n_test": 15}
    assert summary["by_fold"] == [fold | {"method": "none", "classifier": "1nn"}]
    assert summary["estimate"]["score"] == score
    assert (load_model(tmp_path / "run").predict(X[test]) == guesses.astype(str)).all()
    assert f"Trained on 45 samples, it scores {summary['estimate']['score']:.1%}" in said(summary)
    assert f"a fixed test set, the samples with {condition}" in methods_paragraph(summary, 1)
    assert summary["fits"]["reused"] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation": {"test_where": "side=tset"}}, "Choose from 'Test', 'train'"),
        ({"validation": {"test_where": "sied=test"}}, "Unknown column 'sied'"),
        ({"validation": {"test_where": "side"}}, "must read COLUMN=VALUE"),
        ({"validation": {"test_where": "all=x"}}, "none to train on"),
        ({"validation": {"test_where": "side=test", "holdout": 0.2}}, "Keep one"),
        ({"validation": {"test_where": "side=test"}, "group_column": "who"}, "splits the group"),
        ({"validation": {"train_per_class": 20}}, r"needs 21 samples in each class"),
        ({"validation": {"train_per_class": 2}, "fold_column": "side"}, "Keep one"),
    ],
)
def test_a_design_that_cannot_be_is_refused(settings, message, run):
    with pytest.raises(ValueError, match=message):
        run(X, Y, {"side": SIDE, "all": "x", "who": [f"p{i // 2}" for i in range(60)]}, **settings)


def test_a_fold_column_of_train_and_test_points_to_the_fixed_split(run):
    summary = run(X, Y, {"side": SIDE}, fold_column="side")
    assert [fold["n_test"] for fold in summary["by_fold"]] == [15, 45]
    assert "--test-where COLUMN=Test" in summary["notes"][0]
    assert "By fold, the scores are Test:" in said(summary)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_so_many_of_each_class_train_and_each_repeat_draws_afresh(count, run, tmp_path):
    methods = {"pca": {"n_components": [1, 2]}}
    summary = run(X, Y, methods=methods, validation={"train_per_class": count, "repeats": 3})
    tested = pd.read_csv(tmp_path / "run" / "predictions.csv").groupby("repeat")
    assert all(part["label"].value_counts().tolist() == [20 - count] * 3 for _, part in tested)
    assert len({tuple(part["sample"]) for _, part in tested}) == 3
    assert {fold["n_train"] for fold in summary["by_fold"]} == {3 * count}
    assert f"Trained on {3 * count} samples" in said(summary)
    assert any("a weak guide" in note for note in summary["notes"]) == (count == 2)
    assert f"{count} random training samples of each class" in methods_paragraph(summary, 2)


def test_a_large_hold_out_says_its_real_share_and_whom_its_figure_is_for(run):
    summary = run(*blobs(40, 6, 4), validation={"holdout": 0.9})
    assert "Holding out 80% of the samples, not 90%" in " ".join(summary["notes"])
    assert "Trained on 8 samples" in said(summary)
    assert "Expect" not in said(summary)


def test_a_method_that_clearly_loses_on_outer_folds_is_no_tie(shared_data, tmp_path):
    methods, validation = ["lda", "pca", "none"], {"holdout": 0.9}
    settings = {"methods": methods, "validation": validation, "classifiers": "logistic,knn"}
    summary = search(shared_data / "ORL.mat", out=tmp_path, **settings)
    assert summary["best"]["method"] == "lda"
    assert summary["methods"]["pca"]["versus_lda"]["high"] < 0
    assert "pca" not in {tie["method"] for tie in summary["ties"]}


def test_groups_are_shown_when_the_pooled_score_leaves_their_range(run):
    """Each site gets its one common class right, and its two rare ones wrong."""
    site = np.repeat(np.arange(3), 12)
    y = (site + np.tile([0] * 10 + [1, 2], 3)) % 3
    data = np.eye(3)[site] * 5 + np.random.default_rng(0).random((36, 3)) * 1e-3
    data = np.vstack([data, data + 1e-4])
    columns = {"site": [f"s{n}" for n in (*site, *(site + 3))]}
    summary = run(
        data, np.tile(y, 2), columns, group_column="site", methods=["none"], classifiers=["knn"]
    )
    assert summary["by_group"] == pytest.approx({f"s{n}": 1 / 3 for n in range(6)})
    assert summary["estimate"]["score"] == pytest.approx(10 / 12)
    assert "s5: 33.3%. The pooled figure lies outside their range" in said(summary)


def test_auc_is_pooled_where_a_fold_holds_one_class(run, tmp_path):
    data, y = blobs(24, 3, 2, spread=30)
    settings = {"fold_column": "patient", "scoring": "roc_auc", "classifiers": ["logistic"]}
    summary = run(data, y, {"patient": np.arange(24) // 2}, **settings)
    assert summary["estimate"]["score"] == 1
    assert {fold["score"] for fold in summary["by_fold"]} == {None}
    assert "pooled" in " ".join(summary["notes"])
    summary = run(*blobs(24, 3, 2, spread=0.4), {"patient": np.arange(24) // 2}, **settings)
    table = pd.read_csv(tmp_path / "run" / "predictions.csv")
    assert_allclose(summary["estimate"]["score"], roc_auc_score(y, table["probability_1"]))


@pytest.mark.parametrize(
    ("folds", "message"), [(np.arange(24) // 2, "one class"), (np.arange(24) % 12, "one sample of")]
)
@pytest.mark.parametrize("scoring", ["kmeans_accuracy", "kmeans_nmi"])
def test_k_means_is_refused_on_folds_where_it_cannot_be_wrong(scoring, folds, message, run):
    with pytest.raises(InputError, match=f"12 of 12 test fold.* hold only {message}"):
        run(*blobs(24, 3, 2, spread=0), {"fold": folds}, fold_column="fold", scoring=scoring)


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        (np.arange(60) * 7 % 41 + 20, None, "41 different numbers, from 20 to 60"),
        ([f"s{n}" for n in range(60)], None, "a label of its own"),
        (Y, np.arange(60) % 2, "only 2 group"),
        (Y, Y, "the label is the same as the group"),
    ],
)
def test_labels_that_cannot_be_validated_get_their_real_cause(labels, groups, message, run):
    grouped = {} if groups is None else {"columns": {"who": groups}, "group_column": "who"}
    with pytest.raises(InputError, match=message):
        run(X, labels, **grouped)


def test_a_last_fit_that_fails_falls_to_the_runner_up(run, monkeypatch):
    fit = Reducer.fit

    def failing_on_all_rows(step, train):
        if step.name == "LDA" and train.shape[0] == 60:
            raise np.linalg.LinAlgError("no convergence")
        return fit(step, train)

    monkeypatch.setattr(Reducer, "fit", failing_on_all_rows)
    summary = run(*blobs(60, 6, spread=3), methods={"lda": {"reg": 1}, "pca": {"n_components": 1}})
    assert summary["best"]["method"] == "pca"
    assert "of lda, failed in the last fit: no convergence" in " ".join(summary["notes"])


@pytest.mark.parametrize(
    ("shape", "rarest", "design"),
    [
        ((16_000, 5000), 1000, {"holdout": 0.2, "inner": 1}),
        ((1_000_000, 30), 1000 * 100, {"holdout": 0.2, "inner": 1}),
        ((20_000, 5000), 20, {"outer": 3, "inner": 1}),
        ((2000, 20_000), 600, {}),
        ((8000, 30), 3000, {}),
    ],
)
def test_many_samples_get_fewer_folds(shape, rarest, design):
    y = np.where(np.arange(shape[0]) < rarest, 0, 1 + np.arange(shape[0]) % 4)
    samples = Samples(as_matrix(sparse.csr_array(shape)), Classes.numbered(y))
    study, _ = with_suitable_design(Study(data="-"), samples)
    assert study.validation == Validation(**design)


def test_thousands_of_groups_are_dealt_whole_into_even_folds():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(3000), rng.integers(1, 9, 3000))
    y = rng.choice(3, 3000, p=[0.7, 0.28, 0.02])[groups]
    samples = Samples(
        as_matrix(np.zeros((len(y), 1))), Classes.numbered(y), columns={"group": groups}
    )
    parts = k_parts(samples, np.ones(len(y), dtype=bool), 5, seed=0)
    assert sum(len(np.unique(groups[rows])) for rows in parts) == 3000
    counts = np.array([np.bincount(y[rows]) for rows in parts])
    assert np.abs(counts - counts.mean(axis=0)).max() <= 8


@pytest.mark.slow
def test_very_many_classes_keep_the_run_folder_small(tmp_path):
    X, y = blobs(2400, 20, n_classes=600, spread=2)
    result = search(X, labels=y, methods=["lda"], classifiers=["linear"], out=tmp_path)
    table = result.predictions
    assert table.shape[1] < 30
    is_right = table["label"] == table["predicted"]
    assert is_right.equals(table["label_probability"] == table["predicted_probability"])
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 2.5 * 8 * 2400 * 600
    assert (tmp_path / "figures" / "roc.svg").exists()
