"""However a command or the whole machine stops, nothing is left in the way."""

import os
import signal

import httpx
import numpy as np
import pytest

from tests.operations.harness import (
    finish,
    free_port,
    kill,
    own_login,
    printed_until,
    summary_of,
    until,
)
from tests.operations.victims import Grid
from tests.samples import blobs


def heeding_ctrl_c():
    """A shell's background job, as this test run may be, would inherit an ignored Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def heeding_a_hang_up():
    """Under nohup, as this test run may be, it would be ignored."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("tracking", "stop"),
    [("--tracking", "SIGTERM"), ("--no-tracking", "SIGTERM"), ("--no-tracking", "SIGHUP")],
)
def test_a_signal_leaves_no_server_and_no_copy_of_the_data(tracking, stop, processes, tmp_path):
    X, y = blobs(100_000, 100)
    np.savez(tmp_path / "few.npz", X=X[::1000], y=y[::1000])
    np.savez(tmp_path / "many.npz", X=X)
    fit = ("dimred", "fit", "few.npz", "--method", "pca", "--out", "model", "--no-tracking")
    processes.run(*fit, cwd=tmp_path)
    command = ("dimred", "apply", "model", "many.npz", "--out", "out/new.csv", "--workers", 1)
    (tmp_path / "out").mkdir()
    driver = processes.start(*command, tracking, cwd=tmp_path, preexec_fn=heeding_a_hang_up)
    until(lambda: any(tmp_path.glob("out/.dimred-*/data")), "the copy", every=0.01)
    children = driver.children(recursive=True)
    driver.send_signal(getattr(signal, stop))
    printed = finish(driver, status=1)
    assert "Interrupted" in printed
    assert "Traceback" not in printed
    assert list((tmp_path / "out").iterdir()) == []
    until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), "their end")


def test_ctrl_c_while_workers_start_prints_one_line(processes, tmp_path):
    command = ("dimred", "search", "sample:iris", "--workers", 2, "--no-tracking")
    driver = processes.start(*command, cwd=tmp_path, preexec_fn=heeding_ctrl_c)
    until(
        lambda: len(driver.children()) > 2 and driver.children()[-1].cpu_times().user > 0.1,
        "a worker",
    )
    os.killpg(driver.pid, signal.SIGINT)
    assert finish(driver, status=1).splitlines() == [
        "Interrupted. The same command goes on from what was finished."
    ]


def test_a_schedule_goes_on_by_itself_after_everything_is_killed(processes):
    def start():
        up = processes.start("dimred", "up", "--port", port, "--workers", 1, env=hurried)
        printed_until(up, "Ctrl-C stops")
        return up

    def states():
        with httpx.Client(auth=own_login(), trust_env=False, timeout=60) as web:
            runs = web.post(f"{api}/flow_runs/filter").json()
        return [run["state_name"].upper() for run in runs if run["deployment_id"]]

    job, port, out = Grid(processes), free_port(), processes.folder / "grid-runs"
    api = f"http://127.0.0.1:{port}/api"
    hurried = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_WORKER_PREFETCH_SECONDS": "59"}
    up = start()
    command = ("dimred", "schedule", "grid.toml", "--cron", "* * * * *")
    processes.run(*command, env={"PREFECT_API_URL": api})
    until(lambda: job.is_midway(out), "some work")
    kill(up)
    up = start()
    assert "CRASHED" in states(), set(states())
    until(lambda: "COMPLETED" in states(), "a later run", every=1)
    kill(up)
    assert any(summary_of(run.parent)["fits"]["reused"] for run in out.glob("runs/*/summary.json"))
