"""What a search computes, writes and remembers."""

import json
from importlib.metadata import version

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dimred_dask import LDA, METHODS, FisherScore, InputError, Study, load_model, search
from dimred_dask.commands.search import plan, scatter, views
from dimred_dask.engine import engine, memory
from dimred_dask.methods.core import stages
from dimred_dask.metrics.ranking import ROC_AUC
from dimred_dask.progress import watching
from dimred_dask.storage import fingerprints
from dimred_dask.storage.lock import locked
from dimred_dask.storage.paths import locate
from dimred_dask.targets.classes import Classes, ClassPrediction
from tests.samples import blobs, small_blocks

X, Y = blobs(60, 12, spread=0.6)
SMALL = {"outer": 2, "inner": 2}
GRID = {"pca": {"n_components": [2, 5]}, "rssdaie": {"n_components": 3, "max_iter": 3}, "none": {}}


@pytest.fixture
def table(tmp_path):
    return lambda name, run="run": pd.read_csv(tmp_path / run / f"{name}.csv")


def timeless(results):
    return results.drop(columns="seconds")


def test_predictions_and_model_equal_a_plain_pipeline(run, table, tmp_path):
    methods = {"fisher+lda": {"fisher__n_features_to_select": 6, "lda__reg": 1.0}}
    summary, predictions = run(X, Y, methods=methods), table("predictions")
    steps = StandardScaler(), FisherScore(n_features_to_select=6), LDA(reg=1.0)
    pipeline = make_pipeline(*steps, KNeighborsClassifier(1))
    assert predictions["sample"].tolist() == list(range(60))
    for _, part in predictions.groupby("fold"):
        train = predictions.index.difference(part.index)
        assert (pipeline.fit(X[train], Y[train]).predict(X[part.index]) == part["predicted"]).all()
    score = balanced_accuracy_score(Y, predictions["predicted"])
    assert summary["estimate"]["low"] < summary["estimate"]["score"] == pytest.approx(score)
    new = blobs(30, 12, seed=1)[0]
    assert (
        load_model(tmp_path / "run").predict(new) == pipeline.fit(X, Y).predict(new).astype(str)
    ).all()
    assert json.loads((tmp_path / "run" / "summary.json").read_text()) == summary


def test_each_outer_fold_uses_the_point_that_its_inner_folds_chose(run, table):
    summary, results = run(X, Y, methods={"pca": {"n_components": [1, 2, 4, 8]}}), table("results")
    inner = results[results["inner_fold"].notna()].fillna({"outer_fold": -1})
    means = inner.groupby(["outer_fold", "params"], sort=False)["score"].mean().round(12)
    chosen = [params for _, params in means.groupby("outer_fold", sort=False).idxmax()]
    assert results.loc[results["inner_fold"].isna(), "params"].tolist() == chosen[:5]
    assert summary["best"]["params"] == json.loads(chosen[5])
    assert summary["fits"] == {"computed": 4 * 18 + 5, "reused": 0, "failed": 0}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.slow
def test_every_method_searches_its_quick_grid_and_has_a_valid_paper_grid(name, run):
    summary = run(*blobs(60, 8, spread=6), methods=[name], validation={"holdout": 0.5, "inner": 1})
    assert summary["fits"]["failed"] == 0
    assert summary["estimate"]["score"] > 0.75  # Guessing gets 23 of 30 once in a million times.
    size = plan.Size(100, 1024, 5)
    assert Study(data="-", methods={name: plan.default_grid([name], "paper", size)}).methods[name]


def test_a_fold_computes_each_shared_stage_once(run, monkeypatch):
    calls = []
    for name in ("gram_matrix", "screen_by_gram"):
        real = getattr(stages, name)
        monkeypatch.setattr(stages, name, lambda *a, f=real: calls.append(f.__name__) or f(*a))
    monkeypatch.setattr(engine, "_TASK_SECONDS", (1e9, 1e9))
    for module in (views, scatter):  # A report's own fits of an outer fold are not counted.
        monkeypatch.setattr(module, "_QUICK_SECONDS", 0)
    methods = {
        name: {"n_neighbors": [3, 5], "n_components": [1, 2]} for name in ("dagda", "lpp", "sflfda")
    }
    run(*blobs(30, 50), methods=methods | {"pca": {}, "lda": {}}, validation=SMALL)
    n_training_sets = 2 * 2 + 2 + 2 + 1 + 2  # inner, last inner, outer, the model and its twins
    assert calls.count("gram_matrix") == n_training_sets
    assert calls.count("screen_by_gram") == n_training_sets


