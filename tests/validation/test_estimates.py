"""The jackknife interval, and selection by a score for which lower is better."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from dimred_dask import PCA, GridSearch, InputError, compare, search
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.metrics import metrics
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.estimates import HeldOutScore
from tests.samples import blobs

X, Y = blobs(90, 12, n_classes=2, spread=0.7)
METHODS = {"random": {"n_features_to_select": 1}, "pca": {"n_components": [1, 6]}}


def fixed_score(name, y, prediction, **columns):
    samples = Samples(Matrix.holding(np.zeros((len(y), 1))), Classes.numbered(y), columns=columns)
    return HeldOutScore(samples, metrics()[name], [(np.arange(len(y)), prediction)])


def test_the_jackknife_of_a_mean_is_the_t_interval_with_two_unseen_errors():
    y = np.arange(20) % 2
    right = np.random.default_rng(0).uniform(0.2, 0.9, 20)
    shares = np.where(np.eye(2)[y] == 1, right[:, None], 1 - right[:, None])
    estimate = fixed_score("log_loss", y, ClassPrediction(shares.argmax(axis=1), shares))
    variance = stats.sem(-np.log(right)) ** 2 + 2 * estimate.cost_of_an_error() ** 2
    found = estimate.interval()
    assert found.high - found.score == pytest.approx(stats.t.ppf(0.975, 19) * np.sqrt(variance))


def test_a_perfect_score_is_not_certain_and_is_less_so_on_few_groups():
    y = np.arange(120) // 60
    alone = fixed_score("mcc", y, ClassPrediction(y)).interval()
    grouped = fixed_score("mcc", y, ClassPrediction(y), group=np.arange(120) // 10).interval()
    assert 0.4 < grouped.low < 0.7 < 0.9 < alone.low < alone.score == alone.high == 1


@pytest.mark.slow
def test_every_part_of_a_search_knows_that_a_lower_loss_is_better(tmp_path):
    settings = {"methods": METHODS, "scoring": "log_loss", "permutations": 4}
    result = search(X, labels=Y, out=tmp_path / "run", **settings)
    table = result.predictions
    assert result["estimate"]["score"] == pytest.approx(
        log_loss(table["label"], table.filter(like="probability_"))
    )
    assert result["estimate"]["high"] < result["chance"] == pytest.approx(np.log(2))
    assert result["best"]["method"] == "pca"
    assert result["permutation"]["p_value"] == 1 / 5
    assert "Use pca" in repr(result)
    # The inner scores in the file are the calibrated ones, by which the winner was chosen.
    fits = pd.read_csv(tmp_path / "run/results.csv")
    last = fits[fits["outer_fold"].isna()].groupby("params")["score"].mean()
    assert json.loads(last.idxmin()) == result["best"]["params"]
    assert next(iter(compare([result], out=tmp_path / "table")["mean_ranks"])) == "pca"
    best = f"{result['methods']['pca']['score']:.3f}"
    assert rf"\textbf{{{best}}}" in (tmp_path / "table/table.tex").read_text()


@pytest.mark.parametrize(
    "settings", [{"strategy": "halving"}, {"prefer": "smallest"}, {"incumbent": "random"}]
)
def test_every_rule_of_selection_takes_the_lower_loss(settings, tmp_path, no_report):
    clear = X + Y[:, None]
    result = search(clear, labels=Y, methods=METHODS, scoring="brier", out=tmp_path, **settings)
    assert result["best"]["method"] == "pca"


def test_grid_search_takes_the_lower_loss_and_any_scorer():
    grid = {"n_components": [1, 3, 6]}
    by_loss = GridSearch(PCA(), grid, scoring="log_loss", classifier="linear").fit(X, Y)
    by_scorer = GridSearch(PCA(), grid, scoring="neg_log_loss", classifier="linear").fit(X, Y)
    assert by_loss.best_score_ == by_loss.cv_results_["mean_test_score"].min()
    assert by_loss.best_score_ == pytest.approx(-by_scorer.best_score_)


def test_a_loss_is_not_taken_at_another_prevalence(tmp_path):
    with pytest.raises(InputError, match="Search without --prevalence"):
        search(X, labels=Y, methods=["lda"], scoring="brier", prevalence=0.05, out=tmp_path)
