"""Matching a model's features, and writing its predictions."""

import csv
import io
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from dimred_dask import InputError, read
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.features.alignment import align_features
from dimred_dask.data.output import check_output, csv_bytes, write_predictions

FRAME = pd.DataFrame(
    {
        "sample": ["s1", "s2", "s3"],
        "predicted": ["C57BL/6J", "-1", "-1"],
        "probability_C57BL/6J": [0.75, 0.25, 0.0],
        "probability_-1": [0.25, 0.75, 1.0],
        "z1": [0.1, -0.2, 1 / 3],
        "z2": [4.0, 5.0, 6.0],
    }
)


def save(out, data="sample:iris", frame=FRAME):
    write_predictions(out, data, iter([frame[:2], frame[2:]]), n_embedding_columns=2)
    return out


def test_next_months_genes_in_another_order_with_a_new_one(write):
    data = read(write("NEW,g3,G2,G1\n0,3,2,1\n"))
    assert_array_equal(
        data.X[:, align_features(["G1", "G3"], np.array([0, 2]), 3, data).columns], [[1, 3]]
    )


def test_missing_gene_is_named(write):
    with pytest.raises(InputError, match=r"lacks 1 of the 2 features .*: 'G3'"):
        align_features(["G1", "G3"], np.array([0, 2]), 3, read(write("G1,G2,G4\n1,2,3\n")))


def test_genes_that_differ_only_in_case_are_not_confused(write):
    with pytest.raises(InputError, match="'Cat'"):
        align_features(["CAT", "Cat"], np.array([0, 1]), 2, read(write("CAT,b\n1,2\n")))


def test_without_names_features_are_matched_by_position():
    data = Dataset(np.ones((1, 3)))
    assert list(align_features(["G1", "G3"], np.array([0, 2]), 3, data).columns) == [0, 2]
    with pytest.raises(InputError, match="trained on 4 features, but the new data has 3"):
        align_features(None, np.array([0, 2]), 4, data)


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    cells = ["=1+1", " @SUM(A1)", "-2+3", "\t=1", "a\r=1", "-1", "+1.5e3", None, 'a,"b"']
    frame = pd.DataFrame({"=head": cells, "x": -1.5})
    rows = list(csv.reader(io.StringIO(csv_bytes(frame).decode(), newline="")))
    assert [row[0] for row in rows] == [
        *("'=head", "'=1+1", "' @SUM(A1)", "'-2+3", "'\t=1", "a\n=1"),
        *("-1", "+1.5e3", "", 'a,"b"'),
    ]
    assert {row[1] for row in rows[1:]} == {"-1.5"}
    assert frame.iloc[0, 0] == "=1+1"


def test_csv_and_parquet_hold_every_batch(tmp_path):
    text = pd.read_csv(save(tmp_path / "new" / "a.CSV"), float_precision="round_trip")
    assert_frame_equal(text, FRAME, check_exact=True)
    assert_frame_equal(pd.read_parquet(save(tmp_path / "a.parquet")), FRAME)


def test_zarr_holds_every_batch_and_can_be_replaced(tmp_path):
    group = zarr.open_group(save(tmp_path / "a.zarr"), mode="r")
    assert list(group["predicted"][:]) == list(FRAME.predicted)
    assert_array_equal(group["embedding"][:], FRAME[["z1", "z2"]])
    assert_array_equal(group["probabilities"][:], FRAME[group["probabilities"].attrs["columns"]])
    check_output(tmp_path / "a.zarr", "sample:iris", overwrite=True)
    save(tmp_path / "a.zarr", frame=FRAME[["sample", "z1", "z2"]])
    assert set(zarr.open_group(tmp_path / "a.zarr", mode="r")) == {"sample", "embedding"}


def test_h5ad_is_a_copy_with_the_results_added(tmp_path):
    obs = pd.DataFrame({"age": [1, 2, 3]}, FRAME["sample"].tolist())
    anndata.AnnData(np.eye(3), obs).write_h5ad(tmp_path / "in.h5ad")
    before = (tmp_path / "in.h5ad").read_bytes()
    result = anndata.read_h5ad(save(tmp_path / "out.h5ad", tmp_path / "in.h5ad"))
    assert_array_equal(result.X, np.eye(3))
    assert_array_equal(result.obsm["X_dimred"], FRAME[["z1", "z2"]])
    assert list(result.obs.dimred_predicted) == list(FRAME.predicted)
    assert list(result.obs["dimred_probability_C57BL_6J"]) == [0.75, 0.25, 0]
    assert list(result.obs.age) == [1, 2, 3]
    assert (tmp_path / "in.h5ad").read_bytes() == before


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::anndata.OldFormatWarning")
def test_h5ad_in_the_older_layout_keeps_its_categories(shared_data, tmp_path):
    source = shared_data / "formats" / "dentate_gyrus_100.h5ad"
    frame = FRAME.sample(100, replace=True, random_state=0)
    result = anndata.read_h5ad(save(tmp_path / "out.h5ad", source, frame))
    assert list(result.obs.clusters) == list(read(source, label_column="clusters").labels)
    assert_array_equal(result.obsm["X_dimred"], frame[["z1", "z2"]])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".zarr"])
def test_failure_half_way_leaves_nothing(suffix, tmp_path):
    def batches():
        yield FRAME
        raise RuntimeError("worker lost")

    with pytest.raises(RuntimeError, match="worker lost"):
        write_predictions(tmp_path / f"a{suffix}", "sample:iris", batches(), n_embedding_columns=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("out", "overwrite", "message"),
    [
        ("a.xlsx", True, r"\.csv, \.parquet, \.zarr or \.h5ad"),
        ("old.csv", False, "--overwrite"),
        ("data.csv", True, "would replace the input"),
        ("link.csv", True, "would replace the input"),
        ("a.h5ad", True, r"not an \.h5ad file"),
        ("mine.zarr", True, "folder with other contents"),
        ("old.csv/a.csv", True, "Cannot write into"),
    ],
)
def test_unsafe_output_is_refused(out, overwrite, message, write, tmp_path):
    data = write("a\n1\n")
    shutil.copy(data, tmp_path / "old.csv")
    (tmp_path / "link.csv").symlink_to(data)
    zarr.create_array(tmp_path / "mine.zarr", data=np.eye(2))
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / out, data, overwrite=overwrite)
