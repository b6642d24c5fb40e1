"""Intervals and ties, worked out again from a run's tables by SciPy's own tests."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from dimred_dask import search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.metrics.accuracy import BALANCED_ACCURACY
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.estimates import HeldOutScore
from tests.samples import blobs

X, Y = blobs(120, 12, spread=0.5)
UNEVEN = np.r_[:60, 100:120]  # classes of 40, 20 and 20


def inverted_score_test(share, n):
    """Wilson's ends by their definition: the true shares that the z test just fails to reject."""

    def beyond(p):
        return abs(share - p) - stats.norm.ppf(0.975) * np.sqrt(p * (1 - p) / n)

    return optimize.brentq(beyond, 1e-9, share), optimize.brentq(beyond, share, 1 - 1e-9)


@pytest.mark.parametrize(
    ("rows", "settings", "n_effective"),
    [
        (slice(None), {}, 120),
        (UNEVEN, {"scoring": "accuracy"}, 80),
        (slice(None), {"groups": np.arange(120) // 4}, 30),
    ],
)
def test_the_interval_is_wilsons_on_half_the_effective_count(rows, settings, n_effective, tmp_path):
    found = search(X[rows], labels=Y[rows], methods=["none"], out=tmp_path, **settings)["estimate"]
    assert 0.4 < found["score"] < 0.95
    ends = inverted_score_test(found["score"], n_effective / 2)
    assert (found["low"], found["high"]) == pytest.approx(ends)


def balanced_interval(score, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    samples = Samples(as_matrix(y[:, None] * 1.0), Classes.numbered(y))
    scoring_so = replace(BALANCED_ACCURACY, formula=lambda target, prediction: score)
    return HeldOutScore(samples, scoring_so, [(np.arange(len(y)), ClassPrediction(y))]).interval()


@pytest.mark.parametrize("n_right", [0, 1, 30, 51, 60])
def test_equal_classes_give_a_fixed_model_wilsons_interval(n_right):
    found = balanced_interval(n_right / 60, [20, 20, 20])
    ends = stats.binomtest(n_right, 60).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(ends, abs=1e-6)


@pytest.mark.parametrize("sensitivity", [0.5, 0.7, 0.85, 0.95])
def test_the_interval_covers_when_a_rare_class_holds_all_the_errors(sensitivity):
    found = [balanced_interval((3 + n / 8) / 4, [500, 500, 500, 8]) for n in range(9)]
    covers = [own.low <= (3 + sensitivity) / 4 <= own.high for own in found]
    assert stats.binom.pmf(range(9), 8, sensitivity) @ covers > 0.9


def test_a_search_with_a_rare_class_is_as_sure_as_a_fixed_model_on_half_the_samples(tmp_path):
    X, y = blobs(600, 12, n_classes=6, spread=3)
    rows = np.r_[np.flatnonzero(y > 0), np.flatnonzero(y == 0)[:6]]
    found = search(X[rows], labels=y[rows], methods=["none"], out=tmp_path)["estimate"]
    fixed = balanced_interval(found["score"], np.bincount(y[rows]) // 2)
    assert found["low"] == pytest.approx(fixed.low)
    assert "widened if a rare class" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("score", [0, 0.5, 1 - 1e-6, 1])
@pytest.mark.parametrize("sizes", [[1], [1, 1], [10**6, 3], [10**6, 10**6]])
def test_any_sizes_give_an_interval_about_the_score(score, sizes):
    found = balanced_interval(score, sizes)
    assert 0 <= found.low <= score <= found.high <= 1
    assert found.low < found.high


def test_ties_are_what_the_corrected_t_test_keeps(tmp_path):
    grid = {"pca": {"n_components": list(range(1, 13))}}
    summary = search(X, labels=Y, methods=grid, classifiers=["centroid"], out=tmp_path)
    inner = pd.read_csv(tmp_path / "results.csv").dropna(subset="inner_fold")
    scores = {
        json.loads(key)["n_components"]: own.to_numpy()
        for key, own in inner.groupby("params").score
    }
    best = scores.pop(summary["best"]["params"]["n_components"])
    # An inner fold tests half as many rows as it trains on.
    shrinkage = np.sqrt(1 + len(best) / 2)
    kept = {
        width
        for width, own in scores.items()
        if not stats.t.sf(stats.ttest_rel(best, own).statistic / shrinkage, len(best) - 1) < 0.05
    }
    assert 0 < len(kept) < len(scores)
    assert {tie["params"]["n_components"] for tie in summary["ties"]} == kept


def test_a_paired_interval_is_the_t_interval_of_its_groups_with_twice_the_variance(tmp_path):
    """With 20 groups of one size, the jackknife of a mean is the textbook standard error."""
    settings = {"groups": np.arange(120) // 6, "scoring": "accuracy", "classifiers": ["centroid"]}
    methods, right = {"none": {}, "pca": {"n_components": 1}}, {}
    for name, grid in methods.items():
        search(X, labels=Y, methods={name: grid}, out=tmp_path, **settings)
        table = pd.read_csv(tmp_path / "predictions.csv")
        right[name] = (table["label"] == table["predicted"]).to_numpy().reshape(20, 6).mean(axis=1)
    found = search(X, labels=Y, methods=methods, out=tmp_path, **settings)["methods"]["pca"]
    low, high = stats.ttest_rel(right["pca"], right["none"]).confidence_interval()
    gap, half = (low + high) / 2, np.sqrt(2) * (high - low) / 2
    assert found["versus_none"] == pytest.approx(
        {"score": gap, "low": gap - half, "high": gap + half}
    )
