"""Does the 95% interval cover the saved model's score on fresh data?

Each data set has 60 samples in two equal classes and 200 features, of which 10 are shifted between
the classes by 0, 0.6 or 1.2 standard deviations. Grouped sets have 20 subjects of three samples,
and half of a sample's noise is its subject's. Each search tries nine reductions of four methods.
"""

import tempfile
from functools import partial

import numpy as np

from benchmarks.measure import Row
from dimred_dask import Study
from dimred_dask.blocks.cluster import connect
from dimred_dask.data.memory import Given
from dimred_dask.jobs.searching import Search
from dimred_dask.steps.clustering import kmeans
from dimred_dask.steps.protocol import Predictions
from dimred_dask.validation.intervals import interval
from dimred_dask.validation.metrics import METRICS

_SHIFTS = {"no": 0.0, "weak": 0.6, "strong": 1.2}
_METHODS = {
    "lda": {"reg": [0.1, 10.0]},
    "pca": {"n_components": [2, 5, 20]},
    "fisher+lda": {"n_features_to_select": [5, 20, 50]},
    "none": {},
}
# The score, and the samples of each subject.
_DESIGNS = {
    "balanced accuracy": ("balanced_accuracy", 1),
    "balanced accuracy, grouped": ("balanced_accuracy", 3),
    "ROC AUC": ("roc_auc", 1),
    "k-means accuracy": ("kmeans_accuracy", 1),
    "k-means NMI": ("kmeans_nmi", 1),
}


def run(tiny: bool) -> list[Row]:
    return rows_for(
        ["balanced accuracy", "balanced accuracy, grouped", "ROC AUC"], 1 if tiny else 200
    )


def rows_for(designs: list[str], n_draws: int) -> list[Row]:
    rows = []
    with connect(workers=2) as client:
        for design in designs:
            for number, (signal, shift) in enumerate(_SHIFTS.items()):
                seeds = [(number, draw) for draw in range(n_draws)]
                trials = client.map(partial(_trial, *_DESIGNS[design], shift), seeds)
                score, low, high, truth = np.transpose(client.gather(trials))
                gaps = 100 * (score - truth)
                detail = (
                    f"true score {truth.mean():.1%}; mean width {np.mean(high - low):.2f}; "
                    f"optimism {gaps.mean():+.1f} ± {gaps.std() / np.sqrt(len(gaps)):.1f} points"
                )
                covered = np.mean((low <= truth) & (truth <= high))
                work = f"Interval of {design}, {signal} signal"
                rows.append(Row(work, "coverage", covered, 0.9, None, detail))
    return rows


def _draw(n_samples: int, size: int, shift: float, rng: np.random.Generator) -> Given:
    X, subjects = rng.standard_normal((n_samples, 200)), np.arange(n_samples) // size
    if size > 1:
        X = (X + rng.standard_normal((n_samples, 200))[subjects]) / np.sqrt(2)
    X[:, :10] += shift * (subjects % 2)[:, None]
    return Given(X, subjects % 2, subjects if size > 1 else None)


def _trial(scoring: str, size: int, shift: float, seed: tuple[int, int]) -> tuple[float, ...]:
    """A search's estimate and interval, and its model's true score. No report is drawn."""
    rng, metric = np.random.default_rng(seed), METRICS[scoring]
    with tempfile.TemporaryDirectory() as folder:
        study = Study(data="-", out=folder, methods=_METHODS, scoring=scoring)
        with Search.holding(study, _draw(60, size, shift, rng)) as run:
            run.read()
            run.plan_work()
            run.score_grid()
            run.judge_choices()
            run.fit_finalists()
    estimate, model = interval(run.overall), run.models[run.best.name]
    fresh = _draw(4000, size, shift, rng)
    if metric.clusters:
        predictions = Predictions(kmeans(model.transform(fresh.data), 2, 0, 10))
    else:
        shares = model.predict_proba(fresh.data) if metric.needs_probabilities else None
        predictions = Predictions(model.predict(fresh.data).astype(int), shares)
    return estimate.score, estimate.low, estimate.high, metric(fresh.labels, predictions)