def test_a_rerun_costs_nothing_and_a_wider_grid_only_its_new_points(run, table, tmp_path):
    first = run(X, Y, methods={"pca": {"n_components": [2, 3]}})
    before, again = table("results"), run(X, Y, methods={"pca": {"n_components": [2, 3]}})
    assert again["fits"] == {"computed": 0, "reused": first["fits"]["computed"], "failed": 0}
    assert table("results").equals(before)
    wider = run(X, Y, methods={"pca": {"n_components": [2, 3, 6]}})
    assert 18 <= wider["fits"]["computed"] <= 18 + 5
    run(X, Y, methods={"pca": {"n_components": [2, 3, 6]}}, out=tmp_path / "fresh")
    assert timeless(table("results")).equals(timeless(table("results", "fresh")))


def test_one_changed_value_or_label_reuses_nothing(run):
    changed, relabelled = X.copy(), Y.copy()
    changed[17, 3] += 1e-6
    relabelled[0] = 1
    run(X, Y)
    assert run(changed, Y)["fits"]["reused"] == run(X, relabelled)["fits"]["reused"] == 0


def test_another_score_costs_no_inner_fit(run):
    settings = {"methods": {"pca": {"n_components": [2, 3]}}, "classifiers": ["logistic"]}
    run(X, Y, **settings)
    assert run(X, Y, scoring="roc_auc", **settings)["fits"]["computed"] <= 5


@pytest.mark.parametrize("package", ["dimred-dask", "numpy", "scipy", "scikit-learn"])
@pytest.mark.slow
def test_another_version_of_any_package_reuses_nothing(package, run, monkeypatch):
    run(X, Y)
    newer = fingerprints.versions() | {package: version(package) + "x"}
    assert newer.keys() == fingerprints.versions().keys()
    monkeypatch.setattr(fingerprints, "versions", lambda: newer)
    assert run(X, Y)["fits"]["reused"] == 0


def test_an_interrupted_search_resumes_to_the_same_table(run, table, tmp_path):
    def interrupt(label, done, total, share):
        if label == "inner folds" and done > total / 2:
            raise KeyboardInterrupt

    run(X, Y, methods=GRID, out=tmp_path / "whole")
    with watching(interrupt), pytest.raises(KeyboardInterrupt):
        run(X, Y, methods=GRID)
    with pytest.raises(InputError, match="unfinished"):
        load_model(tmp_path / "run")
    fits = run(X, Y, methods=GRID)["fits"]
    assert min(fits["reused"], fits["computed"]) > 30
    assert timeless(table("results")).equals(timeless(table("results", "whole")))


@pytest.mark.parametrize("route", ["held", "read by each task", "spread"])
def test_a_cluster_gives_the_table_of_one_process(
    route, run, table, tmp_path, request, monkeypatch
):
    streamed = route != "held"
    settings = {"methods": GRID | {"fisher+lda": {"n_features_to_select": 4}}, "validation": SMALL}
    run(X, Y, out=tmp_path / "alone", **settings)
    request.getfixturevalue("client")
    monkeypatch.setattr(memory, "_MAX_LOADED_BYTES", 0 if streamed else 2**30)
    monkeypatch.setattr(memory, "_LONGEST_STREAMING_TASK", 0 if route == "spread" else 120)
    with dask.config.set(small_blocks(X, 11) if streamed else {}):
        run(X, Y, **settings)
    assert timeless(table("results")).equals(timeless(table("results", "alone")))
    assert table("predictions").equals(table("predictions", "alone"))
    assert not list(tmp_path.glob("run/work/**/scratch"))


def test_an_impossible_point_fails_with_its_reason_and_never_wins(run, table):
    summary = run(X, Y, methods={"pca": {"n_components": [500, 5]}, "lda": {"n_components": 9}})
    failed = table("results").query("status == 'failed'")
    assert len(failed) == summary["fits"]["failed"] == 2 * 18
    assert failed["message"].str.contains("n_components=(?:500|9), but").all()
    assert summary["best"]["params"] == {"n_components": 5}
    assert summary["methods"]["lda"]["score"] is None
    with pytest.raises(InputError, match=r"Every grid point failed.*n_components=500"):
        run(X, Y, methods={"pca": {"n_components": 500}})


