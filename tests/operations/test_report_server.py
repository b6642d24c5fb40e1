"""What the server of reports gives out, and what it keeps back."""

import shutil
from pathlib import Path

import httpx
import pytest
from upath import UPath

from dimred_dask import search
from dimred_tasks.links import folder_of, report_link
from tests.operations.harness import AUTH, free_port, listening, own_login, summary_of, until

V1 = Path(__file__).parents[1] / "formats" / "v1"


@pytest.fixture(scope="module")
def get(processes):
    folder, port = shutil.copytree(V1, processes.folder / "a b%#", symlinks=True), free_port()
    (folder / "run/figures").mkdir()
    (folder / "run/figures/roc.svg").write_text("<svg/>")
    (folder / "run/figures/link.csv").symlink_to(folder / "samples.csv")
    (folder / "run/notes.txt").write_text("private")
    server = processes.start("python", "-m", "dimred_flows.reports", "--port", port)
    assert until(lambda: listening(server), "the server") == {"127.0.0.1"}

    def get(where, name, method="GET", auth=None, port=port):
        path = httpx.URL(report_link(UPath(where if ":" in where else folder / where))).path
        url = f"http://127.0.0.1:{port}{path.removesuffix('report.html')}{name}"
        return httpx.request(method, url, auth=auth or own_login(), trust_env=False)

    return get


def test_it_serves_a_runs_report_tables_and_figures(get):
    page = get("run", "report.html")
    assert page.content == (V1 / "run/report.html").read_bytes()
    assert page.headers["content-type"].startswith("text/html")
    assert get("run", "results.csv").is_success
    assert get("run", "figures/roc.svg").text == "<svg/>"


@pytest.mark.parametrize(
    ("where", "name"),
    [
        ("run", "notes.txt"),
        ("run", "model/model.json"),
        ("run", "figures/link.csv"),
        ("run", "figures/..%2Fnotes.txt"),
        ("run", "..%2Fsamples.csv"),
        ("store", "samples.parquet"),
        (".", "samples.csv"),
        ("memory://run", "report.html"),
    ],
)
def test_it_serves_nothing_else(where, name, get):
    assert get(where, name).status_code == 404


def test_it_changes_nothing(get):
    assert get("run", "report.html", "DELETE").status_code == 405


def test_it_needs_the_password_and_a_link_that_we_signed(get, monkeypatch):
    assert get("run", "report.html", auth=("dimred", "a guess")).status_code == 401
    monkeypatch.setenv("DIMRED_LINK_KEY", "another key")
    assert get("run", "report.html").status_code == 404


def test_it_takes_the_password_of_a_prefect_profile(get, processes, tmp_path):
    profiles, port = tmp_path / "profiles.toml", free_port()
    profiles.write_text(f'active = "lab"\n[profiles.lab]\nPREFECT_API_AUTH_STRING = "{AUTH}"\n')
    command = ("python", "-m", "dimred_flows.reports", "--port", port)
    server = processes.start(*command, env={"PREFECT_PROFILES_PATH": str(profiles)})
    until(lambda: listening(server), "the server")
    assert get("run", "report.html", port=port).status_code == 401
    assert get("run", "report.html", auth=tuple(AUTH.split(":")), port=port).is_success


def test_a_link_follows_its_own_result(tmp_path, no_report):
    def linked():
        return httpx.URL(report_link(UPath(tmp_path))).path.split("/")[2]

    search("sample:iris", methods=["pca"], out=tmp_path)
    first = linked()
    search("sample:iris", methods=["lda"], out=tmp_path)
    assert folder_of(linked()) == UPath(tmp_path)
    assert list(summary_of(folder_of(first))["methods"]) == ["pca"]
    shutil.rmtree(tmp_path / "earlier")
    assert folder_of(first) is None
