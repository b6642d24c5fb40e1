"""Fan folds and candidates out over the cluster, skipping what is already known."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from upath import UPath

from dimred_dask import __version__
from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import run_if_same_version
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.together import together
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import (
    Unit,
    fits_in_a_task,
    folds_at_once,
    seconds_by_key,
    total_seconds,
    units_of,
)
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.ledger import Ledger
from dimred_dask.engine.trials import FoldResult, Trial
from dimred_dask.progress import report_progress, unwatched
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import code_fingerprint, digest
from dimred_dask.targets.target import Prediction

T = TypeVar("T")
Request = tuple[Fold, Sequence[Candidate]]
Finished = Generator[tuple[Fold, dict[str, FoldResult]], None, None]

_TASK_SECONDS = (0.5, 8.0)
_TASKS_PER_SLOT = 6
# Past this, a grid's inner folds keep their labels only, unless the score needs probabilities.
_PROBABILITY_BYTES = 128 * 2**20


@dataclass(eq=False)
class Engine:
    """Computes each fold's results, and keeps them.

    Where a fold fits in a worker, batches of candidates run as Dask tasks. Where it does not, they
    run here, several folds together, and each of their passes spreads over the cluster. With no
    cluster they run here too.
    """

    samples: Samples
    trial: Trial
    work: UPath | None = None  # for the ledger, which other runs may share
    scratch: UPath | None = None  # for solvers' state, which they may not
    fold_results: dict[Fold, dict[str, FoldResult]] = field(default_factory=dict)
    n_computed: int = 0
    after_batch: Callable[[], None] = lambda: None
    _shared: Any = None  # a future of the loaded samples

    @cached_property
    def ledger(self) -> Ledger | None:
        return None if self.work is None else Ledger(self.work, self.samples)

    def fold_result(self, fold: Fold, candidate: Candidate) -> FoldResult:
        return self.fold_results[fold][candidate.key]

    def run(self, requests: Sequence[Request], label: str, *, whole: bool = False) -> None:
        """Make `fold_result` known for each fold and candidate; if `whole`, never in brief."""
        missing = [(fold, self._missing(fold, asked, whole)) for fold, asked in requests]
        missing = [(fold, candidates) for fold, candidates in missing if candidates]
        total = sum(len(candidates) for _, candidates in requests)
        done = total - sum(len(candidates) for _, candidates in missing)
        # Streamed folds come in step, so the first of a grid pays for all that the rest share.
        streamed = () if fits_in_a_task(self.samples) else missing
        owed = {fold: seconds_by_key(left, self.samples.size) for fold, left in streamed}
        planned = sum(sum(seconds.values()) for seconds in owed.values())
        paid = 0.0
        report_progress(label, done, total, paid if owed else None)
        trial = replace(self.trial, brief=not whole and self._lacks_room(missing))
        with closing(self._finished(trial, missing)) as batches:
            for fold, fold_results in batches:
                if self.ledger is not None:
                    self.ledger.record(fold, fold_results)
                self._keep(fold, fold_results)
                self.n_computed += len(fold_results)
                self.after_batch()
                done += len(fold_results)
                if owed:
                    paid += sum(owed[fold][key] for key in fold_results) / planned
                report_progress(label, done, total, min(paid, 1) if owed else None)
        if self.ledger is not None:
            self.ledger.flush()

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

    def each(self, jobs: Sequence[Callable[[Samples], T]]) -> Iterator[tuple[int, T]]:
        """Give each job the samples in memory, on the cluster if any; yield as they end."""
        client = current_client()
        if client is None or not jobs:
            yield from enumerate(unwatched(job, self._loaded) for job in jobs)
            return
        from distributed import as_completed

        # A task, unlike scattered data, can be run again if its worker dies.
        self._shared = self._shared or client.submit(
            partial(run_if_same_version, __version__, _in_memory, self.samples), pure=False
        )
        futures = client.map(
            _run_job, [_Job(job) for job in jobs], samples=self._shared, pure=False
        )
        numbers = {future: number for number, future in enumerate(futures)}
        try:
            for future in as_completed(futures):
                yield numbers[future], future.result()
        finally:
            for future in futures:
                future.release()

    def resumable(self, fold: Fold) -> AbstractContextManager:
        """The context in which solvers on this fold go on from an earlier process's last step."""
        if self.scratch is None:
            return nullcontext()
        return workspace(self.scratch / digest(code_fingerprint(), self.samples.key, fold.key)[:12])

    def _lacks_room(self, requests: Sequence[Request]) -> bool:
        """Whether whole predictions would take too much memory, and the metric can do without."""
        n_rows = sum(len(fold.test) * len(candidates) for fold, candidates in requests)
        n_bytes = 8 * n_rows * self.samples.target.prediction_width
        return n_bytes > _PROBABILITY_BYTES and not self.trial.metric.needs_probabilities

    def _missing(
        self, fold: Fold, candidates: Sequence[Candidate], whole: bool
    ) -> tuple[Candidate, ...]:
        known = self.known(fold)
        wanted = (c for c in candidates if c.key not in known or (whole and known[c.key].brief))
        return tuple({c.key: c for c in wanted}.values())

    def _keep(self, fold: Fold, fold_results: dict[str, FoldResult]) -> None:
        needed = self.trial.remembers or self.trial.metric.needs_probabilities
        if fold.inner is not None and not needed:
            fold_results = {
                key: FoldResult(o.score, o.seconds, o.message) for key, o in fold_results.items()
            }
        self.fold_results[fold] |= fold_results

    @cached_property
    def _loaded(self) -> Samples:
        return _in_memory(self.samples)

    def _finished(self, trial: Trial, requests: Sequence[Request]) -> Finished:
        if not requests:
            return
        in_tasks = fits_in_a_task(self.samples)
        if in_tasks and current_client() is not None:
            batches = list(self._batches(requests))
            for number, fold_results in self.each([partial(_run_all, trial, *b) for b in batches]):
                yield batches[number][0], fold_results
            return
        if in_tasks:
            for fold, candidates in requests:
                with closing(self._run_here(trial, self._loaded, fold, candidates)) as coming:
                    quiet = iter(partial(unwatched, next, coming, None), None)
                    yield from (
                        (fold, batch) for batch in _in_timed_batches(quiet, _TASK_SECONDS[0])
                    )
            return
        count = folds_at_once(
            self.samples, list({c for _, candidates in requests for c in candidates})
        )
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

    def _batches(self, requests: Sequence[Request]) -> Iterator[Request]:
        """Pack each fold's units into tasks, long enough to be worth their shared stages."""
        planned = {}
        for fold, candidates in requests:
            if candidates not in planned:  # Folds mostly ask for the same, and are alike in size.
                size = replace(self.samples.size, n_samples=len(fold.train))
                planned[candidates] = units_of(candidates, size)
        total = sum(total_seconds(planned[candidates]) for _, candidates in requests)
        shortest, longest = _TASK_SECONDS
        target = min(max(total / (_TASKS_PER_SLOT * task_slots()), shortest), longest)
        for fold, candidates in requests:
            yield from ((fold, batch) for batch in _packed_batches(planned[candidates], target))


class _Job:
    """Hides a job from Dask, which would otherwise search all its candidates for futures."""

    def __init__(self, call: Callable[[Samples], Any]) -> None:
        self.call = partial(run_if_same_version, __version__, call)


def _run_job(job: _Job, samples: Samples) -> Any:
    return job.call(samples)


def _in_memory(samples: Samples) -> Samples:
    views = {"matrix": samples.matrix, "as_tested": samples.as_tested}
    stored = {name: view for name, view in views.items() if view and not view.in_memory}
    held: dict[str, Any] = {name: Matrix.holding(view.read()) for name, view in stored.items()}
    return replace(samples, **held) if held else samples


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


def _packed_batches(units: list[Unit], target: float) -> Iterator[list[Candidate]]:
    batch: list[Candidate] = []
    seconds = 0.0
    for unit in units:
        if batch and seconds + unit.seconds > max(target, 2 * unit.shared_seconds):
            yield batch
            batch = []
            seconds = 0.0
        batch += unit.candidates
        seconds += unit.seconds
    if batch:
        yield batch
