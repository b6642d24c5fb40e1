"""What every benchmark shares: a result row, and meters for time and memory."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from dimred_dask import METHODS
from dimred_dask.progress import watching


@dataclass(frozen=True)
class Row:
    """One measured figure beside its target."""

    work: str
    measure: str  # what `value` is, such as "CPU time, scikit-learn's over ours"
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_low or (self.at_most is not None and self.value > self.at_most))


@dataclass(frozen=True)
class Usage:
    """What one call cost this process and all its descendants, Dask workers among them."""

    result: Any
    cpu: float  # seconds
    cpu_self: float  # this process's share
    cpu_command: float  # and that of the first child that it started, such as a command
    wall: float  # seconds
    peak_total: int  # resident bytes of all processes together
    peak_self: int  # resident bytes of this process
    peak_child: int  # resident bytes of the largest descendant
    peak_command: int  # and of the largest child that it started, such as a command
    peak_worker: int  # and of the largest of the others

    def __str__(self) -> str:
        return f"{self.cpu:.3g} s CPU, {self.wall:.3g} s wall, {self.peak_total / 2**20:.0f} MiB"


def measure(func: Callable[[], Any], *, repeats: int = 1) -> Usage:
    """Call `func` with one BLAS thread, and return the repeat that took the least CPU time."""
    with threadpool_limits(1):
        return min((_measure_once(func) for _ in range(repeats)), key=lambda usage: usage.cpu)


def _measure_once(func: Callable[[], Any]) -> Usage:
    sampler = _Sampler()
    before, start = time.process_time(), time.perf_counter()
    sampler.start()
    try:
        result = func()
    finally:
        wall = time.perf_counter() - start
        sampler.done.set()
        sampler.join()
    own = time.process_time() - before - sampler.own_cpu
    return Usage(
        result, own + sampler.children_cpu(), own, sampler.command_cpu(), wall, *sampler.peaks
    )


class _Sampler(threading.Thread):
    """Polls the process tree, so that a descendant counts even if it ends before the call does."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self.peaks: tuple[int, ...] = (0, 0, 0, 0, 0)
        self.own_cpu = 0.0
        self._cpu: dict[int, float] = {}
        self._sample()
        self._cpu_before = dict(self._cpu)

    def run(self) -> None:
        # Listing the descendants takes milliseconds, which two busy workers would miss.
        for tick in takewhile(lambda _: not self.done.wait(0.05), count()):
            self._sample(relist=tick < 10 or tick % 10 == 0)
        self._sample()
        self.own_cpu = time.thread_time()

    def children_cpu(self) -> float:
        return sum(cpu - self._cpu_before.get(pid, 0.0) for pid, cpu in self._cpu.items())

    def command_cpu(self) -> float:
        new = [pid for pid in self._cpu if pid not in self._cpu_before]
        return self._cpu[new[0]] if new else 0.0

    def _sample(self, *, relist: bool = True) -> None:
        me, near, far = psutil.Process(), [0], [0]
        if relist:
            self._descendants = me.children(recursive=True)
        for child in self._descendants:
            with suppress(psutil.Error):
                self._cpu[child.pid] = sum(child.cpu_times()[:2])
                is_new = child.pid not in getattr(self, "_cpu_before", self._cpu)
                (near if child.ppid() == me.pid and is_new else far).append(child.memory_info().rss)
        own = me.memory_info().rss
        now = own + sum(near + far), own, max(near + far), max(near), max(far)
        self.peaks = tuple(map(max, self.peaks, now))


def per_iteration(func: Callable[[], Any], label: str = "") -> tuple[Any, float]:
    """Call an iterative fit in this process; return its result and its median CPU time a step."""
    stamps: list[float] = []

    def stamp(reported: str, *_: float) -> None:
        if reported.startswith(label):
            stamps.append(time.process_time())

    with threadpool_limits(1), watching(stamp):
        result = func()
    return result, float(np.median(np.diff(stamps)))


def cpu_ratio(work: str, peer_name: str, peer: Usage, ours: Usage, at_least: float | None) -> Row:
    """The row for how many times less CPU time we take than a peer."""
    measure = f"CPU time, {peer_name} over ours"
    return Row(work, measure, peer.cpu / ours.cpu, at_least, detail=f"ours {ours}; theirs {peer}")


def warm_up(client: Any) -> None:
    """Have every worker import the library and load its compiled loops before any timing."""
    client.run(_fit_something)
    _fit_something()


def _fit_something() -> None:
    X, y = np.random.default_rng(0).normal(size=(40, 60)), np.arange(40) % 2
    for data in (X, X[:, :5]):
        for name in ("rssdaie", "dagda", "lowrank"):
            METHODS[name]().fit(data, y)
