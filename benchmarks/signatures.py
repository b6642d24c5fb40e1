"""Thresholds, lists with error control, and panels."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product

import anndata
import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.special import expit

from benchmarks.inputs import DATA
from benchmarks.measure import Row
from benchmarks.searches import findings_of, on_workers
from dimred_dask import evaluate, search
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.decoys import stable_features

_ANY = "shift,position"
_N_TRUE = 20


def thresholds(tiny: bool) -> Iterator[Row]:
    """Each study has 300 features that are correlated in tens, and a third of it are cases."""
    for count, shift in ((90, 0.6), (90, 1.2), (240, 0.6)):
        found = on_workers(partial(_sensitivities, count, shift), range(2 if tiny else 100))
        low, high, fresh = 100 * np.array(found).T
        work = f"--sensitivity 0.9, {count} samples, a shift of {shift}"
        detail = f"standard deviation {fresh.std():.1f}"
        yield Row(work, "sensitivity on fresh samples, %", fresh.mean(), 87, 93, detail)
        yield Row(
            work, "coverage, %", 100 * np.mean((low <= fresh) & (fresh <= high)), 90, None, ""
        )


def decoys(tiny: bool) -> Iterator[Row]:
    """Of 1,000 features, correlated in tens, 20 differ by class, cause it, or do nothing."""
    cells = [*product(("differ", "cause"), (0.5, 0.8), (100, 300)), ("none", 0.5, 100)]
    for truth, correlation, count in cells:
        found = on_workers(partial(_listed, truth, correlation, count), range(2 if tiny else 20))
        false, power, their_false, their_power = np.mean(found, axis=0)
        work = f"--fdr 0.1, {count} samples, correlation {correlation}, true features {truth}"
        detail = (
            f"power {power:.0%}; Benjamini-Hochberg has {their_false:.2f} and {their_power:.0%}"
        )
        yield Row(work, "mean false discovery proportion", false, None, 0.15, detail)


def panels(tiny: bool) -> Iterator[Row]:
    """The default search on one donor of kang.h5ad, and its model on the other."""
    cells = anndata.read_h5ad(DATA / "cohorts" / "kang.h5ad")
    for donor in cells.obs["donor"].unique():
        train = cells[cells.obs["donor"] == donor].copy()
        test = cells[cells.obs["donor"] != donor].copy()
        with tempfile.TemporaryDirectory() as out:
            full = search(train, label_column="cell_type", out=f"{out}/full")
            small = search(train, label_column="cell_type", panel_size=50, out=f"{out}/small")
            measured = test[:, small.panel["feature"].tolist()].copy()
            shallow = measured.copy()
            counts = sparse.csr_array(measured.X).toarray().astype(int)
            shallow.X = np.random.default_rng(0).binomial(counts, 0.3)
            on_all, on_panel, at_low_depth = (
                100 * evaluate(run, data, out=f"{out}/check")["estimate"]["score"]
                for run, data in ((full, test), (small, measured), (small, shallow))
            )
        detail = f"{on_panel:.1f} against {on_all:.1f}; {at_low_depth:.1f} at 30% of the depth"
        work = f"50 genes from donor {donor}"
        yield Row(work, "points below the full model", on_all - on_panel, None, 3, detail)


def _correlated(rng: np.random.Generator, shape: tuple[int, int], correlation: float) -> np.ndarray:
    shared = rng.normal(size=(shape[0], shape[1] // 10)).repeat(10, axis=1)
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shape)


def _sensitivities(count: int, shift: float, seed: int) -> tuple[float, float, float]:
    rng = np.random.default_rng([seed, count, round(10 * shift)])

    def draw(is_case: np.ndarray) -> np.ndarray:
        X = _correlated(rng, (len(is_case), 300), 0.4)
        X[is_case, :60:4] += shift
        return X

    is_case = np.arange(count) % 3 == 0
    sheet = pd.DataFrame({"label": np.where(is_case, "case", "control")})
    found = findings_of(draw(is_case), sheet, sensitivity=0.9, methods="ridge,fisher+lda")
    reported = found.judged.by_class["case"]["sensitivity"]
    fresh_cases = np.arange(4000) % 2 == 0
    predicted = found.finalists.model.predict(draw(fresh_cases), allow=_ANY)
    return reported["low"], reported["high"], np.mean(predicted[fresh_cases] == "case")


def _listed(truth: str, correlation: float, count: int, seed: int) -> list[float]:
    rng = np.random.default_rng([seed, count, round(10 * correlation)])
    X = _correlated(rng, (count, 1000), correlation)
    true = rng.choice(1000, 0 if truth == "none" else _N_TRUE, replace=False)
    is_case = np.arange(count) % 2 == 0
    if truth == "cause":
        is_case = rng.random(count) < expit(X[:, true].sum(axis=1))
    else:
        X[np.ix_(is_case, true)] += 0.8
    samples = Samples(Matrix.holding(X), Classes(is_case.astype(int), ("control", "case")))
    ours = stable_features(samples, np.arange(count), [], seed)
    theirs = stats.false_discovery_control(stats.ttest_ind(X[is_case], X[~is_case]).pvalue)
    figures = []
    for listed in (ours.columns[ours.q_values <= 0.1], np.flatnonzero(theirs <= 0.1)):
        n_right = np.isin(listed, true).sum()
        figures += [(len(listed) - n_right) / max(1, len(listed)), n_right / _N_TRUE]
    return figures
