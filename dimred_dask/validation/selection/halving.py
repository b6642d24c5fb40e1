"""Successive halving (Jamieson and Talwalkar, 2016): drop most settings on little evidence.

Each method's settings compete among themselves, in each nest apart, so no outer fold informs its
own choice. Settings that one solve serves stay or go together, since the solve is what costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, UNUSED, Fold, Nest
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.validation.selection.strategies import Strategy

Solve = list[Candidate]
Field = dict[tuple[Nest, str], list[Solve]]  # each method's solves in each nest

_KEPT_SHARE = 1 / 4
_FINALISTS = 3
_FIRST_SHARE = 1 / 3
_FIRST_SOLVES = 24  # A larger grid starts from a part of itself.
_ROW_SHARES = (1 / 16, 1 / 4)
_LEAST_ROWS = 2000
_LEAST_ROWS_A_CLASS = 20


@dataclass(frozen=True)
class Halving(Strategy):
    """Rounds see ever more rows of the first inner fold, if it is tall, then ever more folds."""

    def contenders(
        self, engine: Engine, nests: Sequence[Nest], everyone: list[Candidate], label: str
    ) -> dict[Nest, list[Candidate]]:
        grids = _solves_by_method(everyone)
        rounds = {nest: self._rounds(engine.samples, nest) for nest in nests}
        field: Field = {(nest, name): grid for nest in nests for name, grid in grids.items()}
        for number in range(max(map(len, rounds.values()))):
            folds = {
                nest: nest_folds[number]
                for nest, nest_folds in rounds.items()
                if number < len(nest_folds)
            }
            racing = {
                k: grid for k, grid in field.items() if k[0] in folds and len(grid) > _FINALISTS
            }
            name = f"{label}, round {number + 1}"
            if number == 0:
                firsts = self._ranked(
                    engine, {k: _first_third(grid) for k, grid in racing.items()}, folds, name
                )
                racing = {k: _with_neighbours(first, racing[k]) for k, first in firsts.items()}
            for key, order in self._ranked(engine, racing, folds, name).items():
                field[key] = _survivors(order)
        left = {nest: {c for name in grids for s in field[nest, name] for c in s} for nest in nests}
        return {nest: [c for c in everyone if c in left[nest]] for nest in nests}

    def likely_fields(
        self, grids: dict[str, list[Candidate]], n_folds: int
    ) -> list[dict[str, list[Candidate]]]:
        left = {
            name: _first_third(solves)
            for name, solves in _solves_by_method([*chain(*grids.values())]).items()
        }
        fields = []
        for _ in range(n_folds):
            fields.append({name: [*chain(*solves)] for name, solves in left.items()})
            left = {name: _survivors(solves) for name, solves in left.items()}
        return fields

    def _rounds(self, samples: Samples, nest: Nest) -> list[list[Fold]]:
        """The folds that judge each round. One that leaves the score undefined cannot."""
        target = samples.target
        usable = [fold for fold in nest.inner if self.metric.defined_on(target.take(fold.test))]
        if not usable:
            return []
        least = max(_LEAST_ROWS, _LEAST_ROWS_A_CLASS * len(target.stratum_names), samples.shape[1])
        shares = [share for share in _ROW_SHARES if share * len(usable[0].train) >= least]
        fewer_rows = [[_thinned(samples, usable[0], share)] for share in shares]
        return fewer_rows + [usable[:count] for count in range(1, len(usable))]

    def _ranked(
        self, engine: Engine, field: Field, folds: dict[Nest, list[Fold]], label: str
    ) -> Field:
        """Solves in the order of their best settings, each of which is put first in its solve."""
        asked: dict[Fold, dict[Candidate, None]] = {}
        for (nest, _), solves in field.items():
            for fold in folds[nest]:
                asked.setdefault(fold, {}).update(dict.fromkeys(c for s in solves for c in s))
        if asked:
            engine.run([(fold, list(candidates)) for fold, candidates in asked.items()], label)
        ranked = {}
        for key, solves in field.items():
            points = [candidate for solve in solves for candidate in solve]
            merits = self.merits(engine, folds[key[0]], points).round(12)
            losses = dict(zip(points, np.nan_to_num(-merits, nan=np.inf), strict=True))
            solves = [sorted(solve, key=losses.__getitem__) for solve in solves]
            ranked[key] = sorted(solves, key=lambda solve: losses[solve[0]])
        return ranked


def _solves_by_method(candidates: list[Candidate]) -> dict[str, list[Solve]]:
    grids: dict[str, dict[tuple, Solve]] = {}
    for candidate in candidates:
        grids.setdefault(candidate.name, {}).setdefault(candidate.families, []).append(candidate)
    return {name: list(grid.values()) for name, grid in grids.items()}


def _survivors(order: list[Solve]) -> list[Solve]:
    return order[: max(_FINALISTS, round(_KEPT_SHARE * len(order)))]


def _first_third(solves: list[Solve]) -> list[Solve]:
    """A third of a large grid, drawn by hash, so that a widened grid draws much the same."""
    count = max(_FIRST_SOLVES, round(_FIRST_SHARE * len(solves)))
    drawn = sorted(range(len(solves)), key=lambda number: digest(repr(solves[number][0].families)))
    return [solves[number] for number in sorted(drawn[:count])]


def _with_neighbours(tried: list[Solve], grid: list[Solve]) -> list[Solve]:
    """Those tried, and those that differ from a leader in one parameter; in the grid's order."""
    known = {solve[0].families for solve in tried}
    leaders = [s[0] for s in tried[:_FINALISTS]]
    return [
        solve
        for solve in grid
        if solve[0].families in known
        or any(_adjoin(c, leader) for c in solve for leader in leaders)
    ]


def _adjoin(a: Candidate, b: Candidate) -> bool:
    return (
        sum(repr(a.params.get(key)) != repr(b.params.get(key)) for key in a.params | b.params) == 1
    )


def _thinned(samples: Samples, fold: Fold, share: float) -> Fold:
    """The fold with a stratified share of its labelled training rows."""
    taught = (fold.roles == TRAIN) & samples.target.known
    strata = np.where(taught, samples.target.strata, -1)
    roles = np.where(taught, UNUSED, fold.roles).astype(np.int8)
    roles[stratified_sample(strata, round(share * np.count_nonzero(taught)), 0)] = TRAIN
    return replace(fold, roles=roles)
