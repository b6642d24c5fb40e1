"""Halving, and a time budget."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dimred_dask import Study, load_model, progress, search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.commands.search import budget
from dimred_dask.commands.search import run as searching
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.trials import FoldResult, Trial
from dimred_dask.methods.graph.dagda import DAGDA
from dimred_dask.methods.subclass import admm
from dimred_dask.metrics.accuracy import ACCURACY
from dimred_dask.progress import TimeLeft
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.nearest import NearestCentroid
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.registry import points
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.selection import rounds
from dimred_dask.validation.selection.halving import Halving
from dimred_dask.validation.splits import make_splits
from tests.samples import blobs

X, Y = blobs(90, 10, spread=0.6)
GRID = {"n_neighbors": [1, 2, 3, 5], "t": [0.25, 1.0, 4.0], "reg": [0.01, 0.1, 1.0, 10.0]}
STUDY = {
    "methods": {"dagda": GRID | {"n_components": [1, 2]}, "lda": {"reg": [0.1, 1.0]}},
    "classifiers": ["centroid"],
    "validation": {"outer": 2},
}

pytestmark = pytest.mark.usefixtures("no_report")


def inner_rows(run):
    return pd.read_csv(run / "results.csv").dropna(subset="inner_fold").fillna({"outer_fold": -1})


def test_halving_keeps_each_nests_own_leaders(tmp_path):
    summary = search(X, labels=Y, out=tmp_path, strategy="halving", **STUDY)
    rows = inner_rows(tmp_path)
    assert len(rows[rows.method == "lda"]) == 2 * 9
    assert len(rows) < 2 * len(list(product(*GRID.values()))) * 9 / 2.5
    solve = ["param_n_neighbors", "param_t", "param_reg"]
    for _, nest in rows[rows.method == "dagda"].groupby("outer_fold"):
        first, second, third = (nest[nest.inner_fold == k].groupby(solve).score for k in range(3))
        leads, kept = first.max(), second.max().index
        assert leads[kept].min() >= leads.drop(kept).max()
        assert len(leads) > len(kept) > len(third) == 3
    assert summary["design"]["strategy"] == "halving"


def test_halving_starts_tall_data_on_fewer_rows(tmp_path, monkeypatch):
    seen, run = set(), Trial.run
    monkeypatch.setattr(rounds, "_FIRST_ROWS", (10, 80))
    monkeypatch.setattr(
        Trial, "run", lambda *args: seen.add((len(args[2].train), len(args[3]))) or run(*args)
    )
    tall, y = blobs(4000, 3)
    folds, grid = {"holdout": 0.5, "inner": 1}, {"reg": np.geomspace(0.01, 10, 20).tolist()}
    settings = {"methods": {"lda": grid}, "classifiers": ["centroid"], "validation": folds}
    search(tall, labels=y, out=tmp_path, strategy="halving", **settings)
    most = {size: max(count for n, count in seen if n == size) for size, _ in sorted(seen)}
    assert min(most) <= 80
    assert (most[min(most)], most[max(size for size in most if size < 1100)]) == (20, 3)


def test_halving_climbs_to_the_best_of_a_large_grid_in_few_trials(monkeypatch):
    """On a smooth hill of scores over 1,000 points."""
    axis = np.geomspace(0.01, 100, 10).tolist()
    top = np.log([axis[7], axis[2], axis[4]])
    everyone = [
        Candidate("dagda", point, (Reducer(DAGDA, point),), NearestCentroid(ClassifierOptions()))
        for point in points({"t": axis, "sigma": axis, "reg": axis})
    ]

    def hill(trial, samples, fold, candidates):
        for candidate in candidates:
            height = -np.sum((np.log(list(candidate.params.values())) - top) ** 2)
            yield candidate.key, FoldResult(height)

    monkeypatch.setattr(Trial, "run", hill)
    samples = Samples(as_matrix(X), Classes.numbered(Y))
    engine = Engine(samples, Trial(ACCURACY))
    nest = make_splits(samples, Validation()).final
    best = Halving(ACCURACY).rank(engine, [nest], {"": everyone}, "")["", nest][0]
    assert np.log(list(best.params.values())) == pytest.approx(top)
    assert engine.n_computed < 3000 / 30


def test_halving_solves_only_its_finalists_in_full(tmp_path, monkeypatch):
    limits, solve = [], admm.solve
    monkeypatch.setattr(admm, "solve", lambda *args: limits.append(args[2]) or solve(*args))
    grid = {"lambda1": [1e-3, 0.01, 0.1, 1.0, 10.0], "lambda2": [1e-4, 1e-3], "max_iter": 15}
    settings = STUDY | {"methods": {"rssdaie": grid}}
    summary = search(X, labels=Y, out=tmp_path, strategy="halving", **settings)
    assert limits.count(10) > limits.count(15) > 0
    assert summary["best"]["params"]["max_iter"] == 15
    assert load_model(tmp_path).diagnostics["n_iter"] > 10


@pytest.mark.parametrize("strategy", ["full", "halving"])
@pytest.mark.parametrize("seconds", [1e-3, 400])
def test_a_budget_ends_with_a_whole_run_that_its_study_repeats(
    seconds, strategy, tmp_path, monkeypatch
):
    """On a clock by which every fit takes a second."""
    fits, run = [], Trial.run

    def timed(*args):
        for key, fold_result in run(*args):
            fits.append(key)
            yield key, budget.replace(fold_result, seconds=1.0)

    clock = SimpleNamespace(monotonic=lambda: float(len(fits)))
    for module in (budget, searching):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(Trial, "run", timed)
    first, again = tmp_path / "first", tmp_path / "again"
    summary = search(X, labels=Y, out=first, time_budget=seconds, strategy=strategy, **STUDY)
    if seconds > 1:
        assert len(fits) <= seconds
    if seconds > 1 and strategy == "full":
        assert len(fits) > 0.8 * seconds
    if strategy == "full":
        assert any("The time budget allowed" in note for note in summary["notes"])
        assert set(inner_rows(first).groupby(["method", "params"]).size()) == {9}
    assert len(load_model(first).predict(X)) == len(X)
    repeated = search(Study.from_toml(first / "study.toml", out=again))
    assert Study.from_toml(first / "study.toml").time_budget is None
    assert (repeated["estimate"], repeated["best"]) == (summary["estimate"], summary["best"])


def test_an_ample_budget_changes_no_score(tmp_path):
    settings = STUDY | {"methods": {"lda": {"reg": [0.1, 1.0]}, "pca": {}, "none": {}}}
    plain = search(X, labels=Y, out=tmp_path / "a", **settings)
    timed = search(X, labels=Y, out=tmp_path / "b", time_budget="1h", **settings)
    assert (timed["methods"], timed["notes"]) == (plain["methods"], plain["notes"])


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("10m", 600), ("1.5 Hours", 5400), ("1h 30min", 5400)]
)
def test_budgets_as_people_type_them(text, seconds):
    assert Study(data="-", time_budget=text).time_budget == seconds


@pytest.mark.parametrize("text", ["soon", "-5m", "0", "1h30", "10 miles", "1:30"])
def test_other_budgets_are_refused(text):
    with pytest.raises(ValueError, match=r"time.budget"):
        Study(data="-", time_budget=text)


def test_time_left_goes_by_the_pace_of_new_work(monkeypatch):
    left, times = TimeLeft(), iter([0, 60, 70])
    # Not `time.monotonic` itself, which the cluster's threads read too.
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(times)))
    assert left.sentence("folds", 500, 1000, 0.5) == "folds: 500 of 1,000"
    assert left.sentence("folds", 510, 1000, 0.6) == "folds: 510 of 1,000, about 4 minutes left"
    assert left.sentence("folds", 10, 50, 0.2) == "folds: 10 of 50"
