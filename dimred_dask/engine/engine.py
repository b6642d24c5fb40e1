"""Fan folds and candidates out over the cluster, skipping what is already known."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from upath import UPath

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import own_passes
from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.together import together
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import Unit, batches_of, seconds_by_key, total_seconds, units_of
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.ledger import Ledger
from dimred_dask.engine.memory import folds_at_once, is_held_dense, split_by_route
from dimred_dask.engine.tasks import Tasks
from dimred_dask.engine.trials import FoldResult, Trial
from dimred_dask.progress import report_progress, unwatched
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import code_fingerprint, digest
from dimred_dask.targets.target import Prediction

Request = tuple[Fold, Sequence[Candidate]]
Finished = Iterator[tuple[Fold, dict[str, FoldResult]]]

URGENT = 10**6  # a priority; that of other tasks is their length, so that long ones start first
_TASK_SECONDS = (0.5, 8.0)
_TASKS_PER_SLOT = 6
# Past this, a grid keeps its labels only, unless the score needs probabilities.
_PROBABILITY_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Batch:
    """What one task fits on a fold."""

    fold: Fold
    candidates: list[Candidate]
    seconds: float
    brief: bool = False


@dataclass(eq=False)
class Engine:
    """Computes each fold's results, and keeps them.

    Batches of candidates run as Dask tasks, which hold the data or read it for themselves. Those
    too big or too slow for a task run here, several folds together, and each of their passes
    spreads over the cluster. With no cluster all run here.
    """

    samples: Samples
    trial: Trial
    work: UPath | None = None  # for the ledger, which other runs may share
    scratch: UPath | None = None  # for solvers' state, which they may not
    fold_results: dict[Fold, dict[str, FoldResult]] = field(default_factory=dict)
    n_computed: int = 0
    _on_result: list[Callable[[Fold, dict[str, FoldResult]], None]] = field(default_factory=list)

    @cached_property
    def ledger(self) -> Ledger | None:
        return None if self.work is None else Ledger(self.work, self.samples)

    @cached_property
    def tasks(self) -> Tasks:
        return Tasks(self.samples)

    def fold_result(self, fold: Fold, candidate: Candidate) -> FoldResult:
        return self.fold_results[fold][candidate.key]

    def start(
        self, requests: Sequence[Request], *, whole: bool = False, urgent: bool = False
    ) -> None:
        """Submit what can run in tasks, if there is a cluster, for a later `run` to wait for."""
        if current_client() is None:
            return
        brief = not whole and self.lacks_room(requests)
        running: dict[Fold, set[str]] = {}
        for batch in self.tasks.running:
            if isinstance(batch, Batch) and not (whole and batch.brief):
                running.setdefault(batch.fold, set()).update(c.key for c in batch.candidates)
        new = [
            (fold, [c for c in candidates if c.key not in running.get(fold, ())])
            for fold, candidates in self._missing(requests, whole)
        ]
        for batch in self.batches(new)[0]:
            job = partial(_run_all, replace(self.trial, brief=brief), batch.fold, batch.candidates)
            priority = batch.seconds + (URGENT if urgent else 0)
            key = replace(batch, brief=brief)
            self.tasks.submit(key, job, partial(self._record, batch.fold), priority)

    def run(self, requests: Sequence[Request], label: str, *, whole: bool = False) -> None:
        """Make `fold_result` known for each fold and candidate; if `whole`, never in brief."""
        missing = self._missing(requests, whole)
        if not missing:
            return
        self.start(requests, whole=whole)
        progress = _Progress(label, sum(len(asked) for _, asked in requests), missing, self, whole)
        self._on_result.append(progress.note)
        try:
            trial = replace(self.trial, brief=not whole and self.lacks_room(requests))
            with closing(self._finished_here(trial, missing)) as batches:
                for fold, fold_results in batches:
                    self._record(fold, fold_results)
                    self.tasks.notify()
            self.tasks.wait_until(lambda: progress.is_done)
        finally:
            self._on_result.remove(progress.note)
        if self.ledger is not None:
            self.ledger.flush()

    def has(self, requests: Sequence[Request], *, whole: bool = False) -> bool:
        """Whether `run` would have nothing to do."""
        return not self._missing(requests, whole)

    def pooled(self, folds: Sequence[Fold], candidate: Candidate) -> Prediction:
        """A candidate's predictions on these folds, end to end."""
        parts = [self.fold_result(fold, candidate).prediction for fold in folds]
        return self.samples.target.prediction_type.joined([part for part in parts if part])

    def known(self, fold: Fold) -> dict[str, FoldResult]:
        """The results that this run, or an earlier one, has finished on a fold."""
        if fold not in self.fold_results:
            self.fold_results[fold] = {}
            if self.ledger is not None:
                tested = self.samples.target.take(fold.test)
                self._keep(fold, self.ledger.recall(fold, tested, self.trial.metric))
        return self.fold_results[fold]

    def batches(self, requests: Sequence[Request]) -> tuple[list[Batch], list[Request]]:
        """Pack each fold's candidates into tasks; and give back those that cannot run in any."""
        routes = self._routes(requests)
        total = sum(total_seconds(in_tasks) for _, in_tasks, _ in routes)
        share = total / task_slots()
        shortest, longest = _TASK_SECONDS
        length = min(max(share / _TASKS_PER_SLOT, shortest), longest)
        batches = [
            Batch(fold, _candidates_of(units), total_seconds(units))
            for fold, in_tasks, _ in routes
            for units in batches_of(in_tasks, length, share)
        ]
        return batches, [(fold, _candidates_of(spread)) for fold, _, spread in routes if spread]

    def resumable(self, fold: Fold) -> AbstractContextManager:
        """The context in which solvers on this fold go on from an earlier process's last step."""
        if self.scratch is None:
            return nullcontext()
        return workspace(self.scratch / digest(code_fingerprint(), self.samples.key, fold.key)[:12])

    def lacks_room(self, requests: Sequence[Request]) -> bool:
        """Whether whole predictions would take too much memory, and the metric can do without."""
        n_rows = sum(len(fold.test) * len(candidates) for fold, candidates in requests)
        n_bytes = 8 * n_rows * self.samples.target.prediction_width
        is_rough = all(fold.is_subsample for fold, _ in requests)
        return (
            is_rough or n_bytes > _PROBABILITY_BYTES
        ) and not self.trial.metric.needs_probabilities

    def _missing(self, requests: Sequence[Request], whole: bool) -> list[Request]:
        missing: list[Request] = []
        for fold, candidates in requests:
            known = self.known(fold)
            wanted = (c for c in candidates if c.key not in known or (whole and known[c.key].brief))
            if distinct := tuple({c.key: c for c in wanted}.values()):
                missing.append((fold, distinct))
        return missing

    def _routes(self, requests: Sequence[Request]) -> list[tuple[Fold, list[Unit], list[Unit]]]:
        planned = {}
        routes = []
        for fold, candidates in requests:
            n_rows = len(fold.train)
            # Folds mostly ask for the same, and are alike in size.
            alike = tuple(candidates), fold.inner is None, round(math.log(max(n_rows, 1), 1.1))
            if alike not in planned:
                units = units_of(candidates, replace(self.samples.size, n_samples=n_rows))
                planned[alike] = split_by_route(self.samples, units)
            routes.append((fold, *planned[alike]))
        return routes

    def _record(self, fold: Fold, fold_results: dict[str, FoldResult]) -> None:
        if self.ledger is not None:
            self.ledger.record(fold, fold_results)
        self._keep(fold, fold_results)
        self.n_computed += len(fold_results)
        for note in self._on_result:
            note(fold, fold_results)

    def _keep(self, fold: Fold, fold_results: dict[str, FoldResult]) -> None:
        needed = self.trial.remembers or self.trial.metric.needs_probabilities
        known = self.fold_results[fold]
        for key, result in fold_results.items():
            if fold.inner is not None and not needed:
                result = FoldResult(result.score, result.seconds, result.message)
            if not (result.brief and key in known):
                known[key] = result

    def _finished_here(self, trial: Trial, requests: Sequence[Request]) -> Generator:
        """All that `start` did not submit."""
        spread: list[Request] = []
        if self.samples.matrix.in_memory or is_held_dense(self.samples):
            in_tasks = list(requests)
        else:
            routes = self._routes(requests)
            in_tasks = [(fold, _candidates_of(units)) for fold, units, _ in routes if units]
            spread = [(fold, _candidates_of(units)) for fold, _, units in routes if units]
        if current_client() is None:
            for fold, candidates in in_tasks:
                yield from self._in_turn(trial, fold, candidates)
        if spread:
            yield from self._together(trial, spread)

    def _in_turn(self, trial: Trial, fold: Fold, candidates: Sequence[Candidate]) -> Finished:
        with closing(self._run_here(trial, self.tasks.loaded, fold, candidates)) as coming:

            def following() -> tuple[str, FoldResult] | None:
                with own_passes():
                    return unwatched(next, coming, None)

            for batch in _in_timed_batches(iter(following, None), _TASK_SECONDS[0]):
                yield fold, batch

    def _together(self, trial: Trial, requests: Sequence[Request]) -> Finished:
        everyone = list({c for _, candidates in requests for c in candidates})
        count = folds_at_once(self.samples, everyone)
        for group in (requests[start : start + count] for start in range(0, len(requests), count)):
            jobs = [self._run_here(trial, self.samples, *request) for request in group]
            with closing(together(self.samples.matrix.source, jobs)) as coming_together:
                for number, (key, fold_result) in coming_together:
                    # Its clock also ran while the others had their turns.
                    share = replace(fold_result, seconds=fold_result.seconds / len(group))
                    share = replace(share, fit_seconds=fold_result.fit_seconds / len(group))
                    yield group[number][0], {key: share}

    def _run_here(
        self, trial: Trial, samples: Samples, fold: Fold, candidates: Sequence[Candidate]
    ) -> Generator[tuple[str, FoldResult], None, None]:
        with self.resumable(fold):
            yield from trial.run(samples, fold, candidates)


