"""Does the 95% interval cover the saved model's score on fresh data?

Each data set has 60 samples in two equal classes and 200 features, of which 10 are shifted between
the classes by 0, 0.6 or 1.2 standard deviations. Each search tries 18 settings of four methods.
"""

import tempfile
from functools import partial

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from benchmarks.measure import Row
from dimred_dask import Study
from dimred_dask.blocks.cluster import connect
from dimred_dask.study.job import Search
from dimred_dask.study.uncertainty import Judge

_SHIFTS = {"no": 0.0, "weak": 0.6, "strong": 1.2}
_METHODS = {
    "lda": {"reg": [0.1, 10.0]},
    "pca": {"n_components": [2, 5, 20]},
    "fisher+lda": {"n_features_to_select": [5, 20, 50]},
    "none": {},
}


def run(tiny: bool) -> list[Row]:
    rows = []
    with connect(workers=2) as client:
        for number, (signal, shift) in enumerate(_SHIFTS.items()):
            seeds = [(number, draw) for draw in range(2 if tiny else 200)]
            score, low, high, truth = np.transpose(
                client.gather(client.map(partial(_trial, shift), seeds))
            )
            work, gaps = f"Interval with {signal} signal", 100 * (score - truth)
            error = gaps.std(ddof=1) / np.sqrt(len(gaps))
            detail = f"true score {truth.mean():.1%}; standard error {error:.2f}"
            rows += [
                Row(work, "coverage", np.mean((low <= truth) & (truth <= high)), 0.9),
                Row(work, "mean width", np.mean(high - low), None, 0.35),
                Row(work, "optimism, points", gaps.mean(), None, 2 * error, detail),
            ]
    return rows


def _draw(n_samples: int, shift: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X, y = rng.standard_normal((n_samples, 200)), np.arange(n_samples) % 2
    X[:, :10] += shift * y[:, None]
    return X, y.astype(str)


def _trial(shift: float, seed: tuple[int, int]) -> tuple[float, ...]:
    """A search's estimate and interval, and its model's true score. No report is drawn."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        X, y = _draw(60, shift, rng)
        np.savez(f"{folder}/data.npz", X=X, y=y)
        study = Study(data=f"{folder}/data.npz", out=f"{folder}/run", methods=_METHODS)
        with Search.holding(study) as run:
            run.read()
            run.plan_work()
            run.score_grid()
            run.judge_choices()
            run.fit_finalists()
        found = Judge(run.engine.samples, study.scoring, run.overall).interval(run.overall)
    X, y = _draw(4000, shift, rng)
    return (
        found.score,
        found.low,
        found.high,
        balanced_accuracy_score(y, run.models[run.best.name].predict(X)),
    )
