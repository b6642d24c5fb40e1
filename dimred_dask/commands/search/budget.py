"""`--time-budget`: try as much of the grid as leaves time to finish.

Pieces of the grid are admitted in waves, by their cost and never by their scores, and each is tried
in every nest. So the search is as honestly nested as if that smaller grid had been asked for.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.commands.search.plan import Piece, Plan
from dimred_dask.engine.costs import total_seconds, units_of
from dimred_dask.engine.engine import Engine
from dimred_dask.errors import listing
from dimred_dask.storage.fingerprints import digest
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import Splits

_REPORT_SECONDS = 4
_UNTRIED = 2  # A method that has not run yet is taken to cost this many times its estimate.
_WAVE_SHARE = 0.6  # of the time that is left
_LAST_WAVE = 0.15  # of the whole budget


@dataclass(frozen=True, eq=False)
class _Item:
    piece: Piece
    seconds: float  # estimated seconds on one inner fold
    shared: float  # and those that its method pays once in each wave


def within_budget(
    plan: Plan, engine: Engine, splits: Splits, strategy: Strategy, deadline: float
) -> Plan:
    """Score waves until what remains just fits before `deadline`. Return what was tried."""
    nests = [*splits.outer, splits.final]
    budget = deadline - time.monotonic()
    waiting = list(_by_turns(plan, engine, splits))
    clock = _Clock(plan, engine, splits)
    wave = waiting[:1]
    while wave:
        admitted = set(wave)
        start = time.monotonic()
        waiting = [item for item in waiting if item not in admitted]
        tried = plan.cut_to({item.piece for item in clock.admitted + wave})
        strategy.rank(engine, nests, tried.by_method, "inner folds")
        clock.record(wave, time.monotonic() - start)
        wave = clock.next_wave(waiting, deadline - time.monotonic(), _LAST_WAVE * budget)
    return replace(tried, notes=_notes(plan, tried))


def _by_turns(plan: Plan, engine: Engine, splits: Splits) -> Iterator[_Item]:
    """Methods take turns, for equal time, the default method first. Each grid is shuffled."""
    fold = (splits.inner_folds or [splits.outer[0].fold])[0]
    size = replace(engine.samples.size, n_samples=len(fold.train))
    turns = list[tuple]()
    for name in plan.by_method:
        first, *rest = (piece for piece in plan.pieces if piece.name == name)
        items = []
        for piece in first, *sorted(rest, key=lambda piece: digest(piece.candidates[0].key)):
            units = units_of(piece.candidates, size)
            unit_seconds = sum(unit.seconds for unit in units)
            items.append(_Item(piece, unit_seconds, total_seconds(units) - unit_seconds))
        ends = [items[0].shared + end for end in accumulate(item.seconds for item in items)]
        if name == plan.study.incumbent:
            ends[0] = 0
        turns += zip(ends, items, strict=True)
    return (item for _, item in sorted(turns, key=lambda turn: turn[0]))


class _Clock:
    """Turns estimates into wall time, by what each method's earlier waves really took."""

    def __init__(self, plan: Plan, engine: Engine, splits: Splits) -> None:
        self.engine = engine
        self.admitted = list[_Item]()
        self.n_folds = max(1, len(splits.inner_folds))
        self.estimated = dict[str, float]()
        self.measured = dict[str, float]()
        self.wall = 0.0
        self.n_shuffles = plan.study.validation.permutations
        sizes = [len(nest.fold.train) for nest in (*splits.outer, splits.final)]
        inner = len(splits.inner_folds[0].train) if splits.inner_folds else sizes[0]
        # Each method is fitted again on these larger sets, in so many times an inner fold's time.
        self.n_refits = float(np.sum((np.array(sizes) / inner) ** 1.5))
        self.n_twins = len(splits.final.inner)

    def record(self, wave: list[_Item], seconds: float) -> None:
        self.admitted = self.admitted + wave
        self.wall += seconds
        for name, items in _by_method(wave).items():
            estimate = self.n_folds * (items[0].shared + sum(item.seconds for item in items))
            self.estimated[name] = self.estimated.get(name, 0) + estimate
        for name, items in _by_method(self.admitted).items():
            keys = {candidate.key for item in items for candidate in item.piece.candidates}
            known = self.engine.fold_results.values()
            self.measured[name] = sum(on[key].seconds for on in known for key in keys & on.keys())

    def next_wave(self, waiting: list[_Item], left: float, small: float) -> list[_Item]:
        """The first items that fit in a share of the time left; in all of it, if that is small."""
        refits = {name: self._once(items[0]) for name, items in _by_method(self.admitted).items()}
        ending = self.n_refits * sum(refits.values()) + self.n_twins * max(refits.values())
        spare = left - _REPORT_SECONDS - ending - self.n_shuffles * self.wall
        room = spare if spare < small else _WAVE_SHARE * spare
        spent = 0.0
        wave = list[_Item]()
        started = set[str]()
        for item in waiting:
            name = item.piece.name
            each = self._once(item) if name not in started else self._rate(name) * item.seconds
            cost = self.n_folds * each * (1 + self.n_shuffles)
            if name not in started and name not in refits:
                cost += self.n_refits * self._once(item)
            # A method's first piece comes alone, to be timed before more is staked on it.
            untimed = name in started and name not in refits
            # An untried method's margin for error may reach a little past the deadline.
            alone = spare
            if name not in refits:
                alone += min(small, cost * (1 - 1 / _UNTRIED))
            if not untimed and spent + cost <= (room if wave else alone):
                wave.append(item)
                started.add(name)
                spent += cost
        return wave

    def _once(self, item: _Item) -> float:
        return self._rate(item.piece.name) * (item.shared + item.seconds)

    def _rate(self, name: str) -> float:
        """Seconds on the clock for one estimated second."""
        work = sum(self.measured.values())
        # Fits that an earlier run left took no time here, and say nothing of this machine.
        wall = max(self.wall / work if work else 1.0, 1 / task_slots())
        if self.measured.get(name):
            return wall * self.measured[name] / self.estimated[name]
        return wall * _UNTRIED


def _by_method(items: list[_Item]) -> dict[str, list[_Item]]:
    grouped: dict[str, list[_Item]] = {}
    for item in items:
        grouped.setdefault(item.piece.name, []).append(item)
    return grouped


def _notes(plan: Plan, tried: Plan) -> list[str]:
    if (count := len(tried.candidates)) == (total := len(plan.candidates)):
        return []
    absent = [name for name in plan.by_method if name not in tried.by_method]
    note = f"The time budget allowed {count:,} of {total:,} settings, which study.toml lists."
    if absent:
        note += f" There was no time for {listing(absent, 12)}."
    return [note]
