"""Tables whose columns are of several kinds, as tools of proteomics and other fields write them."""

import io
import zipfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import InputError, read

R_FILES = Path(__file__).with_name("r")
IDS = ["w1", "w2", "k1", "k2"]
NAMES = [f"Q{number}" for number in range(6)]
X = np.random.default_rng(8).integers(3, 900, (4, 6))


def table(before, samples=IDS, after=(), **options):
    """`after` has headings, which may repeat, of columns that are no samples."""
    frame = pd.DataFrame(before | dict(zip(samples, X, strict=True)))
    extra = pd.DataFrame(np.full((6, len(after)), 7), columns=list(after))
    return pd.concat([frame, extra], axis=1).to_csv(sep="\t", index=False, **options)


def each(pattern, names=IDS):
    return [pattern.format(name) for name in names]


MAXQUANT = {"Protein IDs": NAMES, "Majority protein IDs": "P"}
FRAGPIPE = {"Protein": "p", "Protein ID": NAMES, "Entry Name": "e", "Protein Probability": 1}
MS_DIAL = {
    "Alignment ID": NAMES,
    "Average Mz": 80.1,
    "Metabolite name": "u",
    "S/N": 9,
    "MS/MS spectrum": "70:5",
}
TMT = ["1 a", "2 a", "1 b", "2 b"]
SILAC = ["L a", "H a", "L b", "H b"]
REPORTER = "Reporter intensity corrected {}"
LAID_OUT = {
    "TMT": (table(MAXQUANT, each(REPORTER, TMT), each(REPORTER, "12")), TMT),
    "TMT, not corrected": (
        table(
            MAXQUANT,
            each("Reporter intensity {}", TMT),
            [*each("Reporter intensity count {}", TMT), "Intensity a", "Intensity b"],
        ),
        TMT,
    ),
    "TMT of one set": (table(MAXQUANT, each(REPORTER, "1234")), list("1234")),
    "SILAC": (table(MAXQUANT, each("Intensity {}", SILAC), each("Intensity {}", "LHab")), SILAC),
    "samples called L": (
        table(MAXQUANT, each("Intensity {}", "LMHC"), ["Intensity"]),
        list("LMHC"),
    ),
    "razor only": (table(FRAGPIPE, each("{} Razor Intensity"), each("{} Total Intensity")), IDS),
    "DIA-NN's genes": (
        table({"Genes": NAMES, "N.Sequences": 4, "N.Proteotypic.Sequences": 2}),
        IDS,
    ),
    "MZmine": (
        table({"row ID": NAMES, "row m/z": 80.1, "row retention time": 2}, each("{} Peak area")),
        IDS,
    ),
    "MS-DIAL": (table(MS_DIAL, after="wkwk"), IDS),
    "p-values": (table({"ID_REF": NAMES}, after=each("{} Detection Pval")), IDS),
    "one heading for p-values": (table({"ID_REF": NAMES}, after=["Detection Pval"] * 4), IDS),
    "GenomeStudio": (table({"ID_REF": NAMES}, each("{}.AVG_Beta"), each("{}.Detection Pval")), IDS),
    "a remark": (table({"gene": NAMES}) + "\nAll were measured twice\t\t\t\t\n", IDS),
    "footnotes": (table({"gene": NAMES}) + "* pooled\n† heated\n", IDS),
}


@pytest.mark.parametrize("name", LAID_OUT)
def test_only_the_samples_are_read(name, write):
    text, samples = LAID_OUT[name]
    data = read(write(text, "table.tsv"))
    assert_array_equal(data.X, X)
    assert (list(data.sample_ids), list(data.feature_names)) == (samples, NAMES)


def test_maxquants_decoys_are_known_under_their_new_heading(write):
    data = read(write(table(MAXQUANT | {"Decoy": ["+", *[""] * 5]}, each("Intensity {}"))))
    assert list(data.feature_names) == NAMES[1:]


