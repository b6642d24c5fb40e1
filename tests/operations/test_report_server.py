"""What the server of reports gives out, and what it keeps back."""

import shutil
from pathlib import Path

import httpx
import pytest
from upath import UPath

from dimred_tasks.links import report_link
from tests.operations.harness import free_port, listening, until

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

    def get(where, name, method="GET", **headers):
        path = httpx.URL(report_link(UPath(where if ":" in where else folder / where))).path
        url = f"http://127.0.0.1:{port}{path.removesuffix('report.html')}{name}"
        return httpx.request(method, url, headers=headers, trust_env=False)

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


def test_it_changes_nothing_and_answers_to_loopback_only(get, processes):
    assert get("run", "report.html", "DELETE").status_code == 405
    assert get("run", "report.html", Host="elsewhere.example").status_code == 403
    command = ("python", "-m", "dimred_flows.reports", "--host", "127.0.0.2")
    assert "PREFECT_API_AUTH_STRING" in processes.run(*command, status=2)
