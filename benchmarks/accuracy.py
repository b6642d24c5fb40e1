"""The default search on 22 gene and face sets, beside nine peers' scores on the same outer folds.

The defaults were chosen on every other set in `peers.csv`, starting from the first, with other
folds. If DIMRED_BASELINE names the Python of another installation, its search is timed too.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.inputs import DATA
from benchmarks.measure import Row, measure

_SEARCH = "import sys, dimred_dask as d; d.search(d.Study(data=sys.argv[1], out=sys.argv[2]))"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_PROTOTYPE = "ridge_pair"  # in the table, but an early form of our own ridge and so no peer


def run(tiny: bool) -> list[Row]:
    peers = pd.read_csv(DATA / "arena" / "peers.csv", index_col=0).drop(columns=_PROTOTYPE)
    names = ["risinger"] if tiny else list(peers.index)
    found = pd.DataFrame([searched(arena_file(name), check_folds=True) for name in names], names)
    best, rows = peers.mean().idxmax(), []
    for name, own in found.iterrows():
        detail = f"{best} {peers.at[name, best]}, logistic {peers.at[name, 'logistic']}; "
        rows.append(score_row(name, own, detail))
    halves = {"all": names, "the half that chose": names[::2], "the other half": names[1::2]}
    for half, some in halves.items():
        gaps, mean = found["score"][some] - peers[best][some], found["score"][some].mean()
        detail = f"ours {mean:.1f}; paired standard error {gaps.sem():.1f}"
        target = 1.5 if some is names else None
        rows.append(
            Row(f"Mean of {half}", f"points above {best}", gaps.mean(), target, None, detail)
        )
    worst = (found["score"] - peers["logistic"]).dropna()
    rows.append(Row("Worst set", "points above logistic", worst.min(), -6, None, worst.idxmin()))
    if "baseline_cpu" in found:
        mean = found.mean(numeric_only=True)
        detail = f"{mean.cpu:.1f} s a set against {mean.baseline_cpu:.1f} s"
        detail += f", which scores {mean.baseline_score:.1f}"
        ratio = mean.baseline_cpu / mean.cpu
        rows.append(Row("All sets", "CPU time, the baseline's over ours", ratio, 5, None, detail))
    means = found.filter(like="method ").mean().sort_values(ascending=False)
    return rows + [Row(f"Mean of the {name}", "balanced accuracy", s) for name, s in means.items()]


def searched(data: Path | str, *, check_folds: bool = False) -> dict:
    """A default search in a process of its own, with its imports and its report."""
    found = {}
    for prefix, python in {
        "baseline_": os.environ.get("DIMRED_BASELINE"),
        "": sys.executable,
    }.items():
        with tempfile.TemporaryDirectory() as out:
            if python is None:
                continue
            environment = os.environ | _ONE_THREAD | ({"PYTHONPATH": ""} if prefix else {})
            command = [python, "-P", "-c", _SEARCH, data, f"{out}/run"]
            options = {"env": environment, "capture_output": True, "check": True}
            found[f"{prefix}cpu"] = measure(partial(subprocess.run, command, **options)).cpu
            summary = json.loads(Path(out, "run", "summary.json").read_text())
            found[f"{prefix}score"] = 100 * summary["estimate"]["score"]
            if check_folds:
                found["n_moved"] = _n_in_other_folds(pd.read_csv(f"{out}/run/predictions.csv"))
                # Only copies part our folds from the peers': each shares its original's fold.
                assert found["n_moved"] == 0 or summary["n_groups"]
    scores = {f"method {name}": 100 * (m["score"] or 0) for name, m in summary["methods"].items()}
    print(data, found, file=sys.stderr)
    return found | scores | {"best": summary["best"]["method"]}


def score_row(name: str, own: dict, detail: str = "", at_least: float | None = None) -> Row:
    detail += f"chose {own['best']}; {own['cpu']:.0f} s CPU"
    if own.get("n_moved"):
        detail += f"; to keep copies together, {own['n_moved']} samples left the peers' folds"
    if "baseline_score" in own:
        detail += (
            f"; the baseline scores {own['baseline_score']:.1f} in {own['baseline_cpu']:.0f} s"
        )
    return Row(
        f"Default search on {name}", "balanced accuracy", own["score"], at_least, None, detail
    )


def arena_file(name: str) -> Path:
    packed = DATA / "arena" / f"{name}.npz"
    return packed if packed.exists() else DATA / f"{name}.mat"


def _n_in_other_folds(predictions: pd.DataFrame) -> int:
    n_moved = 0
    y = np.unique(predictions["label"], return_inverse=True)[1]
    for number, (_, test) in enumerate(
        StratifiedKFold(5, shuffle=True, random_state=0).split(y, y)
    ):
        n_moved += np.count_nonzero(predictions["fold"][test] != number)
    return n_moved
