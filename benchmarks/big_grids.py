"""Halving beside the papers' full grids, and how closely a time budget is kept."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import command
from benchmarks.inputs import DATA
from benchmarks.measure import Row, cpu_ratio, measure
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.search.setup import set_up
from dimred_dask.data.memory import Given
from dimred_dask.engine.costs import batches_of, units_of
from dimred_dask.settings.study import Study

_SETS = ("ORL.mat", "colon.mat", "GLIOMA.mat")
_ALL_FIVE = "rssdaie,ispca,dagda,sflfda,lowrank"
_TASK_SECONDS, _SAMPLED_TASKS = 8, 6
_FEW_FOLDS = (
    'preprocess = ["standardize"]\nclassifiers = ["1nn"]\n[validation]\nholdout = 0.2\ninner = 1'
)
_PENALTIES, _POWERS = [1e-4, 1e-3, 1e-2, 0.1, 1.0], [1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4, 1e6]
_PARTS = {
    "rssdaie": (
        "Yale.mat",
        f"n_components = [20, 50, 80]\nlambda1 = {_PENALTIES}\nlambda2 = {_PENALTIES}\n"
        "max_subclasses = [2, 3, 4, 5]",
    ),
    "ispca": ("Yale.mat", f"first_alpha = {_POWERS}\nalpha = {_POWERS}\nbeta = {_POWERS}"),
}
_PAPER = ("--grid", "paper")
_BUDGETS = [("ORL.mat", 30, ()), ("colon.mat", 60, _PAPER), ("PIE.mat", 90, _PAPER)]


def halving(tiny: bool) -> Iterator[Row]:
    """The full grids take hours, so their time is extrapolated from a sample of their points."""
    for name in [] if tiny else _SETS:
        usage, scores = _searched(name, "--methods", _ALL_FIVE, *_PAPER, "--strategy", "halving")
        full = _seconds_in_full(name)
        detail = f"{usage.cpu:.0f} s against {full:.0f} s; "
        detail += ", ".join(f"{method} {score:.1%}" for method, score in scores.items())
        yield Row(
            f"Halving on {name}",
            "CPU time, the full grids' over it",
            full / usage.cpu,
            30,
            None,
            detail,
        )


def halving_in_score(tiny: bool) -> Iterator[Row]:
    """With so few features that the full grids can be run."""
    gaps = []
    flags = "--methods", _ALL_FIVE, *_PAPER, "--outer", 3, "--inner", 2
    for name in [] if tiny else _SETS:
        steps = "--preprocess", "top_variance:40,standardize"
        full, halved = (
            _searched(name, *flags, *steps, "--strategy", s)[1] for s in ("full", "halving")
        )
        gaps += [100 * (halved[method] - full[method]) for method in full]
        detail = ", ".join(f"{m} {halved[m]:.1%} against {full[m]:.1%}" for m in full)
        yield Row(
            f"Halving on {name}",
            "mean points above the full grids",
            np.mean(gaps[-5:]),
            detail=detail,
        )
    if gaps:
        error = f"standard error {np.std(gaps, ddof=1) / np.sqrt(len(gaps)):.1f}"
        yield Row("Halving", "mean points above the full grids", np.mean(gaps), -1, None, error)


def beside_the_baseline(tiny: bool) -> Iterator[Row]:
    """ISPCA's penalties, and RSSDAIE's at three widths, with DIMRED_BASELINE's Python and ours."""
    baseline = os.environ.get("DIMRED_BASELINE")
    for method, (name, grid) in _PARTS.items() if baseline and not tiny else ():
        usages, winners = [], []
        with tempfile.TemporaryDirectory() as folder:
            study = Path(folder) / "study.toml"
            study.write_text(f'data = "{DATA / name}"\n{_FEW_FOLDS}\n[methods.{method}]\n{grid}')
            for number, python in enumerate((baseline, sys.executable)):
                out = Path(folder) / str(number)
                usages.append(
                    command("search", "--study", study, "--out", out, "--workers", 2, python=python)
                )
                winners.append(json.loads((out / "summary.json").read_text())["best"]["params"])
        assert winners[0] == winners[1], winners
        yield cpu_ratio(f"The grid of {method} on {name}", "the baseline's", *usages, 2)


def _seconds_in_full(name: str) -> float:
    """Whole tasks are drawn, so that solves share what they would in the whole grid."""
    rng = np.random.default_rng(0)
    study = Study(data=str(DATA / name), methods=_ALL_FIVE, grid="paper")
    with tempfile.TemporaryDirectory() as folder, workplace(f"{folder}/run", "run") as place:
        data = place.read(Given(study.data), study)
        search = set_up(study, data, name, place, place.work, place.scratch)
    engine, folds = search.engine, search.splits.inner_folds
    total = 0.0
    for grid in search.plan.by_method.values():
        units = units_of(grid, engine.samples.size)
        tasks = list(batches_of(units, _TASK_SECONDS, np.inf))
        drawn = [unit for at in rng.permutation(len(tasks))[:_SAMPLED_TASKS] for unit in tasks[at]]
        candidates = [candidate for unit in drawn for candidate in unit.candidates]
        usage = measure(partial(list, engine.trial.run(engine.samples, folds[0], candidates)))
        total += usage.cpu * len(units) / len(drawn) * len(folds)
    return total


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
