"""Formats other than plain tables, written by their own libraries."""

import gzip
import io

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

from dimred_dask import InputError, read
from dimred_dask.data import spill
from dimred_dask.data.formats import images

pytestmark = pytest.mark.usefixtures("small_blocks")

COUNTS = np.random.default_rng(0).poisson(0.6, size=(30, 20)).astype(np.float32)
COUNTS[7] = 0
CELLS, GENES = [f"c{row}" for row in range(30)], [f"g{column}" for column in range(20)]
KINDS = ["B", "T", "NK"] * 10

SERIES = """!Series_title\t"A study"
!Sample_title\t"one"\t"two"
!Sample_characteristics_ch1\t"state: ill"\t"age: 40"
!Sample_characteristics_ch1\t""\t"state: well"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"p1"\t1.5\tnull
"p2"\t3\t4
!series_matrix_table_end
"""
GCT = "#1.3\n2\t2\t1\t1\nid\tsymbol\t11\t12\nstate\tna\till\twell\np1\t7\t1\t2\np2\tB\t3\t4\n"


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def annotated(X, genes=GENES):
    obs = pd.DataFrame({"kind": pd.Categorical(KINDS), "donor": np.arange(30) // 10}, CELLS)
    data = anndata.AnnData(X, obs, pd.DataFrame(index=GENES), layers={"twice": 2 * X})
    data.var_names = genes
    return data


def tenx(folder, prefix=""):
    matrix = io.BytesIO()
    scipy.io.mmwrite(matrix, sparse.coo_array(COUNTS.T.astype(int)))
    (folder / f"{prefix}matrix.mtx.gz").write_bytes(gzip.compress(matrix.getvalue()))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(CELLS))
    (folder / f"{prefix}genes.tsv").write_text("".join(f"{gene}\tsymbol\n" for gene in GENES))
    return folder / f"{prefix}matrix.mtx.gz"


def save_image(path, pixels, **options):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_in_every_layout(layout, suffix, tmp_path):
    path = tmp_path / f"cells.{suffix}"
    getattr(annotated(layout(COUNTS)), f"write_{suffix}")(path)
    data = read(path, label_column="Kind", group_column="donor", matrix="twice")
    assert sparse.issparse(data.X) == (layout is not np.asarray)
    assert_array_equal(dense(data.X), 2 * COUNTS)
    assert (list(data.labels), list(data.sample_ids)) == (KINDS, CELLS)
    assert (list(data.feature_names), set(data.groups)) == (GENES, {"0", "1", "2"})


@pytest.mark.parametrize("rule", ["sum", "mean", "max"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_features_are_dropped_and_merged_as_pandas_would(layout, rule, tmp_path):
    genes = [*GENES[:18], "g0", "g5"]
    annotated(layout(COUNTS), genes).write_h5ad(tmp_path / "a.h5ad")
    data = read(tmp_path / "a.h5ad", duplicate_features=rule, drop_columns=["G3"])
    expected = pd.DataFrame(COUNTS.T, genes).drop("g3").groupby(level=0, sort=False).agg(rule)
    assert_array_equal(dense(data.X), expected.T)
    assert list(data.feature_names) == list(expected.index)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": "counts"}, "Choose from 'X', 'twice'"),
        ({"label_column": "type"}, "Choose from 'kind', 'donor'"),
        ({"samples_in": "columns"}, "Leave out --samples-in"),
        ({"image_shape": "4x4"}, "16 pixels, but .* has 20 features"),
        ({"image_shape": "big"}, "like 32x32"),
        ({"image_shape": "9000x9000"}, "4,194,304 pixels"),
    ],
)
def test_options_that_do_not_fit_the_file(options, message, tmp_path):
    annotated(COUNTS).write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.h5ad", **options)


def test_tenx_folder_or_prefixed_matrix(tmp_path):
    matrix = tenx(tmp_path, "GSM1_")
    for path in (tmp_path, matrix):
        data = read(path)
        assert_array_equal(data.X.toarray(), COUNTS)
        assert (list(data.sample_ids), list(data.feature_names)) == (CELLS, GENES)


def test_tenx_files_that_do_not_belong_together(tmp_path):
    matrix = tenx(tmp_path)
    lines = gzip.decompress(matrix.read_bytes()).splitlines(keepends=True)
    matrix.write_bytes(gzip.compress(b"".join(lines[:-1])))
    with pytest.raises(InputError, match=r"has \d+ of its \d+ entries"):
        read(tmp_path)
    (tmp_path / "barcodes.tsv").write_text("c0\n")
    with pytest.raises(InputError, match=r"20 x 30 matrix.*20 features x 1 barcodes"):
        read(tmp_path)
    (tmp_path / "barcodes.tsv").unlink()
    with pytest.raises(InputError, match=r"needs barcodes\.tsv"):
        read(tmp_path)


def test_cell_ranger_hdf5(tmp_path):
    by_cell = sparse.csc_array(COUNTS.T)
    with h5py.File(tmp_path / "filtered.h5", "w") as file:
        for part in ("data", "indices", "indptr"):
            file[f"matrix/{part}"] = getattr(by_cell, part)
        file["matrix/barcodes"] = np.array(CELLS, dtype="S")
        file["matrix/features/id"] = np.array(GENES, dtype="S")
    data = read(tmp_path / "filtered.h5")
    assert_array_equal(data.X.toarray(), COUNTS)
    assert list(data.sample_ids) == CELLS


def test_geo_characteristics_are_matched_by_key_not_by_line(write):
    data = read(write(SERIES, "series.txt"), label_column="state")
    assert_array_equal(data.X, [[1.5, 3], [np.nan, 4]])
    assert (list(data.labels), list(data.sample_ids)) == (["ill", "well"], ["GSM1", "GSM2"])


def test_gct_with_annotations_of_genes_and_samples(write):
    data = read(write(GCT, "a.gct"), label_column="state")
    assert_array_equal(data.X, [[1, 3], [2, 4]])
    assert (list(data.labels), list(data.sample_ids)) == (["ill", "well"], ["11", "12"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.txt", SERIES.removesuffix("!series_matrix_table_end\n"), "Download it again"),
        ("s.txt", SERIES.replace('"p1"\t1.5\tnull\n"p2"\t3\t4\n', ""), "holds no values"),
        ("s.txt", SERIES.replace("\t3", "\tx"), "line 8, column 'GSM1'"),
        ("a.gct", GCT.replace("2\t2", "3\t2"), "announces 3 genes"),
        ("a.gct", GCT.replace("\t4", "\tx"), "line 6, column '12'"),
        ("a.gct", "a,b\n1,2\n", "not a GCT file"),
        ("a.zip", "PK", "Unpack it"),
    ],
)
def test_incomplete_text_formats(name, text, message, write):
    with pytest.raises(InputError, match=message):
        read(write(text, name))


@pytest.mark.parametrize(
    "suffix", ["mat", "npy", "npz", "h5ad", "h5", "xlsx", "parquet", "arff", "png", "csv.gz"]
)
def test_damaged_file_gives_a_message_with_its_name(suffix, write):
    with pytest.raises(InputError, match=rf"Cannot read .*broken\.{suffix}"):
        read(write("not what its name says", f"broken.{suffix}"))


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_matlab_with_samples_in_columns_and_a_cell_array_of_labels(layout, tmp_path):
    variables = {"genes": layout(COUNTS.T.astype(float)), "Y": np.array(KINDS, dtype=object)}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    data = read(tmp_path / "a.mat")
    assert_array_equal(dense(data.X), COUNTS)
    assert list(data.labels) == KINDS


def test_matlab_v73_with_a_sparse_matrix_and_a_cell_array_of_labels(tmp_path):
    matrix = sparse.csc_array(COUNTS)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["X/data"], file["X/ir"], file["X/jc"] = matrix.data, matrix.indices, matrix.indptr
        file["X"].attrs["MATLAB_sparse"] = 30
        for kind in set(KINDS):
            file[f"#refs#/{kind}"] = np.array([[ord(letter)] for letter in kind], dtype=np.uint16)
            file[f"#refs#/{kind}"].attrs["MATLAB_class"] = np.bytes_("char")
        references = [[file[f"#refs#/{kind}"].ref for kind in KINDS]]
        file.create_dataset("Y", data=references, dtype=h5py.ref_dtype)
        file["Y"].attrs["MATLAB_class"] = np.bytes_("cell")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    data = read(tmp_path / "a.mat")
    assert_array_equal(data.X.toarray(), COUNTS)
    assert list(data.labels) == KINDS


def test_named_arrays_need_one_matrix_and_as_many_labels(tmp_path):
    np.savez(tmp_path / "a.npz", train=COUNTS, test=COUNTS[:5], y=KINDS, feature_names=GENES)
    with pytest.raises(InputError, match="--matrix"):
        read(tmp_path / "a.npz")
    with pytest.raises(InputError, match="30 labels in 'y', but 5 samples in 'test'"):
        read(tmp_path / "a.npz", matrix="test")
    data = read(tmp_path / "a.npz", matrix="train")
    assert (list(data.labels), list(data.feature_names)) == (KINDS, GENES)


def test_bare_arrays_either_way_round(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(COUNTS).astype(">f4"))
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(COUNTS))
    zarr.create_array(tmp_path / "a.zarr", data=COUNTS)
    for name in ("a.npy", "a.npz", "a.zarr"):
        assert_array_equal(dense(read(tmp_path / name).X), COUNTS)
        assert_array_equal(dense(read(tmp_path / name, samples_in="columns").X), COUNTS.T)


