"""Racing (Maron and Moore, 1994): stop tuning a method once it cannot change the answer.

A setting of the default method goes on until large folds show it to be surely beaten. Another
method's goes on only while it might still replace the default, and is not clearly behind the
leader. Each nest races on its own inner folds, and a method that stops is still judged on the outer
fold, at its best setting so far. So every estimate stays nested. Lest that setting be a poor one, a
small subsample only halves such a method's grid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine, Request
from dimred_dask.engine.folds import Fold, Nest, rows_tested_in
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.estimates import effective_count
from dimred_dask.validation.selection.default_method import needed_leads
from dimred_dask.validation.selection.rounds import Rounds
from dimred_dask.validation.selection.strategies import Field, Merits, Strategy, requests_of

_Z = 1.645  # one-sided, at 5%
_SURE_Z = 3
_TELLING_ROWS = 500  # tested, before a setting of the default method may stop
_AMPLE_CASES = 200  # outside the largest class, for a calibration's three parameters
_LEAST_GAIN = 0.005  # in points of accuracy; a smaller one changes no answer
_CATCHING_UP = 0.15  # of its errors, which a setting may yet shed by having more rows
_AMPLE_ROWS = 12_000  # On fewer, the best setting may not be the best on all.
_MOST_SOLVES = 3  # of a method, after the first round
_LIKELY_SHARE = 0.25  # of the methods, that outlast a round


@dataclass(frozen=True)
class Racing(Strategy):
    rounds: Rounds = field(default_factory=Rounds)
    # The folds after which each method, by its name, stopped.
    last_rounds: dict[tuple[Nest, str], list[Fold]] = field(default_factory=dict)

    def contenders(
        self, engine: Engine, nests: Sequence[Nest], everyone: list[Candidate], label: str
    ) -> dict[Nest, Field]:
        rounds = {nest: self.rounds.of(engine.samples, nest, self.metric) for nest in nests}
        fields = dict.fromkeys(nests, Field(everyone))
        for number in range(max(map(len, rounds.values()))):
            racing = {
                nest: rounds[nest][number]
                for nest in nests
                if number < len(rounds[nest]) and self._may_drop(fields[nest], rounds[nest][number])
            }
            wishes = ((folds, fields[nest].finishers) for nest, folds in racing.items())
            engine.run(requests_of(wishes), f"{label}, round {number + 1}")
            for nest, folds in racing.items():
                fields[nest] = self._after(engine, nest, folds, fields[nest])
        return fields

    def opening_folds(self, samples: Samples, nest: Nest, grid: list[Candidate]) -> list[Fold]:
        if len(grid) == 1:
            return self.calibration_folds(samples, nest)
        return next(filter(_is_telling, self.rounds.of(samples, nest, self.metric)), nest.inner)

    def calibration_folds(self, samples: Samples, nest: Nest) -> list[Fold]:
        """The saved model, a threshold and an interval still get every fold."""
        sets_threshold = self.calibrator is not None and self.calibrator.goal is not None
        if sets_threshold or not samples.has_classes or not len(nest.fold.test):
            return nest.inner
        for folds in filter(_is_telling, self.rounds.of(samples, nest, self.metric)):
            rows = rows_tested_in(folds)
            share = 1 - np.bincount(samples.y[rows]).max() / len(rows)
            if share * effective_count(samples, rows, by_class=False) >= _AMPLE_CASES:
                return folds
        return nest.inner

    def likely_requests(
        self, samples: Samples, nest: Nest, everyone: list[Candidate]
    ) -> list[Request]:
        rounds = [*self.rounds.of(samples, nest, self.metric), nest.inner]
        rivals = list(dict.fromkeys(c.name for c in everyone if c.name != self.default_method))
        defaults = [c for c in everyone if c.name == self.default_method]
        wishes = []
        for folds in rounds:
            wishes.append((folds, [*defaults, *(c for c in everyone if c.name in rivals)]))
            if folds and _is_telling(folds):
                defaults = defaults[: math.ceil(_LIKELY_SHARE * len(defaults))]
            if not _only_halves(nest, folds):
                rivals = rivals[: round(_LIKELY_SHARE * len(rivals))]
        return requests_of(wishes)

    def _may_drop(self, field: Field, folds: list[Fold]) -> bool:
        names = {candidate.name for candidate in field.finishers}
        has_rivals = len(names) > 1 or (len(field.finishers) > 1 and _is_telling(folds))
        return self.default_method in names and has_rivals

    def _after(self, engine: Engine, nest: Nest, folds: list[Fold], field: Field) -> Field:
        scores = self.merits(engine, folds, field.finishers)
        merits = dict(zip(field.finishers, scores, strict=True))
        order = sorted(
            (c for c in merits if not np.isnan(merits[c])), key=lambda c: -round(merits[c], 12)
        )
        if all(candidate.name != self.default_method for candidate in order):
            return field
        going_on = set(_first_solves(self._hopeful_rivals(engine, nest, folds, order, merits)))
        if _only_halves(nest, folds):
            going_on.update(_better_halves(order))
        if _is_telling(folds):
            going_on.update(self._unbeaten_defaults(engine, folds, order, merits))
        else:
            going_on.update(c for c in field.finishers if c.name == self.default_method)
        # A method of which nothing worked may only have lacked rows.
        worked = {candidate.name for candidate in order}
        going_on.update(c for c in field.finishers if c.name not in worked)
        racing = {candidate.name for candidate in going_on}
        stopped = [*field.stopped, *(c for c in order if c.name not in racing)]
        self.last_rounds.update({(nest, name): folds for name in worked - racing})
        return Field([c for c in field.finishers if c in going_on], stopped)

    def _unbeaten_defaults(
        self, engine: Engine, folds: list[Fold], order: list[Candidate], merits: Merits
    ) -> list[Candidate]:
        """Those not surely behind its best; or none, if a rival will surely replace it."""
        defaults = [candidate for candidate in order if candidate.name == self.default_method]
        leads, variances = self._leads_over(defaults[0], engine, folds, order, merits)
        margins = _SURE_Z * np.sqrt(variances)
        if leads[0] - margins[0] > needed_leads(variances)[0]:
            return []
        return [c for c in compress(order, leads + margins >= 0) if c in defaults]

    def _hopeful_rivals(
        self, engine: Engine, nest: Nest, folds: list[Fold], order: list[Candidate], merits: Merits
    ) -> list[Candidate]:
        """Those that might yet replace the default method, and catch up with the leader."""
        default = next(candidate for candidate in order if candidate.name == self.default_method)
        leads, variances = self._leads_over(default, engine, folds, order, merits)
        gaps, gap_variances = self._leads_over(order[0], engine, folds, order, merits)
        rows = rows_tested_in(folds)
        allowance = np.zeros(len(order))
        if folds[0].is_subsample:
            tested = engine.samples.target.take(rows)
            perfect = self.metric.sign * self.metric(tested, tested.perfect())
            shortfalls = perfect - np.array([merits[candidate] for candidate in order])
            allowance = _CATCHING_UP * self.metric.in_points_of_accuracy(shortfalls, tested)
        needed = needed_leads(variances * len(rows) / len(rows_tested_in(nest.inner)))
        may_replace = leads + _Z * np.sqrt(variances) + allowance > np.maximum(needed, _LEAST_GAIN)
        may_lead = gaps + _Z * np.sqrt(gap_variances) + allowance > 0
        return [c for c in compress(order, may_replace & may_lead) if c.name != default.name]


def _is_telling(folds: list[Fold]) -> bool:
    return not folds[0].is_subsample and len(rows_tested_in(folds)) >= _TELLING_ROWS


def _only_halves(nest: Nest, folds: list[Fold]) -> bool:
    """The last search has no outer fold, so there a beaten method's setting hardly matters."""
    is_small = folds[0].is_subsample and len(folds[0].train) < _AMPLE_ROWS
    return is_small and len(nest.fold.test) > 0


def _better_halves(order: list[Candidate]) -> list[Candidate]:
    """Of each method that has a choice to make."""
    by_method: dict[str, list[Candidate]] = {}
    for candidate in order:
        by_method.setdefault(candidate.name, []).append(candidate)
    grids = [grid for grid in by_method.values() if len(grid) > 1]
    return [candidate for grid in grids for candidate in grid[: max(2, len(grid) // 2)]]


def _first_solves(order: list[Candidate]) -> list[Candidate]:
    """Those of each method's best few solves."""
    solves: dict[str, list[tuple]] = {}
    for candidate in order:
        of_method = solves.setdefault(candidate.name, [])
        if candidate.families not in of_method and len(of_method) < _MOST_SOLVES:
            of_method.append(candidate.families)
    return [candidate for candidate in order if candidate.families in solves[candidate.name]]
