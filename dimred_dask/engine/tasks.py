"""Jobs that are each given all the samples: as Dask tasks, or in this process if no cluster."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

from dimred_dask import __version__
from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import own_passes, run_if_same_version
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.packing import gathered
from dimred_dask.engine.memory import is_held_dense
from dimred_dask.progress import unwatched
from dimred_dask.steps.samples import Samples

T = TypeVar("T")
Job = Callable[[Samples], T]


class Pending(Generic[T]):
    """A job's result, which may still be on its way."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute
        self._results: list[T] = []

    @property
    def is_done(self) -> bool:
        return bool(self._results)

    def result(self) -> T:
        if not self._results:
            self.fulfil(self._compute())
        return self._results[0]

    def fulfil(self, result: T) -> None:
        self._results = [result]


class Tasks:
    """Submits jobs, and hands on their results as they come. Samples reach each worker once."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.watchers: list[Callable[[], None]] = []  # called after each result
        self._loaded_there: Any = None
        self._running: dict[Any, tuple[Hashable, Callable[[Any], None]]] = {}
        self._coming: Any = None
        self._alongside: greenlet | None = None

    @cached_property
    def loaded(self) -> Samples:
        """The samples as a job gets them in this process."""
        return _loaded(self.samples, is_held_dense(self.samples))

    def submit(
        self, key: Hashable, job: Job[T], then: Callable[[T], None], priority: float = 0
    ) -> None:
        """There must be a cluster. `then` is called while this process waits for any result."""
        from distributed import as_completed

        client = current_client()
        assert client is not None
        if self._loaded_there is None:
            # A task, unlike scattered data, can be run again if its worker dies.
            load = partial(_loaded, self.samples, is_held_dense(self.samples))
            call = partial(run_if_same_version, __version__, load)
            self._loaded_there = client.submit(call, pure=False)
            self._coming = as_completed()
        future = client.submit(
            _run_job, _Job(job), self._loaded_there, pure=False, priority=priority
        )
        self._running[future] = key, then
        self._coming.add(future)

    @property
    def running(self) -> list[Any]:
        """The keys of the jobs whose results have not been handed on."""
        return [key for key, _ in self._running.values()]

    def later(self, job: Job[T], priority: float = 0) -> Pending[T]:
        """Start a job on the cluster; or with none, run it when its result is asked for."""
        if current_client() is None:
            return Pending(partial(self._run_here, job))

        def awaited() -> T:
            if pending not in self.running:  # A fault made it be abandoned.
                self.submit(pending, job, pending.fulfil, priority)
            self.wait_until(lambda: pending.is_done)
            return pending.result()

        pending = Pending(awaited)
        self.submit(pending, job, pending.fulfil, priority)
        return pending

    @contextmanager
    def while_workers_idle(self, find_work: Callable[[], None]) -> Iterator[None]:
        """Call `find_work` now and after each result, if some workers run jobs and several do not.

        One idle worker would not repay the stages that jobs repeat when they are started apart.
        """
        n_slots = task_slots()

        def look() -> None:
            if 0 < len(self._running) < n_slots - 1:
                find_work()

        look()
        self.watchers.append(look)
        try:
            yield
        finally:
            self.watchers.remove(look)

    def alongside(self, work: Callable[[], None]) -> None:
        """Begin work in this process. Whenever it waits for a job, its caller goes on."""
        self._alongside = greenlet(partial(unwatched, work))
        self._alongside.gr_context = copy_context()
        self._alongside.switch()

    def finish_alongside(self) -> None:
        self.wait_until(lambda: not self._alongside)  # A greenlet is false once it has ended.

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """After a fault nothing is left running, so a retry starts afresh."""
        if getcurrent() is self._alongside:
            while not is_done():
                getcurrent().parent.switch()
            return
        try:
            while not is_done():
                future = next(self._coming)
                _, then = self._running.pop(future)
                then(future.result())
                future.release()
                self.notify()
        except BaseException:
            self.abandon()
            raise

    def notify(self) -> None:
        for watcher in list(self.watchers):
            watcher()
        if self._alongside and self._alongside is not getcurrent():
            self._alongside.switch()

    def abandon(self) -> None:
        if self._alongside:
            self._alongside.throw()
        for future in self._running:
            future.release()
        self._running = {}
        self._loaded_there = None

    def _run_here(self, job: Job[T]) -> T:
        with own_passes():
            return unwatched(job, self.loaded)


class _Job:
    """Hides a job from Dask, which would otherwise search all its candidates for futures."""

    def __init__(self, call: Job) -> None:
        self.call = partial(run_if_same_version, __version__, call)


def _run_job(job: _Job, samples: Samples) -> Any:
    """What it cannot hold goes to the worker's own temporary folder."""
    with own_passes():
        return job.call(samples)


def _loaded(samples: Samples, dense: bool) -> Samples:
    def held(view: Matrix) -> Matrix:
        return Matrix.holding(view.read()) if dense and not view.in_memory else gathered(view)

    with own_passes():
        as_tested = None if samples.as_tested is None else held(samples.as_tested)
        return replace(samples, matrix=held(samples.matrix), as_tested=as_tested)