def test_a_folder_in_use_or_not_ours_is_refused_untouched(run, tmp_path):
    run(X, Y)
    with locked(locate(tmp_path / "run")), pytest.raises(InputError, match="Another run is using"):
        run(X, Y)
    before = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match="not a dimred run folder"):
        run(X, Y, out=tmp_path)
    assert sorted(tmp_path.iterdir()) == before


def test_the_written_study_repeats_the_run(run, table, tmp_path):
    methods = {
        "rssdaie": {},
        "dagda": {"reg": [0.1, "inf"], "n_components": [None]},
        "variance": {},
    }
    run(X, Y, methods=methods, validation=SMALL)
    search(Study.from_toml(tmp_path / "run" / "study.toml", out=tmp_path / "again"))
    assert timeless(table("results")).equals(timeless(table("results", "again")))


def test_features_are_ranked_by_name_through_earlier_selections(run, table):
    data = blobs(60, 40, 2, spread=0)[0]
    labels = np.arange(60) % 2
    data[:, 33] += 9 * labels
    methods = {"fisher+lda": {"n_features_to_select": 2}, "rssdaie": {"n_components": 1}}
    run(data, labels, methods=methods, preprocess=["top_variance:20", "standardize"])
    for _, features in table("features").groupby("method"):
        assert features["rank"].tolist() == list(range(1, 21))
        assert features.iloc[0][["feature", "frequency"]].tolist() == ["g33", 1.0]
        assert features["score"].is_monotonic_decreasing
    assert table("features").query("method == 'fisher+lda'")["frequency"].sum() == pytest.approx(2)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "kmeans_accuracy", "kmeans_nmi"])
@pytest.mark.slow
def test_other_scorings_find_clear_classes(scoring, run):
    summary = run(
        *blobs(90, 6, spread=4),
        scoring=scoring,
        classifiers=None,
        methods=["pca", "none"],
        validation=SMALL,
    )
    assert summary["estimate"]["score"] > 0.9
    assert summary["chance"] < 0.55


def test_our_auc_equals_scikit_learns():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), 60).round(1)
    expected = np.mean([roc_auc_score(label == Y, probabilities[:, label]) for label in range(3)])
    assert_allclose(ROC_AUC(Classes.numbered(Y), ClassPrediction(Y, probabilities)), expected)


def test_unlabelled_rows_train_but_are_never_scored(run, table, tmp_path):
    labels = np.where(np.arange(60) % 4 == 0, "", (Y - 1).astype(str))
    summary = run(X, labels, methods={"sflfda": {"beta": 0.5}, "dagda": {"n_neighbors": 3}})
    assert (summary["n_unlabelled"], list(summary["classes"])) == (15, ["-1", "0", "1"])
    assert table("predictions")["sample"].tolist() == np.flatnonzero(labels != "").tolist()
    assert summary["fits"]["failed"] == 0
    standardize = load_model(tmp_path / "run")._steps[0]
    assert_allclose(standardize.means, X.mean(axis=0))


def test_memberships_reach_the_fuzzy_methods(run, tmp_path):
    shares = 0.7 * np.eye(3)[Y] + 0.3 * np.random.default_rng(0).dirichlet(np.ones(3), 60)
    pd.DataFrame(shares, columns=list("abc")).to_csv(tmp_path / "shares.csv", index=False)
    run(X, None, memberships=tmp_path / "shares.csv", preprocess=[])
    expected = LDA().fit(X, memberships=shares).transform(X)
    assert_allclose(load_model(tmp_path / "run").transform(X), expected, atol=1e-9)


def test_a_default_method_that_would_take_too_long_is_left_out_and_named(run, monkeypatch):
    monkeypatch.setattr(plan, "_AFFORDABLE_SECONDS", 0)
    monkeypatch.setattr(plan, "_AFFORDABLE_TIMES_LDA", 3)
    summary = run(X, Y, methods={}, validation=SMALL)
    assert "lda" in summary["methods"]
    assert "lowrank" not in summary["methods"]
    assert any(note.startswith("lowrank is left out: it would take") for note in summary["notes"])
    budgeted = run(X, Y, methods={}, validation=SMALL, time_budget="1h")
    assert "lowrank" in budgeted["methods"]
