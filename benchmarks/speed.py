"""Whole commands on large data, beside scikit-learn; and how far more workers could speed them.

If DIMRED_BASELINE names the Python of release 0.2, some are run with that too.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.ceiling import ceiling
from benchmarks.commands import command, until_it_says
from benchmarks.measure import Row, cpu_ratio, measure

FIVE_GRIDS = "--methods", "rssdaie,ispca,dagda,sflfda,lowrank", "--grid", "paper"
FEW_FOLDS = "--outer", 2, "--inner", 1

_LOGISTIC = """
import sys, anndata, numpy as np
from sklearn import linear_model, preprocessing
cells = anndata.read_h5ad(sys.argv[1])
X = preprocessing.normalize(cells.X.astype(np.float32), "l1")
X.data = np.log2(1 + 1e6 * X.data)
X = preprocessing.StandardScaler(with_mean=False).fit_transform(X)
linear_model.LogisticRegression(max_iter=200).fit(X, cells.obs["label"])
"""
_IN_UNITS = "CPU time over that of scikit-learn's logistic regression"


def cells(tiny: bool) -> Iterator[Row]:
    with temporary_folder() as folder:
        data = inputs.write_counts(folder / "cells.h5ad", *inputs.counts(16_000, 5000))
        peer = measure(
            partial(subprocess.run, [sys.executable, "-c", _LOGISTIC, data], check=True), repeats=2
        )
        fit = command("fit", data, "--method", "ridge", "--out", folder / "model")
        yield Row(
            "Ridge of 16,000 x 5,000 counts",
            _IN_UNITS,
            fit.cpu / peer.cpu,
            None,
            3,
            f"{fit}; theirs {peer}",
        )
        first = until_it_says("A first model", "search", data, "--out", folder / "stopped")
        yield Row(
            "Their default search, to its first model",
            _IN_UNITS,
            first.cpu / peer.cpu,
            None,
            8,
            str(first),
        )
        whole = command("search", data, "--out", folder / "run")
        yield Row("To its end", _IN_UNITS, whole.cpu / peer.cpu, None, 30, str(whole))
        yield from _scaling("The same", 8, 5, "search", data, "--out", folder / "on-eight")
        assert scores_of(folder / "run") == scores_of(folder / "on-eight")


def many_cells(tiny: bool) -> Iterator[Row]:
    with temporary_folder() as folder:
        data = inputs.write_counts(folder / "cells.h5ad", *inputs.counts(100_000, 20_000))
        work = "Default search of 100,000 x 20,000 counts"
        yield from _scaling(work, 16, 11, "search", data, "--out", folder / "run")


def grids(tiny: bool) -> Iterator[Row]:
    search = "search", inputs.DATA / "Yale.mat", *FIVE_GRIDS
    with temporary_folder() as folder:
        work = "The papers' grids on Yale"
        few = *search, *FEW_FOLDS, "--out", folder / "few"
        yield from _scaling(f"{work}, with few folds", 16, None, *few)
        yield from _scaling(work, 16, 13, *search, "--out", folder / "run")


def tumours(tiny: bool) -> Iterator[Row]:
    with temporary_folder() as folder:
        X, y = inputs.tumours(2000, 20_000, 33)
        np.savez(data := folder / "tumours.npz", X=X, y=y)
        work = "Default search of 2,000 x 20,000, in 33 classes"
        ours = command("search", data, "--out", folder / "run")
        yield Row(work, "CPU time, s", ours.cpu, detail=str(scores_of(folder / "run")))
        if baseline := os.environ.get("DIMRED_BASELINE"):
            theirs = command("search", data, "--out", folder / "old", python=baseline)
            yield cpu_ratio(work, "the baseline's", theirs, ours, 4)


def people(tiny: bool) -> Iterator[Row]:
    usages = []
    with temporary_folder() as folder:
        for count in (100, 1000):
            pictures, names = inputs.people(count)
            np.save(data := folder / f"{count}.npy", pictures)
            np.savetxt(labels := folder / f"{count}.txt", names, "%d")
            usages.append(command("search", data, "--labels", labels, "--out", folder / f"{count}"))
    few, many = usages
    yield Row(
        "Default search of 1,000 people",
        "CPU time over that of 100",
        many.cpu / few.cpu,
        None,
        15,
        f"{few}; {many}",
    )


def _scaling(
    work: str, n_workers: int, at_least: float | None, *arguments: object
) -> Iterator[Row]:
    found = ceiling(n_workers, "2GiB", *arguments)
    yield Row(work, f"ceiling on {n_workers} workers", found.speed_up, at_least, None, str(found))
    yield Row(work, "the driver's memory, MiB", found.usage.peak_command / 2**20, None, 1024)


def scores_of(run: Path) -> dict[str, float]:
    methods = json.loads((run / "summary.json").read_text())["methods"]
    return {name: round(100 * entry["score"], 1) for name, entry in methods.items()}


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
