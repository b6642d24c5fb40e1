"""Tables as people save and type them."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import InputError, read
from dimred_dask.data import text as text_files
from dimred_dask.data.assembly import Known
from dimred_dask.data.reading import describe, read_with
from dimred_dask.data.tables import table
from dimred_dask.settings.reading import ReadOptions

CLEAN = "sample,G1,G2,label\ns1,-1.5,1234.5,ill\ns2,0.25,7,well\ns3,3,2000,ill\n"
VALUES = [[-1.5, 1234.5], [0.25, 7], [3, 2000]]
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")
GENES = "probe_set_x,s1,s2,s3\nG1,-1.5,0.25,3\nG2,1234.5,7,2000\n"

SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "empty rows": CLEAN.replace("\ns2", "\n\n  \n,,,\ns2") + ",,,\n\n",
    "title": "Blood panel, second visit\n\n" + CLEAN,
    "padded title": "Blood panel,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-03-01\nRows,3\n\n" + CLEAN,
    "comments": "# made by a, b, c, d\n# version 2\n" + CLEAN,
    "grouped header": "Who,Values,,Outcome\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "padded cells": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("l\ns", "l,\ns").replace("l,", "l", 1),
    "all quoted": pd.read_csv(io.StringIO(CLEAN)).to_csv(index=False, quoting=1),
    "R write.csv": CLEAN.replace("sample", '""').replace("s1", '"s1"'),
    "R write.table": CLEAN.removeprefix("sample,").replace(",", " "),
    "header case": CLEAN.replace("sample", "Sample ID").replace("label", "CLASS"),
    "decimal commas": COMMAS,
    "thousands points": COMMAS.replace("1234", "1.234").replace("2000", "2.000"),
    "thousands spaces": COMMAS.replace("1234", "1\xa0234").replace("2000", "2 000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"'),
    "exponents and signs": CLEAN.replace("2000", "+2.0E+03").replace("-", "\N{MINUS SIGN}"),
    "full-width digits": CLEAN.replace("7", "\N{FULLWIDTH DIGIT SEVEN}"),
}

REFUSED = {
    "text": (CLEAN.replace("0.25", "about 1"), r"line 3, column 'G1': 'about 1' is not a number"),
    "infinity": (CLEAN.replace("2000", "-inf"), r"line 4, column 'G2': '-inf' is infinite"),
    "overflow": (CLEAN.replace("2000", "1e999"), r"line 4, column 'G2': '1e999' is infinite"),
    "spreadsheet error": (CLEAN.replace("7", "#DIV/0!"), r"line 3, column 'G2': '#DIV/0!'"),
    "accountant's minus": (CLEAN.replace("-1.5", "(1.5)"), r"line 2, column 'G1'"),
    "percentages": ("a,b,label\n1,5%,x\n2,7%,y\n", r"line 2, column 'b': '5%'"),
    "units": (CLEAN.replace("\ns1", "\n,mg,mg,\ns1"), r"line 2, column 'G1'.*units"),
    "totals": (CLEAN + "Total,1.75,3241.5,\n", r"line 5 is called 'Total'"),
    "footer": (CLEAN + "the lab\n", r"line 5 \(starting 'the lab'\)"),
    "short row": (CLEAN.replace("7,", ""), r"line 3 .* 4 columns.* has 3"),
    "long row": (CLEAN.replace("7,", "7,8,"), r"line 3 .* 4 columns.* has 5"),
    "open quote": (CLEAN.replace("well", '"well'), r"line 3 has a quote"),
    "two decimal marks": (SEMICOLONS.replace("0.25", "0,25"), r"line 3, column 'G1'.*--decimal"),
    "doubtful comma": ("a\tb\n1,250\t3\n980\t4\n", r"line 2, column 'a'.*--decimal"),
    "doubtful point": ("a\tb\n980\t3\n1.250\t4\n", r"line 3, column 'a'.*--decimal"),
    "no header": ("5.1,3.5,a\n4.9,3.0,b\n", r"--no-header"),
    "unnamed feature": (CLEAN.replace("G2", ""), r"column 2 .* no name"),
    "two label columns": ("a,class,label\n1,x,y\n2,x,z\n", r"'class', 'label'.*--label-column"),
    "header only": (CLEAN.split("\n")[0], r"holds no values"),
    "blank lines only": ("\n\n", r"holds no values"),
    "empty file": ("", r"holds no values"),
    "text only": ("sample,label\ns1,a\ns2,b\n", r"holds no values"),
    "NUL": (CLEAN.replace("well", "well\0"), r"line 3 holds a NUL"),
    "unknown orientation": (GENES, r"rows \('G1', 'G2'\).*columns \('s1'.*--samples-in"),
}


def assert_is_clean_table(data):
    assert_array_equal(data.X, VALUES)
    assert list(data.sample_ids) == ["s1", "s2", "s3"]
    assert list(data.feature_names) == ["G1", "G2"]
    assert list(data.labels) == ["ill", "well", "ill"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def clean_rows():
    frame = pd.read_csv(io.StringIO(CLEAN))
    return [list(frame.columns), *frame.to_numpy().tolist()]


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_give_the_clean_result(form, write):
    assert_is_clean_table(read(write(SAME[form])))


@pytest.mark.parametrize("form", REFUSED)
def test_bad_tables_are_refused_with_place_and_cause(form, write):
    text, message = REFUSED[form]
    with pytest.raises(InputError, match=r"data\.csv.*" + message):
        read(write(text))


def test_compressed_file_with_a_name_in_capitals(tmp_path):
    path = tmp_path / "données (2).CSV.GZ"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert_is_clean_table(read(path))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_fix(encoding, tmp_path):
    (tmp_path / "data.csv").write_bytes(CLEAN.replace("ill", "fièvre").encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(tmp_path / "data.csv")


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.25), (",", 1250)])
def test_decimal_option_settles_a_doubtful_number(decimal, value, write):
    assert read(write("a;b\n980;3\n1.250;4\n"), decimal=decimal).X[1, 0] == value


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "?", " "])
def test_missing_values_become_nan(marker, write):
    X = read(write(CLEAN.replace("0.25", marker))).X
    assert_array_equal(X, [VALUES[0], [np.nan, 7], VALUES[2]])


def test_quoted_cells_keep_separators_quotes_and_lines(write):
    text = CLEAN.replace("well", '"well, ""so\nfar"""').replace("2000", "x")
    with pytest.raises(InputError, match="line 5, column 'G2'"):
        read(write(text))
    assert read(write(text.replace("x", "2"))).labels[1] == 'well, "so far"'