@pytest.mark.parametrize("order", ["C", "F"])
def test_window_of_a_file_is_read_whole_in_strips(order, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "_STRIP_BYTES", 250)
    np.save(tmp_path / "a.npy", COUNTS.copy(order))
    window = spill.read_mapped(lambda: np.load(tmp_path / "a.npy", "r"), np.s_[3:29, 2:9])
    assert_array_equal(window, COUNTS[3:29, 2:9])


def test_stack_of_images_in_npy(tmp_path):
    np.save(tmp_path / "a.npy", COUNTS.reshape(30, 4, 5))
    data = read(tmp_path / "a.npy")
    assert_array_equal(data.X, COUNTS)
    assert (data.image_shape, data.image_order) == ((4, 5), "C")


@pytest.mark.parametrize(
    "array", [np.ones(3), np.ones((2, 2), complex), np.array([["a"]]), np.array([[{}]]), COUNTS[:0]]
)
def test_arrays_that_are_no_matrix_of_numbers(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy"):
        read(tmp_path / "a.npy")


def test_bundled_samples():
    digits = read("sample:digits")
    assert (digits.X.shape, digits.image_shape, digits.labels[3]) == ((1797, 64), (8, 8), "3")
    assert read("sample:iris").labels[0] == "setosa"
    with pytest.raises(InputError, match="Did you mean 'digits'"):
        read("sample:digit")


def test_images_become_grey_rows_in_natural_order(tmp_path):
    save_image(tmp_path / "p10" / "1.PNG", np.full((2, 3, 3), (255, 0, 0), np.uint8))
    save_image(tmp_path / "p2" / "10.png", np.full((2, 3), 40_000, np.uint16))
    save_image(tmp_path / "p2" / "2.pgm", np.arange(6, dtype=np.uint8).reshape(2, 3))
    (tmp_path / "README").write_text("faces")
    (tmp_path / "p2" / "._2.pgm").write_text("macOS")
    data = read(tmp_path)
    assert list(data.sample_ids) == ["p2/2.pgm", "p2/10.png", "p10/1.PNG"]
    assert list(data.labels) == ["p2", "p2", "p10"]
    assert_array_equal(data.X, [range(6), [40_000] * 6, [round(0.299 * 255)] * 6])
    assert "'README'" in data.notes[0]


def test_images_of_two_sizes_need_a_shape(tmp_path):
    save_image(tmp_path / "a.png", np.full((8, 6), 10, np.uint8))
    save_image(tmp_path / "b.jpg", np.full((16, 16), 200, np.uint8))
    with pytest.raises(InputError, match=r"a\.png is 8x6 but b\.jpg is 16x16.*--image-shape"):
        read(tmp_path)
    data = read(tmp_path, image_shape=(4, 3))
    assert_array_equal(data.X, [[10] * 12, [200] * 12])
    assert data.labels is None


def test_photo_taken_on_its_side_is_turned_upright(tmp_path):
    exif, pixels = Image.Exif(), np.arange(6, dtype=np.uint8).reshape(2, 3)
    exif[0x0112] = 6
    save_image(tmp_path / "a.png", pixels, exif=exif)
    data = read(tmp_path / "a.png")
    assert_array_equal(data.X.reshape(data.image_shape), np.rot90(pixels, -1))


def test_limits_on_pixels(tmp_path, monkeypatch):
    save_image(tmp_path / "a.png", np.zeros((2100, 2100), np.uint8))
    with pytest.raises(InputError, match=r"4,194,304 pixels is the limit.*--image-shape"):
        read(tmp_path)
    monkeypatch.setattr(images, "MAX_PHOTO_PIXELS", 1000)
    with pytest.raises(InputError, match=r"a\.png is 2100x2100.*1,000 pixels"):
        read(tmp_path, image_shape="8x8")
