"""How time and memory change with the workers and with the data."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from distributed import get_task_stream
from numpy.testing import assert_array_equal

from benchmarks import inputs
from benchmarks.measure import Row, Usage, measure, warm_up
from dimred_dask import DAGDA, METHODS, RSSDAIE, GridSearch
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import connect
from dimred_dask.kernels.moments import scatter_moments

_FIVE = {"max_iter": 5, "tol": 0}
# Fixed iteration counts, so that both sizes do the same steps.
_SETTINGS = {
    "rssdaie": _FIVE | {"max_ward_rows": 1000},
    "dagda": {},
    "sflfda": {},
    "ispca": _FIVE,
    "lowrank": {"error_weight": 0.4, "n_sampled_rows": 100, "max_iter": 10, "tol": 0, "theta": 0},
}


def workers(tiny: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        X, y = inputs.store(folder, (10_000 if tiny else 2_000_000, 64))
        yield from _two_against_one(X, y, tiny)
        yield from (_driver_share(X, n_workers) for n_workers in ([] if tiny else [2, 12]))


def rows(tiny: bool) -> Iterator[Row]:
    for name in ["ispca"] if tiny else _SETTINGS:
        n_rows = 1000 if tiny else 30_000 if name == "dagda" else 200_000
        yield from _tenfold(name, "rows", [(n_rows, 64), (10 * n_rows, 64)])


def columns(tiny: bool) -> Iterator[Row]:
    for name in [] if tiny else _SETTINGS:
        yield from _tenfold(name, "columns", [(100, 100_000), (100, 1_000_000)])


def _on_cluster(n_workers: int, func: Callable[[], Any]) -> Usage:
    with connect(workers=n_workers, memory_limit="1GiB") as client:
        warm_up(client)
        return measure(func)


def _two_against_one(X: Any, y: np.ndarray, tiny: bool) -> list[Row]:
    faces = inputs.public("ORL.mat")
    widths = [1.0] if tiny else [0.25, 0.5, 1.0, 2.0, 4.0]
    grid = {"n_neighbors": [3, 5], "t": widths, "sigma": widths, "reg": [0.01, 0.1, 1.0, np.inf]}
    estimator = RSSDAIE(max_iter=2 if tiny else 15, tol=0, max_ward_rows=1000)
    jobs = {
        "a streamed RSSDAIE fit": lambda: estimator.fit(X, y).components_,
        "a DAG-DA grid": lambda: (
            GridSearch(DAGDA(), grid).fit(*faces).cv_results_["mean_test_score"]
        ),
    }
    found = []
    for work, job in jobs.items():
        one, two = _on_cluster(1, job), _on_cluster(2, job)
        assert_array_equal(one.result, two.result)
        name, detail = f"Two workers against one, {work}", f"one {one}; two {two}"
        found.append(
            Row(name, "wall time, one's over two's", one.wall / two.wall, 1.7, None, detail)
        )
    return found


def _tenfold(name: str, grown: str, shapes: list[tuple[int, int]]) -> list[Row]:
    def fit(X: Any, y: np.ndarray) -> Usage:
        # SFL-FDA is quadratic in the labelled rows alone, which stay the same.
        extra = {"labelled": np.arange(len(y)) < 5000} if name == "sflfda" else {}
        return _on_cluster(2, lambda: METHODS[name](**_SETTINGS[name]).fit(X, y, **extra))

    with tempfile.TemporaryDirectory() as folder:
        small, large = (fit(*inputs.store(folder, shape)) for shape in shapes)
    quadratic = name == "dagda" and grown == "rows"  # its neighbour search
    work, detail = f"Ten times the {grown}, {name}", f"{small}; {large}"
    return [
        Row(work, "worker memory", large.peak_child / small.peak_child, None, 1.3),
        Row(work, "CPU time", large.cpu / small.cpu, None, None if quadratic else 12, detail),
    ]


def _driver_share(X: Any, n_workers: int) -> Row:
    """What one pass asks of the driver, which here is the scheduler too."""
    with connect(workers=n_workers, memory_limit="1GiB") as client:
        warm_up(client)
        with get_task_stream() as stream:
            usage = measure(lambda: scatter_moments(as_matrix(X)))
    size = len(pickle.dumps(usage.result))  # Dask's own count misses arrays inside an object.
    detail = f"{len(stream.data)} tasks that return {size / 2**10:.0f} KiB each; {usage}"
    return Row(
        f"One pass over 1 GB, {n_workers} workers",
        "driver CPU, ms",
        1e3 * usage.cpu_self,
        detail=detail,
    )
