"""Does a score rest on library size? Classes that differ in nothing else can score over 90%."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.names import names_matching
from dimred_dask.data.samples.headings import CLINICAL_FEATURE
from dimred_dask.steps.preprocessing.automatic import COUNTS, MANY_FEATURES, kind_of
from dimred_dask.steps.preprocessing.thinning import THIN, tenth_percentile
from dimred_dask.steps.preprocessing.value_checks import LOGS_BELOW
from dimred_dask.validation.leakage.quick_model import QuickModel

LEAST_FEATURES = 20  # The total of fewer is the signal of one or two.
_LEVEL = 0.05
_SOME_FALL = 0.05
_CLEAR_FALL = 0.1
_MANY_ZEROS = 0.05
_MOST_FOREIGN = 10
_SMALL_COUNT = 10
_NEARLY_WHOLE = 0.1


@dataclass(frozen=True)
class DepthEffect:
    """What a quick model scores as the samples are, and once their totals are equal."""

    score: float
    equalised: float
    steps: list[str]  # that make them equal
    depth: int | None  # to which those thin, if they do
    is_clear: bool  # whether the score plainly rests on depth, or only may

    @property
    def wording(self) -> str:
        return (
            "The classes differ in their samples' totals (library size, or sequencing depth). A "
            f"quick model scores {self.score:.0%}, and {self.equalised:.0%} at equal totals."
        )


def depth_effect(
    quick_model: QuickModel, steps: list[str], *, are_counts: bool
) -> DepthEffect | None:
    """None if the values are no amounts, or the classes' totals are alike, or the score stands."""
    X = quick_model.samples.matrix.read()
    y = quick_model.samples.y
    values = X[np.isfinite(X)]
    if any(step.startswith(THIN) for step in steps) or not len(values) or values.min() < 0:
        return None
    kind = COUNTS if are_counts else kind_of(values)
    # Genotypes, ratings and pixels are whole too.
    could_be_reads = values.max() > 255 and np.array_equal(values, np.round(values))
    totals = np.where(np.isnan(X), np.nan_to_num(pd.DataFrame(X).mean()), X).sum(axis=1)
    if not (kind or could_be_reads) or not _differ(totals, y):
        return None
    depth = tenth_percentile(totals, y)
    is_sparse = np.mean(values == 0) > _MANY_ZEROS and depth > X.shape[1] / 10
    thins = kind == COUNTS or is_sparse
    equalising = ["impute"] if len(values) < X.size else []
    equalising += [f"{THIN}:{depth}", "drop_rare"] if thins else []
    equalising += ["log_cpm", "standardize"]
    score = quick_model.score(steps)
    equalised = quick_model.score(equalising)
    if score - equalised < _SOME_FALL and quick_model.beats_chance(equalised):
        return None
    is_lost = quick_model.beats_chance(score) and not quick_model.beats_chance(equalised)
    is_clear = score - equalised > (_SOME_FALL if is_lost else _CLEAR_FALL)
    return DepthEffect(score, equalised, equalising, depth if thins else None, is_clear)


def hidden_depth_effect(quick_model: QuickModel, steps: list[str]) -> DepthEffect | None:
    """The same for counts that were normalised or logged already, if most of the score is lost.

    Such values cannot be thinned, and cell types do differ in depth, so a small fall is let pass.
    """
    counts = _counts_behind(quick_model.samples.matrix.read())
    if counts is None or not _differ(totals := counts.sum(axis=1), quick_model.samples.y):
        return None
    depth = tenth_percentile(totals, quick_model.samples.y)
    equalising = [f"{THIN}:{depth}", "drop_rare", "log_cpm", "standardize"]
    of_counts = replace(
        quick_model, samples=quick_model.samples.with_matrix(Matrix.holding(counts))
    )
    score = quick_model.score(steps)
    equalised = of_counts.score(equalising)
    fall = score - equalised
    if not quick_model.beats_chance(score) or fall < max(
        _CLEAR_FALL, (score - quick_model.chance) / 2
    ):
        return None
    return DepthEffect(score, equalised, equalising, depth, is_clear=True)


def features_among_counts(quick_model: QuickModel, names: np.ndarray) -> list[str]:
    """The few features of a table of counts that are none, if the classes differ in depth.

    Divided by the library size, a patient's age would be a measure of it.
    """
    X = np.nan_to_num(quick_model.samples.matrix.read())
    is_foreign = ((X < 0) | (X % 1 > 0)).any(axis=0) | names_matching(names, CLINICAL_FEATURE)
    if not 0 < is_foreign.sum() <= _MOST_FOREIGN or len(names) < MANY_FEATURES:
        return []
    counts = X[:, ~is_foreign]
    if kind_of(counts.ravel()) != COUNTS or not _differ(counts.sum(axis=1), quick_model.samples.y):
        return []
    return names[is_foreign].tolist()


def _counts_behind(X: np.ndarray) -> np.ndarray | None:
    """Undo any log of 1 + x, and any scaling, by which a row's least value was one read."""
    if not np.isfinite(X).all() or X.shape[1] < MANY_FEATURES:
        return None
    bases = (np.e, 2.0, 10.0) if X.max() < LOGS_BELOW else ()
    for base in (None, *bases):
        amounts = X if base is None else base**X - 1
        least = np.where(amounts > 0, amounts, np.inf).min(axis=1, keepdims=True)
        for counts in (amounts, amounts / least):
            small = counts[(counts > 0) & (counts < _SMALL_COUNT) & (counts != 1)]
            is_whole = len(small) and np.mean(abs(small - small.round()) < _NEARLY_WHOLE) > 0.9
            if is_whole and small.max() > 1.5 and kind_of(counts.round().ravel()) == COUNTS:
                return counts.round()
    return None


def _differ(totals: np.ndarray, y: np.ndarray) -> bool:
    """Kruskal and Wallis's test. Totals that were made equal differ only by rounding."""
    if np.ptp(totals) <= 0.02 * totals.mean():
        return False
    ranks = pd.Series(totals).rank()
    by_class = ranks.groupby(y)
    between = (by_class.size() * (by_class.mean() - ranks.mean()) ** 2).sum()
    return bool(chdtrc(by_class.ngroups - 1, between / ranks.var()) < _LEVEL)
