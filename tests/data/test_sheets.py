"""Labels, groups and memberships that come in a file of their own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import InputError, read

IDS = [f"s{number}" for number in range(1, 13)]
LABELS = ["ill"] * 5 + ["well"] * 7
X = np.arange(36.0).reshape(12, 3) + 0.5
SHEET = "sample,status,patient\n" + "".join(
    sorted(
        f"{name},{label},{100 + row // 2}\n"
        for row, (name, label) in enumerate(zip(IDS, LABELS, strict=True))
    )
)

SAME = {
    "sorted as text": SHEET,
    "semicolons and a mark": "\ufeff" + SHEET.replace(",", ";").replace("\n", "\r\n"),
    "title and empty rows": "Cohort 2\n\n" + SHEET.replace("\ns2", "\n,,\ns2"),
    "padded, other case": SHEET.replace(",", " , ").replace("\ns", "\nS").replace("st", "ST"),
    "grouped header": "Details,,Values\n" + SHEET,
    "groups with a point": SHEET.replace("00\n", "00.0\n", 1),
    "groups with an exponent": SHEET.replace("100\n", "1.00E+02\n"),
    "row repeated": SHEET + "s1,ill,100\n",
}


@pytest.fixture(params=["rows", "columns"])
def table(request, write):
    frame = pd.DataFrame(X, IDS, ["G1", "G2", "G3"])
    return write((frame if request.param == "rows" else frame.T).to_csv())


@pytest.fixture
def matrix(tmp_path):
    np.save(tmp_path / "X.npy", X[:4])
    return tmp_path / "X.npy"


@pytest.mark.parametrize("form", SAME)
def test_sheet_is_joined_by_id_and_shows_the_orientation(form, table, write):
    sheet = write(SAME[form], "sheet.csv")
    data = read(table, labels=sheet, label_column="status", group_column="patient")
    assert_array_equal(data.X, X)
    assert (list(data.sample_ids), list(data.labels)) == (IDS, LABELS)
    assert list(data.groups) == [str(100 + row // 2) for row in range(12)]


def test_extra_row_is_mentioned_and_sample_without_a_label_is_named(table, write):
    sheet = write(SHEET.replace("s3,ill,101\n", "s99,ill,7\n").replace("s4,ill", "s4,"), "s.csv")
    data = read(table, labels=sheet, label_column=1, unlisted="keep")
    assert list(data.labels) == [*LABELS[:2], None, None, *LABELS[4:]]
    assert any("match no sample: 's99'" in note for note in data.notes)
    assert any("No label" in note and "'s3', 's4'" in note for note in data.notes)


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        (SHEET, {}, r"'status', 'patient'.*--label-column"),
        (SHEET, {"label_column": "state"}, r"Unknown column 'state'\. Did you mean 'status'"),
        (SHEET + "s1,well,100\n", {"label_column": 1}, r"'s1' in rows 2 and 14.*'status'"),
        (SHEET.replace("\ns", "\nt"), {"label_column": 1}, r"(?=.*'t1')(?=.*'s1')"),
        (SHEET.replace(",105", ","), {"label_column": 1, "group_column": 2}, r"no group.*'s11'"),
    ],
)
def test_unusable_sheet_is_refused(sheet, options, message, table, write):
    with pytest.raises(InputError, match=message):
        read(table, labels=write(sheet, "sheet.csv"), **options)


def test_two_columns_need_neither_a_header_nor_options(table, write):
    rows = [f"{name}\t{label}\n" for name, label in zip(IDS, LABELS, strict=True)]
    assert list(read(table, labels=write("".join(rows[::-1]), "s.tsv")).labels) == LABELS


def test_sheet_in_a_workbook(table, tmp_path):
    pd.DataFrame({"Tube": IDS, "Class": LABELS})[::-1].to_excel(tmp_path / "s.xlsx", index=False)
    assert list(read(table, labels=tmp_path / "s.xlsx").labels) == LABELS


@pytest.mark.parametrize(
    "text", ["tube,a,b\n7,1,2\n5,3,4\n", "a,b,vial\n1,2,t7\n3,4,t5\n", "name,7,5\na,1,3\nb,2,4\n"]
)
def test_ids_are_found_wherever_the_sheet_matches_them(text, write):
    prefix = "t" if "vial" in text else ""
    data = read(write(text), labels=write(f"tube,label\n{prefix}5,x\n{prefix}7,y\n", "s.csv"))
    assert_array_equal(data.X, [[1, 2], [3, 4]])
    assert list(data.labels) == ["y", "x"]


def test_class_of_genes_is_not_taken_for_labels(write):
    path = write("lipid,class,s1,s2\nL1,PC,1,2\nL2,PC,3,4\nL3,PE,5,6\n")
    data = read(path, labels=write("sample,diet\ns2,x\ns1,y\n", "s.csv"))
    assert (data.X.shape, list(data.labels)) == ((2, 3), ["y", "x"])


def test_sheet_is_paired_by_position_only_if_the_data_has_no_ids(matrix, write):
    data = read(matrix, labels=write("sample,label\nd,x\nc,y\nb,x\na,y\n", "s.csv"))
    assert (list(data.sample_ids), list(data.labels)) == (list("dcba"), list("xyxy"))
    assert "by position" in data.notes[0]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a\nb\na\nb\n", ["a", "b", "a", "b"]),
        ("label\r\na\r\nb\r\na\r\nb\r\n\r\n", ["a", "b", "a", "b"]),
        ("diagnosis\na\nb\na\nb", ["a", "b", "a", "b"]),
        ("a\n\nb\na\nb\n", ["a", "b", "a", "b"]),
        ("\na\n\nb\n", [None, "a", None, "b"]),
        ("a\nb\n\n\n", ["a", "b", None, None]),
        ("type A\ntype B\n type  A\nNA\n", ["type A", "type B", "type A", None]),
        ("1.0\n-1\n1.000000000000000000e+00\n1.5\n", ["1", "-1", "1", "1.5"]),
        ("caf\xe9\ncafe\u0301\nb\nb\n", ["caf\xe9", "caf\xe9", "b", "b"]),
    ],
)
def test_list_of_labels(text, labels, matrix, write):
    assert list(read(matrix, labels=write(text, "y.txt")).labels) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb\n", r"2 labels, but .* has 4 samples"),
        ("a\nb\na\nb\na\n", r"5 labels, but .* has 4 samples"),
        ("label\na\nb\na\n", r"3 labels.*--samples-in columns"),
    ],
)
def test_label_count_must_match(text, message, matrix, write):
    with pytest.raises(InputError, match=message):
        read(matrix, labels=write(text, "y.txt"))


def test_labels_share_their_strings(matrix, tmp_path):
    np.save(tmp_path / "y.npy", np.array([10.0, 20, 10, np.nan]))
    labels = read(matrix, labels=tmp_path / "y.npy").labels
    assert list(labels) == ["10", "20", "10", None]
    assert labels[0] is labels[2]


@pytest.mark.parametrize("slip", ["ILL", "ill.", "\N{FULLWIDTH LATIN SMALL LETTER I}ll"])
def test_labels_spelled_almost_alike_need_a_decision(slip, matrix, write):
    labels = write(f"{slip}\nill\nill\nwell\n", "y.txt")
    with pytest.raises(InputError, match=r"both 'ill'.*--similar-labels"):
        read(matrix, labels=labels)
    assert read(matrix, labels=labels, similar_labels="merge").labels[0] == "ill"
    assert read(matrix, labels=labels, similar_labels="keep").labels[0] == slip


@pytest.mark.parametrize("codes", ["1 0 0 1", "AML ALL ALL AML"])
def test_cls_by_number_or_name(codes, matrix, write):
    labels = read(matrix, labels=write(f"4 2 1\n# ALL AML\n{codes}\n", "y.cls")).labels
    assert list(labels) == ["AML", "ALL", "ALL", "AML"]


def test_memberships_are_joined_by_id_and_give_the_labels(table, write):
    text = "sample;ill;well\ns2;0,25;0,75\ns1;1;\ns3;;\n"
    data = read(table, memberships=write(text, "shares.csv"))
    assert data.membership_classes == ("ill", "well")
    assert_array_equal(data.memberships, [[1, 0], [0.25, 0.75], *[[0, 0]] * 10])
    assert list(data.labels) == ["ill", "well", *[None] * 10]


def test_memberships_by_position_allow_for_rounding(matrix, write):
    text = "1,2,3\n0.333333,0.333333,0.333333\n0,1,0\n0.1,0.2,0.7\n0,0,0\n"
    assert list(read(matrix, memberships=write(text, "m.csv")).labels) == ["1", "2", "3", None]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.5,0.4", r"'s2' are 0\.5, 0\.4, with the sum 0\.9"),
        ("1.5,-0.5", r"'s2' are 1\.5, -0\.5"),
        ("half,0.5", r"column 'a', sample 's2': 'half' is not a number"),
    ],
)
def test_impossible_memberships_are_refused_with_their_numbers(row, message, table, write):
    with pytest.raises(InputError, match=message):
        read(table, memberships=write(f"sample,a,b\ns1,1,0\ns2,{row}\n", "m.csv"))
