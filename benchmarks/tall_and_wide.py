"""The default search of 100,000 cells and of 30,000 faces, on two workers of 2 GiB."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.axes import arpack
from benchmarks.commands import on_two_workers
from benchmarks.measure import Row, Usage

_WANTED = {"rssdaie", "dagda", "sflfda", "ispca", "lowrank", "pca", "lda"}


def cells(tiny: bool) -> Iterator[Row]:
    return _in_a_folder(_cells, tiny)


def faces(tiny: bool) -> Iterator[Row]:
    return _in_a_folder(_faces, tiny)


def _in_a_folder(rows: Callable[[Path], Iterator[Row]], tiny: bool) -> Iterator[Row]:
    if not tiny:  # The tests run this search, with its limits scaled down.
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder))


def _cells(folder: Path) -> Iterator[Row]:
    X, y = inputs.counts(100_000, 20_000)
    data, peer = inputs.write_counts(folder / "cells.h5ad", X, y), arpack(inputs.logged(X))
    work = "Default search of sparse counts, 100,000 x 20,000"
    ours, rows = _searched(work, folder / "run", data)
    yield from rows
    yield Row(work, "CPU time over one arpack PCA's", ours.cpu / peer.cpu, None, 12, str(peer))


def _faces(folder: Path) -> Iterator[Row]:
    images, people, _ = inputs.faces(30_000, 128)
    np.save(data := folder / "faces.npy", images)
    np.savetxt(labels := folder / "people.txt", people, "%d")
    work = "Default search of images, 30,000 x 16,384"
    yield from _searched(work, folder / "run", data, "--labels", labels)[1]


def _searched(work: str, out: Path, *arguments: object) -> tuple[Usage, list[Row]]:
    usage, n_spills = on_two_workers("2GiB", "search", *arguments, "--out", out)
    summary = json.loads((out / "summary.json").read_text())
    scores = {name: own["score"] for name, own in summary["methods"].items()}
    assert scores.keys() >= _WANTED
    assert summary["fits"]["failed"] == 0
    detail = f"{usage}; " + ", ".join(f"{name} {score:.1%}" for name, score in scores.items())
    return usage, [
        Row(work, "largest process, MiB", usage.peak_child / 2**20, detail=detail),
        Row(work, "spills to disk", n_spills, at_most=0),
    ]
