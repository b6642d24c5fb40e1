"""A long search: its first model, and the methods that stop early."""

import re

import numpy as np
import pandas as pd
import pytest

from dimred_dask import InputError, Study, load_model, search
from dimred_dask.commands.search import findings, first_model, plan
from dimred_dask.commands.search.first_model import FIRST_MODEL
from dimred_dask.engine import tasks
from dimred_dask.validation.selection import racing, rounds
from tests.samples import blobs

X, Y = blobs(1500, 30, spread=0.45)
METHODS = {
    "ridge": {},
    "random": {"n_features_to_select": [1, 2, 3, 4]},
    "pca": {"n_components": 1},
}
STUDY = {"methods": METHODS, "classifiers": ["linear"], "outer": 3}


@pytest.fixture(autouse=True)
def as_if_long(monkeypatch):
    monkeypatch.setattr(plan, "LONG_SECONDS", 0)
    monkeypatch.setattr(rounds, "_FIRST_ROWS", (100, 100))


def test_beaten_methods_stop_and_keep_the_scores_of_a_full_search(tmp_path):
    full = search(X, labels=Y, out=tmp_path / "full", **STUDY)
    raced = search(X, labels=Y, out=tmp_path / "raced", strategy="racing", **STUDY)
    assert full["design"]["strategy"] == "full"
    assert raced["fits"]["computed"] < full["fits"]["computed"]
    assert raced["estimate"] == full["estimate"]
    for name in ("ridge", "pca"):
        assert raced["methods"][name]["score"] == full["methods"][name]["score"]
    assert raced["methods"]["ridge"]["stopped"] is None
    assert raced["methods"]["pca"]["stopped"]["n_folds"] == 0
    assert raced["methods"]["random"]["stopped"]["n_folds"] == 1
    page = (tmp_path / "raced" / "report.html").read_text()
    assert re.search(r"at \d+ samples", page)
    assert "after 1 inner fold" in page
    results = pd.read_csv(tmp_path / "raced" / "results.csv")
    assert results.query("method == 'pca' and inner_fold >= 0")["subsample"].max() <= 100
    assert len(results) == raced["fits"]["computed"]


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(("telling_rows", "last_fold"), [(300, 0), (2000, 2)])
def test_a_ruinous_setting_of_the_default_method_stops_if_enough_samples_show_it(
    telling_rows, last_fold, tmp_path, monkeypatch
):
    monkeypatch.setattr(racing, "_TELLING_ROWS", telling_rows)
    methods = {"fisher": {"n_features_to_select": [1, 29, 30]}, "pca": {"n_components": 1}}
    study = STUDY | {"methods": methods, "incumbent": "fisher", "labels": Y}
    full = search(X, out=tmp_path / "full", **study)
    raced = search(X, out=tmp_path / "raced", strategy="racing", **study)
    assert raced["estimate"] == full["estimate"]
    results = pd.read_csv(tmp_path / "raced" / "results.csv").query("method == 'fisher'")
    last_folds = results.groupby("param_n_features_to_select")["inner_fold"].max()
    assert last_folds.to_dict() == {1: last_fold, 29: 2, 30: 2}


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(("telling_rows", "n_folds"), [(300, 1), (2000, None)])
def test_a_beaten_default_method_stops_too_if_enough_samples_show_it(
    telling_rows, n_folds, tmp_path, monkeypatch
):
    monkeypatch.setattr(racing, "_TELLING_ROWS", telling_rows)
    methods = {"ridge": {}, "fisher": {"n_features_to_select": [1, 2]}}
    study = STUDY | {"methods": methods, "incumbent": "fisher", "labels": Y}
    full = search(X, out=tmp_path / "full", **study)
    raced = search(X, out=tmp_path / "raced", strategy="racing", **study)
    assert raced["estimate"] == full["estimate"]
    assert raced["best"] == full["best"]
    assert (raced["methods"]["fisher"]["stopped"] or {}).get("n_folds") == n_folds


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("labels", "settings", "n_folds"),
    [
        (Y, {}, 1),
        (Y == 0, {}, 2),  # One fold has too few cases.
        (Y == 0, {"sensitivity": 0.9}, 3),
        (Y, {"groups": np.arange(len(Y)) // 10}, 3),
    ],
)
def test_a_lone_finisher_meets_only_the_folds_that_calibrate_it(
    labels, settings, n_folds, tmp_path, monkeypatch
):
    monkeypatch.setattr(racing, "_TELLING_ROWS", 300)
    methods = {"ridge": {}, "random": {"n_features_to_select": 1}}
    study = STUDY | {"methods": methods, "labels": labels, **settings}
    full = search(X, out=tmp_path / "full", **study)
    raced = search(X, out=tmp_path / "raced", strategy="racing", **study)
    results = pd.read_csv(tmp_path / "raced" / "results.csv").query("method == 'ridge'")
    met = results.groupby("outer_fold", dropna=False)["inner_fold"].nunique()
    assert met.tolist() == [n_folds, n_folds, n_folds, 3]
    assert raced["estimate"] == full["estimate"]
    assert np.array_equal(raced.model.predict_proba(X), full.model.predict_proba(X))


@pytest.mark.usefixtures("no_report")
def test_a_better_method_outlasts_the_race_and_wins(tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1500, 2))
    rings = np.linalg.norm(points, axis=1) > 1.2
    result = search(
        points, labels=rings, methods=["ridge", "none"], strategy="racing", out=tmp_path
    )
    assert result["methods"]["none"]["folds_won"] == 5
    assert result["methods"]["none"]["stopped"] is None


