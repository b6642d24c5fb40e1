"""Searches of data that is tall and wide at once, with every limit scaled down."""

import json

import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

from dimred_dask import InputError, load_model, search
from dimred_dask.blocks import matrix
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.commands.search import defaults, plan
from dimred_dask.engine import candidates, engine, memory
from dimred_dask.methods.core import routing, sizes
from dimred_dask.steps.predictors import classifier as base
from dimred_dask.steps.predictors.nearest import NearestNeighbors
from dimred_dask.steps.samples import Samples
from tests.samples import counts

X, Y = counts(900, 260)
FEW = {"methods": ["lda", "pca", "dagda"], "validation": {"outer": 2, "inner": 1}}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    for module, name, value in [
        (routing, "LONGEST_EXACT_SIDE", 200),
        (sizes, "SURELY_EXACT_SIDE", 200),
        (plan, "LONG_SECONDS", np.inf),
        (routing, "MOST_EXACT_ROWS", 500),
        (candidates, "SURELY_EXACT_SIDE", 200),
        (defaults, "_MANY_ROWS", 100),
        (defaults, "_MANY_VALUES", 1000),
        (defaults, "_AMPLE", 100),
        (memory, "_MAX_LOADED_BYTES", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    with dask.config.set({"dimred.block-bytes": 150_000}):
        yield


def timeless(run):
    return pd.read_csv(run / "results.csv").drop(columns="seconds")


@pytest.mark.slow
def test_the_default_search_runs_every_method_and_says_what_was_approximate(tmp_path):
    summary = search(X, labels=Y, out=tmp_path)
    rough = summary["approximations"]
    assert summary["fits"]["failed"] == 0
    assert summary["methods"].keys() == set(defaults.DEFAULT_METHODS)
    assert rough.keys() == set(defaults.DEFAULT_METHODS) - {"fisher+lda", "elasticnet", "random"}
    assert rough["dagda"].keys() == {"axes", "span", "neighbors"}
    assert summary["design"]["kind"] == "holdout"
    assert any("20% are held out" in note for note in summary["notes"])
    assert rough["lda"]["solve"]["how"] in (tmp_path / "report.html").read_text()
    assert summary["estimate"]["score"] > 0.8
    assert np.mean(load_model(tmp_path).predict(X) == Y.astype(str)) > 0.8


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_folds_together_equal_folds_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_LONGEST_STREAMING_TASK", 0)
    search(X, labels=Y, out=tmp_path / "together", **FEW)
    monkeypatch.setattr(engine, "folds_at_once", lambda *_: 1)
    search(X, labels=Y, out=tmp_path / "apart", **FEW)
    pd.testing.assert_frame_equal(timeless(tmp_path / "together"), timeless(tmp_path / "apart"))


@pytest.mark.usefixtures("no_report")
def test_a_cluster_gives_the_same_results(tmp_path, request):
    settings = FEW | {"methods": ["lda", "pca"]}
    search(X, labels=Y, out=tmp_path / "here", **settings)
    request.getfixturevalue("client")
    search(X, labels=Y, out=tmp_path / "there", **settings)
    pd.testing.assert_frame_equal(timeless(tmp_path / "here"), timeless(tmp_path / "there"))


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_a_test_sample_informs_no_other_prediction(tmp_path):
    def predictions(name, data):
        folds = {"holdout": 0.3, "inner": 1}
        search(data, labels=Y, out=tmp_path / name, methods=["pca"], validation=folds)
        return pd.read_csv(tmp_path / name / "predictions.csv", index_col="sample")

    first = predictions("first", X)
    changed, rows = X.tolil(), first.index[:100].to_numpy()
    changed[rows] = X[rows][:, ::-1]
    second = predictions("second", changed.tocsr())
    assert not first[:100].equals(second[:100])
    assert_array_equal(first[100:], second[100:])


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_no_fold_is_made_dense(tmp_path, monkeypatch):
    made, dense, run = [], matrix._dense, engine.Engine.run

    def checked(*args, **kwargs):
        """The samples that are drawn for checks and figures, between these calls, may be dense."""
        made.clear()
        run(*args, **kwargs)
        assert not any(hasattr(block, "nnz") for block in made)

    monkeypatch.setattr(matrix, "_dense", lambda block: made.append(block) or dense(block))
    monkeypatch.setattr(engine.Engine, "run", checked)
    halves = {"validation": {"holdout": 0.4, "inner": 2}}  # A small test set is held dense.
    with dask.config.set({"dimred.block-bytes": 50_000}):
        assert search(X, labels=Y, out=tmp_path, **FEW | halves)["fits"]["computed"] > 0


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_exact_never_approximates(tmp_path, monkeypatch):
    methods = {"lda": {"reg": 1.0}, "pca": {"n_components": 2, "solver": "iterative"}}
    summary = search(X, labels=Y, out=tmp_path, **FEW | {"methods": methods}, exact=True)
    assert summary["approximations"] == {}
    assert summary["methods"]["pca"]["score"] is None
    assert "--exact refuses this" in (tmp_path / "results.csv").read_text()
    monkeypatch.setattr(sizes, "SURELY_EXACT_SIDE", 200)
    monkeypatch.setattr(sizes, "task_memory", lambda: 1000)
    with pytest.raises(InputError, match="too big in both directions"):
        search(X, labels=Y, out=tmp_path, **FEW, exact=True)
    assert json.loads((tmp_path / "summary.json").read_text())["approximations"] == {}


def test_a_large_classifier_stays_here_and_labels_alike(tmp_path, monkeypatch):
    dense = X.toarray().astype(float)
    stored = Samples(as_matrix(zarr.create_array(tmp_path / "x.zarr", data=dense[600:])))
    vote = NearestNeighbors(base.ClassifierOptions()).learn(dense[:600], Y[:600], len(np.unique(Y)))
    monkeypatch.setattr(base, "_MOST_SENT_BYTES", 50_000)
    monkeypatch.setattr(base, "_labelled_block", None)  # No task may be given the classifier.
    assert_array_equal(vote.predict(stored).probabilities, vote.label(dense[600:]).probabilities)
