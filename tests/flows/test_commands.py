import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

from dimred_dask import METHODS, load_model
from tests.samples import blobs, write_table

X, Y = blobs(60, 6, spread=2)


def test_help_imports_neither_prefect_nor_dask():
    command = [sys.executable, "-X", "importtime", "-m", "dimred_flows.cli", "search", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--label-column" in done.stdout
    assert "argparse" in imported
    assert imported.isdisjoint({"prefect", "dask", "sklearn"})


def test_ingest_search_and_apply_label_held_out_rows(dimred, tmp_path):
    write_table("train.csv", X[::2], Y[::2])
    write_table("new.csv", X[1::2])
    assert "30 samples by 6 features" in dimred("ingest", "train.csv", "--out", "store")
    assert json.loads(dimred("info", "store", "--json"))["class_counts"] == dict.fromkeys("012", 10)
    printed = dimred("search", "store", "--methods", "none,lda", "--outer", 2)
    assert "balanced accuracy on new samples" in printed
    dimred("apply", "dimred-run", "new.csv", "--out", "out.csv")
    assert (pd.read_csv("out.csv")["predicted"] == Y[1::2]).mean() > 0.9
    assert "--overwrite" in dimred(
        "apply", "dimred-run/model", "new.csv", "--out", "out.csv", status=2
    )
    assert not list(tmp_path.glob(".dimred-*"))


def test_evaluate_and_apply_print_the_score_and_warn_of_another_scale(dimred):
    write_table("train.csv", X[::2], Y[::2])
    write_table("new.csv", 10 * X[1::2] + 50, Y[1::2])
    dimred("fit", "train.csv", "--method", "lda", "--out", "m")
    dimred("evaluate", "m", "new.csv", "--out", "e")
    assert "--rescale cohort" in Path("e/report.html").read_text()
    mended, perfect = ["m", "new.csv", "--rescale", "cohort"], "scores 100.0% balanced accuracy"
    assert perfect in dimred("evaluate", *mended, "--out", "e")
    assert perfect in dimred("apply", *mended, "--label-column", "label", "--out", "o.csv")


def test_fit_takes_a_zarr_array_a_labels_file_and_typed_settings(dimred, tmp_path):
    zarr.create_array("X.zarr", data=X)
    (tmp_path / "y.txt").write_text("\n".join(map(str, Y)))
    settings = ["--set", "pca__n_components=4", "--set", "reg=inf", "--image-shape", "2x3"]
    dimred("fit", "X.zarr", "--labels", "y.txt", "--method", "PCA+dagda", *settings, "--out", "m")
    model = load_model("m")
    assert model.params == {"pca__n_components": 4, "dagda__reg": "inf"}
    assert model.preprocess == ["unit_rows"]


def test_flags_override_the_study_file_and_a_dry_run_writes_nothing(dimred, tmp_path):
    (tmp_path / "s.toml").write_text(
        'data = "sample:iris"\nclassifiers = ["1nn"]\nvalidation = {outer = 4, inner = 2}\n'
        "[methods]\npca = {n_components = [1, 2, 3]}\nlda = {}"
    )
    printed = dimred("search", "--study", "s.toml", "--methods", "pca", "--outer", 3, "--dry-run")
    assert f"{3 * (3 * 2 + 2) + 3} fits. Estimated time" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_methods_lists_every_name_with_its_grids(dimred):
    printed = dimred("methods")
    assert all(f"{name} ({method.__name__})" in printed for name, method in METHODS.items())
    assert printed.count("paper grid") == len(METHODS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search absent.csv", "absent.csv"),
        ("search", "No data is given"),
        ("search text.csv", "oops"),
        ("search missing.csv --preprocess standardize", "--preprocess impute,standardize"),
        ("search infinite.npy --labels y.txt", "infinite value at sample 7 (from 0), feature 2"),
        ("search one.csv", "one class, 'a'"),
        ("search bare.csv", "has no labels"),
        ("search infinite.npy --labels short.txt", "59"),
        ("search good.csv --methods pca,lad", "Unknown method 'lad'"),
        ("search good.csv --outer one", "validation.outer='one'"),
        ("search good.csv --out mine", "not a dimred run folder"),
        ("search good.csv --out good.csv", "is a file"),
        ("search half", "unfinished"),
        ("fit good.csv --method lda --set regg=1 --out m", "Did you mean 'reg'"),
        ("fit good.csv --method lda --set reg --out m", "needs a value"),
        ("fit good.csv --method lda --set n_components=5 --out m", "3 classes give at most 2"),
        ("fit good.csv --method lda --out mine", "not a dimred model folder"),
        ("fit huge.zarr --method pca --exact --out m", "too big in both directions"),
        ("apply mine good.csv --out o.csv", "not a dimred model folder"),
        ("ingest good.csv --out mine", "not a dimred dataset folder"),
    ],
)
def test_bad_input_gets_status_2_and_one_message_and_leaves_no_trace(
    arguments, message, dimred, tmp_path
):
    write_table("good.csv", X, Y), write_table("one.csv", X, "a"), write_table("bare.csv", X)
    spot = np.arange(X.size).reshape(X.shape) == 44
    write_table("text.csv", np.where(spot, "oops", X.astype(str)), Y)
    write_table("missing.csv", np.where(spot, np.nan, X), Y)
    np.save("infinite.npy", np.where(spot, np.inf, X))
    layout = {"shape": (90_000, 60_000), "chunks": (32, 60_000), "compressors": None}
    zarr.create_array("huge.zarr", dtype="i1", **layout)[0] = 1
    (tmp_path / "y.txt").write_text("a\nb\n" * 30)
    (tmp_path / "short.txt").write_text("a\nb\n" * 29 + "a")
    (tmp_path / "mine").mkdir(), (tmp_path / "half").mkdir()
    (tmp_path / "mine" / "thesis.txt").write_text("years of work")
    (tmp_path / "half" / "dimred.json").write_text(
        '{"kind": "dataset", "format": 1, "complete": false}'
    )
    before = sorted(tmp_path.rglob("*"))
    last_line = dimred(*arguments.split(), status=2).splitlines()[-1]
    assert last_line.startswith("error: ")
    assert message in last_line
    assert sorted(tmp_path.rglob("*")) == before
