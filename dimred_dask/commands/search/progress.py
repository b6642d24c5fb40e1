"""Leave what the report of a stopped search needs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from upath import UPath

from dimred_dask.commands.common.folder_result import write_result_files
from dimred_dask.commands.search.setup import Search
from dimred_dask.commands.search.tables import results_table
from dimred_dask.report.views import Views
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import last_part, remove

SO_FAR = f"{WORK}/so-far"
_LEAST_SECONDS = 10
_WORK_PER_WRITE = 50


@contextmanager
def saving_progress(search: Search, run: UPath) -> Iterator[None]:
    """Write the results so far: now and then, at little cost, and if the search stops."""
    due = time.monotonic() + _LEAST_SECONDS

    def write_if_due() -> None:
        nonlocal due
        start = time.monotonic()
        if start > due:
            _write(search, run / SO_FAR)
            due = start + max(_LEAST_SECONDS, _WORK_PER_WRITE * (time.monotonic() - start))

    search.engine.tasks.watchers.append(write_if_due)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            _write(search, run / SO_FAR)
        raise
    remove(run / SO_FAR)


def _write(search: Search, folder: UPath) -> None:
    samples = search.engine.samples
    summary = {
        "n_samples": samples.shape[0],
        "n_features": samples.shape[1],
        "scale": asdict(search.strategy.metric.scale(samples.target)),
        "planned": {name: len(grid) for name, grid in search.plan.by_method.items()},
        "n_folds": len(search.splits.inner_folds),
        "notes": search.prepared.notes,
    }
    results = results_table(search.engine, search.splits, search.plan.candidates)
    views = Views(last_part(search.prepared.name))
    write_result_files(folder, summary, views, {"results.csv": results})
