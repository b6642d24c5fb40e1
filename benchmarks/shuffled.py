"""The default search on the arena with shuffled labels: there is nothing to find."""

import tempfile

import numpy as np
import pandas as pd

from benchmarks.accuracy import arena_file
from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import read, search


def run(tiny: bool) -> list[Row]:
    names = ["risinger"] if tiny else pd.read_csv(DATA / "arena" / "peers.csv", index_col=0).index
    gaps, covered = [], []
    for name in names:
        data = read(arena_file(name))
        labels = np.random.default_rng(0).permutation(data.labels)
        with tempfile.TemporaryDirectory() as out:
            summary = search(data.X, labels=labels, out=out, methods=["ridge"] * tiny)
        estimate, chance = summary["estimate"], summary["chance"]
        gaps.append(100 * (estimate["score"] - chance))
        covered.append(estimate["low"] <= chance <= estimate["high"])
    detail = f"standard error {pd.Series(gaps).sem():.1f} over {len(gaps)} sets"
    return [
        Row("Shuffled labels", "points above chance", float(np.mean(gaps)), None, None, detail),
        Row("Shuffled labels", "coverage of chance", float(np.mean(covered)), 0.9),
    ]
