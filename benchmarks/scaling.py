"""How time and memory change with the workers and with the data."""

import pickle
import tempfile
from collections.abc import Callable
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


def run(tiny: bool) -> list[Row]:
    shrink = 200 if tiny else 1
    with tempfile.TemporaryDirectory() as folder:
        tall = [inputs.store(folder, (n // shrink, 64)) for n in (200_000, 2_000_000)]
        rows = _workers(*tall[1], tiny)
        if tiny:
            return rows + _tenfold("ispca", "rows", tall)
        graph = [inputs.store(folder, (n, 64)) for n in (30_000, 300_000)]
        wide = [inputs.store(folder, (100, n)) for n in (100_000, 1_000_000)]
        for name in _SETTINGS:
            rows += _tenfold(name, "rows", graph if name == "dagda" else tall)
            rows += _tenfold(name, "columns", wide)
        return rows + [_driver_share(tall[1][0], n_workers) for n_workers in (2, 12)]


def _on_cluster(n_workers: int, func: Callable[[], Any]) -> Usage:
    with connect(workers=n_workers, memory_limit="1GiB") as client:
        warm_up(client)
        return measure(func)


def _workers(X: Any, y: np.ndarray, tiny: bool) -> list[Row]:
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
    rows = []
    for work, job in jobs.items():
        one, two = _on_cluster(1, job), _on_cluster(2, job)
        assert_array_equal(one.result, two.result)
        name, detail = f"Two workers against one, {work}", f"one {one}; two {two}"
        rows.append(
            Row(name, "wall time, one's over two's", one.wall / two.wall, 1.7, None, detail)
        )
    return rows


def _tenfold(name: str, grown: str, stores: list[tuple]) -> list[Row]:
    def fit(X: Any, y: np.ndarray) -> Usage:
        # SFL-FDA is quadratic in the labelled rows alone, which stay the same.
        extra = {"labelled": np.arange(len(y)) < 5000} if name == "sflfda" else {}
        return _on_cluster(2, lambda: METHODS[name](**_SETTINGS[name]).fit(X, y, **extra))

    small, large = (fit(*pair) for pair in stores)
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
