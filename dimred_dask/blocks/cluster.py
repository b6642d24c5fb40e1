"""The connection to Dask, and how much memory is at hand."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from dimred_dask.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_MIN_WORKER_BYTES = 512 * 2**20
# A pass carries its small matrices in its graph, on purpose.
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1GB"}
_LOCAL_SETTINGS = {
    # Dask's default returns freed memory to the system at once, which makes every NumPy temporary
    # several times slower.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 128 * 2**20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 * 2**20,
    # Each of Zarr's threads would otherwise keep that much freed memory in a heap of its own.
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    # Jobs first go to the workers that hold the samples, and by default stay there for a second.
    "distributed.scheduler.work-stealing-interval": "100ms",
    # A worker runs one task at a time, so a pause frees nothing and would never end.
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],  # They would ask for no password.
    "logging.distributed": "error",
}


@contextmanager
def connect(
    scheduler: str | None = None,
    workers: int | None = None,
    memory_limit: str | None = None,
    dashboard_port: int = 0,
) -> Iterator["Client"]:
    """Connect to a scheduler, or else start a cluster on loopback, with TLS and a thread a worker.

    With no argument, DASK_SCHEDULER_ADDRESS, if it is set, names the scheduler.
    """
    import distributed  # noqa: F401  Defaults that it adds inside `config.set` would go with that.

    from dimred_dask.blocks.faults import closed_if_deserted, cluster_faults

    if not (scheduler or workers or memory_limit):
        scheduler = dask.config.get("scheduler-address", None)
    local = workers, memory_limit, dashboard_port
    opened = _remote_client(scheduler) if scheduler else _local_client(*local)
    with dask.config.set(_SETTINGS), cluster_faults(), opened as client, closed_if_deserted(client):
        yield client


def _remote_client(scheduler: str) -> "Client":
    from distributed import Client

    from dimred_dask.blocks.access import own_security

    class Impatient(Client):
        def start(self, **options: Any) -> None:
            # Dask limits the wait for a connection, but not for an answer on it.
            try:
                super().start(callback_timeout=3 * options["timeout"], **options)
            except TimeoutError:
                self.close()
                raise TimeoutError("it takes the connection, but does not answer") from None

    has_certificate = dask.config.get("distributed.comm.tls.client.cert", None)
    is_ours = scheduler.startswith(("tls://127.0.0.1:", "tls://localhost:")) and not has_certificate
    try:
        return Impatient(scheduler, security=own_security() if is_ours else None)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        # The last two are how Dask says that TLS is not set up, or is required.
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Check --scheduler, and for "
            "tls:// the certificates."
        ) from error


@contextmanager
def _local_client(workers: int | None, memory_limit: str | None, port: int) -> Iterator["Client"]:
    from distributed import Client, LocalCluster

    from dimred_dask.blocks import access

    with dask.config.set(_LOCAL_SETTINGS), _environment_restored(), ExitStack() as stack:
        with _interrupts_held():
            cluster = LocalCluster(
                n_workers=workers or CPU_COUNT,
                threads_per_worker=1,
                memory_limit=parse_memory_limit(memory_limit) if memory_limit else "auto",
                # All three are needed to keep every port, the dashboard's too, on loopback.
                host="127.0.0.1",
                protocol="tls",
                dashboard_address=f"127.0.0.1:{port}",
                silence_logs=logging.ERROR,
                security=access.own_security(),
                scheduler_kwargs={"preload": access.__name__},
                preload=__name__,
            )
            stack.enter_context(cluster)
            # Entering the client would tie it to this context.
            client = stack.enter_context(closing(Client(cluster)))
        yield client


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until workers have started. They inherit the mask, and so print nothing."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # Starting that would lift the mask.
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if caught:
        signal.raise_signal(signal.SIGINT)


def dask_setup(worker: object) -> None:
    """Run in each local worker. Ctrl-C reaches them all, but it is for the driver to stop them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A heartbeat that crosses the shutdown would print a traceback after a good run.
    logging.getLogger("distributed.worker").addFilter(
        lambda record: "scheduler during heartbeat" not in record.getMessage()
    )


def parse_memory_limit(text: str) -> int:
    """Read a worker's memory limit, such as `2GiB`."""
    try:
        limit = parse_bytes(text)
    except ValueError:
        limit = 0
    if limit < _MIN_WORKER_BYTES:
        raise InputError(f"The memory limit {text!r} must be a size of 512MiB or more, like 2GiB.")
    return limit


def current_client() -> "Client | None":
    """The client that this process has opened, if any. Inside a task there is none."""
    if "distributed" not in sys.modules or is_in_a_task():
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def is_in_a_task() -> bool:
    """Whether this thread is running a task on a worker."""
    if "distributed" not in sys.modules:
        return False
    from distributed.worker import thread_state

    return getattr(thread_state, "execution_state", None) is not None


def present_workers(client: "Client") -> dict[str, Any]:
    """What the scheduler knows of each worker, by address, once there is one."""
    while not (workers := client.scheduler_info(n_workers=-1).get("workers")):
        logging.getLogger(__name__).info("Waiting for a Dask worker.")
        client.submit(int, pure=False).result()  # A task also wakes a cluster that scales from 0.
    return workers


def machine_memory() -> int:
    """The bytes that this process may use, with a container's limit taken into account."""
    from distributed.system import MEMORY_LIMIT

    return MEMORY_LIMIT


def task_memory() -> int:
    """The bytes that one task may use: the smallest worker's limit, shared among its threads."""
    if is_in_a_task():
        from distributed import get_worker

        worker = get_worker()
        return (worker.memory_manager.memory_limit or machine_memory()) // worker.state.nthreads
    client = current_client()
    workers = present_workers(client).values() if client else ()
    limits = [w["memory_limit"] // w["nthreads"] for w in workers if w["memory_limit"]]
    return min(limits, default=machine_memory())


def task_slots() -> int:
    """How many tasks run at once."""
    client = current_client()
    return max(1, sum(client.nthreads().values())) if client else 1


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Undo the one-thread BLAS variables that starting a worker leaves in our environment."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in dask.config.get("distributed.nanny.pre-spawn-environ"):
            os.environ.pop(name, None)
            if name in before:
                os.environ[name] = before[name]
