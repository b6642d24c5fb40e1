"""Every kind of folder as commit 0ce3983 wrote it, from generated counts. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from dimred_dask import Study, read, search
from dimred_dask.storage.manifests import KINDS
from dimred_flows.cli import main

RELEASE = Path(__file__).parent / "release-0.2"
TABLE = pd.read_csv(RELEASE / "samples.csv")


def dimred(*arguments):
    return main([str(argument) for argument in arguments])


def test_there_is_a_folder_of_every_kind():
    kinds = {json.loads(file.read_text())["kind"] for file in RELEASE.glob("*/dimred.json")}
    assert kinds == set(KINDS)


@pytest.mark.parametrize("name", ["store", "sparse-store"])
def test_a_store_opens_whole(name):
    data = read(RELEASE / name)
    counts = TABLE.filter(regex=r"^g\d")
    assert_array_equal(csr_array(data.X[:]).toarray(), counts)
    assert_array_equal(data.feature_names, counts.columns)
    assert_array_equal(data.sample_ids, TABLE["sample"])
    assert_array_equal(data.labels, TABLE["label"])


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("model", []),
        ("asinh-model", []),
        ("own-estimator-run", ["--trust"]),
        ("run", ["--reject", 0.1]),
        ("exploration", []),
    ],
)
def test_a_model_gives_the_answers_that_it_gave(name, flags, tmp_path):
    out = tmp_path / "now.csv"
    assert dimred("apply", RELEASE / name, RELEASE / "later.csv", "--out", out, *flags) == 0
    then = pd.read_csv(RELEASE / f"{name}-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out), then, rtol=1e-6)


@pytest.mark.parametrize("name", ["run", "evaluation", "exploration", "comparison"])
def test_a_report_is_drawn_again_with_the_same_figures(name, tmp_path):
    folder = shutil.copytree(RELEASE / name, tmp_path / name)
    shutil.rmtree(folder / "figures")
    assert dimred("report", folder) == 0
    then = {file.name for file in (RELEASE / name / "figures").iterdir()}
    assert {file.name for file in (folder / "figures").iterdir()} == then


def test_a_run_joins_a_comparison(tmp_path):
    assert dimred("compare", RELEASE / "run", "--out", tmp_path / "now") == 0
    then = pd.read_csv(RELEASE / "comparison/table.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now/table.csv"), then)


def test_a_run_is_repeated_from_its_study_file(tmp_path):
    run = shutil.copytree(RELEASE / "run", tmp_path / "run")
    then = json.loads((run / "summary.json").read_text())
    now = search(Study.from_toml(run / "study.toml", data=RELEASE / "samples.csv", out=run))
    assert now["best"] == then["best"]
    assert now["estimate"] == pytest.approx(then["estimate"])


def test_a_replication_is_drawn_again(tmp_path):
    folder = shutil.copytree(RELEASE / "replication", tmp_path / "replication")
    assert dimred("report", folder) == 0
    assert "GLIOMA is skipped" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_study_that_names_a_module_of_ours_is_repeated(tmp_path):
    """Its run was given one of our estimators as an instance."""
    run = shutil.copytree(RELEASE / "own-estimator-run", tmp_path / "run")
    assert "dimred_dask.methods.pca:PCA" in (run / "study.toml").read_text()
    then = json.loads((run / "summary.json").read_text())
    now = search(Study.from_toml(run / "study.toml", data=RELEASE / "samples.csv", out=run))
    assert now["estimate"] == pytest.approx(then["estimate"])
