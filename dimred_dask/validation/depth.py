"""Does a score rest on library size? Classes that differ in nothing else can score over 90%."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dimred_dask.steps.automatic import COUNTS, kind_of
from dimred_dask.steps.thinning import THIN
from dimred_dask.validation.probe import Probe

LEAST_FEATURES = 20  # The total of fewer is the signal of one or two.
_LEVEL = 0.05
_SOME_FALL, _CLEAR_FALL = 0.05, 0.1
_MANY_ZEROS = 0.05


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


def depth_effect(probe: Probe, steps: list[str], *, are_counts: bool) -> DepthEffect | None:
    """None if the values are no amounts, or the classes' totals are alike, or the score stands."""
    X, y = probe.samples.matrix.read(), probe.samples.y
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
    score, equalised = probe.score(steps), probe.score(equalising)
    if score - equalised < _SOME_FALL and probe.beats_chance(equalised):
        return None
    is_lost = probe.beats_chance(score) and not probe.beats_chance(equalised)
    is_clear = score - equalised > (_SOME_FALL if is_lost else _CLEAR_FALL)
    return DepthEffect(score, equalised, equalising, depth if thins else None, is_clear)


def tenth_percentile(totals: np.ndarray, codes: np.ndarray) -> int:
    """That of the shallowest class, so that nearly all of its samples reach it too."""
    deep = totals > 0
    return max(1, int(pd.Series(totals[deep]).groupby(codes[deep]).quantile(0.1).min()))


def _differ(totals: np.ndarray, y: np.ndarray) -> bool:
    """Kruskal and Wallis's test. Totals that were made equal differ only by rounding."""
    if np.ptp(totals) <= 0.02 * totals.mean():
        return False
    ranks = pd.Series(totals).rank()
    by_class = ranks.groupby(y)
    between = (by_class.size() * (by_class.mean() - ranks.mean()) ** 2).sum()
    return bool(chdtrc(by_class.ngroups - 1, between / ranks.var()) < _LEVEL)
