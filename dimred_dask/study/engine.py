"""Fan folds and recipes out over the cluster, skipping what is already known."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.scratch import workspace
from dimred_dask.methods.sizes import Size
from dimred_dask.progress import report_progress
from dimred_dask.study.costs import Unit, total_seconds, units_of
from dimred_dask.study.evaluation import Outcome, Scorer, evaluate
from dimred_dask.study.folds import Fold
from dimred_dask.study.ledger import Ledger
from dimred_dask.study.recipes import Recipe
from dimred_dask.study.samples import Samples

T = TypeVar("T")
Request = tuple[Fold, Sequence[Recipe]]
Batch = tuple[Fold, list[Unit]]
Finished = Generator[tuple[Fold, dict[str, Outcome]], None, None]

_TASK_SECONDS = (0.5, 8.0)
_TASKS_PER_SLOT = 6


@dataclass(eq=False)
class Engine:
    """Computes outcomes, and keeps them.

    Where a fold fits in a worker, batches of recipes run as Dask tasks. Where it does not, they run
    here one by one, and each of their passes spreads over the cluster. With no cluster they run
    here too, so that all of a fold's batches share their stages.
    """

    samples: Samples
    scorer: Scorer
    ledger: Ledger | None = None
    outcomes: dict[Fold, dict[str, Outcome]] = field(default_factory=dict)
    n_computed: int = 0
    _shared: Any = None  # a future of the loaded samples

    def outcome(self, fold: Fold, recipe: Recipe) -> Outcome:
        return self.outcomes[fold][recipe.key]

    def run(self, requests: Sequence[Request], label: str) -> None:
        """Make `outcome` known for each fold and each of its recipes."""
        batches = self._batches(
            [(fold, self._missing(fold, recipes)) for fold, recipes in requests]
        )
        total = sum(len(recipes) for _, recipes in requests)
        done = total - sum(len(unit.recipes) for _, units in batches for unit in units)
        report_progress(label, done, total)
        with closing(self._finished(batches)) as results:
            for fold, outcomes in results:
                if self.ledger is not None:
                    self.ledger.record(fold, outcomes)
                self.outcomes[fold] |= outcomes
                self.n_computed += len(outcomes)
                done += len(outcomes)
                report_progress(label, done, total)

    def each(self, jobs: Sequence[Callable[[Samples], T]]) -> Iterator[tuple[int, T]]:
        """Give each job the samples in memory, on the cluster if any; yield as they end."""
        if not jobs:
            return
        client = current_client()
        if client is None:
            yield from enumerate(job(self._loaded) for job in jobs)
            return
        from distributed import as_completed

        # A task, unlike scattered data, can be run again if its worker dies.
        self._shared = self._shared or client.submit(self.samples.loaded, pure=False)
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

    def scratch(self, fold: Fold) -> AbstractContextManager:
        """The context in which solvers on this fold can resume."""
        return nullcontext() if self.ledger is None else workspace(self.ledger.scratch(fold))

    def _missing(self, fold: Fold, recipes: Sequence[Recipe]) -> tuple[Recipe, ...]:
        if fold not in self.outcomes:
            self.outcomes[fold] = {} if self.ledger is None else self.ledger.recall(fold)
        missing = {r.key: r for r in recipes if r.key not in self.outcomes[fold]}
        return tuple(missing.values())

    def _batches(self, requests: list[tuple[Fold, tuple[Recipe, ...]]]) -> list[Batch]:
        """Pack each fold's units into tasks, long enough to be worth their shared stages."""
        whole, planned = self.samples.size, {}
        for fold, recipes in requests:
            if recipes not in planned:  # Folds mostly ask for the same, and are alike in size.
                size = Size(len(fold.train), whole.n_features, whole.n_classes)
                planned[recipes] = units_of(recipes, size, self.scorer.max_gallery)
        total = sum(total_seconds(planned[recipes]) for _, recipes in requests)
        shortest, longest = _TASK_SECONDS
        target = min(max(total / (_TASKS_PER_SLOT * task_slots()), shortest), longest)
        return [
            (fold, units)
            for fold, recipes in requests
            for units in _packed(planned[recipes], target)
        ]

    @cached_property
    def _loaded(self) -> Samples:
        return self.samples.loaded()

    def _finished(self, batches: list[Batch]) -> Finished:
        if not self.samples.fits_in_a_task():
            singly = [(fold, [unit]) for fold, units in batches for unit in units]
            yield from self._here(self.samples, singly)
        elif current_client() is not None:
            yield from self._in_tasks(batches)
        elif batches:
            yield from self._here(self._loaded, batches)

    def _in_tasks(self, batches: list[Batch]) -> Finished:
        jobs = [
            partial(_evaluate_all, fold, _recipes(units), self.scorer) for fold, units in batches
        ]
        for number, outcomes in self.each(jobs):
            yield batches[number][0], outcomes

    def _here(self, samples: Samples, batches: list[Batch]) -> Finished:
        by_fold: dict[Fold, list[list[Recipe]]] = {}
        for fold, units in batches:
            by_fold.setdefault(fold, []).append(_recipes(units))
        for fold, parts in by_fold.items():
            coming = evaluate(samples, fold, list(chain(*parts)), self.scorer)
            with self.scratch(fold), closing(coming):
                for recipes in parts:
                    yield fold, {recipe.key: next(coming) for recipe in recipes}


class _Job:
    """Hides a job from Dask, which would otherwise search all its recipes for futures."""

    def __init__(self, call: Callable[[Samples], Any]) -> None:
        self.call = call


def _run_job(job: _Job, samples: Samples) -> Any:
    return job.call(samples)


def _evaluate_all(
    fold: Fold, recipes: list[Recipe], scorer: Scorer, samples: Samples
) -> dict[str, Outcome]:
    outcomes = evaluate(samples, fold, recipes, scorer)
    return {recipe.key: outcome for recipe, outcome in zip(recipes, outcomes, strict=True)}


def _recipes(units: list[Unit]) -> list[Recipe]:
    return [recipe for unit in units for recipe in unit.recipes]


def _packed(units: list[Unit], target: float) -> Iterator[list[Unit]]:
    batch: list[Unit] = []
    seconds = 0.0
    for unit in units:
        if batch and seconds + unit.seconds > max(target, 2 * unit.shared_seconds):
            yield batch
            batch, seconds = [], 0.0
        batch.append(unit)
        seconds += unit.seconds
    if batch:
        yield batch
