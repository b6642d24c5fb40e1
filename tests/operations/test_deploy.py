"""The files of deploy/ that no other test runs, and `dimred up`."""

import os
import re
import signal

import httpx
import psutil
import pytest
from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError

from dimred_dask.blocks.cluster import connect
from dimred_dask.storage.secrets import secrets_folder
from tests.operations.harness import (
    DEPLOY,
    compose_config,
    compose_secrets,
    compose_services,
    failure,
    finish,
    free_port,
    listening,
    own_login,
    printed_until,
    until,
)


@pytest.mark.parametrize(
    "secret", ["DIMRED_AUTH_STRING", "DIMRED_POSTGRES_PASSWORD", "DIMRED_CERTIFICATES"]
)
def test_compose_has_no_default_secret(secret, tmp_path):
    refusal = compose_config(compose_secrets(tmp_path) | {secret: ""})
    assert refusal.returncode != 0
    assert secret in refusal.stderr


def test_compose_publishes_ports_on_loopback_only(tmp_path):
    ports = [port for s in compose_services(tmp_path).values() for port in s.get("ports", [])]
    assert ports
    assert all("127.0.0.1" in str(port) for port in ports)


def test_up_serves_the_deployments_on_loopback_until_ctrl_c(processes):
    port = free_port()
    up = processes.start(
        *("dimred", "up", "--port", port, "--workers", 1),
        # A shell's background job, as this test run may be, would inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    printed = printed_until(up, "Ctrl-C stops")
    ui, dashboard = re.findall(r"(?:UI|dashboard): +(\S+)", printed)
    with httpx.Client(auth=own_login(), trust_env=False, follow_redirects=True, timeout=60) as web:
        assert web.get(ui).is_success
        assert web.get(dashboard).is_success
        served = {
            (d["name"], d["entrypoint"]) for d in web.post(f"{ui}/api/deployments/filter").json()
        }
    in_file = re.findall(
        r"- name: (\S+)\s+entrypoint: (\S+)", (DEPLOY / "prefect.yaml").read_text()
    )
    assert served == set(in_file)
    reports = re.search(r"DIMRED_REPORT_URL=(\S+)", printed)[1]
    assert httpx.get(reports, trust_env=False).status_code == 404
    tunnelled = re.findall(r"-L (\d+):127.0.0.1:\1", printed)
    assert list(map(int, tunnelled)) == [httpx.URL(url).port for url in (ui, reports, dashboard)]
    assert listening(up) == {"127.0.0.1"}
    assert_closed_to_strangers(ui, dashboard, printed)
    assert "another --port" in failure(processes.run("dimred", "up", "--port", port, status=2))

    children = up.children(recursive=True)
    os.killpg(up.pid, signal.SIGINT)
    assert finish(up) == printed + "Stopped.\n"
    until(lambda: not any(map(is_running, children)), "every service to stop")


def assert_closed_to_strangers(ui, dashboard, printed):
    with httpx.Client(trust_env=False, timeout=60) as stranger:
        assert stranger.post(f"{ui}/api/deployments/filter").status_code == 401
        assert stranger.get(dashboard).status_code == 401
        for origin, allowed in {ui: ui, "http://elsewhere.example": None}.items():
            answer = stranger.get(f"{ui}/api/health", headers={"Origin": origin})
            assert answer.headers.get("Access-Control-Allow-Origin") == allowed
    scheduler = re.search(r"DASK_SCHEDULER_ADDRESS=(\S+)", printed)[1]
    with pytest.raises((OSError, FatalCommClosedError)):
        Client(scheduler, security=Security.temporary(), timeout=2, set_as_default=False)
    with connect(scheduler) as client:
        assert client.submit(abs, -1).result() == 1
    assert own_login()[1] not in printed
    assert {file.stat().st_mode & 0o777 for file in secrets_folder().iterdir()} == {0o600}


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
