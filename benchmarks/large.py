"""Jobs on data larger than the workers, through the command line."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.commands import on_two_workers
from benchmarks.measure import Row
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


def longest(tiny: bool) -> Iterator[Row]:
    return _rows(_CASES[1:2] if tiny else _CASES[:2], tiny)


def run(tiny: bool) -> Iterator[Row]:
    return _rows([] if tiny else _CASES[2:], tiny)


def _rows(cases: list[tuple], tiny: bool) -> Iterator[Row]:
    for shape in dict.fromkeys(case[0] for case in cases):
        with tempfile.TemporaryDirectory() as folder:
            X, y = inputs.store(folder, (2000, 100) if tiny else shape)
            for _, method, settings, n_labelled in (c for c in cases if c[0] == shape):
                labels = np.where(np.arange(len(y)) < (n_labelled or len(y)), y.astype("U1"), "")
                yield _fit(Path(folder), shape, method, settings, labels)
                predicted = load_model(f"{folder}/{method}").predict(X[:200])
                assert np.mean(predicted == y[:200].astype(str)) > 0.3  # guessing gives 0.2


def _fit(folder: Path, shape: tuple, method: str, settings: tuple, labels: np.ndarray) -> Row:
    (folder / "labels.txt").write_text("\n".join(labels.tolist()) + "\n")
    out, data = folder / method, (next(folder.glob("*.zarr")), "--labels", folder / "labels.txt")
    flags = ("--method", method, "--out", out, *(f"--set={setting}" for setting in settings))
    usage, n_spills = on_two_workers("1GiB", "fit", *data, *flags)
    assert n_spills == 0
    size = sum(path.stat().st_size for path in (out / "arrays.zarr").rglob("*") if path.is_file())
    work = f"Fit {method}, {shape[0]:,} x {shape[1]:,} {' '.join(settings)}".strip()
    detail = f"{usage}; model {size / 2**20:.1f} MiB"
    return Row(work, "largest process, MiB", usage.peak_child / 2**20, None, 1024, detail)
