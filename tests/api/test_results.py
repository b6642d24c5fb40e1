"""The commands as functions, and what they return."""

import json
import pickle
import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

from dimred_dask import InputError, compare, evaluate, explore, fit, search
from tests.samples import blobs

ORDER = np.random.default_rng(0).permutation(90)
X, Y = (values[ORDER] for values in blobs(90, 8, spread=3))
LABELS = np.array(["<b>a", "b", "c"])[Y]
FRAME = pd.DataFrame(X).add_prefix("g").assign(label=LABELS)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_search_returns_its_summary_with_its_tables_figures_and_model():
    result = search(FRAME, methods=["lda", "pca"], outer=3)
    assert result == json.loads((result.folder / "summary.json").read_text())
    assert pickle.loads(pickle.dumps(result)) == result
    assert result["folds"]["outer"] == 3
    assert len(repr(result).splitlines()) < 8
    assert result.scores.loc[0].tolist() == ["whole search", *result["estimate"].values()]
    assert result.predictions["label"].tolist() == LABELS.tolist()
    assert set(result.panel["feature"]) == set(FRAME.columns[:-1])
    assert result.model.score(FRAME, LABELS) > 0.9
    assert result.figure("confusion").axes[0].get_ylabel() == "true class"
    with pytest.raises(InputError, match="Did you mean 'roc'"):
        result.figure("rok")


def test_a_result_outlives_the_search_that_replaces_its_folder(no_report):
    first = search(FRAME, methods=["lda"])
    second = search(FRAME, methods=["pca"])
    assert (first.model.method, second.model.method) == ("lda", "pca")
    with pytest.raises(InputError, match="A later search has replaced this result"):
        compare([first, second])


def test_results_are_compared(no_report):
    results = [search(FRAME, methods=[name], out=name) for name in ("lda", "pca")]
    table = compare(results).scores.set_index("method").iloc[:, 0]
    assert table.to_dict() == {r["best"]["method"]: r["estimate"]["score"] for r in results}


def test_a_model_in_memory_is_evaluated_on_arrays_and_its_text_stays_text():
    model = fit(X[:45], "lda", labels=LABELS[:45])
    result = evaluate(model, X[45:], labels=LABELS[45:], scoring="accuracy")
    assert result["estimate"]["score"] == model.score(X[45:], LABELS[45:])
    assert len(result.predictions) == 45
    assert "&lt;b&gt;a" in result._repr_html_()
    assert (
        evaluate("dimred-model", X[45:], labels=LABELS[45:], scoring="accuracy")["estimate"]
        == result["estimate"]
    )


def test_a_frame_is_explored(no_report):
    result = explore(FRAME.assign(g0=X[:, 0] + 30 * Y, g1=X[:, 1] + 30 * (Y == 1)), methods=["pca"])
    assert result["n_clusters"] == 3
    assert pd.crosstab(result.clusters["cluster"], LABELS).max(axis=1).sum() == 90


@pytest.mark.slow
def test_the_manuals_python_page_runs_in_a_notebook(tmp_path):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    cells = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    client = NotebookClient(
        notebook, kernel_name="python3", resources={"metadata": {"path": tmp_path}}
    )
    messages = []
    process = client.process_message
    client.process_message = lambda message, *more: (
        messages.append(str(message)),
        process(message, *more),
    )[1]
    client.execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.outputs]
    assert any("<progress" in message and "inner folds" in message for message in messages)
    pages = [data["text/html"] for data in shown if "text/html" in data]
    assert any(re.search("Use .*confidence interval.*whole search", p, re.DOTALL) for p in pages)
    assert any("image/svg+xml" in data for data in shown)
