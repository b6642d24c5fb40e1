"""What a search does when it is told nothing: logs, a strong incumbent, calibration."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import oas

from dimred_dask import Dataset, InputError, Study, load_model, search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.survey import survey
from dimred_dask.engine import engine
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Linear
from dimred_dask.steps.preprocessing.automatic import reading_of
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.selection.default_method import (
    expected_leads,
    lead_variances,
    needed_leads,
)
from tests.samples import blobs, write_table

pytestmark = pytest.mark.usefixtures("no_report")

RNG = np.random.default_rng(0)
LOGS = RNG.normal(size=300) * 2 + RNG.normal(size=(40, 300)) / 2
COUNTS = RNG.poisson(np.exp(LOGS + 1)).astype(float)
Y = np.arange(40) % 2
FOR_COUNTS = ["drop_rare", "log_cpm", "standardize"]


@pytest.mark.parametrize(
    ("X", "steps"),
    [
        (COUNTS, ["drop_rare", "log_cpm", "standardize"]),
        (RNG.poisson(np.exp(LOGS - 2)), ["drop_rare", "log_cpm", "standardize"]),
        (np.exp(LOGS + 5), ["asinh", "standardize"]),
        (np.exp(LOGS + 5).round() + RNG.integers(-50, 50, LOGS.shape), ["asinh", "standardize"]),
        (LOGS + 8, ["standardize"]),
        (np.log1p(COUNTS), ["standardize"]),
        (np.minimum(COUNTS, 255), ["standardize"]),
        (RNG.binomial(2, 0.2, LOGS.shape), ["standardize"]),
        (np.exp(LOGS[:, :20]), ["standardize"]),
        (RNG.poisson(np.exp(LOGS + 8)), FOR_COUNTS),
        (RNG.poisson(0.4, LOGS.shape) * RNG.integers(1, 3, LOGS.shape), FOR_COUNTS),
        (COUNTS * np.where(np.arange(300) % 2, 1, 0.937), FOR_COUNTS),
        (np.exp(LOGS + 5).round().clip(20, 16_000), ["asinh", "standardize"]),
        (np.where(LOGS > -4, np.exp(LOGS + 5), np.nan), ["asinh", "impute", "standardize"]),
        (np.where(LOGS > -4, COUNTS, np.nan), ["impute", *FOR_COUNTS]),
    ],
    ids=[
        *("bulk", "cells", "raw", "negative", "logs", "log counts", "pixels", "SNPs", "narrow"),
        *("filtered", "shallow", "estimated", "thresholded", "raw with gaps", "counts with gaps"),
    ],
)
def test_auto_logs_only_what_calls_for_it(X, steps):
    samples = Samples(Matrix.holding(X))
    assert reading_of(samples, np.arange(40), Dataset(X), survey(samples.matrix)).steps == steps


def test_auto_says_what_it_did_and_drops_a_gene_of_a_few_reads(tmp_path):
    X = COUNTS.copy()
    X[:, 0] = np.where(np.arange(40) < 24, Y, 0)
    summary = search(X, labels=Y, methods=["fisher"], out=tmp_path)
    assert "read counts, so they are prepared by drop_rare, log_cpm" in summary["notes"][0]
    assert 0 not in set(pd.read_csv(tmp_path / "features.csv")["feature"])
    assert Study.from_toml(tmp_path / "study.toml").preprocess == summary["best"]["preprocess"]


def test_auto_follows_impute_and_puts_a_variance_filter_before_scaling(tmp_path):
    X = np.exp(LOGS + 5)
    X[0, 0] = np.nan
    steps = "impute,auto,top_variance:50"
    best = search(X, labels=Y, methods=["none"], preprocess=steps, out=tmp_path)["best"]
    assert best["preprocess"] == ["impute", "asinh", "top_variance:50", "standardize"]
    with pytest.raises(InputError, match="only impute may lead it"):
        search(X, labels=Y, preprocess="log1p,auto", out=tmp_path)


@pytest.mark.slow
def test_the_incumbent_stays_on_noise_and_its_study_file_repeats_the_run(tmp_path):
    X = np.random.default_rng(1).normal(size=(40, 600))
    summary = search(X, labels=Y, out=tmp_path / "run")
    assert {"rssdaie", "dagda", "sflfda", "ispca", "lowrank"} < summary["methods"].keys()
    assert summary["fits"]["failed"] == 0
    assert summary["methods"]["ridge"]["folds_won"] >= 4
    assert summary["estimate"]["low"] < 0.5
    fresh = np.random.default_rng(2).normal(size=X.shape)
    assert load_model(tmp_path / "run").predict_proba(fresh).max(axis=1).mean() < 0.7
    again = search(Study.from_toml(tmp_path / "run" / "study.toml"))
    assert again["fits"]["computed"] == 0
    assert (again["estimate"], again["best"]) == (summary["estimate"], summary["best"])


def test_real_evidence_replaces_the_incumbent(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] * X[:, 1] > 0
    summary = search(X, labels=y, methods=["ridge", "none"], incumbent="ridge", out=tmp_path)
    assert summary["methods"]["none"]["folds_won"] == 5
    assert summary["best"]["classifier"] == "prototypes"
    with pytest.raises(InputError, match="Unknown incumbent 'lda'"):
        search(X, labels=y, methods=["ridge"], incumbent="lda", out=tmp_path)


@pytest.mark.parametrize(("gained", "lost", "wins"), [(2, 1, False), (9, 1, True)])
def test_a_sample_or_two_is_no_evidence_among_hundreds(gained, lost, wins):
    samples = Samples(as_matrix(np.zeros((400, 1))), Classes.numbered(np.arange(400) % 2))
    swings = np.zeros((1, 400))
    swings[0, :gained], swings[0, -lost:] = 1, -1
    variances = lead_variances(samples, np.arange(400), swings, by_class=False)
    assert (expected_leads(swings.mean(axis=1), variances) > 0) == wins
    assert (swings.mean() > needed_leads(variances)) == wins


@pytest.mark.parametrize("method", ["ridge", "lda"])
def test_probabilities_are_about_as_often_right_as_they_say(method, tmp_path):
    X, y = blobs(2200, 400, 2, spread=0.11)
    train = np.arange(2200) % 11 == 0
    search(X[train], labels=y[train], methods=[method], out=tmp_path)
    shares = load_model(tmp_path).predict_proba(X[~train])
    right = np.mean(shares.argmax(axis=1) == y[~train])
    assert 0.6 < right < 0.9
    assert shares.max(axis=1).mean() == pytest.approx(right, abs=0.08)


def test_calibration_is_the_same_where_inner_probabilities_were_dropped(tmp_path, monkeypatch):
    def held_out(out):
        search(LOGS, labels=Y, methods=["lda"], out=out)
        return pd.read_csv(out / "predictions.csv")["probability_1"]

    whole = held_out(tmp_path / "a")
    monkeypatch.setattr(engine, "_PROBABILITY_BYTES", 0)
    assert_allclose(held_out(tmp_path / "b"), whole)


@pytest.mark.parametrize("shape", [(60, 8), (30, 50)])
def test_the_linear_classifier_is_a_discriminant_with_the_oas_covariance(shape):
    X, y = blobs(*shape)
    means = np.array([X[y == k].mean(0) for k in range(3)])
    freedom = len(X) - 3
    rows = np.linalg.svd(X - means[y], full_matrices=False)
    rows = (rows.S[:, None] * rows.Vh)[:freedom]
    rows = np.vstack([rows, np.zeros((freedom - len(rows), shape[1]))])
    inverse = np.linalg.inv(oas(rows, assume_centered=True)[0])
    odds = np.exp([[-(x - m) @ inverse @ (x - m) / 2 for m in means] for x in X])
    found = Linear(ClassifierOptions()).learn(X, y, 3).label(X).probabilities
    assert_allclose(found, odds / odds.sum(axis=1, keepdims=True), atol=1e-9)


def test_a_small_apply_loads_no_cluster_server_or_compiler(tmp_path, monkeypatch):
    table = write_table(tmp_path / "data.csv", *blobs(30, 5))
    search(table, methods=["ridge"], out=tmp_path / "run")
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    code = (
        "import sys; from dimred_flows.cli import main; "
        "print(main(['apply', 'run', 'data.csv', '--out', 'p.csv']), *sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    status, *loaded = done.stdout.splitlines()[-1].split()
    assert status == "0"
    assert {"sklearn", "prefect", "distributed", "numba", "matplotlib"}.isdisjoint(loaded)