def test_table_of_numbers_alone_needs_no_options(write):
    data = read(write("a,b\n1,2\n3,4\n"))
    assert_array_equal(data.X, [[1, 2], [3, 4]])
    assert (data.labels, data.sample_ids) == (None, None)


def test_names_that_are_numbers_are_accepted_where_they_cannot_be_data(write):
    for header in ("0,1", "400,380,label", "id,17,4"):
        body = "\n".join(",".join([str(row)] * len(header.split(","))) for row in (5, 6))
        assert len(read(write(f"{header}\n{body}"), samples_in="rows").X) == 2


def test_columns_by_position_without_a_header(write):
    path = write("11,0.5,7,2.0\n12,1.5,8,-1\n")
    data = read(path, header=False, id_column=0, label_column="3", drop_columns=[2])
    assert_array_equal(data.X, [[0.5], [1.5]])
    assert (list(data.labels), list(data.sample_ids)) == (["2", "-1"], ["11", "12"])
    assert data.feature_names is None


def test_describe_gives_every_column_left_out_with_its_reason(write):
    text = "sample,patient_id,sex,BID,age,label\ns1,7,f,1,,a\ns2,8,f,2,50,\ns3,9,m,NA,60,b\n"
    info = describe(write(text), ReadOptions(drop_columns=["AGE"]))
    assert info["left_out"] == {
        "patient_id": "named like an id",
        "sex": "holds text, not numbers",
        "age": "named in --drop-columns",
    }
    assert (info["first_features"], info["n_missing"]) == (["BID"], 1)
    assert (info["class_counts"], info["n_unlabelled"]) == ({"a": 1, "b": 1}, 1)


@pytest.mark.parametrize("option", ["label_column", "group_column", "id_column", "drop_columns"])
def test_mistyped_column_gets_a_suggestion(option, write):
    with pytest.raises(InputError, match=r"Unknown column 'G22'\. Did you mean 'G2'"):
        read(write(CLEAN.replace("label", "state")), **{option: "G22"})


@pytest.mark.parametrize("labels", ["Class,ill,well,ill", "label,0,1,0"])
def test_labels_in_a_row_turn_the_table(labels, write):
    data = read(write(GENES.replace("\nG1", f"\n{labels}\nG1")))
    assert_array_equal(data.X, VALUES)
    assert list(data.labels) == labels.split(",")[1:]


