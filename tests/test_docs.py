"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from dimred_dask import METHODS, Study
from dimred_flows.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["docs/genes.md", "docs/faces.md", "docs/explore.md", "docs/survival.md"]
)
def test_the_walk_throughs_run(page, shared_data, scheduler_address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in (*shared_data.glob("formats/*"), *shared_data.glob("cohorts/[a-z]*")):
        Path(file.name).symlink_to(file)
    for code in blocks(page, "python") if page in ("docs/survival.md", "docs/faces.md") else ():
        exec(code)
    for line in "".join(blocks(page, "console")).splitlines():
        command = shlex.split(line)[2:]
        where = ["--scheduler", scheduler_address, "--no-tracking"]
        if command[0] in ("info", "export"):
            where = []
        assert main(command + where) == 0
    assert (tmp_path / "labelled.csv").exists()


def test_the_example_study_is_valid(tmp_path):
    (tmp_path / "study.toml").write_text(blocks("docs/search.md", "toml")[0])
    assert len(Study.from_toml(tmp_path / "study.toml").methods["dagda"]) == 2


def test_every_method_is_in_the_index():
    index = (ROOT / "docs/methods/index.md").read_text()
    assert [name for name in METHODS if f"`{name}`" not in index] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(((?!https?:)[^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
