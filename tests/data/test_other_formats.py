"""Older and neighbouring formats, and files that claim more than they hold."""

import gzip
import shutil

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from dimred_dask import InputError, read
from dimred_dask.data.output import write_predictions

X = np.array([[1, 0, 4, 2], [0, 7, 3, 0], [5, 0, 0, 9]])
CELLS, GENES = ["c1", "c2", "c3"], ["e1", "e2", "e3", "e4"]
CSR = {part: getattr(sparse.csr_array(X), part) for part in ("data", "indices", "indptr")}
RECORDS = {
    "obs": np.array(
        [(cell, n // 2) for n, cell in enumerate(CELLS)], [("index", "S2"), ("label", "i1")]
    ),
    "var": np.array([(gene,) for gene in GENES], [("index", "S2")]),
    "uns/label_categories": ["B", "T"],
}


def hdf5(path, parts, prefix=""):
    with h5py.File(path, "a") as file:
        for key, value in parts.items():
            file[prefix + key] = np.array(value, "S") if isinstance(value, list) else value
    return path


def assert_is_the_matrix(data, columns=slice(None)):
    assert_array_equal(sparse.csr_array(data.X).toarray(), X[:, columns])
    assert (list(data.sample_ids), list(data.feature_names)) == (CELLS, GENES[columns])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.loom", {"matrix": X.T, "col_attrs/CellID": CELLS, "row_attrs/Accession": GENES}),
        ("a.gctx", {"0/DATA/0/matrix": X, "0/META/COL/id": CELLS, "0/META/ROW/id": GENES}),
        ("a.h5", {f"mm10/{k}": v for k, v in (CSR | {"barcodes": CELLS, "genes": GENES}).items()}),
        ("a.h5ad", RECORDS | {"X": X}),
    ],
)
def test_formats_in_hdf5(name, parts, tmp_path):
    assert_is_the_matrix(read(hdf5(tmp_path / name, parts)))


def test_an_old_sparse_h5ad_keeps_its_categories(tmp_path):
    path = hdf5(hdf5(tmp_path / "a.h5ad", RECORDS), CSR, "X/")
    with h5py.File(path, "a") as file:
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=X.shape)
    assert_is_the_matrix(data := read(path))
    assert list(data.labels) == ["B", "B", "T"]


@pytest.mark.parametrize("old", [False, True])
def test_predictions_are_added_to_an_h5ad_of_any_age(old, tmp_path):
    if old:
        hdf5(tmp_path / "a.h5ad", RECORDS | {"X": X})
    else:
        obs = pd.DataFrame({"donor": pd.array(["a", None, "b"], "string")}, CELLS)
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(X, obs).write_h5ad(
                tmp_path / "a.h5ad", convert_strings_to_categoricals=False
            )
    batch = pd.DataFrame({"sample": CELLS, "predicted": list("BTB"), "component_1": 0.5})
    write_predictions(tmp_path / "b.h5ad", tmp_path / "a.h5ad", [batch], n_embedding_columns=1)
    assert list(anndata.read_h5ad(tmp_path / "b.h5ad").obs["dimred_predicted"]) == list("BTB")


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_tenx_samples_share_their_features_of_which_only_genes_are_read(separator, write):
    kinds = ["Gene Expression"] * 3 + ["Antibody Capture"]
    write(
        "".join(f"{g}\t{g.upper()}\t{k}\n" for g, k in zip(GENES, kinds, strict=True)),
        "GSE9_features.tsv",
    )
    entries = [f"{j + 1} {i + 1} {X[i, j]}" for i, j in np.argwhere(X)]
    body = "\n".join([f"4 3 {len(entries)}", *entries]).replace(" ", separator)
    for sample in ("GSM1", "GSM2"):
        write("\n".join(CELLS), f"{sample}_barcodes.tsv")
        path = write(
            f"%%MatrixMarket matrix coordinate integer general\n{body}", f"{sample}_matrix.mtx"
        )
    assert_is_the_matrix(read(path), slice(3))
    assert_is_the_matrix(read(path, matrix="all"))
    assert_is_the_matrix(read(path, matrix="antibody capture"), slice(3, 4))
    assert list(read(path, features_from="symbol").feature_names) == ["E1", "E2", "E3"]


def test_libsvm(tmp_path):
    dump_svmlight_file(X, [1, -1, 1], str(tmp_path / "a.scale"), zero_based=False)
    data = read(tmp_path / "a.scale")
    assert_array_equal(data.X.toarray(), X)
    assert list(data.labels) == ["1", "-1", "1"]


def test_arff_with_dates_strings_ranges_and_sparse_rows(write):
    head = (
        "% notes\n@RELATION two words\n@ATTRIBUTE\tyear\tDATE 'yyyy'\n@attribute remark string\n"
        "@attribute 'a b' integer [0,9]\n@attribute c REAL\n"
        "@attribute class{'très bon', bad}\n@DATA\n"
    )
    data = read(write(head + "2020,'x, y',1.5,?,bad\n{0 2021, 1 z, 3 4}\n", "a.arff"))
    assert_array_equal(data.X, [[1.5, np.nan], [0, 4]])
    assert list(data.labels) == ["bad", "très bon"]


def test_a_zip_of_one_table(write, tmp_path):
    write("a,label\n1.5,x\n", "in/table.csv")
    assert read(shutil.make_archive(tmp_path / "t", "zip", tmp_path / "in")).X == 1.5


@pytest.mark.parametrize(
    ("start", "words"),
    [(b"^SERIES = GSE1\n", "SOFT.*series matrix"), (b"\0\0\x08\x03\0\0\0\1", "IDX.*npy")],
)
def test_a_format_that_is_not_read_is_named_with_the_way_out(start, words, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(start))
    with pytest.raises(InputError, match=words):
        read(tmp_path / "a.gz")


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_a_matrix_that_disagrees_with_its_names_is_refused(layout, tmp_path):
    anndata.AnnData(X).write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "a") as file:
        anndata.io.write_elem(file, "X", layout(np.vstack([X, X])))
    with pytest.raises(InputError, match=r"size 6 x 4, but .* 3 x 4"):
        read(tmp_path / "a.h5ad")


def test_a_small_file_that_declares_a_huge_shape_is_refused(write, tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**8, 10**4), dtype="f8")
    with h5py.File(tmp_path / "a.loom", "w") as file:
        file.create_dataset("matrix", (10**6, 10**6), "f4", chunks=True)
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(([1], ([0], [0])), (9 * 10**8, 5)))
    write("1 1:1 2000000000:1\n", "a.svm")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    for ending in ("zarr", "loom", "npz", "svm", "xlsx"):
        with pytest.raises(InputError, match="limit"):
            read(tmp_path / f"a.{ending}")


@pytest.mark.parametrize(("name", "start"), [("csv", "a,b\n1,2\n"), ("arff", "@relation r\n")])
def test_a_billion_empty_lines_are_refused(name, start, tmp_path):
    path = tmp_path / f"a.{name}.gz"
    path.write_bytes(gzip.compress(start.encode()) + gzip.compress(b"\n" * 10**7) * 100)
    with pytest.raises(InputError, match="20,000,000 empty lines"):
        read(path)
