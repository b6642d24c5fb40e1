"""`--dry-run`: what a planned search would cost, less what earlier runs have finished."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from dimred_dask.blocks.standby import is_worth_a_cluster
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.forecast import (
    SLOW_SECONDS,
    Forecast,
    Work,
    fold_seconds,
    forecast_of,
    trial_workplace,
    warn_if_slow,
)
from dimred_dask.commands.search.plan import Plan
from dimred_dask.commands.search.setup import Search, set_up, shared_work
from dimred_dask.commands.search.tables import MOST_LISTED_CLASSES
from dimred_dask.data.memory import Given
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.model.profiling import novelty_folds
from dimred_dask.progress import command_started
from dimred_dask.settings.study import Study
from dimred_dask.validation.permutations import shuffles
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import Splits

_REPORT_SECONDS = 2.5
_SECONDS_A_FIT = 5e-4  # for keeping and tabling a result.
_BYTES_A_FIT = 4000
_MOST_REMEMBERED_BYTES = 256 * 2**20
_SECONDS_A_CELL = 3e-6  # of predictions.csv


def run(study: Study, step: StepRunner = directly) -> Forecast:
    """Read and check the data and plan the search, leaving the run folder untouched."""
    started = command_started.get() or time.monotonic()
    study = study.anchored()
    with trial_workplace(study.out, "run") as place:
        data = place.read(Given(study.data), study)
        search = set_up(study, data, study.data, place, shared_work(study), place.scratch)
        return _forecast(search, time.monotonic() - started)


def announce_if_slow(search: Search) -> None:
    """Say at the start that a search will take long, and what would be quicker."""
    if search.plan.expected_seconds < SLOW_SECONDS / 2:
        return
    study = search.study
    cheaper = ["--time-budget 10m"]
    if study.strategy != "halving" and study.grid == "paper":
        cheaper.insert(0, "--strategy halving")
    if study.incumbent and len(search.plan.by_method) > 1:
        cheaper.append(f"--methods {study.incumbent}")
    if search.splits.design == "folds":
        cheaper.append("--holdout 0.2 --inner 1")
    if not study.time_budget:
        warn_if_slow(_forecast(search, 0.0).wall_seconds, cheaper)


def _forecast(search: Search, spent: float) -> Forecast:
    """Starting and reading are taken to last as long as they just did."""
    plan = search.plan
    engine = search.engine
    splits = search.splits
    n_fits, seconds = _fits_and_seconds(search)
    n_predicted = sum(len(nest.fold.test) for nest in splits.outer)
    n_cells = n_predicted * (4 + min(engine.samples.target.prediction_width, MOST_LISTED_CLASSES))
    work = Work(
        n_fits=n_fits,
        seconds=seconds,
        own_seconds=_REPORT_SECONDS + _SECONDS_A_FIT * n_fits + _SECONDS_A_CELL * n_cells,
        n_folds=len(splits.inner_folds),
        own_bytes=_result_bytes(engine, splits, n_fits),
        starts_a_cluster=is_worth_a_cluster(plan.expected_seconds),
    )
    forecast = forecast_of(work, engine.samples, plan.by_method, plan.seconds, spent)
    wall_seconds = min(forecast.wall_seconds, plan.study.time_budget or math.inf)
    return replace(forecast, wall_seconds=wall_seconds)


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
            likely = self.strategy.likely_requests(self.engine.samples, nest, self.plan.candidates)
            asked |= {fold: self._unknown(fold, candidates) for fold, candidates in likely}
        for nest in judged:
            asked[nest.fold] = self._unknown(nest.fold, list(self.firsts.values()))
        seconds = sum(
            self.seconds(candidates, len(fold.train)) for fold, candidates in asked.items()
        )
        return sum(map(len, asked.values())), seconds

    def last_fits(self, nest: Nest) -> float:
        """Most methods are fitted on all samples, and the winner on an inner fold or so again."""
        everyone = tuple(self.firsts.values())
        winner = (self.firsts.get(str(self.plan.study.incumbent), everyone[0]),)
        twins = sum(
            self.seconds(winner, len(fold.train))
            for fold in novelty_folds(nest, self.engine.samples)
        )
        has_pixels = self.engine.samples.pixel_grid is not None
        showing = tuple(c for c in everyone if c.has_more_to_show(has_pixels=has_pixels))
        return self.seconds(tuple(dict.fromkeys(winner + showing)), len(nest.fold.train)) + twins

    def _unknown(self, fold: Fold, likely: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """The likely candidates stand for any so many of their method, of which some are done."""
        known = self.engine.known(fold)
        unknown: list[Candidate] = []
        for name, grid in self.plan.by_method.items():
            some = [candidate for candidate in likely if candidate.name == name]
            n_done = len(known.keys() & {c.key for c in (*grid, *some)}) if known else 0
            unknown += [c for c in some if c.key not in known][: max(0, len(some) - n_done)]
        return tuple(unknown)

    def _seconds(self, candidates: tuple[Candidate, ...], n_rows: int) -> float:
        return fold_seconds(self.engine.samples, candidates, n_rows)
