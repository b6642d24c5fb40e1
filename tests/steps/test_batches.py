"""Other columns of the sheet: batches and covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import DimredWarning, InputError, load_model
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.commands.search.verdict import search_verdict
from dimred_dask.settings.model_use import Application
from dimred_dask.steps.preprocessing.batches import CorrectBatches
from dimred_dask.steps.samples import Samples
from tests.samples import stored

RNG = np.random.default_rng(0)
Y, BATCH = np.arange(120) % 2, np.repeat(["may", "june", "july", "august"], 30)
NOISE = RNG.normal(size=(120, 20))
CLEAN = NOISE + 0.8 * Y[:, None]
X = CLEAN * np.repeat([1, 2, 1, 3], 30)[:, None] + np.repeat([0, 4, -4, 9], 30)[:, None]
BY_BATCH = dict.fromkeys(["batch_column", "fold_column"], "batch") | {"classifiers": ["linear"]}
AGE = (50 + 10 * Y + 4 * RNG.normal(size=120)).round(1)
SEX = RNG.choice(["F", "M"], 120)


def frame(X, **columns):
    return pd.DataFrame(X).add_prefix("g").assign(**columns)


@pytest.fixture
def with_sheet(run, tmp_path):
    def with_sheet(X, columns, **settings):
        ids = [f"s{number}" for number in range(120)]
        pd.DataFrame({"sample": ids, "label": Y} | columns).to_csv(tmp_path / "s.csv", index=False)
        return run(X, None, {"sample": ids}, labels=tmp_path / "s.csv", **settings)

    return with_sheet


def test_correction_recovers_the_classes_in_a_batch_never_seen(run):
    plain = run(X, Y, {"batch": BATCH}, preprocess=[], **BY_BATCH)
    corrected = run(X, Y, {"batch": BATCH}, preprocess=["correct_batches"], **BY_BATCH)
    assert corrected["by_batch"].keys() == set(BATCH)
    assert np.mean(list(plain["by_batch"].values())) < 0.7
    assert min(corrected["by_batch"].values()) > 0.8


def test_correction_finds_nothing_in_noise_though_batches_differ_in_their_classes(run):
    y = (np.arange(120) % 30 < np.repeat([6, 24, 9, 21], 30)).astype(int)
    shifted = NOISE + np.repeat([0, 4, -4, 9], 30)[:, None]
    summary = run(shifted, y, {"batch": BATCH}, preprocess=["correct_batches"], **BY_BATCH)
    assert np.mean(list(summary["by_batch"].values())) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("in_zarr", [False, True])
def test_correction_follows_its_formula_without_labels(in_zarr, tmp_path):
    matrix = as_matrix(stored(X, tmp_path) if in_zarr else X)
    rows = Samples(matrix, columns={"batch": BATCH.astype(object)})
    corrected = CorrectBatches.learn(rows.take(np.arange(90))).apply(rows).collect()
    parts = X.reshape(4, 30, 20)
    ratios = parts.var(axis=1, ddof=1) / parts[:3].var(axis=1, ddof=1).mean(axis=0)
    shrunk = (29 * ratios + 10 * np.median(ratios, axis=1, keepdims=True)) / 39
    dense = (parts - parts.mean(axis=1, keepdims=True)) / np.sqrt(shrunk[:, None])
    assert_allclose(corrected, dense.reshape(120, 20) + X[:90].mean(axis=0))


def test_a_saved_model_corrects_new_batches_and_says_how(run, tmp_path):
    run(X[:90], Y[:90], {"batch": BATCH[:90]}, preprocess=["correct_batches"], **BY_BATCH)
    model = load_model(tmp_path / "run")
    with pytest.warns(DimredWarning, match="'august' are new, and are corrected by their own"):
        said = model.predict(frame(X[90:], batch="august"))
    assert np.mean(said == Y[90:].astype(str)) > 0.8
    with pytest.warns(DimredWarning) as caught:
        assert_array_equal(model.predict(X[90:]), said)
    assert "counts as one batch" in str(caught[0].message)
    with pytest.warns(DimredWarning, match="left uncorrected"):
        model.predict(frame(CLEAN[90:93], batch="september"))
    with pytest.raises(InputError, match="do not fit the training data"):
        model.predict(frame(X[90:93], batch="august"))


def test_correction_needs_batches_and_warns_of_those_with_one_class(run):
    with pytest.raises(InputError, match="Give --batch-column"):
        run(X, Y, preprocess=["correct_batches"])
    batches = {"batch": np.where((BATCH == "may") & (Y == 1), "april", BATCH)}
    summary = run(
        X, Y, batches, preprocess=["correct_batches"], batch_column="batch", allow="confounding"
    )
    assert "2 of 5 batches hold one class" in " ".join(summary["notes"])


@pytest.mark.parametrize(("values", "adds"), [(NOISE + 2 * Y[:, None], True), (NOISE, False)])
def test_the_features_are_compared_with_the_covariates_alone(values, adds, with_sheet):
    age = 50 + 5 * Y + 4 * np.random.default_rng(1).normal(size=120)
    summary = with_sheet(
        values, {"age": age, "sex": SEX}, covariates=["Age", "sex"], classifiers=["linear"]
    )
    gain = summary["versus_covariates"]
    assert gain["alone"] == pytest.approx(np.mean((age > 52.5) == Y), abs=0.06)
    assert (gain["low"] > 0) == adds
    assert ("they add something" in search_verdict(summary)[-1]) == adds


def test_a_model_finds_its_covariates_in_a_table_a_sheet_or_a_frame(run, tmp_path):
    settings = {"covariates": ["age", "sex"], "classifiers": ["linear"]}
    assert run(NOISE, Y, {"age": AGE, "sex": SEX}, **settings)["n_features"] == 20
    model, ids = load_model(tmp_path / "run"), [f"s{number}" for number in range(120)]
    said = model.predict(frame(NOISE, age=AGE, sex=SEX))
    assert np.mean(said == Y.astype(str)) > 0.8
    sheet = pd.DataFrame({"sample": ids, "Sex": np.char.lower(SEX), "AGE": AGE})
    sheet[::-1].to_csv(tmp_path / "sheet.csv", index=False)
    paths = {"model": tmp_path / "run", "data": tmp_path / "new.csv", "out": tmp_path / "out.csv"}
    for columns, labels in ((sheet, None), (sheet[["sample"]], tmp_path / "sheet.csv")):
        frame(NOISE, **columns).to_csv(paths["data"], index=False)
        apply_model(Application(**paths, labels=labels, overwrite=True))
        assert_array_equal(pd.read_csv(paths["out"], dtype=str)["predicted"], said)
    with pytest.raises(InputError, match="uses the covariate 'age'"):
        model.predict(frame(NOISE, sex=SEX))
    with pytest.warns(DimredWarning, match="Training had no sex of 'x'"):
        model.predict(frame(NOISE, age=AGE, sex="X"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("label", "is the label"), ("agee", "Unknown column"), ("age", "should hold numbers")],
)
def test_a_covariate_that_cannot_be_used_is_refused(name, message, with_sheet):
    with pytest.raises(InputError, match=message):
        with_sheet(NOISE, {"age": ["over 90", *AGE[1:]]}, covariates=[name])
