"""Tables as the field's tools write them. All values are invented."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import InputError, read
from dimred_dask.data.assembly import Known
from dimred_dask.data.reading import describe, read_with
from dimred_dask.data.store import ingest
from dimred_dask.settings.reading import ReadOptions

SAMPLES = ["liver1", "liver2", "liver3", "lung1", "lung2"]
ORGANS = [name[:-1] for name in SAMPLES]
GENES = [f"Abc{number}" for number in range(14)]
X = np.random.default_rng(5).integers(3, 900, (5, 14))
LOCUS = {"Chr": "2", "Start": 5000, "End": 5900, "Strand": "-", "Length": 901}
DIA_NN = {"Protein.Names": "n", "Genes": "g", "First.Protein.Description": "a; b"}


def table(before, samples=SAMPLES, after=None):
    columns = before | dict(zip(samples, X, strict=True)) | (after or {})
    return pd.DataFrame(columns).to_csv(sep="\t", index=False)


def each(pattern):
    return [pattern.format(name) for name in SAMPLES]


def others(*patterns):
    return {name: 7 for pattern in patterns for name in each(pattern)}


def assert_is_the_matrix(data, samples=SAMPLES):
    assert_array_equal(data.X, X)
    assert (list(data.sample_ids), list(data.feature_names)) == (samples, GENES)


MATRICES = [
    ("featureCounts", "# Program:featureCounts v2.0.3\n" + table({"Geneid": GENES} | LOCUS)),
    ("featureCounts", table({"GENEID": GENES} | LOCUS | {"Start": ["1;70;90", *[4] * 13]})),
    ("genomic ranges", table({"peak": GENES, "chrom": "X", "start": 1, "end": 9, "width": 9})),
    ("cBioPortal", table({"Hugo_Symbol": GENES, "Entrez_Gene_Id": range(50, 64)})),
    ("DIA-NN", table({"Protein.Group": GENES} | DIA_NN | {"N.Sequences": 3})),
    ("DIA-NN", table({"Protein.Group": "P1"} | DIA_NN | {"Proteotypic": 1, "Precursor.Id": GENES})),
    (
        "MaxQuant",
        table(
            {"Protein IDs": GENES, "Majority protein IDs": "P", "Score": 1.5, "Intensity": 9},
            each("LFQ intensity {}"),
            others("Intensity {}", "Peptides {}") | {"Reverse": "", "id": range(14)},
        ),
    ),
    (
        "FragPipe",
        table(
            {"Protein": "p", "Protein ID": GENES, "Entry Name": "e", "Protein Probability": 1},
            each("{} Intensity"),
            others("{} Spectral Count", "{} Total Intensity"),
        ),
    ),
    (
        "Spectronaut",
        table({"PG.ProteinGroups": GENES}, each("[1] {}.PG.Quantity"), {"PG.Qvalue": 0}),
    ),
    ("plain table", table({"gene": GENES}) + "__no_feature" + "\t9" * 5 + "\n"),
    ("plain table", table({"x": GENES}).replace("Abc0", "N_unmapped" + "\t9" * 5 + "\nAbc0")),
    ("plain table", table({"": range(1, 15), "gene": GENES})),
    ("plain table", table({"biotype": "lncRNA", "mgi_symbol": GENES})),
    ("plain table", table({"gene_name": ["Y_RNA"] * 2 + GENES[2:], "gene_id": GENES})),
    ("plain table", table({"gene": GENES, "chr": ["X", "Y", "MT"] * 4 + ["1", "2"]})),
]


@pytest.mark.parametrize("sheet", [False, True])
@pytest.mark.parametrize(("layout", "text"), MATRICES, ids=[name for name, _ in MATRICES])
def test_only_the_measurements_are_read(layout, text, sheet, write):
    labels = write(pd.Series(ORGANS, SAMPLES, name="organ").to_csv(), "s.csv") if sheet else None
    path = write(text, "matrix.tsv")
    assert_is_the_matrix(data := read(path, labels=labels))
    assert data.notes
    assert describe(path, ReadOptions(labels=labels))["layout"] == layout


def test_maxquants_decoys_are_left_out_and_another_measure_can_be_chosen(write):
    flags = {"Reverse": ["+"] + [""] * 13, "Potential contaminant": [""] * 13 + ["+"]}
    names = {"Protein IDs": GENES, "Majority protein IDs": GENES, "iBAQ peptides": 4}
    path = write(table(names | others("LFQ intensity {}"), each("iBAQ {}"), flags))
    data = read(path, matrix="ibaq")
    assert_array_equal(data.X, X[:, 1:-1])
    assert "Left out the rows marked 'Reverse': 'Abc0'." in data.notes
    with pytest.raises(InputError, match="Choose from 'LFQ intensity', 'iBAQ'"):
        read(path, matrix="TPM")


def test_a_table_with_labels_is_about_samples_whatever_its_other_headings(write):
    data = read(write("chr,start,end,label\n1,5,9,a\n2,6,8,b\n"))
    assert list(data.feature_names) == ["chr", "start", "end"]


def one_sample(row, columns, header=True):
    filled = {name: X[row] if value is None else value for name, value in columns.items()}
    return pd.DataFrame(filled).to_csv(sep="\t", index=False, header=header)


STAR_TOP = "".join(f"N_{kind}\t5\t5\t5\n" for kind in ("unmapped", "multimapping", "noFeature"))
GDC = {"gene_id": GENES, "gene_name": "g", "gene_type": "t", "unstranded": None}
RSEM = {"length": 10.5, "effective_length": 8, "expected_count": None, "TPM": 1, "FPKM": 2}
FILES = {
    "{}.htseq.counts": ("HTSeq", {"a": GENES, "b": None}, "", "__no_feature\t80\n"),
    "{}_counts.txt": ("HTSeq", {"a": GENES, "s": "sym", "b": None}, "", "__no_feature\t\t80\n"),
    "{}_ReadsPerGene.out.tab": ("STAR", {"a": GENES, "b": None, "c": 1, "d": 2}, STAR_TOP, ""),
    "{}/quant.sf": (
        "salmon",
        {"Name": GENES, "Length": 9, "EffectiveLength": 8.5, "TPM": 0.5, "NumReads": None},
    ),
    "{}/out/abundance.tsv": (
        "kallisto",
        {"target_id": GENES, "length": 9, "eff_length": 8.5, "est_counts": None, "tpm": 0.5},
    ),
    "{}.genes.results": ("RSEM", {"gene_id": GENES, "transcript_id(s)": "t1,t2"} | RSEM),
    "{}.isoforms.results": ("RSEM", {"transcript_id": GENES, "gene_id": "g"} | RSEM),
    "{}.rna_seq.augmented_star_gene_counts.tsv": (
        "STAR, from the GDC",
        GDC | {"stranded_first": 1, "stranded_second": 2},
    ),
    "{}.featureCounts.txt": ("featureCounts", {"Geneid": GENES} | LOCUS | {"a.bam": None}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_folder_is_a_matrix_and_one_file_a_sample(name, tmp_path):
    layout, columns, *ends = FILES[name]
    for row, sample in enumerate(SAMPLES):
        file = tmp_path / name.format(sample)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(one_sample(row, columns, not ends).join(ends or ["", ""]))
        (file.parent / "README.txt").write_text("Counted last week.")
    assert_is_the_matrix(data := read(tmp_path))
    assert data.origin.layout == layout
    assert_array_equal(read(file).X, X[-1:])


def test_files_are_matched_by_gene_and_labelled_by_folder(write, tmp_path):
    for row, (sample, organ) in enumerate(zip(SAMPLES, ORGANS, strict=True)):
        lines = one_sample(row, {"a": GENES, "b": None}, False).splitlines(keepends=True)
        file = write("".join(lines[row:] + lines[:row]), f"{organ}/{sample}.txt")
    assert_is_the_matrix(data := read(tmp_path))
    assert list(data.labels) == ORGANS
    file.write_text("".join(lines[1:]))
    with pytest.raises(InputError, match=r"lung2\.txt do not list the same features \('Abc0'"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("samples", "genes"),
    [
        ([f"TCGA-AB-280{n}-03" for n in range(5)], GENES),
        (SAMPLES, [f"ENSMUSG{n:011d}" for n in range(14)]),
        (SAMPLES, ["ACTB", "B2M", "GAPDH", *GENES[3:]]),
    ],
)
def test_the_names_outrank_a_corner_that_says_sample(samples, genes, write):
    assert_array_equal(read(write(table({"sample": genes}, samples))).X, X)


@pytest.mark.parametrize(
    ("heading", "numbers", "place"),
    [("X", range(1, 15), 0), ("Nr", range(14), 2), ("...1", [*range(2, 15), 19], 0)],
)
def test_row_numbers_are_no_feature(heading, numbers, place, write):
    frame = pd.DataFrame(X.T, columns=list("abcde")).assign(label=["u", "v"] * 7)
    frame.insert(place, heading, numbers)
    data = read(path := write(frame.to_csv(index=False)))
    assert_array_equal(data.X, X.T)
    assert f"only number the rows: {heading!r}" in data.notes[0]
    assert read_with(path, ReadOptions(), Known([heading, "a"])).X.shape == (14, 6)


def test_an_index_of_numbers_is_no_feature(tmp_path):
    frame = pd.DataFrame(X, pd.Index([40, 7, 19, 3, 8], name="tube"), GENES)
    frame.to_parquet(tmp_path / "a.parquet")
    for given in (frame, tmp_path / "a.parquet"):
        assert_array_equal(read(given).X, X)


@pytest.mark.parametrize("amounts", ["3.5,1.25,8", "4,4,4"])
def test_amounts_under_a_heading_such_as_protein_are_a_feature(amounts, write):
    text = "protein,fat\n" + "".join(f"{amount},2.5\n" for amount in amounts.split(","))
    assert list(read(write(text)).feature_names) == ["protein", "fat"]


def test_features_from_chooses_the_names_and_the_rest_is_kept(write, tmp_path):
    path = write(table({"probe": [f"p{n}" for n in range(14)], "about": "a gene", "Symbol": GENES}))
    ingest(path, tmp_path / "store", ReadOptions())
    for source in (path, tmp_path / "store"):
        assert_is_the_matrix(data := read(source, features_from="symbol"))
        assert list(data.annotation["about"]) == ["a gene"] * 14
    with pytest.raises(InputError, match="Did you mean 'Symbol'"):
        read(path, features_from="symbols")


@pytest.mark.parametrize("date", ["1-Mar", "Mar-01", "01.Mar", "2021-03-01 00:00:00", "44256"])
def test_genes_that_became_one_date_are_never_combined(date, write):
    genes = [f"g{n}" for n in range(60)] + [date, date]
    text = "gene,a,b\n" + "".join(f"{gene},5,8\n" for gene in genes)
    data = read(write(text), duplicate_features="sum")
    assert list(data.feature_names[-2:]) == [date, f"{date} (2)"]
    assert "dates" in data.notes[0]


def test_features_without_a_name_are_not_combined(write):
    data = read(write(table({"gene": ["NA", "NA", "", *GENES[3:]]})), duplicate_features="sum")
    assert_array_equal(data.X, X[:, 3:])


def test_rows_without_their_last_tabs_but_not_a_file_cut_short(write):
    lines = table({"gene": GENES}).splitlines()
    short = [line.rpartition("\t")[0] for line in lines]
    data = read(write("\n".join([*lines[:3], short[3], *lines[4:]])))
    assert_array_equal(np.argwhere(np.isnan(data.X)), [[4, 2]])
    assert "line 4" in data.notes[0]
    with pytest.raises(InputError, match=r"line 15: .*file is whole"):
        read(write("\n".join([*lines[:-1], short[-1]])))
    with pytest.raises(InputError, match="line 2"):
        read(write("a\tb\tlabel\n1\t0\n3\t4\t1\n5\t6\t0\n"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_and_then_read(encoding, tmp_path):
    (tmp_path / "a.csv").write_text("dose,label\n1.5,2 µg\n2.5,témoin\n", encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path / "a.csv")
    assert list(read(tmp_path / "a.csv", encoding=encoding).labels) == ["2 µg", "témoin"]
    with pytest.raises(InputError, match="Unknown encoding 'zip'"):
        read(tmp_path / "a.csv", encoding="zip")


def test_quotes_inside_a_cell_are_text(write):
    data = read(write('x\tlabel\n1\t5" disk\n2\t"a\tb"\n3\tthe "big" one\n'))
    assert list(data.labels) == ['5" disk', "a b", 'the "big" one']
