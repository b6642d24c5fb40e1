"""A sheet says which the samples are, and none of its columns is a feature."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

from dimred_dask import InputError, read
from dimred_dask.data.reading import describe
from dimred_dask.data.store import ingest
from dimred_dask.settings.reading import ReadOptions

IDS = [f"m{number}" for number in range(8)]
DIETS = ["fat", "lean"] * 4
GENES = ["Apoe", "Lep", "Ucp1"]
X = np.random.default_rng(3).integers(1, 900, (8, 3))
FRAME = pd.DataFrame(X, pd.Index(IDS, name="sample"), GENES)
SHEET = pd.DataFrame({"label": DIETS}, FRAME.index)


def test_columns_that_the_sheet_does_not_list_are_left_out(write):
    table = write(FRAME.T.assign(mean_fat=FRAME[::2].mean()).to_csv())
    sheet = write(SHEET[2:].to_csv().replace("m7,lean", "m7,"), "sheet.csv")
    data = read(table, labels=sheet)
    assert_array_equal(data.X, X[2:])
    assert list(data.labels) == [*DIETS[2:7], None]
    assert set(describe(table, ReadOptions(labels=sheet))["left_out"]) == {"m0", "m1", "mean_fat"}
    kept = read(table, labels=sheet, unlisted="keep")
    assert list(kept.labels) == [None, None, *DIETS[2:7], None, None]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_trimmed_sheet_takes_a_subset_into_a_store(form, write, tmp_path, small_blocks):
    values = np.random.default_rng(0).poisson(1, (400, 9)).astype(float)
    cells = anndata.AnnData(form(values))
    cells.obs_names = [f"c{number}" for number in range(400)]
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    rows = [*range(3, 40), 150, 151, 399]
    sheet = write("sample,label\n" + "".join(f"c{row},{row % 2}\n" for row in rows[::-1]))
    ingest(tmp_path / "cells.h5ad", tmp_path / "store", ReadOptions(labels=sheet))
    stored = read(tmp_path / "store")
    assert_array_equal(sparse.csr_array(stored.X[:]).toarray(), values[rows])
    assert list(stored.labels) == [str(row % 2) for row in rows]


def test_a_sheets_columns_are_no_features_however_they_are_coded(write):
    about = {"Weight (g)": np.arange(20, 28) ** 2, "fed": [1, 0] * 4}
    table = write(FRAME.assign(**about).to_csv())
    sheet = SHEET.assign(**{"weight g": about["Weight (g)"] / 1000, "Fed": ["yes", "no"] * 4})
    options = ReadOptions(labels=write(sheet.to_csv(), "sheet.csv"))
    assert list(read(table, labels=options.labels).feature_names) == GENES
    assert set(describe(table, options)["left_out"]) == set(about)


@pytest.mark.parametrize("turn", [False, True])
def test_a_gene_that_only_shares_its_name_with_a_column_stays(turn, write):
    table = write((FRAME.T if turn else FRAME).to_csv())
    sheet = write(SHEET.assign(Lep=["wt", "ko"] * 4).to_csv(), "sheet.csv")
    data = read(table, labels=sheet)
    assert list(data.feature_names) == GENES
    assert "Lep" not in data.origin.left_out


ROWS = list(zip(IDS, DIETS, strict=True))
SHEETS = {
    "QIIME 1": "#SampleID\tdiet\tsite\n#made by hand\n"
    + "".join(f"{s}\t{y}\tgut\n" for s, y in ROWS),
    "QIIME 2": "sample-id\tdiet\tday\n#q2:types\tcategorical\tnumeric\n"
    + "".join(f"{s}\t{y}\t3\n" for s, y in ROWS),
    "cBioPortal": "#Sample ID\tDiet\n#STRING\tSTRING\nSAMPLE_ID\tdiet\n"
    + "".join(f"{s}\t{y}\n" for s, y in ROWS),
    "spaces": "sample  diet\n" + "".join(f"{s}  {y}\n" for s, y in ROWS),
    "R's spaces": '"diet"\n' + "".join(f'"{s}" "{y}"\n' for s, y in ROWS),
    "PLINK": "#FID IID diet\n" + "".join(f"0 {s} {y}\n" for s, y in ROWS),
    "repeats": "Sample Name,Unit,diet,Unit\n" + "".join(f"{s},g,{y},kJ\n" for s, y in ROWS),
    "a footnote": "sample,diet\n" + "".join(f"{s},{y}\n" for s, y in ROWS) + "\n* two were ill\n",
}


@pytest.mark.parametrize("name", SHEETS)
def test_sheets_as_tools_write_them(name, write):
    sheet = write(SHEETS[name], "sheet.txt")
    assert list(read(write(FRAME.T.to_csv()), labels=sheet, label_column="diet").labels) == DIETS


def test_a_repeated_heading_cannot_name_the_labels(write):
    sheet = write(SHEETS["repeats"], "sheet.csv")
    with pytest.raises(InputError, match="two columns called 'Unit'"):
        read(write(FRAME.to_csv()), labels=sheet, label_column="unit")


def test_labels_with_spaces_stay_a_list(write):
    kinds = ["B cell", "T cell"] * 4
    assert (
        list(read(write(FRAME.to_csv()), labels=write("\n".join(kinds), "y.txt")).labels) == kinds
    )


@pytest.mark.parametrize("term", ["missing: lab stock", "Restricted access", "not_reported", "-9"])
def test_an_archives_term_for_no_entry_is_no_class(term, write):
    labels = [*DIETS[:7], term]
    assert list(read(write(FRAME.assign(label=labels).to_csv())).labels) == [*DIETS[:7], None]


@pytest.mark.parametrize(
    ("pattern", "parts", "classes"),
    [
        ("{}_000{}.png", ["Li_Wei", "Li_Na", "Jo_van_Dam"], None),
        ("{}_000{}.png", ["li_wei", "li_na", "jo_dam"], None),
        ("{} ({}).png", ["Li Wei", "Li Na", "Jo Na"], None),
        ("{}-0{}.png", ["M-001", "M-002", "W-001"], None),
        ("{}_{}.png", ["Li_Smile", "Li_Sad", "Jo_Sad"], ["Li", "Li", "Jo"]),
        ("{}_{}.png", ["s1_day1", "s1_day2", "s2_day1"], ["s1", "s1", "s2"]),
    ],
)
def test_a_pictures_name_gives_the_whole_person(pattern, parts, classes, tmp_path):
    expected = {}
    for part, person in zip(parts, classes or parts, strict=True):
        for number in (1, 2):
            Image.new("L", (4, 4), number).save(tmp_path / pattern.format(part, number))
            expected[pattern.format(part, number)] = person
    data = read(tmp_path)
    assert dict(zip(data.sample_ids, data.labels, strict=True)) == expected


def test_plinks_sheet_has_no_header(write):
    sheet = write("".join(f"f{s} {s} 0 0 1 {1 + n % 2}\n" for n, s in enumerate(IDS)), "mice.fam")
    assert list(read(write(FRAME.T.to_csv()), labels=sheet, label_column=5).labels) == list(
        "12" * 4
    )


def test_names_that_may_be_people_or_kinds_give_no_classes(tmp_path):
    for stem in ("ann_lee", "ann_park", "bo_chen"):
        for number in (1, 2):
            Image.new("L", (4, 4), number).save(tmp_path / f"{stem}_0{number}.png")
    data = read(tmp_path)
    assert data.labels is None
    assert "'ann_lee', 'ann_park' may be one class or two" in data.notes[0]
