"""The smallest panel, its table, and the figures of each class."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import auc, recall_score, roc_auc_score

from dimred_dask import load_model, search

Y = np.arange(80) % 2
X = np.random.default_rng(0).normal(size=(80, 300))
X[:, :3] += np.outer(Y, [3, 2.5, -2.5])
SELECTING = {"methods": ["lda", "fisher+lda", "random"], "classifiers": ["linear"]}


def test_the_smallest_panel_is_the_planted_one_with_its_means(run, tmp_path):
    summary = run(X, Y, prefer="smallest", **SELECTING)
    panel = pd.read_csv(tmp_path / "run/panel.csv", index_col="feature")
    assert summary["design"]["n_used"] == 3
    assert panel["higher_in"].to_dict() == {"g0": 1, "g1": 1, "g2": 0}
    assert panel["weight"].is_monotonic_decreasing
    assert panel["weight"].sum() == pytest.approx(1)
    assert (panel["frequency"] == 1).all()
    for code in (0, 1):
        assert_allclose(panel[f"mean_{code}"].sort_index(), X[code == Y, :3].mean(axis=0))
    three = pd.DataFrame(X[:, :3]).add_prefix("g")
    assert np.mean(load_model(tmp_path / "run").predict(three) == Y.astype(str)) > 0.95


def test_a_small_panel_must_be_as_good_as_the_best(run):
    spread = np.random.default_rng(1).normal(size=(80, 300)) + 0.4 * Y[:, None]
    assert run(spread, Y, prefer="smallest", **SELECTING)["design"]["n_used"] > 20


@pytest.mark.slow
def test_choosing_the_smallest_finds_nothing_in_noise(run):
    assert run(X[:, 3:], Y, prefer="smallest", **SELECTING)["estimate"]["low"] < 0.5


def test_a_model_of_all_features_lists_its_weightiest(run, tmp_path):
    run(X, Y, classifiers=["linear"])
    panel = pd.read_csv(tmp_path / "run/panel.csv")
    assert len(panel) == 100
    assert set(panel["feature"][:3]) == {"g0", "g1", "g2"}
    assert panel["frequency"].isna().all()


@pytest.mark.slow
def test_the_panel_has_the_files_descriptions_as_text_and_counts_per_million(tmp_path, no_report):
    counts = np.random.default_rng(0).poisson(50 * np.exp(X / 2) * np.linspace(1, 3, 80)[:, None])
    table = pd.DataFrame(counts.T).add_prefix("s").rename(index="g{}".format)
    table.insert(0, "description", [f"=gene {number}" for number in range(300)])
    table.rename_axis("gene").to_csv(tmp_path / "counts.tsv", sep="\t")
    pd.DataFrame({"sample": table.columns[1:], "label": Y}).to_csv(tmp_path / "s.csv", index=False)
    settings = {"prefer": "smallest", "preprocess": ["log_cpm"], "out": tmp_path / "run"}
    search(tmp_path / "counts.tsv", labels=tmp_path / "s.csv", **settings, **SELECTING)
    first = pd.read_csv(tmp_path / "run/panel.csv", index_col="feature").loc["g0"]
    assert first["description"] == "'=gene 0"
    assert first["mean_1"] == pytest.approx(
        (1e6 * counts[:, 0] / counts.sum(axis=1))[Y == 1].mean()
    )


def test_each_classs_figures_follow_from_the_held_out_predictions(run, tmp_path):
    summary = run(X[:, 2:30], Y, classifiers=["linear"])
    table, own = pd.read_csv(tmp_path / "run/predictions.csv"), summary["by_class"]["1"]
    figures = {
        "sensitivity": recall_score(Y, table["predicted"]),
        "specificity": recall_score(Y, table["predicted"], pos_label=0),
        "auc": np.mean(
            [roc_auc_score(f["label"], f["probability_1"]) for _, f in table.groupby("fold")]
        ),
    }
    assert {name: figure["score"] for name, figure in own.items()} == pytest.approx(figures)
    assert all(figure["low"] < figure["score"] < figure["high"] for figure in own.values())


def test_a_classifier_without_probabilities_has_no_auc(run):
    assert run(X[:, :9], Y, classifiers=["1nn"])["by_class"]["0"]["auc"] is None


@pytest.mark.slow
def test_the_curve_has_the_stated_area_where_only_some_folds_give_probabilities(tmp_path):
    settings = {"methods": ["none"], "classifiers": ["centroid", "logistic"]}
    summary = search(X[:, 2:30], labels=Y, out=tmp_path, **settings)
    assert 0 < pd.read_csv(tmp_path / "predictions.csv")["probability_1"].isna().mean() < 1
    curve = pd.read_csv(tmp_path / "figures/roc.csv")
    area = auc(curve["1 - specificity"], curve["sensitivity"])
    assert area == pytest.approx(summary["by_class"]["1"]["auc"]["score"])
