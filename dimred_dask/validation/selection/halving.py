"""Search a big grid from coarse to fine, and halve (Jamieson and Talwalkar, 2016) what is found.

A Halton sequence spreads the first solves over a method's grid, and the leaders' neighbours are
tried, a few times over. Iterative solvers stop early in all those trials. The best go on to more
rows and folds, and only the last few are solved in full.

Each method's settings compete among themselves, in each nest apart, so no outer fold informs its
own choice. Settings that one solve serves stay or go together, since the solve is what costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine, Request
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.selection.rounds import Rounds
from dimred_dask.validation.selection.strategies import Field, Strategy, requests_of

Entries = dict[tuple[Nest, "_Grid"], list[int]]  # numbers of solves, the best first once ranked

_FIRST_SOLVES = 20
_LEADERS = 2  # whose neighbours are tried
_REFINEMENTS = 3
_KEPT_SHARE = 1 / 3
_FINALISTS = 2


@dataclass(frozen=True)
class Halving(Strategy):
    rounds: Rounds = field(default_factory=Rounds)

    def contenders(
        self, engine: Engine, nests: Sequence[Nest], everyone: list[Candidate], label: str
    ) -> dict[Nest, Field]:
        grids = _grids_of(everyone)
        rounds = {nest: self._rounds(engine.samples, nest) for nest in nests}
        left: Entries = {(nest, grid): grid.all for nest in nests for grid in grids}
        for number in range(max(map(len, rounds.values()))):
            folds = {nest: its[number] for nest, its in rounds.items() if number < len(its)}
            racing = {
                k: solves
                for k, solves in left.items()
                if k[0] in folds and len(solves) > _FINALISTS
            }
            name = f"{label}, round {number + 1}"
            if number == 0:
                racing = self._refined(engine, {k: k[1].coarse for k in racing}, folds, name)
            for (nest, grid), order in self._ranked(engine, racing, folds, name).items():
                left[nest, grid] = _survivors(order, is_last=number == len(rounds[nest]) - 1)
        fields = {}
        for nest in nests:
            kept = {c for grid in grids for at in left[nest, grid] for c in grid.solves[at]}
            fields[nest] = Field([candidate for candidate in everyone if candidate in kept])
        return fields

    def likely_requests(
        self, samples: Samples, nest: Nest, everyone: list[Candidate]
    ) -> list[Request]:
        rounds = self._rounds(samples, nest)
        wishes = []
        for grid in _grids_of(everyone):
            left = grid.all
            if rounds and len(left) > _FINALISTS:
                left = grid.with_neighbours(grid.with_neighbours(grid.coarse)[::-1])
                for folds in rounds:
                    wishes.append((folds, [c for at in left for c in grid.trials[at]]))
                    left = _survivors(left, is_last=folds is rounds[-1])
            wishes.append((nest.inner, [c for at in left for c in grid.solves[at]]))
        return requests_of(wishes)

    def _rounds(self, samples: Samples, nest: Nest) -> list[list[Fold]]:
        return [*self.rounds.of(samples, nest, self.metric), nest.inner] if nest.inner else []

    def _refined(
        self, engine: Engine, tried: Entries, folds: dict[Nest, list[Fold]], label: str
    ) -> Entries:
        for _ in range(_REFINEMENTS):
            ranked = self._ranked(engine, tried, folds, label)
            tried = {key: key[1].with_neighbours(order) for key, order in ranked.items()}
        return tried

    def _ranked(
        self, engine: Engine, entries: Entries, folds: dict[Nest, list[Fold]], label: str
    ) -> Entries:
        """Solves in the order of their best settings, and on a tie in that of the grid."""
        points = {
            (nest, grid): [candidate for at in solves for candidate in grid.trials[at]]
            for (nest, grid), solves in entries.items()
        }
        engine.run(requests_of((folds[nest], some) for (nest, _), some in points.items()), label)
        ranked = {}
        for (nest, grid), solves in entries.items():
            merits = self.merits(engine, folds[nest], points[nest, grid]).round(12)
            losses = dict(zip(points[nest, grid], np.nan_to_num(-merits, nan=np.inf), strict=True))
            least = {at: min(losses[candidate] for candidate in grid.trials[at]) for at in solves}
            ranked[nest, grid] = sorted(sorted(solves), key=least.__getitem__)
        return ranked


@dataclass(frozen=True, eq=False)
class _Grid:
    """A method's solves, each with the candidates that it serves."""

    solves: list[list[Candidate]]

    @property
    def all(self) -> list[int]:
        return list(range(len(self.solves)))

    @cached_property
    def trials(self) -> list[list[Candidate]]:
        """What stands in for each solve's candidates until the last round."""
        return [[candidate.abridged() for candidate in solve] for solve in self.solves]

    @cached_property
    def places(self) -> np.ndarray:
        """(solves, axes): where each solve's value stands among those of its axis."""
        firsts = [solve[0].params for solve in self.solves]
        axes = []
        for key in dict.fromkeys(key for params in firsts for key in params):
            values = [params.get(key) for params in firsts]
            are_numbers = all(isinstance(value, int | float) for value in values)
            axes.append(
                pd.factorize(
                    np.array(values if are_numbers else list(map(repr, values))), sort=are_numbers
                )[0]
            )
        return np.array([axis for axis in axes if axis.any()] or [self.all]).T

    @cached_property
    def coarse(self) -> list[int]:
        """A few solves that cover the grid evenly."""
        from scipy.stats.qmc import Halton

        if len(self.solves) <= _FIRST_SOLVES:
            return self.all
        centres = (self.places + 0.5) / (self.places.max(axis=0) + 1)
        left = self.all
        chosen = []
        for point in Halton(centres.shape[1], seed=0).random(_FIRST_SOLVES):
            chosen.append(left.pop(int(np.abs(centres[left] - point).sum(axis=1).argmin())))
        return chosen

    def with_neighbours(self, order: list[int]) -> list[int]:
        """These, and those one step along an axis from the first few."""
        steps = [np.abs(self.places - self.places[at]).sum(axis=1) for at in order[:_LEADERS]]
        return list(dict.fromkeys([*order, *np.flatnonzero(np.min(steps, axis=0) <= 1).tolist()]))


def _grids_of(candidates: list[Candidate]) -> list[_Grid]:
    grids: dict[str, dict[tuple, list[Candidate]]] = {}
    for candidate in candidates:
        grids.setdefault(candidate.name, {}).setdefault(candidate.families, []).append(candidate)
    return [_Grid(list(solves.values())) for solves in grids.values()]


def _survivors(order: list[int], *, is_last: bool) -> list[int]:
    return order[: _FINALISTS if is_last else max(_FINALISTS + 1, round(_KEPT_SHARE * len(order)))]
