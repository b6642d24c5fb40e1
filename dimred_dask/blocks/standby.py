"""A job's cluster. One that the user named is joined at once; a local one waits to be needed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import dask
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from dimred_dask.blocks.cluster import connect

START_SECONDS = 12  # for local workers to start, load our libraries, and repeat shared stages


@dataclass
class _Standby:
    stack: ExitStack
    afterwards: ExitStack
    on_start: Callable[[], None]
    limits: Any = None
    client: Any = None


_standby: ContextVar[_Standby | None] = ContextVar("standby", default=None)


@contextmanager
def cluster_on_demand(
    scheduler: str | None = None,
    workers: int | None = None,
    memory_limit: str | None = None,
    on_start: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Hold any cluster that the job comes to use, and stop its work on leaving."""
    with ExitStack() as afterwards, ExitStack() as stack:
        standby = _Standby(stack, afterwards, on_start)
        stack.callback(_standby.reset, _standby.set(standby))
        if scheduler or workers or memory_limit or dask.config.get("scheduler-address", None):
            standby.client = stack.enter_context(connect(scheduler, workers, memory_limit))
            on_start()
        else:  # Small products only lose by BLAS's threads.
            standby.limits = stack.enter_context(threadpool_limits(1, "blas"))
        yield


def scale_out(seconds: float | None = None) -> None:
    """Start the local cluster, if there may be one; given work's time on one core, if it pays."""
    standby = _standby.get()
    if standby is None or standby.client is not None:
        return
    if seconds is None or is_worth_a_cluster(seconds):
        standby.limits.restore_original_limits()
        standby.client = standby.stack.enter_context(connect())
        standby.on_start()


def is_worth_a_cluster(seconds: float) -> bool:
    return seconds * (1 - 1 / CPU_COUNT) > START_SECONDS


def after_cluster(tidy: Callable[[], None]) -> None:
    """Call `tidy` once the job has let go of its cluster. Its failure hides no other."""

    def quietly() -> None:
        with suppress(OSError):
            tidy()

    if (standby := _standby.get()) is not None:
        standby.afterwards.callback(quietly)


def cluster_is_lost() -> bool:
    """Whether the job had a client, which has given up."""
    standby = _standby.get()
    return standby is not None and getattr(standby.client, "status", None) == "closed"
