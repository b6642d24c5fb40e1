"""The default search of pictures, and verification of people that training never saw.

If DIMRED_BASELINE names the Python of release 0.2, the default search is run with that too.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.commands import command, on_two_workers
from benchmarks.measure import Row
from benchmarks.searches import findings_of, on_workers
from dimred_dask.kernels.similarities import all_pairs, directions_from

_SHAPE = ("--image-shape", "32x32")
_THREE_EACH = (*_SHAPE, "--train-per-class", 3, "--repeats", 10)


def few_pictures(tiny: bool) -> Iterator[Row]:
    for name, gain in (("ORL", 4), ("Yale", 10)):
        yield from _beside_the_baseline(name, gain, inputs.DATA / f"{name}.mat", *_THREE_EACH)


def other_pictures(tiny: bool) -> Iterator[Row]:
    yield from _beside_the_baseline("digits", -0.5, "sample:digits")
    for name in ("COIL20", "PIE"):
        flags = (*_SHAPE, "--holdout", 0.5, "--inner", 1)
        yield from _beside_the_baseline(name, -0.5, inputs.DATA / f"{name}.mat", *flags)


def unseen(tiny: bool) -> Iterator[Row]:
    flags = (*_SHAPE, "--unseen-classes", "--holdout", 0.5, "--repeats", 3)
    summary, _ = _searched(sys.executable, inputs.DATA / "ORL.mat", *flags)
    for name, figures in summary["verification"]["by_method"].items():
        accepts = figures["tar_at_far"]["0.01"]["score"]
        detail = f"TAR at 1% {accepts:.1%}; rank 1 {figures['rank1']['score']:.1%}"
        yield Row(
            f"{name}, ORL's people halved", "EER, %", 100 * figures["eer"]["score"], detail=detail
        )


def crowd(tiny: bool) -> Iterator[Row]:
    pictures, names = inputs.people(3000, 10)
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "people.npy"), pictures)
        np.savetxt(labels := Path(folder, "people.txt"), names, "%d")
        search = "search", data, "--labels", labels, "--unseen-classes", "--out", f"{folder}/run"
        usage, spills = on_two_workers("2GiB", *search, "--methods", "lda,pca,none")
        summary = json.loads(Path(folder, "run", "summary.json").read_text())
    detail = f"{usage}; {spills} spills; EER {summary['estimate']['score']:.2%}"
    work = "Verification of 30,000 pictures of 3,000 people"
    yield Row(work, "a worker's memory, MiB", usage.peak_worker / 2**20, None, 2048, detail)


def coverage(tiny: bool) -> Iterator[Row]:
    """People differ in 20 of 60 features, and in how much their own samples vary."""
    for n_people, spread in ((15, 1.0), (40, 1.0), (40, 2.0)):
        covered = on_workers(partial(_covers, n_people, spread), range(2 if tiny else 100))
        work = f"EER of {n_people} people, with a spread of {spread}"
        yield Row(work, "coverage, %", 100 * np.mean(covered), 90)


def _covers(n_people: int, spread: float, seed: int) -> bool:
    rng = np.random.default_rng([seed, n_people])

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        people = np.arange(count).repeat(6)
        X = rng.normal(size=(len(people), 60)) * rng.lognormal(0, 0.3, (count, 1))[people]
        X[:, :20] += rng.normal(size=(count, 20))[people] / spread
        return X, people

    X, people = draw(n_people)
    sheet = pd.DataFrame({"label": [f"p{person}" for person in people]})
    found = findings_of(X, sheet, unseen_classes=True, methods="lda,none")
    fresh, others = draw(300)
    model = found.finalists.model
    reduced = model.transform(fresh, allow="shift,position")
    pairs = all_pairs(directions_from(model._extent.centre, reduced), others, by_person=False)
    interval = found.judged.overall.estimate.interval()
    return bool(interval.low <= pairs.roc.equal_error_rate() <= interval.high)


def _beside_the_baseline(name: str, least_gain: float, *arguments: object) -> Iterator[Row]:
    ours, seconds = _searched(sys.executable, *arguments)
    score = 100 * ours["estimate"]["score"]
    work = f"Default search of {name}"
    yield Row(work, "balanced accuracy, %", score, detail=f"{seconds:.0f} s of CPU")
    if baseline := os.environ.get("DIMRED_BASELINE"):
        theirs, their_seconds = _searched(baseline, *arguments)
        gain = score - 100 * theirs["estimate"]["score"]
        yield Row(work, "points above the baseline", gain, least_gain)
        yield Row(work, "CPU time over the baseline's", seconds / their_seconds, None, 3)


def _searched(python: str, *arguments: object) -> tuple[dict, float]:
    with tempfile.TemporaryDirectory() as folder:
        usage = command("search", *arguments, "--out", folder, python=python)
        return json.loads(Path(folder, "summary.json").read_text()), usage.cpu
