"""How much sooner a command would end with a core for each worker, from CPU times on any machine.

The scheduler is busy in spells. With a core each, a spell lasts as long as the most of: its tasks'
CPU time shared evenly, its longest chain of tasks, and the driver's CPU time meanwhile. Outside the
spells only the driver works. Moving data is taken to be free, so this is a ceiling.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any

import psutil
from distributed import SchedulerPlugin, WorkerPlugin

from benchmarks.commands import command
from benchmarks.measure import Usage
from dimred_dask.blocks.cluster import connect

_ENDS = ("memory", "erred", "forgotten")


@dataclass(frozen=True)
class Ceiling:
    usage: Usage
    one_core: float  # seconds
    all_cores: float
    driver_alone: float

    @property
    def speed_up(self) -> float:
        return self.one_core / self.all_cores

    def __str__(self) -> str:
        return (
            f"{self.one_core:.0f} s on one core and {self.all_cores:.0f} s on all, of which the "
            f"driver alone has {self.driver_alone:.0f} s"
        )


def ceiling(n_workers: int, memory_limit: str, *arguments: object) -> Ceiling:
    """Run `dimred` on so many workers, which share this machine's cores."""
    spells = _Spells()
    with connect(workers=n_workers, memory_limit=memory_limit) as client:
        client.register_plugin(_Stopwatch())
        scheduler = client.cluster.scheduler
        scheduler.add_plugin(spells)
        usage = command(*arguments, "--scheduler", scheduler.address)
        by_worker = client.run(_times_of)
    seconds = {key: time for times in by_worker.values() for key, time in times.items()}
    alone = usage.cpu_command - sum(spell.driver_seconds for spell in spells.found)
    one, many = (sum(spell.length(seconds, n) for spell in spells.found) for n in (1, n_workers))
    return Ceiling(usage, alone + one, alone + many, alone)


@dataclass
class _Spell:
    driver_at_start: float
    driver_seconds: float = 0.0
    inputs: dict[Any, list[Any]] = field(default_factory=dict)  # of each task

    def length(self, seconds: dict[Any, float], n_cores: int) -> float:
        ends: dict[Any, float] = {}
        for key in TopologicalSorter(self.inputs).static_order():
            if key in self.inputs:
                start = max((ends.get(other, 0.0) for other in self.inputs[key]), default=0.0)
                ends[key] = start + seconds.get(key, 0.0)
        shared = sum(seconds.get(key, 0.0) for key in self.inputs) / n_cores
        return max(shared, *ends.values(), self.driver_seconds)


class _Spells(SchedulerPlugin):
    def __init__(self) -> None:
        self.found: list[_Spell] = []
        self._unfinished: set[Any] = set()
        self._driver: psutil.Process | None = None
        self._driver_seconds = 0.0

    def update_graph(self, scheduler: Any, *, tasks: list[Any], **_: Any) -> None:
        states = (scheduler.tasks[key] for key in tasks if key in scheduler.tasks)
        for task in (state for state in states if state.state != "memory"):
            if not self._unfinished:
                self.found.append(_Spell(self._driver_time()))
            self.found[-1].inputs[task.key] = [other.key for other in task.dependencies]
            self._unfinished.add(task.key)

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish in _ENDS and key in self._unfinished:
            self._unfinished.remove(key)
            if not self._unfinished:
                self.found[-1].driver_seconds = self._driver_time() - self.found[-1].driver_at_start

    def _driver_time(self) -> float:
        with suppress(psutil.Error):
            if self._driver is None:
                children = psutil.Process().children()
                self._driver = next(child for child in children if "--scheduler" in child.cmdline())
            self._driver_seconds = sum(self._driver.cpu_times()[:2])
        return self._driver_seconds


class _Stopwatch(WorkerPlugin):
    name = "stopwatch"

    def setup(self, worker: Any) -> None:
        self.seconds: dict[Any, float] = {}

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "executing":
            self._started = time.process_time()
        elif start == "executing":
            self.seconds[key] = time.process_time() - self._started


def _times_of(dask_worker: Any) -> dict[Any, float]:
    return dask_worker.plugins[_Stopwatch.name].seconds
