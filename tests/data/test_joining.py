"""Sheets and models whose names a tool has rewritten, and labels in other conventions."""

import numpy as np
import pandas as pd
import pytest

from dimred_dask import DimredWarning, InputError, load_model, read, search

LABELS = ["u", "u", "v", "v"]
BARCODES = [f"TCGA-AB-280{n}" for n in range(4)]


@pytest.fixture
def joined(write):
    def joined(ids, listed, labels=LABELS, **columns):
        matrix = pd.DataFrame(np.arange(12).reshape(3, 4) * 7 % 11, ["g1", "g2", "g3"], ids)
        sheet = pd.DataFrame({"sample": listed, **columns, "label": labels})[::-1]
        return read(write(matrix.to_csv()), labels=write(sheet.to_csv(index=False), "s.csv"))

    return joined


@pytest.mark.parametrize(
    ("ids", "listed"),
    [
        (["X7a", "wt.2", "ko.1", "c"], ["7a", "wt-2", "ko 1", "c"]),
        (["007", "008", "010", "011"], ["7", "8", "10", "11"]),
        (
            [f"out/m{n}Aligned.sortedByCoord.out.bam" for n in (1, 10, 2, 3)],
            ["m1", "m10", "m2", "m3"],
        ),
        ([f"/runs/m_{n}/accepted_hits.bam" for n in (1, 10, 2, 3)], ["m_1", "m_10", "m_2", "m_3"]),
        ([f"D:\\ms\\{n}.raw" for n in "abcd"], list("abcd")),
        ([f"GSM10{n}_liver" for n in range(4)], [f"GSM10{n}" for n in range(4)]),
        (list("abcd"), [f"bams/{n}.sorted.bam" for n in "abcd"]),
        ([f"{b}-01A-11R".replace("-", ".") for b in BARCODES], BARCODES),
        ([f"{b}-01" for b in BARCODES], [f"{b}-01A" for b in BARCODES]),
    ],
)
def test_rewritten_ids_are_joined_with_a_note(ids, listed, joined):
    data = joined(ids, listed)
    assert (list(data.sample_ids), list(data.labels)) == (ids, LABELS)
    assert "ids were matched" in data.notes[0]


@pytest.mark.parametrize(
    ("ids", "listed"),
    [
        ([f"{b}-01" for b in BARCODES[:3]] + [f"{BARCODES[0]}-11"], BARCODES),
        (["a.1", "b", "c", "d"], ["a-1", "a 1", "c", "d"]),
        (["m1_L1.bam", "m1_L2.bam", "m2_L1.bam", "m3_L1.bam"], ["m1", "m2", "m3", "m4"]),
    ],
)
def test_a_join_that_is_not_one_to_one_is_refused(ids, listed, joined):
    with pytest.raises(InputError, match="one to one"):
        joined(ids, listed)


def test_a_running_number_does_not_stand_in_for_ids(joined):
    with pytest.raises(InputError, match=r"'sample' do not match.*--id-column 'order'"):
        joined(list("1234"), list("abcd"), order=[4, 3, 2, 1])


def test_rows_of_one_sample_may_differ_only_in_what_is_not_used(joined):
    rows = {"ids": list("abcd"), "listed": list("abcd") * 2, "lane": [1] * 4 + [2] * 4}
    assert list(joined(**rows, labels=LABELS * 2).labels) == LABELS
    with pytest.raises(InputError, match="differ in 'label'"):
        joined(**rows, labels=LABELS + LABELS[::-1])


@pytest.mark.parametrize("code", ["[Not Available]", "[NOT EVALUATED]", "-666", "-666.0", "'--"])
def test_a_missing_code_is_no_class(code, joined):
    assert list(joined(list("abcd"), list("abcd"), ["u", "null", code, "v"]).labels)[1:3] == [
        "null",
        None,
    ]


@pytest.mark.parametrize(
    ("codes", "labels", "noted"),
    [
        ("wt ko ko", ["WT", "KO", "KO"], False),
        ("0 1 1", ["KO", "WT", "WT"], False),
        ("1 0 0", ["WT", "KO", "KO"], True),
        ("b a a", ["KO", "WT", "WT"], True),
    ],
)
def test_cls_says_where_conventions_differ(codes, labels, noted, write):
    data = read(np.eye(3), labels=write(f"3 2 1\n# KO WT\n{codes}\n", "y.cls"))
    assert (list(data.labels), bool(data.notes)) == (labels, noted)


SERIES = """!Series_title\t"A study"
!Sample_title\t"one"\t"two"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"organ: pool"\t"organ: pool"
!Sample_characteristics_ch2\t"organ: liver"\t"organ: lung"
!Sample_characteristics_ch2\t"drug: a"\t"drug: b"
!Sample_characteristics_ch2\t"drug: c"\t"drug: d"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
{}!series_matrix_table_end
"""


def test_geo_keeps_every_value_of_a_repeated_key(write):
    data = read(write(SERIES.format("p\t1\t2\nq\t3\t4\n")), label_column="organ")
    assert list(data.labels) == ["liver", "lung"]
    assert list(data.columns["organ (ch1)"]) == ["pool", "pool"]
    assert [data.columns[name][0] for name in ("drug", "drug (2)")] == ["a", "c"]


def test_a_series_without_values_serves_as_the_sheet(write):
    series = write(SERIES.format(""), "series.txt")
    with pytest.raises(InputError, match=r"supplementary file.*--labels"):
        read(series)
    data = read(write("gene,two,one\na,1,2\nb,3,4\n"), labels=series, label_column="organ")
    assert list(data.labels) == ["lung", "liver"]


@pytest.fixture
def counts():
    rng, labels = np.random.default_rng(0), np.arange(30) % 2
    X = rng.poisson(
        rng.lognormal(4, 1, 120) * np.where(labels[:, None] * np.arange(120) % 9 == 1, 1.3, 1)
    )
    return pd.DataFrame(X, columns=[f"ENSG{n:011d}.3" for n in range(120)]), labels


@pytest.mark.usefixtures("no_report")
def test_a_model_finds_its_genes_and_notices_logs(counts, write, tmp_path):
    frame, labels = counts
    search(
        frame, labels=labels, methods=["lda"], preprocess="log_cpm,standardize", out=tmp_path / "r"
    )
    model = load_model(tmp_path / "r")
    newer = frame.rename(columns=lambda name: name[:-1] + "14").T[::-1].rename("s{}".format, axis=1)
    newer.insert(0, "symbol", [f"S{n}" for n in range(120)])
    path = write(newer.rename_axis("accession").reset_index().set_index("symbol").to_csv())
    with pytest.warns(DimredWarning, match="by the column 'accession'|without their versions"):
        assert list(model.predict(read(path))) == list(model.predict(frame))
    with pytest.raises(InputError, match="may be logged"):
        model.predict(np.log2(1 + frame))


@pytest.mark.usefixtures("no_report")
def test_a_search_notices_logs_and_a_perfect_marker(counts, tmp_path):
    frame, labels = counts
    logs = np.log2(1 + frame).assign(marker=labels + np.linspace(1, 1.5, len(labels)))
    notes = search(logs, labels=labels, methods=["none"], preprocess="log_cpm", out=tmp_path)[
        "notes"
    ]
    assert "log values" in notes[0]
    assert "alone tells all classes apart: 'marker'" in notes[1]
