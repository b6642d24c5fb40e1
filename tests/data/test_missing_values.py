"""Gaps are imputed, and a code for one is no measurement and no class."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import DimredWarning, InputError, load_model, read
from dimred_dask.data.store import ingest
from dimred_dask.settings.reading import ReadOptions
from tests.studies import reads, table, two_classes

X, LABELS = two_classes(80, n_features=20)
GAPS = np.random.default_rng(1).random(X.shape) < 0.05


def test_auto_imputes_and_says_how_much(study):
    summary = study(np.where(GAPS, np.nan, X), labels=LABELS)
    assert summary["best"]["preprocess"] == ["impute", "standardize"]
    assert f"{100 * GAPS.mean():.3g}% of the values are missing" in summary["notes"][0]


@pytest.mark.parametrize("code", [-999, -99, -9999, 9999, -999.9])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_usual_code_is_asked_about_and_then_remembered(code, dtype, study, tmp_path):
    coded, gaps = (np.where(GAPS, value, X).astype(dtype) for value in (code, np.nan))
    with pytest.raises(InputError, match=f"--missing-values={code}"):
        study(coded, labels=LABELS)
    summary = study(coded, labels=LABELS, missing_values=[code])
    model = load_model(tmp_path / "run")
    with pytest.warns(DimredWarning, match="empty cell"):
        assert_array_equal(model.predict_proba(coded), model.predict_proba(gaps))
    assert summary["estimate"] == study(gaps, labels=LABELS)["estimate"]


def test_a_code_can_be_declared_a_measurement(study):
    summary = study(np.where(GAPS, -999, X), labels=LABELS, missing_values="none")
    assert summary["best"]["preprocess"] == ["standardize"]


def test_999_reads_are_no_code(study):
    counts, labels = reads(60, 6)
    assert (counts == 999).sum() > 3
    assert study(counts, labels=labels)["n_features"] == 500


def test_a_code_in_a_covariate_is_asked_about(study):
    frame = table(X, label=LABELS, age=np.where(GAPS[:, 0], -999, np.arange(80) % 37 + 30))
    with pytest.raises(InputError, match="covariate 'age' holds the value -999"):
        study(frame, covariates=["age"])
    assert study(frame, covariates=["age"], missing_values=-999)["n_features"] == 20


def test_words_can_be_codes(tmp_path):
    (tmp_path / "x.csv").write_text("a,b,label\n1,Filtered,x\n<LOD,2,pending\n3,4,y\n")
    data = read(tmp_path / "x.csv", missing_values=["filtered", "<LOD", "Pending"])
    assert_array_equal(data.X, [[1, np.nan], [np.nan, 2], [3, 4]])
    assert list(data.labels) == ["x", None, "y"]


@pytest.mark.parametrize("word", ["unknown", "Unknown", "UNK", "unlabeled", "-999"])
def test_unknown_is_no_class_unless_the_user_says_so(word, tmp_path):
    frame = table(X[:3], label=["a", word, "b"])
    assert list(read(frame).labels) == ["a", None, "b"]
    frame.to_csv(tmp_path / "x.csv", index=False)
    ingest(tmp_path / "x.csv", tmp_path / "store", ReadOptions(missing_values="none"))
    assert list(read(tmp_path / "store").labels) == ["a", word, "b"]


MAXQUANT = dict.fromkeys(["Protein IDs", "Majority protein IDs"], ("P1", "P2"))
FRAGPIPE = dict.fromkeys(["Protein", "Protein ID", "Entry Name"], ("P1", "P2"))
FRAGPIPE["Protein Probability"] = (1, 1)


@pytest.mark.parametrize(
    ("about", "heading", "zero"),
    [
        (MAXQUANT, "LFQ intensity {}", np.nan),
        (FRAGPIPE, "{} MaxLFQ Intensity", np.nan),
        (FRAGPIPE, "{} Spectral Count", 0),
    ],
)
def test_a_protein_that_was_not_quantified_is_missing(about, heading, zero, tmp_path):
    values = {heading.format("s1"): [0, 5], heading.format("s2"): [7, 0]}
    pd.DataFrame(about | values).to_csv(tmp_path / "proteins.tsv", sep="\t", index=False)
    assert_array_equal(read(tmp_path / "proteins.tsv").X, [[zero, 5], [7, zero]])
    assert_array_equal(read(tmp_path / "proteins.tsv", missing_values="none").X, [[0, 5], [7, 0]])


def test_a_model_of_release_0_2_still_takes_maxquants_zeros_as_it_was_trained_to(tmp_path):
    release = Path(__file__).parents[1] / "formats" / "release-0.2"
    later = pd.read_csv(release / "later.csv", index_col="sample").filter(regex=r"^g\d")
    later.iloc[::2, 0] = 0
    proteins = later.T.add_prefix("LFQ intensity ").assign(**dict.fromkeys(MAXQUANT, later.columns))
    proteins.to_csv(tmp_path / "proteins.tsv", sep="\t", index=False)
    model = load_model(release / "model")
    assert_allclose(model.transform(read(tmp_path / "proteins.tsv")), model.transform(later))
