"""`--dry-run`: what a planned job would cost, in time and in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dask.system import CPU_COUNT

from dimred_dask.blocks.cluster import current_client, machine_memory, task_memory, task_slots
from dimred_dask.blocks.scratch import Temporary
from dimred_dask.blocks.standby import START_SECONDS
from dimred_dask.commands.base import Result
from dimred_dask.commands.common.workplace import Workplace
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.memory import is_held_dense, memory_needed
from dimred_dask.kernels.cost import pace
from dimred_dask.progress import duration, tell_user
from dimred_dask.report.digest import Alarm, Digest, ResultTable, Verdict
from dimred_dask.report.wording import counted
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import Folder

SLOW_SECONDS = 600
_STREAMED_SCANS = 8  # for each solve of a streamed fold: its rows are read, reduced and stored
_BUSY_SHARE = 0.8  # of a worker's time
_REPORT_BYTES = 80 * 2**20


@dataclass(frozen=True)
class Work:
    """What a job has still to do. Seconds are estimates for one core."""

    n_fits: int
    seconds: float  # that workers can share
    own_seconds: float  # that they cannot
    n_folds: int = 1  # that may run together
    own_bytes: int = 0  # of results
    starts_a_cluster: bool = False


@dataclass(frozen=True)
class Forecast(Result):
    """What a job would do and, roughly, cost."""

    n_points: dict[str, int]  # by method
    seconds: dict[str, float]  # on one core, were each run alone
    n_fits: int  # that are still to do
    n_slots: int  # 0 if there would be no cluster
    worker_bytes: int
    wall_seconds: float  # of the whole command
    process_bytes: int  # of the command's own process
    alarms: list[str]

    def digest(self) -> Digest:
        rows = [
            {
                "method": name,
                "points": f"{count:,}",
                "alone on one core": duration(self.seconds[name]),
            }
            for name, count in self.n_points.items()
        ]
        where = "with no cluster"
        memory = f"{_gib(self.process_bytes)} here"
        if self.n_slots:
            where = f"on {self.n_slots} worker thread(s)"
            memory += f", and {_gib(self.worker_bytes)} for each"
        sentence = (
            f"{counted(self.n_fits, 'fit')}. Estimated time: about {duration(self.wall_seconds)} "
            f"{where}. "
            f"Estimated memory: about {memory}."
        )
        return [ResultTable("forecast", rows), *map(Alarm, self.alarms), Verdict([sentence])]


@contextmanager
def trial_workplace(out: str, kind: str) -> Iterator[Workplace]:
    """A temporary folder beside the one that the job would write."""
    beside = next(parent for parent in locate(out).parents if parent.exists())
    with Temporary(beside) as scratch:
        yield Workplace(Folder(scratch, kind, lambda: None))


def fold_seconds(samples: Samples, candidates: Sequence[Candidate], n_rows: int) -> float:
    """For these candidates on so many of the samples."""
    size = replace(samples.size, n_samples=n_rows)
    units = units_of(candidates, size)
    is_streamed = not (is_held_dense(samples) or size.density < 1)
    return total_seconds(units) + (_STREAMED_SCANS * len(units) * size.scan if is_streamed else 0)


def forecast_of(
    work: Work,
    samples: Samples,
    by_method: Mapping[str, Sequence[Candidate]],
    seconds_by_method: Mapping[str, float],
    spent: float,
) -> Forecast:
    """`spent` seconds went by in starting and reading, as they would again."""
    slowness = pace()
    slots = task_slots() if current_client() else 0
    worker_limit = task_memory()
    if not slots and work.starts_a_cluster:
        slots = CPU_COUNT
        worker_limit //= slots
        spent += START_SECONDS
    candidates = [candidate for grid in by_method.values() for candidate in grid]
    here, worker = memory_needed(samples, candidates, work.n_folds, slots)
    here += _REPORT_BYTES + work.own_bytes
    alarms = []
    if worker > worker_limit:
        alarms.append(
            f"Warning: each worker has {_gib(worker_limit)}, and may run out of memory. Raise "
            "--memory-limit, or keep fewer features with --preprocess auto,top_variance:2000."
        )
    if here > machine_memory():
        alarms.append(
            f"Warning: this machine has {_gib(machine_memory())}, and may run out of memory. Keep "
            "fewer features with --preprocess auto,top_variance:2000."
        )
    seconds = work.seconds / max(1, _BUSY_SHARE * slots) + work.own_seconds
    return Forecast(
        n_points={name: len(grid) for name, grid in by_method.items()},
        seconds={name: slowness * seconds for name, seconds in seconds_by_method.items()},
        n_fits=work.n_fits,
        n_slots=slots,
        worker_bytes=worker,
        wall_seconds=spent + slowness * seconds,
        process_bytes=here,
        alarms=alarms,
    )


def warn_if_slow(seconds: float, cheaper: Sequence[str]) -> None:
    """`cheaper` lists flags, each of which would shorten the job."""
    if seconds > SLOW_SECONDS:
        ways = "; ".join([*cheaper, "more workers"])
        tell_user(f"This will take about {duration(seconds)}. To shorten it: {ways}.")


def _gib(n_bytes: int) -> str:
    return f"{n_bytes / 2**30:.2f} GiB"
