"""Run independent jobs in a loop or as Dask tasks, and add up their results in a fixed order."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import cycle
from typing import Any, TypeVar

import dask
import numpy as np
from dask.system import CPU_COUNT

from dimred_dask import __version__
from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.faults import ClusterError

T = TypeVar("T")

_FAN_IN = 4
_SPAN_LENGTHS = (_FAN_IN**3, _FAN_IN**2, _FAN_IN, 1)
_TASKS_PER_SLOT = 3
_MOST_REPEATED_BYTES = 2**21


_own_passes = ContextVar("own_passes", default=False)


@contextmanager
def own_passes() -> Iterator[None]:
    """Within this, stored data is read block by block in this thread, as a task must read it."""
    token = _own_passes.set(True)
    try:
        yield
    finally:
        _own_passes.reset(token)


def makes_own_passes() -> bool:
    return _own_passes.get()


def add(a: Any, b: Any) -> Any:
    """Merge two partial results: tuples field by field, anything else by its own `+`.

    So arrays are summed, lists are joined, and moments are pooled. None adds nothing.
    """
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, tuple):
        return tuple(add(x, y) for x, y in zip(a, b, strict=True))
    return a + b


def run_jobs(jobs: Sequence[Callable[[], T]], *, here: bool) -> list[T]:
    """Return each job's result. Unless `here`, Dask runs them, on the current client if any."""
    if here:
        return [job() for job in jobs]
    return list(dask.compute(*map(_task, jobs)))


def spans(n_blocks: int, *, here: bool) -> list[range]:
    """Group consecutive blocks into tasks: the longest that still keep every worker busy.

    Each is a whole branch of the tree by which `add_jobs` merges, so their length changes no bit.
    """
    if here:
        return [range(n_blocks)]
    wanted = _TASKS_PER_SLOT * (task_slots() if current_client() else CPU_COUNT)
    length = next((n for n in _SPAN_LENGTHS if n_blocks > n * (wanted - 1)), 1)
    return [range(start, min(start + length, n_blocks)) for start in range(0, n_blocks, length)]


def add_jobs(jobs: Sequence[Callable[..., T]], *, here: bool, funcs: Sequence[Callable] = ()) -> T:
    """Return the jobs' results, merged four at a time. Workers merge, so the caller gets one.

    Every job is called with `funcs`. If those hold large arrays, each worker gets one copy of them.
    """
    if not here and sum(map(_bound_bytes, funcs)) > _MOST_REPEATED_BYTES:
        level = _dealt_out(jobs, _task(partial(tuple, funcs)))
    else:
        jobs = [partial(job, *funcs) for job in jobs] if funcs else jobs
        if here:
            return _add_here(jobs)
        level = [_task(job) for job in jobs]
    while len(level) > 1:
        groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
        level = [dask.delayed(_merge, pure=False)(*group) for group in groups]
    return level[0].compute()


def run_if_same_version(version: str, job: Callable[..., T], *args: Any) -> T:
    """Run a task on a worker, which may have joined after the workers were checked."""
    if version != __version__:
        raise ClusterError(
            f"A worker on {socket.gethostname()} has dimred-dask {__version__}, and this run uses "
            f"{version}. Install the same version on every worker"
        )
    return job(*args)


def _add_here(jobs: Sequence[Callable[[], T]]) -> T:
    """The same tree, depth first, so that each level holds one sum."""
    if len(jobs) == 1:
        return jobs[0]()
    length = 1
    while length * _FAN_IN < len(jobs):
        length *= _FAN_IN
    return reduce(add, (_add_here(jobs[i : i + length]) for i in range(0, len(jobs), length)))


def _merge(*results: Any) -> Any:
    return reduce(add, results)


def _task(job: Callable[..., Any], *results: Any) -> Any:
    # Not pure: a job may read iteration state, which the next pass rewrites under the same name.
    call = partial(run_if_same_version, __version__, job)
    return dask.delayed(call, pure=False, traverse=False)(*results)


def _dealt_out(jobs: Sequence[Callable[..., T]], funcs: Any) -> list[Any]:
    """Tasks for each worker in turn. Dask would put them all on the one that has `funcs`."""
    client = current_client()
    threads = client.nthreads() if client else {}
    slots = cycle(address for address, count in threads.items() for _ in range(count))
    tasks = []
    for job in jobs:
        with dask.annotate(workers=next(slots, []), allow_other_workers=True):
            tasks.append(_task(partial(_call_with, job), funcs))
    return tasks


def _call_with(job: Callable[..., T], args: tuple) -> T:
    return job(*args)


def _bound_bytes(value: Any) -> int:
    """Of the arrays that a partial function holds."""
    if isinstance(value, partial):
        return sum(map(_bound_bytes, (*value.args, *value.keywords.values())))
    return value.nbytes if isinstance(value, np.ndarray) else 0
