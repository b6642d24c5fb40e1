"""The report in a real browser."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from dimred_dask import Study, search
from tests.needs import program
from tests.samples import blobs

AWKWARD = ['<script>document.title = "run"</script>', "=SUM(A1)", r"_$\frac$ & 細胞"]
LONG = [f"ENSMUSG000000000{number:02}_a_long_name" for number in range(9)]
METHODS = {
    "none": {},
    "fisher+lda": {"n_features_to_select": [2, 6, 12]},
    "random": {"n_features_to_select": [1, 2]},
    "pca": {"n_components": [1, 2, 99]},
    "rssdaie": {"max_iter": 5, "n_components": [1, 2]},
}

# The smallest text of any figure, in pixels; and the cells and labels that are cut off.
SMALLEST = """() => Math.min(...[...document.querySelectorAll("svg text")].map(
    text => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""  # noqa: E501
CUT_OFF = """() => [...document.querySelectorAll("td, th, svg text")].filter(one => {
    const own = one.getBoundingClientRect(), frame = (one.closest("svg") ?? document.body).getBoundingClientRect();
    const low = one.closest("svg") && own.bottom > frame.bottom + 1;
    return own.width && (low || own.left < frame.left - 1 || own.right > frame.right + 1);
}).map(one => one.textContent)"""  # noqa: E501


@pytest.fixture(scope="module")
def genes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genes")
    X, y = blobs(45, 12, spread=0.7)
    table = pd.DataFrame(X, [f"<i>s{number}" for number in range(45)], [*AWKWARD, *LONG])
    table.assign(label=np.array(AWKWARD)[y]).rename_axis("sample").to_csv(folder / "a<b>.csv")
    settings = {"methods": METHODS, "validation": {"outer": 2, "inner": 2}}
    search(Study(data=folder / "a<b>.csv", out=folder / "run", **settings))
    return folder / "run"


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("faces"), blobs(240, 48, n_classes=40)
    methods = {"lda": {"reg": 1}, "fisher": {"n_features_to_select": [5, 40]}}
    settings = {"methods": methods, "image_shape": "8x6", "validation": {"outer": 2, "inner": 1}}
    search(X, labels=y, out=folder, **settings)
    return folder


@pytest.fixture
def opened(browser_page):
    def opened(folder, width=1100):
        browser_page.set_viewport_size({"width": width, "height": 800})
        browser_page.requested.clear()
        browser_page.goto((folder / "report.html").as_uri(), wait_until="networkidle")
        return browser_page

    return opened


def column(page, table, number=1):
    return page.locator(f"{table} tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_it_answers_a_readers_questions_in_order_from_one_file(opened, genes):
    page = opened(genes)
    sentences = page.locator("#verdict p").all_inner_texts()
    assert [sentence.split()[0] for sentence in sentences[:3]] == ["Use", "Expect", "The"]
    sections = page.eval_on_selector_all("section", "all => all.map(one => one.id)")
    assert sections == ["scores", "features", "errors", "settings", "paper"]
    methods = column(page, "#methods")
    assert (methods[0], methods[-1]) == ("whole search", "random (control)")
    assert "random" not in page.text_content("#rankings")
    assert "n_components=99" in page.inner_text("#problems")
    assert "Yang and Zhou (2024)" in page.inner_text("#paper")
    assert sum(name.endswith("(chosen)") for name in methods) == 1
    assert "(chosen)" in page.text_content("#figure-methods svg")
    assert all(address.startswith(genes.as_uri()) for address in page.requested)
    links = page.eval_on_selector_all("a", "all => all.map(one => one.getAttribute('href'))")
    assert {"panel.csv", "figures/roc.pdf"} < set(links)
    assert [link for link in links if link[0] != "#" and not (genes / link).is_file()] == []


def test_names_from_the_data_stay_text(opened, genes):
    page = opened(genes)
    assert page.title() == "a<b>.csv: dimred report"
    assert (page.locator("script").count(), page.locator("i").count()) == (1, 0)
    page.click("#by-class summary")
    assert set(column(page, "#classes")) == set(AWKWARD)
    assert f"<i>s44: {AWKWARD[2]}" in page.locator("#figure-embedding title").all_text_contents()
    assert AWKWARD[2] in page.text_content("#figure-classes svg")
    assert {AWKWARD[0], "'=SUM(A1)"} <= set(pd.read_csv(genes / "figures/classes.csv")["class"])
    for file in genes.glob("figures/*.svg"):
        assert not [one for one in ElementTree.parse(file).iter() if one.tag.endswith("script")]


def test_the_wrong_samples_are_named(opened, genes):
    table = pd.read_csv(genes / "predictions.csv")
    wrong = set(table["sample"][table["label"] != table["predicted"]])
    assert wrong
    assert set(column(opened(genes), "#mistakes")) == wrong


def test_the_panel_can_be_searched_and_sorted(opened, genes):
    page = opened(genes)
    everything = column(page, "#panel")
    page.locator("#panel").get_by_role("button", name="importance").click()
    weights = [float(text[:-1]) for text in column(page, "#panel", 3)]
    assert weights == sorted(weights)
    page.locator("#panel input").fill("ensmus")
    assert set(column(page, "#panel")) == set(everything) & set(LONG) != set()
    labels = [
        text for text in page.locator("#figure-panel text").all_text_contents() if "ENS" in text
    ]
    assert len(set(labels)) == len(set(everything) & set(LONG))


def test_it_reads_the_same_without_scripts(opened, genes):
    page = opened(genes)
    plain = page.context.browser.new_page(java_script_enabled=False)
    plain.goto(page.url)
    words = [word for word in page.inner_text("body").split() if word not in ("SVG", "PDF", "CSV")]
    assert plain.inner_text("body").split() == words
    plain.close()


def test_pictures_stand_beside_whom_they_were_taken_for(opened, faces):
    page, table = opened(faces), pd.read_csv(faces / "predictions.csv", index_col="sample")
    pairs = page.locator("#thumbnails figure").all_inner_texts()
    assert pairs
    n_wrong = np.count_nonzero(table["label"] != table["predicted"])
    assert len(pairs) == min(n_wrong, 40)
    assert f"{n_wrong} errors, in pictures" in page.inner_text("#errors")
    for _, label, _, sample, _, _, predicted, _, other in (text.split() for text in pairs):
        assert list(table.loc[int(sample), ["label", "predicted"]]) == [int(label), int(predicted)]
        assert table.at[int(other), "label"] == int(predicted)
    assert set(page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")) == {6}
    assert page.locator("#panel, #classes").count() == 0
    assert page.locator("#figure-bases, #figure-pixels, #figure-dimensions").count() == 3
    assert "10 of the 40 classes are shown" in page.inner_text("#figure-embedding")
    drawn = set(pd.read_csv(faces / "figures/embedding.csv", dtype=str)["label"])
    assert drawn <= {
        text.strip() for text in page.locator("#figure-embedding text").all_text_contents()
    }


def test_the_verdict_leads_and_notes_are_folded(opened, faces):
    page = opened(faces)
    assert page.locator("#verdict ~ #notes li").count() > 0
    assert not page.locator("#notes li").first.is_visible()


def test_the_scatter_is_of_held_out_samples(opened, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 300))
    search(X, labels=np.arange(60) % 2, methods=["lda"], out=tmp_path)
    drawn = pd.read_csv(tmp_path / "figures/embedding.csv")
    assert list(drawn) == ["sample", "label", "x"]
    first, second = (rows["x"] for _, rows in drawn.groupby("label"))
    assert max(first.min(), second.min()) < min(first.max(), second.max())  # Noise overlaps.
    assert "held-out log odds" in opened(tmp_path).text_content("#figure-embedding")


def test_a_frame_is_spoken_of_only_where_there_is_one(opened, genes, faces):
    for run in (genes, faces):
        page = opened(run)
        is_said = "A frame marks" in page.text_content("#settings")
        assert is_said == (page.locator(".map .chosen").count() > 0)


def test_sent_alone_it_has_no_dead_link(opened, genes, tmp_path):
    shutil.copy(genes / "report.html", tmp_path)
    page = opened(tmp_path)
    assert page.locator("a[href]:not([href^='#'])").count() == 0
    assert page.locator("svg").count() > 5


@pytest.mark.parametrize("width", [390, 1100])
@pytest.mark.parametrize("run", ["genes", "faces"])
def test_nothing_is_cut_off_or_tiny(run, width, opened, request):
    page = opened(request.getfixturevalue(run), width)
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(SMALLEST) > 10


def test_it_prints_whole_and_figures_are_real_text(opened, genes, tmp_path):
    def text_of(file):
        return subprocess.check_output([program("pdftotext"), file, "-"], text=True)

    page = opened(genes)
    wrong = column(page, "#mistakes")
    page.locator("#mistakes input").fill("no such sample")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = text_of(tmp_path / "report.pdf")
    assert all(text in printed for text in [*wrong, "taken for", "importance"])
    assert b"/FontFile2" in (genes / "figures/methods.pdf").read_bytes()
    assert "The strongest first" in printed  # of the ties, which are folded on a screen
    last_lines = {page.strip().splitlines()[-1] for page in printed.split("\f") if page.strip()}
    assert last_lines.isdisjoint(opened(genes).locator("h2, h3, figcaption").all_text_contents())
    assert "whole search" in text_of(genes / "figures/methods.pdf")
