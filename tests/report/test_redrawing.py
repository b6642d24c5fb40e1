"""What a report says, and drawing it again from its folder."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import auc

from dimred_dask import METHODS, InputError, search
from dimred_dask.commands import commands
from dimred_dask.commands.search.verdict import search_alarms, search_verdict
from dimred_dask.engine.ledger import Ledger
from dimred_dask.report.method_names import recipe
from dimred_dask.settings.lookups import Redrawing
from dimred_flows.cli import main
from tests.samples import blobs

X, Y = blobs(40, 30, n_classes=2, spread=0.4)
SETTINGS = {"labels": Y, "validation": {"outer": 2, "inner": 2}, "classifiers": ["linear"]}
SELECTING = {"fisher+lda": {"n_features_to_select": [2, 9, 30], "reg": 1}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return out, search(X, methods=SELECTING, out=out, **SETTINGS)


def redraw(folder):
    commands()["report"].run(Redrawing(run=folder))
    return folder / "report.html"


def drawn(folder):
    files = [folder / "report.html", *folder.glob("figures/*")]
    return {file.name: file.read_bytes() for file in files}


@pytest.mark.slow
def test_a_copy_without_the_data_or_the_model_is_drawn_the_same(run, tmp_path):
    left_out = shutil.ignore_patterns("work", "model", "figures", "report.html")
    copy = shutil.copytree(run[0], tmp_path / "copy", ignore=left_out)
    assert main(["report", str(copy)]) == 0
    assert drawn(copy) == drawn(run[0])
    (copy / "predictions.csv").write_text("edited\n")
    with pytest.raises(InputError, match="missing or was changed"):
        redraw(copy)


def test_the_numbers_behind_the_figures_are_those_of_the_run(run):
    folder, summary = run
    curve = pd.read_csv(folder / "figures/roc.csv")
    area = auc(curve["1 - specificity"], curve["sensitivity"])
    assert area == pytest.approx(summary["by_class"]["1"]["auc"]["score"])
    sizes = pd.read_csv(folder / "figures/features.csv", index_col="features")["score"]
    assert list(sizes.index) == [2, 9, 30]
    assert sizes.idxmax() == summary["best"]["params"]["fisher__n_features_to_select"]


def test_a_run_of_format_1_is_drawn(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/v1/run", tmp_path / "run")
    page = redraw(folder).read_text()
    assert "Use pca: PCA to 2 dimensions, with a nearest-neighbour classifier." in page
    assert "training on 9 samples; the saved model has all 18" in page


@pytest.mark.slow
def test_a_stopped_run_tells_how_far_it_got_and_then_goes_on(tmp_path, monkeypatch):
    record, batches = Ledger.record, []

    def interrupted(self, fold, outcomes):
        if len(batches) == 2:
            raise KeyboardInterrupt
        batches.append(len(outcomes))
        record(self, fold, outcomes)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Ledger, "record", interrupted)
        search(X, methods=SELECTING, out=tmp_path, **SETTINGS)
    page = redraw(tmp_path).read_text()
    assert "no verdict" in page
    assert f">{sum(batches)} of 18<" in page
    assert search(X, methods=SELECTING, out=tmp_path, **SETTINGS)["fits"]["reused"] == sum(batches)
    assert "no verdict" not in redraw(tmp_path).read_text()


def test_only_our_folders_are_drawn(tmp_path):
    with pytest.raises(InputError, match="holds no result that has a report"):
        redraw(tmp_path)


def test_the_verdict_says_when_order_broke_a_tie_or_the_control_won(tmp_path, no_report):
    clear = X + 9 * Y[:, None]
    summary = search(clear, methods=["random", "lda"], out=tmp_path, **SETTINGS)
    assert "on the inner folds lda scored the same" in search_verdict(summary)[-1]
    assert "the control won" in search_alarms(summary)[0]
    clear[:, 1:] = np.random.default_rng(0).normal(size=(40, 29))
    methods = {"random": {"n_features_to_select": 1}, "lda": {}}
    summary = search(clear, methods=methods, out=tmp_path, **SETTINGS)
    assert (summary["tied_by_order"], search_alarms(summary)) == ([], [])


def test_every_method_has_a_name_in_plain_words():
    assert [name for name in METHODS if recipe(name, {}) == name] == ["variance"]
    said = recipe("fisher+lda", {"fisher__n_features_to_select": 50})
    assert said == "the best 50 features by Fisher's score, then LDA"