class _Progress:
    """Counts a run's results. On large data a grid's first pays for all that the rest share."""

    def __init__(
        self, label: str, total: int, missing: Sequence[Request], engine: Engine, whole: bool
    ) -> None:
        self.label = label
        self.total = total
        self.whole = whole
        size = engine.samples.size
        if is_held_dense(engine.samples):
            self.owed = {fold: {c.key: 1.0 for c in left} for fold, left in missing}
        else:
            self.owed = {fold: seconds_by_key(left, size) for fold, left in missing}
        self.n_left = sum(map(len, self.owed.values()))
        self.planned = sum(sum(seconds.values()) for seconds in self.owed.values())
        self.paid = 0.0
        self._report()

    @property
    def is_done(self) -> bool:
        return self.n_left == 0

    def note(self, fold: Fold, fold_results: dict[str, FoldResult]) -> None:
        owed = self.owed.get(fold, {})
        for key, result in fold_results.items():
            if key in owed and not (self.whole and result.brief):
                self.paid += owed.pop(key)
                self.n_left -= 1
        self._report()

    def _report(self) -> None:
        share = 1.0 if self.is_done else min(self.paid / self.planned, 1)
        report_progress(self.label, self.total - self.n_left, self.total, share)


def _candidates_of(units: Sequence[Unit]) -> list[Candidate]:
    return [candidate for unit in units for candidate in unit.candidates]


def _run_all(
    trial: Trial, fold: Fold, candidates: Sequence[Candidate], samples: Samples
) -> dict[str, FoldResult]:
    return dict(trial.run(samples, fold, candidates))


def _in_timed_batches(
    coming: Iterator[tuple[str, FoldResult]], seconds: float
) -> Iterator[dict[str, FoldResult]]:
    gathered = {}
    start = time.perf_counter()
    for key, fold_result in coming:
        gathered[key] = fold_result
        if time.perf_counter() - start > seconds:
            yield gathered
            gathered = {}
            start = time.perf_counter()
    if gathered:
        yield gathered
