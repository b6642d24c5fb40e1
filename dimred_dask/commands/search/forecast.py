"""`--dry-run`: what a planned search would cost, less what earlier runs have finished."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from dask.system import CPU_COUNT

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.scratch import Temporary
from dimred_dask.blocks.standby import START_SECONDS, is_worth_a_cluster
from dimred_dask.commands.base import Result, StepRunner, directly
from dimred_dask.commands.common.workplace import Workplace
from dimred_dask.commands.search.plan import Plan
from dimred_dask.commands.search.setup import Search, set_up, shared_work
from dimred_dask.data.memory import Given
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import fits_in_a_task, memory_needed, total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.kernels.cost import pace
from dimred_dask.progress import command_started, duration
from dimred_dask.report.digest import Digest, ResultTable, Verdict
from dimred_dask.settings.study import Study
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import Folder
from dimred_dask.validation.permutations import shuffles
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import Splits

_REPORT_SECONDS = 2.5
_SECONDS_A_FIT = 5e-4  # for keeping and tabling a result.
_REPORT_BYTES = 80 * 2**20
_BYTES_A_FIT = 4000
_MOST_REMEMBERED_BYTES = 256 * 2**20
_SECONDS_A_CELL = 3e-6  # of predictions.csv
_STREAMED_SCANS = 16  # for each solve of a streamed fold: its rows are read, reduced and stored
_BUSY_SHARE = 0.8  # of a worker's time


@dataclass(frozen=True)
class Forecast(Result):
    """What a search would do and, roughly, cost."""

    n_points: dict[str, int]  # by method
    seconds: dict[str, float]  # on one core, were each searched alone
    n_fits: int  # that are still to do
    n_slots: int  # 0 if there would be no cluster
    worker_bytes: int
    notes: list[str]
    wall_seconds: float  # of the whole command
    process_bytes: int  # of the command's own process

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
        memory = f"{self.process_bytes / 2**30:.2f} GiB here"
        if self.n_slots:
            where = f"on {self.n_slots} worker thread(s)"
            memory += f", and {self.worker_bytes / 2**30:.2f} GiB for each"
        sentence = (
            f"{self.n_fits:,} fits. Estimated time: about {duration(self.wall_seconds)} {where}. "
            f"Estimated memory: about {memory}."
        )
        return [ResultTable("forecast", rows), Verdict([sentence])]


def run(study: Study, step: StepRunner = directly) -> Forecast:
    """Read and check the data and plan the search, leaving the run folder untouched."""
    started = command_started.get() or time.monotonic()
    study = study.anchored()
    beside = next(parent for parent in locate(study.out).parents if parent.exists())
    with Temporary(beside) as scratch:
        place = Workplace(Folder(scratch, "run", lambda: None))
        data = place.read(Given(study.data), study)
        search = set_up(study, data, study.data, place, shared_work(study), scratch)
        return _forecast(search, started)


def _forecast(search: Search, started: float) -> Forecast:
    """Starting and reading are taken to last as long as they just did, since `started`."""
    plan = search.plan
    engine = search.engine
    splits = search.splits
    spent = time.monotonic() - started
    slowness = pace()
    n_fits, seconds = _fits_and_seconds(search)
    slots = task_slots() if current_client() else 0
    if not slots and is_worth_a_cluster(plan.expected_seconds):
        slots = CPU_COUNT
        spent += START_SECONDS
    seconds = seconds / max(1, _BUSY_SHARE * slots) + _REPORT_SECONDS + _SECONDS_A_FIT * n_fits
    n_predicted = sum(len(nest.fold.test) for nest in splits.outer)
    seconds += _SECONDS_A_CELL * n_predicted * (4 + engine.samples.target.prediction_width)
    here, worker = memory_needed(engine.samples, plan.candidates, len(splits.inner_folds), slots)
    return Forecast(
        n_points={name: len(candidates) for name, candidates in plan.by_method.items()},
        seconds={name: slowness * seconds for name, seconds in plan.seconds.items()},
        n_fits=n_fits,
        n_slots=slots,
        worker_bytes=worker,
        notes=search.prepared.notes,
        wall_seconds=min(spent + slowness * seconds, plan.study.time_budget or float("inf")),
        process_bytes=here + _REPORT_BYTES + _result_bytes(engine, splits, n_fits),
    )


def _fits_and_seconds(search: Search) -> tuple[int, float]:
    """Of the search itself, and of the shuffles that no earlier run has begun."""
    engine = search.engine
    splits = search.splits
    work = _Work(search.plan, engine, search.strategy)
    n_fits, seconds = work.remaining([*splits.outer, splits.final], splits.outer)
    if n_fits:
        seconds += work.last_fits(splits.final)
    n_shuffles = 0
    for shuffled in shuffles(engine.samples, splits, search.study.validation):
        ledger = replace(engine, samples=shuffled).ledger
        if ledger is None or not ledger.folder.exists():
            n_shuffles += 1
    afresh = _Work(search.plan, Engine(engine.samples, engine.trial), search.strategy)
    fits_a_shuffle, seconds_a_shuffle = afresh.remaining(splits.outer, [])
    return n_fits + n_shuffles * fits_a_shuffle, seconds + n_shuffles * seconds_a_shuffle


def _result_bytes(engine: Engine, splits: Splits, n_fits: int) -> int:
    remembered = 0
    if engine.trial.remembers:
        n_tested = max((len(fold.test) for fold in splits.inner_folds), default=0)
        remembered = 8 * n_tested * engine.samples.target.prediction_width * n_fits
    return _BYTES_A_FIT * n_fits + min(remembered, _MOST_REMEMBERED_BYTES)


class _Work:
    """Estimated seconds on one core."""

    def __init__(self, plan: Plan, engine: Engine, strategy: Strategy) -> None:
        self.plan = plan
        self.engine = engine
        self.strategy = strategy
        self.seconds = cache(self._seconds)
        # The winners are not known yet, so each method's first setting stands for its own.
        self.firsts = {name: grid[0] for name, grid in plan.by_method.items()}

    def remaining(self, nests: Sequence[Nest], judged: Sequence[Nest]) -> tuple[int, float]:
        """The number of fits and their time: on these nests' inner folds, and those outer ones."""
        asked: dict[Fold, tuple[Candidate, ...]] = {}
        for nest in nests:
            fields = self.strategy.likely_fields(self.plan.by_method, len(nest.inner))
            for fold, field in zip(nest.inner, fields, strict=True):
                asked[fold] = tuple(
                    c for name, grid in field.items() for c in self._unknown(fold, name, grid)
                )
        for fold in (nest.fold for nest in judged):
            firsts = self.firsts.items()
            asked[fold] = tuple(
                c for name, first in firsts for c in self._unknown(fold, name, [first])
            )
        seconds = sum(
            self.seconds(candidates, len(fold.train)) for fold, candidates in asked.items()
        )
        return sum(map(len, asked.values())), seconds

    def last_fits(self, nest: Nest) -> float:
        """Most methods are fitted on all samples, and the winner on each inner fold again."""
        everyone = tuple(self.firsts.values())
        winner = (self.firsts.get(str(self.plan.study.incumbent), everyone[0]),)
        twins = sum(self.seconds(winner, len(fold.train)) for fold in nest.inner)
        return self.seconds(everyone, len(nest.fold.train)) + twins

    def _unknown(self, fold: Fold, name: str, field: list[Candidate]) -> list[Candidate]:
        """A field may stand for any so many of its method's settings, of which some are done."""
        known = self.engine.known(fold)
        n_done = sum(candidate.key in known for candidate in self.plan.by_method[name])
        return [c for c in field if c.key not in known][: max(0, len(field) - n_done)]

    def _seconds(self, candidates: tuple[Candidate, ...], n_rows: int) -> float:
        size = replace(self.engine.samples.size, n_samples=n_rows)
        units = units_of(candidates, size)
        scans = 0 if fits_in_a_task(self.engine.samples) else _STREAMED_SCANS * len(units)
        return total_seconds(units) + scans * size.scan
