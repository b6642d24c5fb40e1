"""Do methods differ over several data sets? Ranks, and the tests of Demšar (2006)."""

import math
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

LEVEL = 0.05


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Of a table of methods by data set. The best has rank 1, and ties share their ranks."""
    return scores.round(12).rank(ascending=False).mean(axis=1).sort_values(kind="stable")


def pairs_of(methods: Iterable[str], against: str | None) -> list[tuple[str, str]]:
    if against is None:
        return list(combinations(methods, 2))
    return [(against, other) for other in methods if other != against]


def tests(scores: pd.DataFrame, against: str | None) -> list[dict[str, Any]]:
    """Friedman's test of all methods, and Wilcoxon's of each pair, the better by rank first.

    Or of just the pairs with the method `against`, which then comes first.
    """
    from scipy import stats

    if min(scores.shape) < 2:
        return []
    scores = scores.round(12).loc[mean_ranks(scores).index]
    rows = []
    for first, second in pairs_of(scores.index, against):
        gaps = (scores.loc[first] - scores.loc[second]).round(12)
        statistic, p = stats.wilcoxon(gaps) if gaps.any() else (0, 1)
        counts = {"wins": int((gaps > 0).sum()), "losses": int((gaps < 0).sum())}
        rows.append(_row("wilcoxon", statistic, p, first, second, gaps.mean()) | counts)
    for row, p in zip(rows, holm(np.array([row["p_value"] for row in rows])), strict=True):
        row["p_holm"] = float(p)
    if len(scores) > 2:
        differ = (scores.nunique() > 1).any()
        rows.insert(
            0,
            _row("friedman", *(stats.friedmanchisquare(*scores.to_numpy()) if differ else (0, 1))),
        )
    return [row | {"n_sets": scores.shape[1]} for row in rows]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def sets_needed(n_pairs: int) -> int:
    """The fewest on which a pair can pass. One that wins on all of n has p = 2 / 2**n."""
    return math.floor(math.log2(2 * max(n_pairs, 1) / LEVEL)) + 1


def _row(
    test: str,
    statistic: float,
    p: float,
    method: str | None = None,
    other: str | None = None,
    gap: float | None = None,
) -> dict[str, Any]:
    figures = {"statistic": float(statistic), "p_value": float(p), "p_holm": None}
    return {"test": test, "method": method, "other": other, **figures, "mean_difference": gap}
