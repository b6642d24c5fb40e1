"""Whole commands, measured as a user meets them."""

import signal
import subprocess
import sys
from typing import Any

from benchmarks.measure import Usage, measure
from dimred_dask.blocks.cluster import connect


def command(*arguments: object, python: str = sys.executable) -> Usage:
    """Run `dimred` unrecorded. The result is what it printed."""

    def run() -> str:
        done = subprocess.run(_line(python, arguments), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return measure(run)


def until_it_says(words: str, *arguments: object) -> Usage:
    """Run `dimred` only until it prints these words as a note."""
    line = _line(sys.executable, arguments)
    started = []

    def wait() -> None:
        started.append(process := subprocess.Popen(line, stderr=subprocess.PIPE, text=True))
        assert any(words in printed for printed in process.stderr)

    try:
        return measure(wait)
    finally:
        started[0].send_signal(signal.SIGINT)
        started[0].communicate()


def _line(python: str, arguments: tuple) -> list[str]:
    return [python, "-P", "-m", "dimred_flows.cli", *map(str, arguments), "--no-tracking"]


def on_two_workers(memory_limit: str, *arguments: object) -> tuple[Usage, int]:
    """Run a command, and count how often a worker spilled to disk. None may restart."""
    with connect(workers=2, memory_limit=memory_limit) as client:
        workers = set(client.nthreads())
        usage = command(*arguments, "--scheduler", client.scheduler.address)
        spills = client.run(_spills)
    assert spills.keys() == workers, "a worker restarted"
    return usage, sum(spills.values())


def _spills(dask_worker: Any) -> int:
    return dask_worker.data.cumulative_metrics["disk-write", "count"]
