"""What `--dry-run` says of eleven varied jobs, beside what they then take."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.commands import command
from benchmarks.inputs import DATA
from benchmarks.measure import Row

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
_WORKERS, _HOLDOUT = "--workers 2 --memory-limit 2GiB", "--holdout 0.2 --inner 1"
# Each job's data and flags. Those with the same data share a run folder.
_JOBS = {
    "iris, lda": ("sample:iris", "--methods lda"),
    "digits, default": ("sample:digits", ""),
    "colon, default": ("colon.mat", ""),
    "the same, already finished": ("colon.mat", ""),
    "ORL, dagda's grid halved": (
        "ORL.mat",
        "--methods dagda --grid paper --strategy halving",
    ),
    "Yale, rssdaie": ("Yale.mat", "--methods rssdaie --outer 3"),
    "ALLAML, 20 permutations": ("ALLAML.mat", "--methods fisher+lda --permutations 20"),
    "sparse 7,000 x 20,000, none": ("wide.h5ad", f"--methods none {_HOLDOUT} {_WORKERS}"),
    "sparse 20,000 x 5,000, pca and lda": ("cells.h5ad", f"--methods pca,lda {_WORKERS}"),
    "300 x 450,000, ridge and lda": (
        "methylation.npz",
        f"{_HOLDOUT} --methods ridge,lda {_WORKERS}",
    ),
    "500,000 x 50, pca and lda": ("tall.npz", f"--methods pca,lda {_WORKERS}"),
}


def run(tiny: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not tiny:
            write_inputs(folder)
        for work, (data, flags) in list(_JOBS.items())[: 1 if tiny else None]:
            path = next((p for p in (folder / data, DATA / data) if p.exists()), data)
            yield from _rows(work, "search", path, *flags.split(), "--out", folder / f"{data}.run")


def write_inputs(folder: Path) -> None:
    inputs.write_counts(folder / "wide.h5ad", *inputs.counts(7000, 20_000))
    inputs.write_counts(folder / "cells.h5ad", *inputs.counts(20_000, 5000))
    X, y = inputs.classes(300, 450_000)
    np.savez(folder / "methylation.npz", X=X.astype(np.float32), y=y)
    np.savez(folder / "tall.npz", **dict(zip("Xy", inputs.classes(500_000, 50), strict=True)))


def _rows(work: str, *arguments: object) -> Iterator[Row]:
    said = " ".join(command(*arguments, "--dry-run").result.split())
    ((number, unit),) = re.findall(r"time: about (\d+) (\w+)", said)
    sizes = [2**30 * float(size) for size in re.findall(r"([\d.]+) GiB", said)]
    usage, seconds = command(*arguments), int(number) * _SECONDS[unit]
    detail = f"{seconds} s against {usage.wall:.0f} s"
    yield Row(work, "forecast over wall time", seconds / usage.wall, 0.5, 2, detail)
    peaks = usage.peak_command, usage.peak_worker
    pairs = list(zip(sizes, peaks, strict=False))
    detail = "; ".join(f"{size / 2**20:.0f} against {peak / 2**20:.0f} MiB" for size, peak in pairs)
    least = min(size / peak for size, peak in pairs)
    yield Row(work, "forecast over peak memory, at least", least, 0.75, None, detail)
