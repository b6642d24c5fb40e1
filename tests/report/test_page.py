"""The report in a real browser."""

import numpy as np
import pandas as pd
import pytest

from dimred_dask import Study, search
from tests.samples import blobs

AWKWARD = ['<script>document.title = "run"</script>', "=SUM(A1)", r"$\frac$ & _x"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    X, y = blobs(45, 12, spread=2)
    names = [*AWKWARD, *(f"g{j}" for j in range(9))]
    pd.DataFrame(X, columns=names).assign(label=np.array(AWKWARD)[y]).to_csv(
        folder / "a<b>.csv", index=False
    )
    methods = {"none": {}, "lda": {}, "fisher": {}, "pca": {"n_components": [2, 99]}}
    methods["rssdaie"] = {"max_iter": 5, "n_components": [1, 2]}
    settings = {"image_shape": "3x4", "validation": {"outer": 2, "inner": 2}}
    search(Study(data=folder / "a<b>.csv", out=folder / "run", methods=methods, **settings))
    return folder / "run"


@pytest.fixture(scope="module")
def page(folder, browser_page):
    browser_page.goto((folder / "report.html").as_uri())
    return browser_page


def test_it_opens_with_three_sentences(page):
    sentences = page.locator("#verdict p").all_inner_texts()
    assert [sentence.split()[0] for sentence in sentences] == ["Use", "Expect", "The"]
    assert page.locator("#verdict").bounding_box()["y"] < 150


def test_every_section_is_drawn_from_the_file_alone(page, folder):
    sections = page.eval_on_selector_all("section", "all => all.map(one => one.id)")
    figures = "methods dimensions parameters classes confusion embedding panel features pixels"
    assert sections == [*figures.split(), "subclasses", "convergence", "problems", "paper"]
    widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert widths == [768, 768, 768, 768, 4, 4, 768]  # A map of the pixels has their own width.
    assert AWKWARD[0] in page.inner_text("#features")
    assert page.requested == [(folder / "report.html").as_uri()]
    assert "n_components=99" in page.inner_text("#problems")
    assert "Yang and Zhou (2024)" in page.inner_text("#paper")


def test_names_from_the_data_stay_text(page, folder):
    assert page.title() == "a<b>.csv: dimred report"
    assert page.locator("script").count() == 0
    assert all(name in page.inner_text("#subclasses") for name in AWKWARD)
    for table, column in [("predictions", "label"), ("features", "feature")]:
        cells = set(pd.read_csv(folder / f"{table}.csv")[column])
        assert {AWKWARD[0], "'=SUM(A1)"} <= cells


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
