"""Halving beside the papers' full grids, and how closely a time budget is kept."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.commands import command
from benchmarks.inputs import DATA
from benchmarks.measure import Row

_SETS = ("ORL.mat", "colon.mat", "GLIOMA.mat")
_PAPER = ("--grid", "paper")
_BUDGETS = [("ORL.mat", 30, ()), ("colon.mat", 60, _PAPER), ("PIE.mat", 90, _PAPER)]


def halving(tiny: bool) -> Iterator[Row]:
    if not tiny:  # The tests check this, and budgets on a clock of their own.
        yield from _halved(_SETS, "--methods", "dagda,sflfda,lowrank")


def halving_of_all(tiny: bool) -> Iterator[Row]:
    """ISPCA's and RSSDAIE's full grids take hours, unless the genes are few."""
    if not tiny:
        flags = "--outer", 3, "--preprocess", "top_variance:100,standardize"
        yield from _halved(["colon.mat"], "--methods", "rssdaie,ispca,dagda,sflfda,lowrank", *flags)


def _halved(names: Sequence[str], *flags: object) -> Iterator[Row]:
    ratios, gaps = [], []
    for name in names:
        (full, exact), (cut, found) = (
            _searched(name, *flags, *_PAPER, "--strategy", strategy)
            for strategy in ("full", "halving")
        )
        ratios.append(full.cpu / cut.cpu)
        gaps += [100 * (found[method] - exact[method]) for method in exact]
        detail = f"{cut.cpu:.0f} s against {full.cpu:.0f} s; "
        detail += ", ".join(f"{m} {found[m]:.1%} against {exact[m]:.1%}" for m in exact)
        yield Row(
            f"Halving on {name}", "CPU time, the full grid's over it", ratios[-1], 3, None, detail
        )
    yield Row("Halving", "mean points above the full grid", float(np.mean(gaps)), -1)


def budgets(tiny: bool) -> Iterator[Row]:
    for name, seconds, flags in [] if tiny else _BUDGETS:
        usage, scores = _searched(name, *flags, "--time-budget", seconds)
        work = f"A budget of {seconds} s for {name} {' '.join(flags)}".strip()
        yield Row(work, "wall time over it", usage.wall / seconds, 0.8, 1.2, ", ".join(scores))


def _searched(name: str, *flags: object) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        usage = command("search", DATA / name, *flags, "--out", out := Path(folder) / "run")
        methods = json.loads((out / "summary.json").read_text())["methods"]
    return usage, {method: own["score"] for method, own in methods.items()}
