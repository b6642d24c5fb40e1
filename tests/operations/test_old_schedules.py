"""Schedules that earlier releases left in Prefect's database, under today's `dimred up`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.operations.harness import AUTH, PATIENCE, free_port, printed_until, summary_of, until
from tests.operations.installation import FINAL

RELEASE = Path(__file__).parents[1] / "formats" / "release-0.2"


@pytest.fixture(scope="module")
def site(processes):
    """The server's API, with the stored deployments, whose files are in the processes' folder."""
    shutil.copytree(RELEASE, processes.folder, dirs_exist_ok=True)
    port = free_port()
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": AUTH,
        "PREFECT_API_AUTH_STRING": AUTH,
        "PREFECT_WORKER_QUERY_SECONDS": "1",
    }
    up = processes.start("dimred", "up", "--port", port, "--workers", 1, env=settings)
    printed_until(up, "Ctrl-C stops")
    api = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api/",
        auth=tuple(AUTH.split(":")),
        timeout=PATIENCE,
        trust_env=False,
        headers={"Connection": "close"},
    )
    stored = (RELEASE / "schedules.json").read_text().replace("/example", str(processes.folder))
    for deployment in json.loads(stored):
        flow = api.post("flows/", json={"name": deployment.pop("flow")}).json()
        api.post("deployments/", json=deployment | {"flow_id": flow["id"]}).raise_for_status()
    return api


def deployment_of(site, name):
    return site.get(f"deployments/name/{name}").raise_for_status().json()


def run_once(site, name):
    def ended():
        state = site.get(f"flow_runs/{run['id']}").json()["state"]
        return state["type"] in FINAL and state

    path = f"deployments/{deployment_of(site, name)['id']}/create_flow_run"
    run = site.post(path, json={}).raise_for_status().json()
    state = until(ended, "the end of the run", every=0.5)
    assert state["type"] == "COMPLETED", state["message"]


def test_a_stored_search_runs(site, processes):
    run_once(site, "dimred scheduled search/nightly")
    assert summary_of(processes.folder / "nightly-runs/latest")["best"]["method"] == "lda"


def test_a_stored_inbox_labels_as_it_did(site, processes):
    inbox = processes.folder / "incoming"
    inbox.mkdir()
    shutil.copy(RELEASE / "later.csv", inbox)
    run_once(site, "dimred scheduled apply/incoming")
    now = pd.read_csv(inbox / "labelled/later.csv.labels.csv")
    pd.testing.assert_frame_equal(now, pd.read_csv(RELEASE / "model-output.csv"), rtol=1e-6)


def test_scheduling_lifts_the_limit_that_release_0_1_set_on_our_schedules_alone(site, processes):
    ours, theirs = "dimred scheduled search/nightly", "their flow/nightly"
    flow = site.post("flows/", json={"name": "their flow"}).json()
    site.post("deployments/", json={"name": "nightly", "flow_id": flow["id"]}).raise_for_status()
    for name in (ours, theirs):
        path = f"deployments/{deployment_of(site, name)['id']}"
        site.patch(path, json={"concurrency_limit": 1}).raise_for_status()
        assert deployment_of(site, name)["global_concurrency_limit"]["limit"] == 1
    client = {"PREFECT_API_URL": str(site.base_url).rstrip("/"), "PREFECT_API_AUTH_STRING": AUTH}
    command = ("dimred", "schedule", "nightly.toml", "--name", "other", "--cron", "0 0 29 2 *")
    processes.run(*command, env=client)
    assert deployment_of(site, ours)["global_concurrency_limit"] is None
    assert deployment_of(site, theirs)["global_concurrency_limit"]["limit"] == 1


def test_forms_that_are_submitted_at_once_are_all_accepted(site):
    form = deployment_of(site, "dimred ingest/on-demand")["id"]
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    run = {"parameters": {"settings": {"data": "sample:iris", "out": "x"}}, "state": later}

    def submitted(_):
        return site.post(f"deployments/{form}/create_flow_run", json=run).status_code

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(submitted, range(120))) == {201}
