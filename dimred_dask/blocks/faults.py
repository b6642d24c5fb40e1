"""Make a broken cluster an error, and never an endless wait."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import dask
from dask.utils import parse_timedelta

if TYPE_CHECKING:
    from distributed import Client

_LOOK_SECONDS = 1


class ClusterError(OSError):
    """The cluster failed. Unlike bad input, this can pass."""


@contextmanager
def cluster_faults() -> Iterator[None]:
    """Turn Dask's many ways to say that the cluster failed into one error."""
    try:
        yield
    except Exception as error:
        if "distributed" in sys.modules and (message := _cluster_fault(error)):
            raise ClusterError(message) from error
        raise


def _cluster_fault(error: Exception) -> str | None:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError
    from distributed.scheduler import NoWorkerError

    if isinstance(error, KilledWorker):
        return (
            f"One task killed several workers, the last at {error.last_worker.address}. Most often "
            "they ran out of memory: give each more, or fewer threads"
        )
    lost = isinstance(error, CancelledError | ClosedClientError | CommClosedError | NoWorkerError)
    # A request that needs a connection of its own fails with a plain OSError.
    if lost or (type(error) is OSError and str(error).startswith("Timed out trying to connect")):
        return (
            "Lost the Dask cluster: its scheduler went away, or it had no worker for "
            f"{_worker_timeout():g} seconds. A worker that is paused for lack of memory counts as "
            "none"
        )
    return None


@contextmanager
def closed_if_deserted(client: "Client") -> Iterator[None]:
    """Close the client once its tasks have long had no running worker. Dask would wait on."""
    ended = threading.Event()
    timeout = _worker_timeout()

    def watch() -> None:
        seen = time.monotonic()
        while not ended.wait(_LOOK_SECONDS):
            # The client may close under us; whoever uses it then gets the error.
            with suppress(Exception):
                # An adaptive cluster has no worker while the driver works alone.
                idle = all(task.status != "pending" for task in list(client.futures.values()))
                workers = () if idle else client.scheduler_info(n_workers=-1)["workers"].values()
                if idle or any(worker["status"] == "running" for worker in workers):
                    seen = time.monotonic()
            if time.monotonic() - seen > timeout:
                client.close()
                return

    threading.Thread(target=watch, name="dimred-watchdog", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _worker_timeout() -> float:
    return parse_timedelta(dask.config.get("dimred.worker-timeout", "10 minutes"))
