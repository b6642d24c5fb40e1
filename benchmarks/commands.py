"""Whole commands, measured as a user meets them."""

import subprocess
import sys
from typing import Any

from benchmarks.measure import Usage, measure
from dimred_dask.blocks.cluster import connect


def command(*arguments: object) -> Usage:
    """Run `dimred` unrecorded. The result is what it printed."""

    def run() -> str:
        line = [sys.executable, "-m", "dimred_flows.cli", *map(str, arguments), "--no-tracking"]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return measure(run)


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
