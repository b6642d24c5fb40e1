"""Folders that a release wrote, from generated counts. Never write them again: add a version."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from dimred_dask import Study, load_model, read, search
from dimred_dask.model.files import fitted_kinds
from dimred_flows.cli import main

HERE = Path(__file__).parent
V1 = HERE / "v1"
V3 = HERE / "v3"
TABLE = pd.read_csv(V1 / "samples.csv")
COUNTS = TABLE.filter(regex=r"^g\d")


@pytest.mark.parametrize("name", ["store", "sparse-store"])
def test_a_store_gives_its_numbers_and_labels(name):
    data = read(V1 / name)
    assert_array_equal(csr_array(data.X[:]).toarray(), COUNTS)
    assert_array_equal(data.labels, TABLE["label"])


def test_a_store_gives_its_names_and_groups():
    data = read(V1 / "store")
    assert_array_equal(data.feature_names, COUNTS.columns)
    assert_array_equal(data.sample_ids, TABLE["sample"])
    assert_array_equal(data.groups, TABLE["patient"])


@pytest.mark.parametrize("name", ["model", "run"])
def test_a_model_gives_the_answers_that_it_gave(name):
    model, then = load_model(V1 / name), pd.read_csv(V1 / f"{name}-output.csv")
    assert_array_equal(model.predict(COUNTS), then["predicted"])
    assert_allclose(model.transform(COUNTS), then.iloc[:, -2:], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "data", "flags"),
    [
        ("run", "later.csv", ["--reject", "0.1"]),
        ("exploration", "explored.csv", []),
        ("survival", "rna.csv protein.csv", []),
        ("continuous", "protein.csv", []),
        ("faces", "faces.npz", []),
        ("verification", "faces.npz", ["--gallery", str(V3 / "faces.npz")]),
    ],
)
def test_a_model_of_format_3_gives_the_answers_that_it_gave(name, data, flags, tmp_path):
    """The run's thins its counts, and has a prevalence."""
    out = tmp_path / "now.csv"
    files = [str(V3 / file) for file in data.split()]
    assert main(["apply", str(V3 / name), *files, "--out", str(out), *flags]) == 0
    then = pd.read_csv(V3 / f"{name}-output.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out), then, rtol=1e-6)


def test_the_models_hold_every_kind_of_part():
    """A user's own estimator is left out: whether it opens is up to its code."""
    saved = "".join(path.read_text() for path in HERE.rglob("model.json"))
    ours = [kind for kind in fitted_kinds() if "foreign" not in kind]
    assert [kind for kind in ours if f'"kind": "{kind}"' not in saved] == []


@pytest.mark.parametrize("name", ["v1/run", "v3/run", "v3/evaluation", "v3/verification"])
def test_a_report_is_drawn_again_from_its_folder(name, tmp_path):
    folder = shutil.copytree(HERE / name, tmp_path / "result")
    (folder / "report.html").unlink()
    score = json.loads((folder / "summary.json").read_text())["estimate"]["score"]
    assert main(["report", str(folder)]) == 0
    assert f"{score:.1%}" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["exploration", "comparison", "replication"])
def test_the_other_reports_of_this_release_are_drawn_again(name, tmp_path):
    folder = shutil.copytree(V3 / name, tmp_path / name)
    (folder / "report.html").unlink()
    assert main(["report", str(folder)]) == 0
    assert 'id="verdict"><p>' in (folder / "report.html").read_text(encoding="utf-8")


def test_a_run_is_repeated_in_its_folder_from_its_study_file(tmp_path):
    run = shutil.copytree(V1 / "run", tmp_path / "run")
    then = json.loads((run / "summary.json").read_text())
    now = search(Study.from_toml(run / "study.toml", data=V1 / "store", out=run))
    assert now["best"] == then["best"]
    assert now["estimate"] == pytest.approx(then["estimate"])
