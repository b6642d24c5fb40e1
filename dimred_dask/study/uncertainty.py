"""How sure a nested score is.

Folds share training rows, so their scores vary together, and the model that is saved is one more
draw. Intervals that treat the n predictions as independent cover too seldom. We count each
independent unit as half of one; benchmarks/coverage.py measures what that gives.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from dimred_dask.study.samples import Samples
from dimred_dask.study.scoring import METRICS
from dimred_dask.study.selection import Choice

_Z = stats.norm.ppf(0.975)
_INFLATION = 2
_JACKKNIFE_PARTS = 20


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    score: float
    low: float
    high: float


class Judge:
    """Turns the choices made on the outer folds into scores with intervals."""

    def __init__(self, samples: Samples, scoring: str, choices: list[Choice]) -> None:
        self.y, self.scoring = samples.y, scoring
        self.tests = [choice.fold.test for choice in choices]
        self.repeats = np.array([choice.fold.repeat for choice in choices])
        self.units = np.arange(len(self.y)) if samples.groups is None else samples.groups
        # Repeats test the same samples again, so they add none. Of hold-outs, one counts.
        self.tested = np.concatenate(
            [t for t, r in zip(self.tests, self.repeats, strict=True) if r == 0]
        )

    def interval(self, choices: list[Choice]) -> Interval:
        """Wilson's interval on half the effective number of samples or groups."""
        score, n = self.score(choices), self._effective_count() / _INFLATION
        centre = score + _Z**2 / (2 * n)
        half = _Z * np.sqrt(score * (1 - score) / n + _Z**2 / (4 * n**2))
        low, high = (float((centre + sign * half) / (1 + _Z**2 / n)) for sign in (-1, 1))
        return Interval(score, min(max(low, 0.0), score), max(min(high, 1.0), score))

    def difference(self, choices: list[Choice], baseline: list[Choice]) -> Interval:
        """The paired difference, by a jackknife over parts that keep groups whole."""
        n_units = int(self.units.max()) + 1
        parts = np.empty(n_units, dtype=int)
        seen = np.zeros(n_units, dtype=bool)
        seen[self.units[np.concatenate(self.tests)]] = True
        count = min(_JACKKNIFE_PARTS, int(seen.sum()))
        parts[seen] = np.random.default_rng(0).permutation(int(seen.sum())) % count
        masks = (parts[self.units] != part for part in range(count))
        gaps = [self.score(choices, keep) - self.score(baseline, keep) for keep in masks]
        half = stats.t.ppf(0.975, count - 1) * np.sqrt(_INFLATION * (count - 1) * np.var(gaps))
        gap = self.score(choices) - self.score(baseline)
        return Interval(gap, float(max(gap - half, -1)), float(min(gap + half, 1)))

    def score(self, choices: list[Choice], keep: np.ndarray | None = None) -> float:
        """Accuracies pool a repeat's predictions; other scores do not compare across folds."""
        pooled = self.scoring in ("accuracy", "balanced_accuracy")
        batches = self.repeats if pooled else np.arange(len(choices))
        scores = []
        for batch in np.unique(batches):
            members = np.flatnonzero(batches == batch)
            rows = np.concatenate([self.tests[i] for i in members])
            predicted = np.concatenate([choices[i].outcome.arrays["predicted"] for i in members])
            probabilities = (
                None if pooled else choices[members[0]].outcome.arrays.get("probabilities")
            )
            kept = np.ones(len(rows), dtype=bool) if keep is None else keep[rows]
            if kept.any():
                probabilities = None if probabilities is None else probabilities[kept]
                scores.append(
                    METRICS[self.scoring](self.y[rows][kept], predicted[kept], probabilities)
                )
        return float(np.mean(scores))

    def _effective_count(self) -> float:
        """Kish's count: the inverse sum of each unit's squared weight in the score."""
        labels = self.y[self.tested]
        by_class = self.scoring in ("balanced_accuracy", "roc_auc")
        weights = 1 / np.bincount(labels)[labels] if by_class else np.ones(len(labels))
        shares = np.bincount(self.units[self.tested], weights) / weights.sum()
        return float(1 / (shares**2).sum())


def indistinguishable(scores: np.ndarray, best: np.ndarray, test_to_train: float) -> np.ndarray:
    """Which rows of a (recipes, folds) table are not clearly below `best`.

    This is the corrected resampled t test of Nadeau and Bengio (2003), one-sided at 5%.
    """
    gaps, n_folds = best - scores, len(best)
    error = gaps.std(axis=1, ddof=1) * np.sqrt(1 / n_folds + test_to_train)
    return gaps.mean(axis=1) <= stats.t.ppf(0.95, n_folds - 1) * error + 1e-12
