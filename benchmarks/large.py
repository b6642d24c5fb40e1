"""Jobs on data larger than the workers, through the command line."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.ingest import write_cells
from benchmarks.measure import Row, Usage, measure
from dimred_dask import load_model
from dimred_dask.blocks.cluster import connect

_TEN = ("max_iter=10", "tol=0")
# Shape, method, settings, and how many rows have a label if not all.
_CASES = [
    ((10_000_000, 100), "rssdaie", _TEN, None),
    ((10_000_000, 100), "lda", (), None),
    ((2_000_000, 64), "sflfda", (), 5000),
    ((200_000, 64), "dagda", (), None),
    ((1_000_000, 50), "ispca", (), None),
    ((1_000_000, 50), "lowrank", ("n_sampled_rows=1000",), None),
    ((200, 200_000), "rssdaie", _TEN, None),
    ((200, 200_000), "ispca", ("max_iter=20",), None),
    ((200, 200_000), "lowrank", (), None),
]


def run(tiny: bool) -> Iterator[Row]:
    for shape in dict.fromkeys(case[0] for case in (_CASES[1:2] if tiny else _CASES)):
        with tempfile.TemporaryDirectory() as folder:
            X, y = inputs.store(folder, (2000, 100) if tiny else shape)
            for _, method, settings, n_labelled in (c for c in _CASES if c[0] == shape):
                labels = np.where(np.arange(len(y)) < (n_labelled or len(y)), y.astype("U1"), "")
                yield _fit(Path(folder), shape, method, settings, labels)
                predicted = load_model(f"{folder}/{method}").predict(X[:200])
                assert np.mean(predicted == y[:200].astype(str)) > 0.3  # guessing gives 0.2
    if not tiny:
        yield _search_cells()


def _fit(folder: Path, shape: tuple, method: str, settings: tuple, labels: np.ndarray) -> Row:
    (folder / "labels.txt").write_text("\n".join(labels.tolist()) + "\n")
    out, data = folder / method, (next(folder.glob("*.zarr")), "--labels", folder / "labels.txt")
    flags = ("--method", method, "--out", out, *(f"--set={setting}" for setting in settings))
    usage = _on_two_workers("1GiB", "fit", *data, *flags)
    size = sum(path.stat().st_size for path in (out / "arrays.zarr").rglob("*") if path.is_file())
    work = f"Fit {method}, {shape[0]:,} x {shape[1]:,} {' '.join(settings)}".strip()
    detail = f"{usage}; model {size / 2**20:.1f} MiB"
    return Row(work, "largest process, MiB", usage.peak_child / 2**20, None, 1024, detail)


def _search_cells() -> Row:
    with tempfile.TemporaryDirectory() as name:
        cells, out = Path(name) / "cells.h5ad", Path(name) / "run"
        write_cells(cells, 200_000)
        flags = ("--preprocess", "log_cpm,top_variance:2000", "--methods", "pca,lda")
        folds = ("--holdout", 0.3, "--inner", 1)
        usage = _on_two_workers("2GiB", "search", cells, *flags, *folds, "--out", out)
        score = json.loads((out / "summary.json").read_text())["estimate"]["score"]
    assert score > 0.3  # guessing gives 0.2
    work, detail = "Search a sparse .h5ad of 200,000 x 20,000", f"{usage}; score {score:.1%}"
    return Row(work, "largest process, MiB", usage.peak_child / 2**20, None, 2048, detail)


def _on_two_workers(memory_limit: str, *arguments: object) -> Usage:
    """Run a command, and check that no worker restarted or spilled to disk."""
    with connect(workers=2, memory_limit=memory_limit) as client:
        command = [sys.executable, "-m", "dimred_flows.cli", *map(str, arguments)]
        command += ["--scheduler", client.scheduler.address, "--no-tracking"]
        workers = set(client.nthreads())
        usage = measure(lambda: subprocess.run(command, capture_output=True, text=True))
        assert usage.result.returncode == 0, usage.result.stderr
        spills = client.run(_spills)
        assert spills == dict.fromkeys(workers, 0), spills
    return usage


def _spills(dask_worker: Any) -> int:
    return dask_worker.data.cumulative_metrics["disk-write", "count"]
