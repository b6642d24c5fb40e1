"""Jobs that stream one source advance together, so that one reading of a block serves them all.

Each job is ordinary code in a greenlet. When it asks for a pass it waits, and the next job runs.
Once all wait, one pass answers them. Blocks follow from the source alone, so a job's results do not
depend on its company.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

from dimred_dask.blocks.execution import add_jobs, spans
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Entrywise, Matrix, Pass, shared_passes
from dimred_dask.blocks.sources import Index, Source, selector
from dimred_dask.errors import InputError

T = TypeVar("T")


def together(source: Source, jobs: Sequence[Iterator[T]]) -> Generator[tuple[int, T], None, None]:
    """Yield each job's number with each of its items, as they come."""
    parent = getcurrent()
    items = []

    def run(number: int) -> None:
        shared_passes.set((source, parent.switch))
        for item in jobs[number]:
            items.append((number, item))
            parent.switch(None)

    running = [greenlet(partial(run, number)) for number in range(len(jobs))]
    for job in running:
        job.gr_context = copy_context()
    resumes: dict[greenlet, Any] = {job: job.switch for job in running}
    try:
        while resumes:
            waiting = {}
            for job, resume in resumes.items():
                while (asked := resume()) is None and not job.dead:
                    yield items.pop()
                    resume = job.switch
                if not job.dead:
                    waiting[job] = asked
            resumes = _answers(waiting) if waiting else {}
    finally:
        for job in running:
            job.throw()


def _answers(waiting: dict[greenlet, tuple[Pass, Callable]]) -> dict[greenlet, Any]:
    """For each job, the call that takes it on: with its result, or with its own error."""
    try:
        results = _run(*zip(*waiting.values(), strict=True))
    except (InputError, np.linalg.LinAlgError) as error:
        if len(waiting) == 1:
            return {job: partial(job.throw, error) for job in waiting}
        return {job: _answers({job: asked})[job] for job, asked in waiting.items()}
    return {job: partial(job.switch, result) for job, result in zip(waiting, results, strict=True)}


def _run(passes: Sequence[Pass], funcs: Sequence[Callable]) -> tuple:
    edges = Matrix.of(passes[0].matrix.source).edges(ROWS, keep_sparse=True)
    cuts = np.array([_positions(asked.matrix.rows, edges) for asked in passes])
    jobs = []
    for span in spans(len(edges) - 1, here=False):
        span_cuts = cuts[:, span.start : span.stop + 1]
        parts = [
            asked.cut(ends[0], ends[-1]) for asked, ends in zip(passes, span_cuts, strict=True)
        ]
        jobs.append(partial(_over_span, parts, span_cuts - span_cuts[:, :1]))
    return add_jobs(jobs, here=False, funcs=funcs)


def _positions(rows: Index, edges: np.ndarray) -> np.ndarray:
    if isinstance(rows, range):
        return np.clip(edges - rows.start, 0, len(rows))
    return np.searchsorted(rows, edges)


def _over_span(passes: list[Pass], cuts: np.ndarray, *funcs: Callable) -> tuple:
    jobs = [partial(_over_block, passes, *ends) for ends in pairwise(cuts.T)]
    return add_jobs(jobs, here=True, funcs=funcs)


def _over_block(
    passes: list[Pass], starts: np.ndarray, stops: np.ndarray, *funcs: Callable
) -> tuple:
    """Each pass's result for one block; None for one that has no row in it."""
    ends = zip(passes, starts, stops, strict=True)
    parts = {
        n: asked.cut(start, stop) for n, (asked, start, stop) in enumerate(ends) if start < stop
    }
    views = _in_one_block([part.matrix for part in parts.values()]) if parts else []
    results = {n: parts[n].run_on(view, funcs[n]) for n, view in zip(parts, views, strict=True)}
    return tuple(map(results.get, range(len(passes))))


def _in_one_block(views: list[Matrix]) -> list[Matrix]:
    """The same views, of one block in memory. Leading steps that all share are taken once."""
    first = views[0]
    (rows, places) = _union([view.rows for view in views])
    alike = all(_equal_indices(view.columns, first.columns) for view in views[1:])
    # Dense rows are sooner taken as they are stored, and stepped through again.
    shared = []
    shares = alike and first.source.density is not None
    for steps in zip(*(view.steps for view in views), strict=False) if shares else ():
        if (step := _merged(steps, places, len(rows))) is None:
            break
        shared.append(step)
    whole = range(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
    columns = first.columns if alike else range(first.source.shape[1])
    if shared:
        done = all(len(view.steps) == len(shared) and view.dtype == first.dtype for view in views)
        dtype = first.dtype if done else np.float64
        block = Matrix(first.source, whole, columns, tuple(shared), dtype).read(keep_sparse=True)
    else:
        block = first.source.read(whole, columns)
    held = Matrix.holding(block)
    return [
        replace(
            held.take(slice(None) if len(view_places) == len(rows) else view_places),
            columns=held.columns if alike else view.columns,
            steps=view.steps[len(shared) :],
            dtype=view.dtype,
        )
        for view, view_places in zip(views, places, strict=True)
    ]


def _union(indices: list[Index]) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the rows of one block that are asked for, and where each ascending index's stand."""
    start = min(rows[0] for rows in indices)
    stop = max(rows[-1] for rows in indices) + 1
    offsets = [np.r_[selector(rows)] - start for rows in indices]
    wanted = np.zeros(stop - start, bool)
    wanted[np.concatenate(offsets)] = True
    places = np.cumsum(wanted) - 1
    return start + np.flatnonzero(wanted), [places[offset] for offset in offsets]


def _equal_indices(a: Index, b: Index) -> bool:
    return a == b if isinstance(a, range) and isinstance(b, range) else np.array_equal(a, b)


def _merged(steps: Sequence[Entrywise], places: list[np.ndarray], n_rows: int) -> Entrywise | None:
    """One step for all rows, if these are the same wherever their rows overlap."""
    first = steps[0]
    if any(step.func is not first.func or step.by_column or not step.keeps_zeros for step in steps):
        return None
    by_row = []
    for values in zip(*(step.by_row for step in steps), strict=True):
        by_row.append(merged := np.empty((n_rows, *values[0].shape[1:]), values[0].dtype))
        merged[np.concatenate(places)] = np.concatenate(values)
        if not np.array_equal(merged[np.concatenate(places)], np.concatenate(values)):
            return None
    return replace(first, by_row=tuple(by_row))
