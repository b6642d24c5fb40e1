"""Files as researchers have them, from the command line to a verdict."""

import json

import pytest

FILES = {
    "GSE285754_series_matrix.txt.gz": "--label-column strain",
    "gct/Leukemia_hgu95av2.gct": "--labels {}/gct/Leukemia.cls",
    "rnaseq/pasilla_gene_counts.tsv": (
        "--labels {}/rnaseq/samples.csv --label-column condition --preprocess log_cpm"
    ),
    "dentate_gyrus_100.h5ad": "--label-column clusters --drop-small-classes",
    "ORL_32x32_v73.mat": "--image-shape 32x32",
    "ORL_32x32.mat": "--image-shape 32x32",
    "ionosphere.arff": "",
    "Data_Cortex_Nuclear.xlsx": "--preprocess impute,standardize",
    "breast-cancer-wisconsin.data": (
        "--no-header --label-column 10 --id-column 0 --preprocess impute"
    ),
    "faces": "",
}


@pytest.mark.parametrize("file", FILES)
def test_a_labelled_file_runs_through_a_search(file, dimred, shared_data, tmp_path, no_report):
    formats = shared_data / "formats"
    flags = [flag.format(formats) for flag in FILES[file].split()]
    dimred(
        "search", formats / file, *flags, "--methods", "lda", "--classifiers", "1nn", "--outer", 3
    )
    summary = json.loads((tmp_path / "dimred-run" / "summary.json").read_text())
    assert summary["fits"]["failed"] == 0
    assert summary["estimate"]["score"] > summary["chance"]