def test_spectronauts_filtered_is_missing(write):
    frame = pd.DataFrame(
        {"PG.ProteinGroups": NAMES} | dict(zip(each("{}.PG.Quantity"), X, strict=True))
    )
    frame["w1.PG.Quantity"] = ["Filtered"] * 5 + [X[0, 5]]
    expected = X.astype(float)
    expected[0, :5] = np.nan
    assert_array_equal(read(write(frame.to_csv(index=False))).X, expected)


def test_fragpipes_protein_table_is_one_sample_and_a_folder_of_them_a_matrix(write, tmp_path):
    for number, name in enumerate(IDS[:2]):
        measures = {"Total Intensity": 1, "Unique Intensity": 2, "Razor Intensity": X[number]}
        frame = pd.DataFrame(FRAGPIPE | measures | {"Indistinguishable Proteins": ""})[number:]
        path = write(frame.to_csv(sep="\t", index=False), f"{name}/protein.tsv")
    assert_array_equal(read(path).X, X[1:2, 1:])
    data = read(tmp_path)
    assert list(data.sample_ids) == IDS[:2]
    assert_array_equal(data.X, [X[0], [np.nan, *X[1, 1:]]])


def test_a_taxon_that_a_profile_does_not_list_is_zero(write, tmp_path):
    head = "#mpa_v31\n#clade_name\tNCBI_tax_id\trelative_abundance\n"
    write(head + "k__A\t2\t70.5\nk__B\t2157\t29.5\n", "a.txt")
    write(head + "k__C\t2759\t10.0\nk__A\t2\t90.0\n", "b.txt")
    data = read(tmp_path)
    assert list(data.feature_names) == ["k__A", "k__B", "k__C"]
    assert_array_equal(data.X, [[70.5, 29.5, 0], [90, 0, 10]])


@pytest.mark.parametrize("symbols", [False, True])
@pytest.mark.parametrize("n_files", [2, 3, 4])
def test_htseq_of_several_files_has_no_header(n_files, symbols, write):
    frame = pd.DataFrame([*X[:n_files].T, [5] * n_files], [*NAMES, "__no_feature"])
    if symbols:
        frame.insert(0, "symbol", [*map(str.lower, NAMES), ""])
    data = read(write(frame.to_csv(sep="\t", header=False)))
    assert_array_equal(data.X, X[:n_files])
    assert (data.sample_ids, list(data.feature_names)) == (None, NAMES)


def test_htseqs_loom_loses_its_tallies_and_old_loom_its_escapes(tmp_path):
    with h5py.File(tmp_path / "counts.loom", "w") as file:
        file["matrix"] = np.vstack([X.T, [9] * 4])
        file["row_attrs/id"] = np.array([*NAMES, "__no_feature"], "S")
        file["col_attrs/_index"] = np.array(IDS, "S")
        file["col_attrs/label"] = np.array(["&#947;&#948; T", "B &amp; NK"] * 2, "S")
    data = read(tmp_path / "counts.loom")
    assert_array_equal(data.X, X)
    assert (
        list(data.labels)
        == ["\N{GREEK SMALL LETTER GAMMA}\N{GREEK SMALL LETTER DELTA} T", "B & NK"] * 2
    )


@pytest.mark.parametrize(
    ("about", "label"),
    [
        (
            {
                "FID": [5, 6, 8, 9],
                "IID": IDS,
                "PAT": 0,
                "MAT": 0,
                "SEX": 1,
                "PHENOTYPE": [1, 2, 0, -9],
            },
            "PHENOTYPE",
        ),
        ({"label": 0.03, "Group": IDS, "numOtus": 6}, None),
    ],
)
def test_tools_whose_rows_are_samples(about, label, write):
    text = pd.DataFrame(about | dict(zip(NAMES, X.T, strict=True))).to_csv(sep=" ", index=False)
    data = read(write(text), label_column=label)
    assert_array_equal(data.X, X)
    assert list(data.sample_ids) == IDS
    assert list(data.labels) == ["1", "2", None, None] if label else data.labels is None


