"""Fits of stores larger than the workers, through the command line, with two workers of 1 GiB."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Row, measure
from dimred_dask import load_model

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


def run(tiny: bool) -> list[Row]:
    rows = []
    for shape in dict.fromkeys(case[0] for case in (_CASES[:1] if tiny else _CASES)):
        with tempfile.TemporaryDirectory() as folder:
            X, y = inputs.store(folder, (2000, 100) if tiny else shape)
            for _, method, settings, n_labelled in (c for c in _CASES if c[0] == shape):
                labels = np.where(np.arange(len(y)) < (n_labelled or len(y)), y.astype("U1"), "")
                rows.append(_fit(Path(folder), shape, method, settings, labels))
                predicted = load_model(f"{folder}/{method}").predict(X[:200])
                assert np.mean(predicted == y[:200].astype(str)) > 0.3  # guessing gives 0.2
    return rows


def _fit(folder: Path, shape: tuple, method: str, settings: tuple, labels: np.ndarray) -> Row:
    (folder / "labels.txt").write_text("\n".join(labels.tolist()) + "\n")
    command = [sys.executable, "-m", "dimred_flows.cli", "fit", str(next(folder.glob("*.zarr")))]
    command += [
        "--labels",
        f"{folder}/labels.txt",
        "--method",
        method,
        "--out",
        f"{folder}/{method}",
    ]
    command += ["--workers", "2", "--memory-limit", "1GiB", *(f"--set={s}" for s in settings)]
    usage = measure(lambda: subprocess.run(command, capture_output=True, text=True, check=False))
    assert usage.result.returncode == 0, usage.result.stderr
    assert "distributed" not in usage.result.stderr, usage.result.stderr  # as a restart would log
    work = f"`dimred fit` {method}, {shape[0]:,} x {shape[1]:,} {' '.join(settings)}".strip()
    return Row(work, "largest process, MiB", usage.peak_child / 2**20, None, 1024, str(usage))
