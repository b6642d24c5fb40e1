import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from dimred_dask import InputError, compare, search
from dimred_dask.commands.common.folder_result import FolderResult
from dimred_dask.commands.compare import rank_tests
from dimred_dask.commands.compare.wording import verdict_sentences
from dimred_dask.methods.core import training
from dimred_flows.cli import main
from tests.samples import blobs, write_table

METHODS = {"lda": {"reg": 0.1}, "pca": {"n_components": [1, 3]}, "none": {}}
HOSTILE = r"50%_a&b#\input{x}<i>.csv"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two data sets; the first at two sizes, and the larger with two amounts of noise."""
    folder, patch = tmp_path_factory.mktemp("runs"), pytest.MonkeyPatch()
    patch.setattr(FolderResult, "write_page", lambda result, folder: [])
    one = write_table(folder / "one.csv", *blobs(45, 8, spread=0.7))
    two = write_table(folder / HOSTILE, *blobs(48, 6, spread=0.7))
    for name, data, count, more in [
        ("a6", one, 6, {}),
        ("a3", one, 3, {}),
        ("n2", one, 6, {"corrupt": "noise:1:2"}),
        ("n1", one, 6, {"corrupt": "noise:1:1"}),
        ("b6", two, 6, {}),
        ("b6-more", two, 6, {"methods": {"fisher": {"n_features_to_select": 2}}}),
        ("auc", two, 6, {"scoring": "accuracy"}),
    ]:
        validation = {"train_per_class": count, "repeats": 3, "inner": 1}
        settings = {"methods": METHODS, "classifiers": ["1nn"], "validation": validation} | more
        search(data, out=folder / name, **settings)
    patch.undo()
    return folder


def test_the_table_has_each_runs_mean_spread_and_dimension(runs, tmp_path, capsys):
    names = [str(runs / name) for name in ("a6", "a3", "n2", "n1", "b6", "b6-more")]
    assert main(["compare", *names, "--out", str(tmp_path)]) == 0
    assert "too few to show" in " ".join(capsys.readouterr().out.split())
    table = pd.read_csv(tmp_path / "table.csv", index_col="method")
    said = pd.read_csv(runs / "a3" / "results.csv").query("inner_fold.isna() and method == 'lda'")
    assert table.at["lda", "one, 3 a class"] == pytest.approx(said["score"].mean())
    assert table.at["lda", "one, 3 a class sd"] == pytest.approx(said["score"].std())
    assert list(table.loc[["lda", "none"], "one, 3 a class dimensions"]) == [2, 8]
    assert table.at["lda", "one, 3 a class seconds"] > 0
    assert table.columns.get_loc("mean_rank") == 5  # Two runs of the same folds are one column.
    assert np.isnan(table.at["fisher", "mean_rank"])
    by_set = pd.concat([table.iloc[:3, :4].mean(axis=1), table.iloc[:3, 4]], axis=1)
    assert_allclose(table["mean_rank"][:3], stats.rankdata(-by_set.round(9), axis=0).mean(axis=1))
    assert set(pd.read_csv(tmp_path / "tests.csv")["n_sets"]) == {2}
    curves = json.loads((tmp_path / "summary.json").read_text())["curves"]
    assert [list(curve["points"].values()) for curve in curves] == [[3, 6], [0, 1, 2]]
    assert len(pd.read_csv(tmp_path / "figures" / "curve-2.csv")) == 9
    assert r"50\%\_a\&b\#\textbackslash{}input\{x\}" in (tmp_path / "table.tex").read_text()
    assert "<i>" not in (page := (tmp_path / "report.html").read_text())
    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text() == page


def test_what_cannot_be_compared_is_refused_by_name(runs, tmp_path):
    with pytest.raises(InputError, match="scored by balanced_accuracy"):
        compare([runs / "a6", runs / "auc"], out=tmp_path / "out")
    with pytest.raises(InputError, match="not a dimred run folder"):
        compare([runs / "a6", runs], out=tmp_path / "out")
    with pytest.raises(InputError, match="not a dimred comparison folder"):
        compare([runs / "a6"], out=runs / "a3")
    assert not (tmp_path / "out").exists()


def test_a_run_of_format_1_and_its_copy_are_one_data_set(tmp_path):
    old = next(Path(__file__).parents[1].glob("formats/v1/*/results.csv")).parent
    summary = compare([old, shutil.copytree(old, tmp_path / "copy")], out=tmp_path / "out")
    methods = json.loads((old / "summary.json").read_text())["methods"]
    assert (summary["n_sets"], summary["tests"]) == (1, [])
    assert len({column["name"] for column in summary["columns"]}) == 2
    for name, cell in summary["columns"][0]["cells"].items():
        assert (cell["score"], cell["fit_seconds"]) == (methods[name]["score"], None)


def test_the_tests_equal_their_definitions():
    scores = np.random.default_rng(0).normal(size=(3, 9)) + np.c_[[6, 2, 0]]
    friedman, *pairs = rank_tests.tests(pd.DataFrame(scores, list("abc")), None)
    ranks = stats.rankdata(scores, axis=0).mean(axis=1)
    assert friedman["p_value"] == pytest.approx(stats.chi2.sf(9 * ((ranks - 2) ** 2).sum(), 2))
    for pair in pairs:
        gaps = scores["abc".index(pair["method"])] - scores["abc".index(pair["other"])]
        sizes = stats.rankdata(np.abs(gaps))
        by_chance = np.abs(np.array(list(product([-1, 1], repeat=9))) @ sizes)
        assert pair["p_value"] == pytest.approx(np.mean(by_chance >= abs(np.sign(gaps) @ sizes)))
    assert_allclose(rank_tests.holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])
    summary = {
        "mean_ranks": {"a": 1, "b": 2.2, "c": 2.8},
        "n_sets": 9,
        "sets_needed": 7,
        "against": None,
    }
    assert "a beats 'b', 'c'." in verdict_sentences(summary | {"tests": pairs})[0]


@pytest.mark.parametrize("n_methods", [2, 3, 5])
def test_so_many_sets_are_just_enough(n_methods):
    def passes(n_sets):
        scores = pd.DataFrame(np.outer(range(n_methods), range(1, n_sets + 1)))
        return rank_tests.tests(scores, None)[-1]["p_holm"] < 0.05

    needed = rank_tests.sets_needed(n_methods * (n_methods - 1) // 2)
    assert (passes(needed - 1), passes(needed)) == (False, True)


def test_methods_that_always_tie_do_not_differ():
    assert {test["p_value"] for test in rank_tests.tests(pd.DataFrame(np.ones((3, 8))), None)} == {
        1
    }


def test_shared_work_counts_once_in_the_time_of_each_fit(monkeypatch):
    def work(seconds, *parts):
        clock.append(clock[-1] + seconds)
        return [part() for part in parts]

    def gram():
        return cache.get("gram", lambda: work(100))

    def axes():
        return cache.get("axes", lambda: work(10, gram))

    clock, cache = [0], training.StageCache()
    monkeypatch.setattr(training.time, "perf_counter", lambda: clock[-1])
    fits = [lambda: work(1, axes), lambda: work(2, axes, gram), lambda: work(3, gram)]
    assert [sum(cache.timing(fit)[1].values()) for fit in fits] == [111, 112, 103]