@pytest.mark.usefixtures("no_report")
def test_a_test_sample_informs_no_choice_of_its_fold(tmp_path, monkeypatch):
    monkeypatch.setattr(racing, "_AMPLE_ROWS", 0)
    is_test = np.arange(len(Y)) % 4 == 0

    def choices(name, values):
        frame = (
            pd.DataFrame(values).add_prefix("g").assign(label=Y, side=np.where(is_test, "b", "a"))
        )
        settings = {"methods": METHODS, "test_where": "side=b", "strategy": "racing"}
        methods = search(frame, out=tmp_path / name, **settings)["methods"]
        return {method: (entry["chosen"], entry["stopped"]) for method, entry in methods.items()}

    assert choices("first", X) == choices("second", np.where(is_test[:, None], X[:, ::-1], X))


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_the_default_comparison_races_and_a_cluster_changes_nothing(tmp_path, request):
    here = search(X[::3], labels=Y[::3], outer=2, out=tmp_path / "here")
    request.getfixturevalue("client")
    there = search(X[::3], labels=Y[::3], outer=2, out=tmp_path / "there")
    assert here["design"]["strategy"] == "racing"
    assert Study.from_toml(tmp_path / "here" / "study.toml").strategy == "racing"
    assert here["methods"] == there["methods"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("strategy", ["racing", "full"])
def test_idle_workers_start_on_tuned_methods_and_nothing_changes(
    strategy, tmp_path, request, monkeypatch
):
    study = STUDY | {"labels": Y, "strategy": strategy, "methods": METHODS | {"lda": {}}}
    here = search(X, out=tmp_path / "here", **study)
    started = []
    start = _then(findings._start_tuned_methods, lambda _, rankings: started.extend(rankings))
    monkeypatch.setattr(findings, "_start_tuned_methods", start)
    monkeypatch.setattr(tasks, "task_slots", lambda: 100)
    request.getfixturevalue("client")
    there = search(X, out=tmp_path / "there", **study)
    assert 0 < len(started) == len(set(started))
    assert (here["methods"], here["fits"]) == (there["methods"], there["fits"])


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_spare_workers_race_while_the_first_model_is_made(tmp_path, request, monkeypatch, caplog):
    study = STUDY | {"labels": Y, "strategy": "racing"}
    here = search(X, out=tmp_path / "here", **study)
    events = []
    begin = _then(findings.begin_with_a_model, lambda *_: events.append("went on"))
    monkeypatch.setattr(findings, "begin_with_a_model", begin)
    monkeypatch.setattr(first_model, "save_model", lambda *_: events.append("saved"))
    monkeypatch.setattr(first_model, "task_slots", lambda: 100)
    request.getfixturevalue("client")
    caplog.clear()
    there = search(X, out=tmp_path / "there", **study)
    assert events == ["went on", "saved"]
    assert f"ridge, which scores {here['methods']['ridge']['score']:.1%}" in caplog.text
    assert (here["methods"], here["fits"]) == (there["methods"], there["fits"])


@pytest.mark.usefixtures("no_report")
def test_a_first_model_is_saved_before_any_other_method_runs(tmp_path, monkeypatch, caplog):
    def stop(*_):
        raise KeyboardInterrupt

    whole = search(X, labels=Y, out=tmp_path / "whole", **STUDY)
    caplog.clear()
    monkeypatch.setattr(findings, "begin_with_a_model", _then(findings.begin_with_a_model, stop))
    with pytest.raises(KeyboardInterrupt):
        search(X, labels=Y, out=tmp_path / "run", **STUDY)
    assert f"ridge, which scores {whole['methods']['ridge']['score']:.1%}" in caplog.text
    assert set(pd.read_csv(tmp_path / "run/work/so-far/results.csv")["method"]) == {"ridge"}
    first = load_model(tmp_path / "run" / FIRST_MODEL)
    assert np.array_equal(first.predict_proba(X), whole.model.predict_proba(X))


def _then(first, second):
    return lambda *args: (first(*args), second(*args))


def test_a_race_needs_a_default_method(tmp_path):
    with pytest.raises(InputError, match="racing stops what cannot beat the default method"):
        search(X, labels=Y, methods=["pca", "lda"], strategy="racing", out=tmp_path)
