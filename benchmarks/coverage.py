"""Does the 95% interval cover the saved model's score on fresh data?

Each data set has 60 samples in two equal classes and 200 features, of which 10 are shifted between
the classes by 0, 0.6 or 1.2 standard deviations. Grouped sets have 20 subjects of three samples,
and half of a sample's noise is its subject's. Each search tries nine reductions of four methods.
"""

import tempfile
import time
from dataclasses import astuple, replace
from functools import partial

import numpy as np

from benchmarks.measure import Row
from dimred_dask import Study
from dimred_dask.blocks.cluster import connect
from dimred_dask.commands.base import directly
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.search.run import find
from dimred_dask.commands.search.setup import set_up
from dimred_dask.data.memory import Given
from dimred_dask.steps.predictors.clustering import kmeans
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.validation.by_class import nested_by_class

_SENSITIVITY = "sensitivity"  # of the second class, in a search for balanced accuracy
_ANY = "shift,position"  # The truth is the score on every fresh sample.
_SHIFTS = {"no": 0.0, "weak": 0.6, "strong": 1.2}
_METHODS = {
    "lda": {"reg": [0.1, 10.0]},
    "pca": {"n_components": [2, 5, 20]},
    "fisher+lda": {"n_features_to_select": [5, 20, 50]},
    "none": {},
}
_FEW_METHODS = {"ridge": {}, "fisher+lda": {"n_features_to_select": [10, 50]}}
_JACKKNIFED = ["mcc", "f1", "average_precision", "brier", "log_loss", "jaccard_macro"]
_UNEVEN = {  # the number of samples, the classes' shares, and the shift
    "20% of 80, no signal": (80, [0.8, 0.2], 0.0),
    "20% of 80, weak": (80, [0.8, 0.2], 0.9),
    "20% of 80, strong": (80, [0.8, 0.2], 2.0),
    "three classes of 60, weak": (60, [0.5, 0.3, 0.2], 1.2),
}


def run(tiny: bool) -> list[Row]:
    return _rows(["balanced_accuracy", _SENSITIVITY, "roc_auc"], 1, 1 if tiny else 200)


def grouped(tiny: bool) -> list[Row]:
    return _rows(["balanced_accuracy"], 3, 1 if tiny else 200)


def of_clusters(tiny: bool) -> list[Row]:
    """The truth is k-means on the fresh samples."""
    return _rows(["kmeans_accuracy", "kmeans_nmi"], 1, 1 if tiny else 100)


def of_the_jackknife(tiny: bool) -> list[Row]:
    """The scores whose interval is a jackknife, on designs that played no part in shaping it."""
    rows = []
    with connect(workers=2) as client:
        for number, (design, (n_samples, shares, shift)) in enumerate(_UNEVEN.items()):
            seeds = [(26, number, draw) for draw in range(1 if tiny else 100)]
            trial = partial(_trial_of_uneven_classes, n_samples, shares, shift)
            trials = np.transpose(client.gather(client.map(trial, seeds)), (1, 2, 0))
            for scoring, figures in zip(_JACKKNIFED, trials, strict=True):
                rows.append(_row(f"Interval of {scoring}, {design}", *figures))
    return rows


def _trial_of_uneven_classes(
    n_samples: int, shares: list[float], shift: float, seed: tuple[int, ...]
) -> list[tuple]:
    """200 features with heavy tails, correlated in tens. Each class but the first shifts ten."""

    def draw(count: int) -> Given:
        y = np.repeat(np.arange(len(shares)), np.round(count * np.array(shares)).astype(int))
        X = rng.standard_t(5, (len(y), 200)) + 0.5 * rng.standard_normal((len(y), 20)).repeat(10, 1)
        for code in range(1, len(shares)):
            X[y == code, code::20] += shift
        return Given(X, y)

    rng = np.random.default_rng(seed)
    data = draw(n_samples)
    fresh = draw(4000)
    with tempfile.TemporaryDirectory() as out:
        studies = [Study(data="-", out=out, methods=_FEW_METHODS, scoring=s) for s in _JACKKNIFED]
        return [_judged(study, data, fresh)[study.scoring] for study in studies]


