"""Public files in every format, against answers that were worked out without our readers."""

import json
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from dimred_dask import InputError, read
from dimred_dask.data.reading import describe, read_with
from dimred_dask.data.store import ingest
from dimred_dask.settings.reading import ReadOptions

NAMES = "geo gct rnaseq h5ad tenx mat_v73 mat_v5 arff xlsx uci_raw faces".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def formats(shared_data):
    return shared_data / "formats"


@pytest.fixture(scope="module")
def entries(formats):
    return {entry["name"]: entry for entry in json.loads((formats / "expected.json").read_text())}


def options_for(entry, formats):
    return ReadOptions(
        labels=entry["labels_file"] and formats / entry["labels_file"],
        label_column=entry["label_column"],
        id_column=entry["id_column"],
        header=entry.get("header", True),
    )


def first(names):
    return None if names is None else names[0]


def test_every_entry_is_covered(entries):
    assert sorted(entries) == sorted(NAMES)


@pytest.mark.parametrize("stored", [False, True], ids=["read", "ingested"])
@pytest.mark.parametrize("name", NAMES)
def test_file_gives_the_expected_answers(name, stored, entries, formats, tmp_path):
    entry = entries[name]
    path, options = formats / entry["path"], options_for(entry, formats)
    data = ingest(path, tmp_path / "store", options) if stored else read_with(path, options)
    X = data.X[:]
    assert sparse.issparse(X) == (name in ("h5ad", "tenx"))
    X = (X.toarray() if sparse.issparse(X) else X).astype(float)

    assert X.shape == (entry["n_samples"], entry["n_features"])
    assert np.isnan(X).sum() == entry["n_missing"]
    assert np.nansum(X) == pytest.approx(entry["sum"], rel=1e-9)
    assert np.nansum(X[0]) == pytest.approx(entry["first_sample_sum"], rel=1e-9)
    cell = entry["cell"]
    assert X[cell["sample"], cell["feature"]] == pytest.approx(cell["value"], rel=1e-12)
    assert (None if data.labels is None else Counter(data.labels)) == entry["class_counts"]
    assert first(data.labels) == entry["first_label"]
    assert first(data.sample_ids) == entry["first_sample_id"]
    assert first(data.feature_names) == entry["first_feature_id"]
    assert list(data.image_shape or ()) == entry.get("image_shape", [])
    if "labels_by_sample" in entry:
        assert dict(zip(data.sample_ids, data.labels, strict=True)) == entry["labels_by_sample"]


@pytest.mark.parametrize("name", ["mat_v73", "mat_v5", "arff", "xlsx"])
def test_usual_label_names_need_no_options(name, entries, formats):
    info = json.loads(json.dumps(describe(formats / entries[name]["path"], ReadOptions())))
    for key in ("n_samples", "n_features", "n_missing", "class_counts", "orientation", "id_column"):
        assert info[key] == entries[name][key]
    assert list(info["left_out"]) == entries[name].get("ignore_columns", [])


def test_geo_group_called_n_a_is_a_class(entries, formats):
    data = read(formats / entries["geo"]["path"], label_column="EV cell line")
    assert Counter(data.labels) == entries["geo"]["other_labels"]["ev cell line"]


def test_sheet_with_other_ids_is_refused_with_examples_of_both(formats):
    counts, sheet = "pasilla_gene_counts.tsv", "pasilla_sample_annotation.csv"
    with pytest.raises(InputError, match=r"'treated1fb'.*'untreated1'"):
        read(formats / "rnaseq" / counts, labels=formats / "rnaseq" / sheet, label_column=1)


def test_file_without_header_is_not_robbed_of_its_first_row(formats):
    with pytest.raises(InputError, match="--no-header"):
        read(formats / "breast-cancer-wisconsin.data", label_column=10)


def test_csv_and_arff_agree(shared_data, formats):
    table, weka = read(shared_data / "ionosphere.csv"), read(formats / "ionosphere.arff")
    assert_array_equal(table.X, weka.X)
    assert_array_equal(table.labels, weka.labels)


def test_matlab_minus_one_is_a_class_and_images_are_in_column_order(shared_data):
    assert Counter(read(shared_data / "colon.mat").labels) == {"-1": 40, "1": 22}
    faces = read(shared_data / "warpPIE10P.mat", image_shape="55x44")
    assert (faces.image_shape, faces.image_order) == ((55, 44), "F")


def test_raw_of_an_h5ad_has_its_own_genes(formats):
    assert read(formats / "dentate_gyrus_100.h5ad", matrix="raw").X.shape == (100, 50)
