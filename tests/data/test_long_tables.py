"""Tables with a row for each sample and feature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import InputError, read, search

IDS = [f"p{number}" for number in range(12)]
PROTEINS = ["IL6", "TNF", "CRP", "LEP"]
ARMS = ["drug", "placebo"] * 6
X = np.random.default_rng(2).normal(5, 1, (12, 4)).round(3)


def long_frame(sample, feature, value, **others):
    columns = {sample: np.repeat(IDS, 4), feature: PROTEINS * 12, value: X.ravel()}
    return pd.DataFrame(columns).assign(**others)


def assert_is_the_matrix(data):
    frame = pd.DataFrame(data.X, data.sample_ids, data.feature_names)
    assert frame.shape == X.shape
    assert_array_equal(frame.loc[IDS, PROTEINS], X)


OLINK = long_frame(
    "SampleID", "Assay", "NPX", OlinkID=["O1", "O2", "O3", "O4"] * 12, LOD=0.5, SampleType="SAMPLE"
)
CONTROLS = OLINK[:8].assign(SampleID="PC", SampleType="PLATE_CONTROL")
REPORT = long_frame(
    "Run", "Protein.Group", "PG.MaxLFQ", **{"Global.PG.Q.Value": 0.001, "RT": range(48)}
)
UNSURE = REPORT[:1].assign(**{"Protein.Group": "P9", "Global.PG.Q.Value": 0.04})
KNOWN = {
    "Olink": pd.concat([OLINK, CONTROLS]),
    "DIA-NN": pd.concat([REPORT, REPORT[:9], UNSURE]),
    "Spectronaut": long_frame("R.FileName", "PG.ProteinGroups", "PG.Quantity"),
    "phyloseq": long_frame("Sample", "OTU", "Abundance", Class="Bacilli"),
    "tidy": long_frame("sample", "gene", "expression"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_long_table_is_pivoted_from_any_source(name, write, tmp_path, small_blocks):
    frame = KNOWN[name].sample(frac=1, random_state=0, ignore_index=True)
    frame.to_parquet(tmp_path / "long.parquet")
    for source in (
        frame,
        tmp_path / "long.parquet",
        write(frame.to_csv(sep=";", decimal=",", index=False)),
    ):
        assert_is_the_matrix(data := read(source))
        assert data.labels is None


@pytest.mark.parametrize("others", [{}, {"cv": 0.1, "label": np.repeat(ARMS, 4)}])
def test_another_is_refused_by_its_flag_and_then_pivoted(others, write):
    frame = long_frame("patient", "analyte", "pg/ml", **others)
    for source in frame, write(frame.to_csv(index=False)):
        with pytest.raises(InputError, match="--long 'patient,analyte,"):
            read(source)
        assert_is_the_matrix(read(source, long="patient,analyte,pg/ml"))


def test_a_search_takes_its_labels_from_the_long_table(write, tmp_path):
    frame = long_frame("who", "what", "level", arm=np.repeat(ARMS, 4))
    settings = {"long": ["who", "what", "level"], "label_column": "arm"}
    result = search(
        write(frame.to_csv(index=False)), methods=["lda"], out=tmp_path / "run", **settings
    )
    assert dict(result.predictions[["sample", "label"]].to_numpy()) == dict(
        zip(IDS, ARMS, strict=True)
    )
    frame.loc[1, "arm"] = "placebo"
    with pytest.raises(InputError, match="rows of one sample differ in 'arm'"):
        read(frame, **settings)


def test_repeated_visits_are_no_long_table(write):
    frame = pd.DataFrame(X, columns=PROTEINS).assign(
        patient=np.repeat(IDS[:4], 3), visit=list("abc") * 4, label=ARMS
    )
    assert_array_equal(read(write(frame.to_csv(index=False))).X, X)


def test_two_values_of_one_pair_are_refused_unless_the_sheet_leaves_it_out(write):
    frame = pd.concat([KNOWN["tidy"], KNOWN["tidy"][:8].assign(sample="pool")], ignore_index=True)
    with pytest.raises(InputError, match="several values of 'IL6' for the sample 'pool'"):
        read(frame)
    assert_is_the_matrix(read(frame, labels=pd.DataFrame({"sample": IDS, "label": ARMS})))


def test_a_pair_without_a_row_is_missing_or_among_counts_zero():
    assert np.isnan(read(KNOWN["tidy"][:-1]).X[-1, -1])
    counts = KNOWN["tidy"].assign(expression=range(1, 49))[:-1]
    assert read(counts).X[-1, -1] == 0


@pytest.mark.parametrize("headings", [("Var2", "Var1", "value"), ("bottle", "analyte", "level")])
def test_a_long_table_is_known_under_any_headings(headings):
    with pytest.raises(InputError, match=f"--long '{','.join(headings)}'"):
        read(long_frame(*headings))
