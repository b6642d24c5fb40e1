"""What every benchmark shares: a result row, and meters for time and memory."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil
from threadpoolctl import threadpool_limits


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
    wall: float  # seconds
    peak_total: int  # resident bytes of all processes together
    peak_self: int  # resident bytes of this process
    peak_child: int  # resident bytes of the largest descendant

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
    return Usage(result, own + sampler.children_cpu(), wall, *sampler.peaks)


class _Sampler(threading.Thread):
    """Polls the process tree, so that a descendant counts even if it ends before the call does."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self.peaks = (0, 0, 0)
        self.own_cpu = 0.0
        self._cpu: dict[int, float] = {}
        self._sample()
        self._cpu_before = dict(self._cpu)

    def run(self) -> None:
        while not self.done.wait(0.05):
            self._sample()
        self._sample()
        self.own_cpu = time.thread_time()

    def children_cpu(self) -> float:
        return sum(cpu - self._cpu_before.get(pid, 0.0) for pid, cpu in self._cpu.items())

    def _sample(self) -> None:
        me, sizes = psutil.Process(), [0]
        for child in me.children(recursive=True):
            with suppress(psutil.Error):
                self._cpu[child.pid] = sum(child.cpu_times()[:2])
                sizes.append(child.memory_info().rss)
        own = me.memory_info().rss
        total, own_peak, child_peak = self.peaks
        self.peaks = (max(total, own + sum(sizes)), max(own_peak, own), max(child_peak, *sizes))
