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

V1 = Path(__file__).parent / "v1"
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


def test_the_models_hold_every_kind_of_part():
    saved = "".join(path.read_text() for path in V1.rglob("model.json"))
    assert [
        kind
        for kind in fitted_kinds()
        if "foreign" not in kind and kind != "asinh" and f'"kind": "{kind}"' not in saved
    ] == []


def test_a_run_is_repeated_in_its_folder_from_its_study_file(tmp_path):
    run = shutil.copytree(V1 / "run", tmp_path / "run")
    then = json.loads((run / "summary.json").read_text())
    now = search(Study.from_toml(run / "study.toml", data=V1 / "store", out=run))
    assert now["best"] == then["best"]
    assert now["estimate"] == pytest.approx(then["estimate"])