def within_donors(tiny: bool) -> list[Row]:
    """Each donor has 30 samples of both classes, and its own shift and strength of signal."""
    rows = []
    with connect(workers=2) as client:
        for n_donors in (3, 8):
            for number, (signal, shift) in enumerate(_SHIFTS.items()):
                seeds = [(n_donors, number, draw) for draw in range(1 if tiny else 100)]
                trials = client.gather(
                    client.map(partial(_trial_of_donors, n_donors, shift), seeds)
                )
                rows.append(
                    _row(
                        f"Interval within {n_donors} donors, {signal} signal", *np.transpose(trials)
                    )
                )
    return rows


def _trial_of_donors(n_donors: int, shift: float, seed: tuple[int, ...]) -> tuple:
    def draw(count: int) -> Given:
        who, y = np.arange(30 * count) // 30, np.arange(30 * count) % 2
        X = rng.standard_normal((len(y), 200)) + 0.5 * rng.standard_normal((count, 200))[who]
        X[:, :10] += (shift * rng.uniform(0.5, 1.5, count)[who] * y)[:, None]
        return Given(X, y, who)

    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as out:
        study = Study(data="-", out=out, methods=_METHODS)
        return _judged(study, draw(n_donors), draw(150))[study.scoring]


def _rows(scorings: list[str], group_size: int, n_draws: int) -> list[Row]:
    rows = []
    with connect(workers=2) as client:
        for number, (signal, shift) in enumerate(_SHIFTS.items()):
            seeds = [(number, draw) for draw in range(n_draws)]
            trials = client.gather(client.map(partial(_trial, scorings, group_size, shift), seeds))
            for scoring, figures in zip(scorings, np.transpose(trials, (1, 2, 0)), strict=True):
                design = f"{scoring}, grouped" if group_size > 1 else scoring
                rows.append(_row(f"Interval of {design}, {signal} signal", *figures))
    return rows


def _row(work: str, score: np.ndarray, low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> Row:
    gaps = 100 * (score - truth)
    detail = (
        f"true score {truth.mean():.3f}; mean width {np.mean(high - low):.2f}; "
        f"optimism {gaps.mean():+.1f} ± {gaps.std() / np.sqrt(len(gaps)):.1f} points"
    )
    return Row(work, "coverage", np.mean((low <= truth) & (truth <= high)), 0.9, None, detail)


def _draw(n_samples: int, size: int, shift: float, rng: np.random.Generator) -> Given:
    X, subjects = rng.standard_normal((n_samples, 200)), np.arange(n_samples) // size
    if size > 1:
        X = (X + rng.standard_normal((n_samples, 200))[subjects]) / np.sqrt(2)
    X[:, :10] += shift * (subjects % 2)[:, None]
    return Given(X, subjects % 2, subjects if size > 1 else None)


def _trial(scorings: list[str], size: int, shift: float, seed: tuple[int, int]) -> list[tuple]:
    """One data set under each score. They share a folder, and so their fits."""
    rng = np.random.default_rng(seed)
    data, fresh = _draw(60, size, shift, rng), _draw(4000, size, shift, rng)
    with tempfile.TemporaryDirectory() as out:
        figures: dict[str, tuple] = {}
        for name in (name for name in scorings if name != _SENSITIVITY):
            figures = (
                _judged(Study(data="-", out=out, methods=_METHODS, scoring=name), data, fresh)
                | figures
            )
        return [figures[name] for name in scorings]


def _judged(study: Study, data: Given, fresh: Given) -> dict[str, tuple]:
    """A search's estimate and interval, and its model's true score. No report is drawn."""
    with workplace(study.out, "run") as place:
        search = set_up(study, place.read(data, study), data.name, place, place.work, place.scratch)
        found = find(search, time.monotonic(), directly, place.folder.path)
    metric = search.strategy.metric
    model = found.finalists.model
    if metric.clusters:
        Z = model.transform(fresh.data, allow=_ANY)
        prediction = ClassPrediction(kmeans(Z, len(model.classes), 0, 10))
    else:
        shares = model.predict_proba(fresh.data, allow=_ANY) if metric.needs_probabilities else None
        prediction = ClassPrediction(model.predict(fresh.data, allow=_ANY).astype(int), shares)
    truth = replace(search.engine.samples.classes, codes=fresh.labels)
    estimate = found.judged.overall.estimate.interval()
    figures = {study.scoring: (*astuple(estimate), metric(truth, prediction))}
    if not metric.clusters:
        sensitivity = nested_by_class(found.judged.overall)["1"][_SENSITIVITY]
        figures[_SENSITIVITY] = *sensitivity.values(), prediction.labels[fresh.labels == 1].mean()
    return figures