def test_orientation_from_option_heading_or_model(write):
    assert_array_equal(read(write(GENES), samples_in="columns").X, VALUES)
    assert_array_equal(read(write(GENES.replace("probe_set_x", "Gene ID"))).X, VALUES)
    turned = read_with(write(GENES), ReadOptions(), Known(["G2", "G1"]))
    assert_array_equal(turned.X, VALUES)
    upright = read_with(write(GENES), ReadOptions(), Known(["s1", "s2"]))
    assert_array_equal(upright.X.T, VALUES)


def test_repeated_gene_name_is_refused_or_combined_as_chosen(write):
    path = write("G1,G2,G1,label\n1,5,3,a\n4,6,2,b\n")
    with pytest.raises(InputError, match=r"several features called 'G1'.*--duplicate-features"):
        read(path)
    for rule, merged in {"sum": [4, 6], "mean": [2, 3], "max": [3, 4]}.items():
        data = read(path, duplicate_features=rule)
        assert list(data.feature_names) == ["G1", "G2"]
        assert_array_equal(data.X.T, [merged, [5, 6]])


@pytest.mark.usefixtures("small_blocks")
def test_long_table_keeps_its_order_and_line_numbers_across_blocks(write):
    rows = [f'"s{row}",{row},{row / 4},"x,\n{row % 3}"' for row in range(3000)]
    text = "sample,a,b,label\n" + "\n".join(rows)
    data = read(write(text))
    assert_array_equal(data.X, np.arange(3000)[:, None] * [1, 0.25])
    assert list(data.labels) == ["x, 0", "x, 1", "x, 2"] * 1000
    with pytest.raises(InputError, match="line 5002, column 'a'"):
        read(write(text.replace(",2500,", ",oops,")))


def test_column_whose_numbers_start_late_is_not_dropped(write):
    text = "a,b\n" + "1,below limit\n" * 1500 + "2,0.7\n"
    with pytest.raises(InputError, match=r"line 1502, column 'b': the number 0\.7"):
        read(write(text))


def test_limits_on_width(write, monkeypatch):
    monkeypatch.setattr(table, "MAX_COLUMNS", 3)
    with pytest.raises(InputError, match="has 4 columns, and a table may have 3"):
        read(write(CLEAN))
    monkeypatch.setattr(text_files, "MAX_LINE_LENGTH", 100)
    with pytest.raises(InputError, match="line of over 100 characters"):
        read(write("1," * 2**22))


def test_workbook_with_notes_title_margin_and_numbers_as_text(tmp_path):
    rows = [[None, *row] for row in clean_rows()]
    rows[2][2] = " 0.25"
    notes = [["Made by", "the lab"], ["Contact", "front desk"]]
    path = workbook(tmp_path / "b.XLSX", Notes=notes, Data=[[None, "Panel"], [], *rows])
    assert_is_clean_table(read(path))


def test_workbook_with_two_tables_needs_a_choice(tmp_path):
    path = workbook(tmp_path / "b.xlsx", Old=[["a", "b"], [1, 2]], New=clean_rows())
    with pytest.raises(InputError, match=r"'Old', 'New'.*--matrix"):
        read(path)
    assert_is_clean_table(read(path, matrix="new"))


def test_workbook_error_gives_the_row_as_excel_shows_it(tmp_path):
    rows = clean_rows()
    rows[3][1] = "high"
    with pytest.raises(InputError, match="row 6, column 'G1': 'high'"):
        read(workbook(tmp_path / "b.xlsx", Data=[["Panel"], [], *rows]))


@pytest.mark.parametrize("index", ["sample", None])
def test_parquet_with_its_index_and_categories(index, tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), index_col=0).rename_axis(index)
    frame = frame.astype({"label": "category", "G2": str}).assign(tags=[[1], [2], []])
    frame.to_parquet(tmp_path / "data.parquet")
    assert_is_clean_table(read(tmp_path / "data.parquet"))


@pytest.mark.usefixtures("small_blocks")
def test_parquet_infinity_is_refused_with_row_and_column(tmp_path):
    frame = pd.DataFrame(np.ones((200, 3)), columns=["a", "b", "c"])
    frame.loc[150, "b"] = np.inf
    frame.to_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match=r"row 151, column 'b'.*infinite"):
        read(tmp_path / "data.parquet")


def test_arff_takes_its_last_nominal_attribute_for_the_class(write):
    head = "@relation r\n@attribute 'a b' numeric\n@attribute outcome {0,1}\n@data\n"
    data = read(write(head + "1.5,1\n?,0\n2,?\n", "data.arff"))
    assert_array_equal(data.X, [[1.5], [np.nan], [2]])
    assert (list(data.labels), list(data.feature_names)) == (["1", "0", None], ["a b"])
