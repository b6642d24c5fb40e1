"""A model's formula gives its predictions, in each program that it is written for."""

import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from dimred_dask import InputError, export, search
from dimred_flows.cli import main
from tests.needs import program

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")

ODD_NAMES = ["=1+1", 'a"); stop("x', "b\\n`c`", "SEPT2", "é→", "1e5", "''' + x"]
STUDIES = {
    "two_classes": {
        "label_column": "state",
        "covariates": ["age", "site"],
        "preprocess": "log_cpm,standardize",
        "sensitivity": 0.9,
        "prevalence": "0.1",
        "methods": "ridge",
    },
    "classes": {
        "label_column": "kind",
        "preprocess": "asinh,impute,standardize",
        "methods": "fisher+lda",
        "classifiers": "linear",
    },
    "continuous": {
        "label_column": "level",
        "covariates": ["age", "site"],
        "preprocess": "impute,log1p,standardize",
        "methods": "pls",
    },
    "survival": {
        "label_column": "months",
        "event_column": "dead",
        "horizon": 10,
        "preprocess": "unit_rows",
        "methods": "ridge",
        "panel_size": 8,
    },
}
SHEET = ["state", "kind", "level", "months", "dead", "age", "site"]


def patients(count, seed, gaps):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, count, p=[0.5, 0.3, 0.2])
    logs = rng.normal(4, 0.5, (count, 12)) + 0.6 * np.eye(12)[kind] + 0.4 * np.eye(12)[kind + 4]
    X = rng.poisson(np.exp(logs)).astype(float)
    if gaps:
        X[rng.random(X.shape) < 0.03] = np.nan
    age = rng.normal(60, 9, count).round() + 4 * (kind == 0)
    return pd.DataFrame(X, columns=[*ODD_NAMES, *"VWXYZ"]).assign(
        state=np.where(kind == 0, "=case", "control"),
        kind=np.array(['a"b', "=c", "d"])[kind],
        level=logs[:, 0] + age / 30 + rng.normal(0, 0.3, count),
        months=rng.exponential(20 * np.exp(4 - logs[:, 0])),
        dead=rng.random(count) < 0.7,
        age=age,
        site=rng.choice(["Left", "right"], count),
    )


@pytest.fixture(scope="module", params=STUDIES)
def exported(request, tmp_path_factory):
    """A run's folder, new samples, and what `apply` says of them."""
    folder = tmp_path_factory.mktemp(request.param)
    settings = STUDIES[request.param]
    used = [*settings.get("covariates", []), settings["label_column"], settings.get("event_column")]
    unused = [name for name in SHEET if name not in used]
    gaps = "impute" in settings["preprocess"]
    search(patients(150, 0, gaps).drop(columns=unused), out=folder / "run", **settings)
    new = patients(30, 1, gaps).drop(columns=SHEET[:5])
    new.to_csv(folder / "new.csv", index=False)
    paths = [str(folder / name) for name in ("run", "new.csv", "applied.csv")]
    assert main(["apply", *paths[:2], "--out", paths[2], "--no-tracking"]) == 0
    applied = pd.read_csv(folder / "applied.csv").drop(columns="sample")
    applied = applied.filter(regex="^(predicted|probability_|low|high|risk|survival_)")
    return folder, new, applied.replace("^'", "", regex=True)


def assert_same(found, applied):
    """`apply` gives no answer for a sample that lacks too much."""
    assert len(applied.columns) >= 3
    answered = applied.notna().all(axis=1)
    assert answered.mean() > 0.7
    found = found[answered]
    for name, column in applied[answered].items():
        if pd.api.types.is_numeric_dtype(column):
            assert_allclose(found[name].astype(float), column, rtol=0, atol=1e-6)
        else:
            assert found[name].tolist() == column.tolist()


@pytest.mark.parametrize("suffix", ["py", pytest.param("R", marks=pytest.mark.slow)])
def test_a_script_predicts_as_apply_does(exported, suffix):
    folder, _, applied = exported
    assert main(["export", str(folder / "run"), "--out", str(folder / f"model.{suffix}")]) == 0
    runner = [program("Rscript")] if suffix == "R" else [sys.executable, "-I", "-S"]
    command = [*runner, f"model.{suffix}", "new.csv", f"by-{suffix}.csv"]
    subprocess.run(command, cwd=folder, check=True, env={"LANG": "C.UTF-8", "PATH": "/usr/bin"})
    assert_same(pd.read_csv(folder / f"by-{suffix}.csv"), applied)


@pytest.mark.slow
def test_the_workbook_predicts_as_apply_does(exported):
    folder, new, applied = exported
    export(folder / "run", folder / "model.xlsx")
    book = openpyxl.load_workbook(folder / "model.xlsx")
    for name, *cells in book["samples"].iter_rows(min_row=2):
        assert name.data_type == "s"
        for cell, value in zip(cells, new[name.value], strict=False):
            cell.value = None if pd.isna(value) else value
    book.save(folder / "filled.xlsx")
    profile = f"-env:UserInstallation={(folder.parent / 'office').as_uri()}"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", "done", "filled.xlsx"]
    subprocess.run([program("soffice"), profile, *convert], cwd=folder, check=True)
    found = pd.read_excel(folder / "done" / "filled.xlsx", "predictions", engine="calamine")
    assert_same(found[: len(new)], applied)
    assert found.iloc[len(new) :, 1:].isna().all(axis=None)


def test_formula_csv_gives_the_log_odds_of_the_positive_class(study):
    frame = patients(90, 0, gaps=False)[[*"VWXYZ", "SEPT2", "state"]]
    result = study(frame, label_column="state", positive="control", preprocess="log1p,standardize")
    formula = pd.read_csv(result.folder / "formula.csv", index_col="term")["coefficient"]
    terms = formula.drop("(intercept)")
    odds = formula["(intercept)"] + np.log1p(frame[terms.index]) @ terms
    assert_allclose(expit(odds), result.model.predictions(frame)["probability_control"], atol=1e-9)


def test_a_model_that_is_no_formula_says_how_to_get_one(study, tmp_path):
    frame = patients(60, 0, gaps=False)[[*"VWXYZ", "state"]]
    result = study(frame, label_column="state", methods="lda", classifiers="knn")
    assert not (result.folder / "formula.csv").exists()
    with pytest.raises(InputError, match=r"lda with knn, is not linear.*--classifiers linear"):
        export(result, tmp_path / "model.R")


def test_export_replaces_no_file_unasked(exported, tmp_path):
    (tmp_path / "mine.py").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        export(exported[0] / "run", tmp_path / "mine.py")
    with pytest.raises(InputError, match=r"\.xlsx, \.R or \.py"):
        export(exported[0] / "run", tmp_path / "model.txt")
    assert (tmp_path / "mine.py").read_text() == "mine"