@pytest.mark.parametrize(
    ("text", "asked", "answer"),
    [
        (table({"gene": NAMES}, after=["Mean w"]), "--drop-columns", {"drop_columns": ["Mean w"]}),
        (
            table({"name": each("PC 3{}:1", range(6)), "Class": "PC"}),
            "--samples-in",
            {"samples_in": "columns"},
        ),
        (
            table({"feature": NAMES}, after=["mzmed", "RT [min]"]),
            "--drop-columns 'mzmed,RT",
            {"drop_columns": ["mzmed", "RT [min]"]},
        ),
        (
            table({"gene": NAMES}, after=["gene_length"]),
            "--drop-columns",
            {"drop_columns": ["gene_length"]},
        ),
        (table({"gene": NAMES}, each("{}_count"), each("{}_TPM")), "--matrix", {"matrix": "count"}),
        (
            table({"Metabolite": NAMES, "Class": list("aaabbb")}),
            "--samples-in",
            {"samples_in": "columns"},
        ),
        (
            table({"x": NAMES, "Phylum": "p", "Class": list("aaabbb"), "Order": "o"}),
            "--samples-in",
            {"samples_in": "columns"},
        ),
    ],
)
def test_a_table_in_doubt_is_asked_about(text, asked, answer, write):
    with pytest.raises(InputError, match=asked):
        read(write(text))
    assert_array_equal(read(write(text), **answer).X, X)


@pytest.mark.parametrize("form", ["hdf5", "json", "qza"])
def test_biom_as_its_library_writes_it(form, tmp_path):
    import biom

    taxa = [{"taxonomy": ["k__B", name]} for name in NAMES]
    written = biom.Table(X.T, NAMES, IDS, taxa, [{"label": name[0]} for name in IDS])
    with h5py.File(content := io.BytesIO(), "w") as file:
        written.to_hdf5(file, "a test")
    path = tmp_path / ("table.qza" if form == "qza" else "table.biom")
    if form == "qza":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("0a1b/data/feature-table.biom", content.getvalue())
    else:
        path.write_bytes(
            content.getvalue() if form == "hdf5" else written.to_json("a test").encode()
        )
    data = read(path)
    assert_array_equal(data.X.toarray(), X)
    assert (list(data.labels), data.annotation["taxonomy"][0]) == (list("wwkk"), "k__B; Q0")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_modality_of_mudata(tmp_path):
    import mudata

    rna = anndata.AnnData(pd.DataFrame(X, IDS, NAMES), layers={"twice": 2 * X})
    both = mudata.MuData({"rna": rna, "adt": anndata.AnnData(pd.DataFrame({"CD4": 1.0}, IDS))})
    both.obs["label"] = list("wwkk")
    with anndata.settings.override(allow_write_nullable_strings=True):
        both.write(tmp_path / "both.h5mu")
    assert set(read(tmp_path / "both.h5mu").origin.assays) == {"adt", "rna"}
    data = read(tmp_path / "both.h5mu", matrix="rna/twice")
    assert_array_equal(data.X, 2 * X)
    assert list(data.labels) == list("wwkk")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("matrix.rds", {"labels": R_FILES / "sheet.rds"}),
        ("sparse.rds", {"labels": R_FILES / "sheet.rds"}),
        ("work.RData", {"matrix": "frame"}),
    ],
)
def test_files_that_r_saved(name, options):
    data = read(R_FILES / name, **options)
    values = data.X.toarray() if name == "sparse.rds" else data.X
    assert_array_equal(values, np.reshape([*range(1, 12), np.nan], (3, 4)))
    assert list(data.sample_ids) == ["s1", "s2", "s3"]
    assert list(data.feature_names) == ["g1", "g2", "g3", "g4"]
    assert list(data.labels) == ["ill", "well", "ill"]


@pytest.mark.parametrize(("name", "way"), [("work.RData", "--matrix"), ("object.rds", "saveRDS")])
def test_other_files_of_r_are_refused_with_the_way_out(name, way):
    with pytest.raises(InputError, match=way):
        read(R_FILES / name)


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("plate.txt", "!Checksum\tab\n^HEADER\n", "ADAT"),
        ("lane.RCC", "<Header>\n", "RCC"),
        ("calls.txt", "##fileformat=VCFv4.2\n", "VCF"),
        ("tube.fcs", "FCS3.0", "FCS"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, text, named, write):
    with pytest.raises(InputError, match=named):
        read(write(text, name))
