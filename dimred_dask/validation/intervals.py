"""How sure a nested score is.

Folds share training rows, so their scores vary together, and the model that is saved is one more
draw. Intervals that treat the n predictions as independent cover too seldom. We count each
independent unit as half of one, or less. benchmarks/coverage.py measures what that gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from dimred_dask.metrics.metric import METRICS, Metric
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.held_out import HeldOut

_Z = float(ndtri(0.975))
INFLATION = 2
# For an AUC, and for the figures of one class, which also move with each fit's boundary.
WIDE_INFLATION = 3
_JACKKNIFE_PARTS = 20
_MANY = 10_000
_MOSTLY_MIXED = 0.9  # of the samples, in groups that hold several classes


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    score: float
    low: float
    high: float


def interval(held: HeldOut) -> Interval:
    """Wilson's interval on a part of the effective number of samples or groups."""
    worth = worth_of_a_group(held)
    count = effective_count(held.samples, held.first_tested, held.metric.by_class, worth)
    inflation = WIDE_INFLATION if held.metric.needs_probabilities else INFLATION
    plain = wilson(held.score(), count / (inflation * held.metric.variability))
    if held.metric is METRICS["balanced_accuracy"]:
        return _of_classes(plain.score, count / inflation, held.samples.y[held.first_tested])
    if not held.metric.clusters:
        return plain
    # Clusters of a few samples match their classes by luck, and those of many would not.
    luck = held.chance() - held.metric.chance(np.resize(held.samples.y[held.first_tested], _MANY))
    return replace(plain, low=max(plain.low - max(luck, 0.0), 0.0))


def fixed_interval(score: float, metric: Metric, samples: Samples, rows: np.ndarray) -> Interval:
    """For a model that learnt from none of these rows, so that each unit counts in full."""
    count = effective_count(samples, rows, metric.by_class) / metric.variability
    if metric is not METRICS["balanced_accuracy"]:
        return wilson(score, count)
    return _of_classes(score, count, samples.y[rows])


def worth_of_a_group(held: HeldOut) -> float:
    """How many times more the groups tell than as many single samples would.

    A group of one class counts as one sample. But a donor whose cells are of every type is a whole
    test, so the count follows from how the donors' scores vary (Korn and Graubard, 1998).
    """
    samples, rows = held.samples, held.first_tested
    if samples.groups is None or held.metric.clusters:
        return 1.0
    n_classes = pd.Series(samples.y[rows]).groupby(samples.groups[rows]).transform("nunique")
    if np.mean(n_classes > 1) < _MOSTLY_MIXED or len(np.unique(samples.groups[rows])) < 2:
        return 1.0
    scores, score = np.array([held.score(keep) for keep in _jackknife_masks(held)]), held.score()
    if np.isnan(scores).any():
        return 1.0
    by_class = held.metric.by_class
    most = effective_count(replace(samples, columns={}), rows, by_class)
    variance = (len(scores) - 1) * np.var(scores)
    count = min(most, score * (1 - score) / variance) if variance > 1e-12 else most
    count *= (_Z / stdtrit(len(scores) - 1, 0.975)) ** 2
    return max(1.0, count / effective_count(samples, rows, by_class))


def _of_classes(score: float, count: float, y: np.ndarray) -> Interval:
    """The interval of balanced accuracy, given an effective count of all classes together."""
    sizes = np.unique(y, return_counts=True)[1]
    return _wilson_of_classes(score, sizes * count * np.mean(1 / sizes) / len(sizes))


def _wilson_of_classes(score: float, sizes: np.ndarray) -> Interval:
    """Invert the score test of a mean of shares, with the errors wherever they vary most.

    A rare class is often the hard one. With equal sizes this is Wilson's interval.
    """
    sizes, n_classes = np.sort(sizes), len(sizes)

    def beyond(mean: float) -> float:
        # Given their sum, error rates of max(1/2 - level * size, 0) have the most variance.
        total = n_classes * min(mean, 1 - mean)
        level = np.max((np.arange(1, n_classes + 1) / 2 - total) / sizes.cumsum())
        rates = np.maximum(0.5 - level * sizes, 0)
        return abs(score - mean) - _Z * np.sqrt(np.sum(rates * (1 - rates) / sizes)) / n_classes

    inside = min(max(score, 1e-12), 1 - 1e-12)
    low, high = (brentq(beyond, inside, end) if abs(end - score) > 1e-9 else end for end in (0, 1))
    return Interval(score, float(low), float(high))


def wilson(score: float, n: float) -> Interval:
    centre = score + _Z**2 / (2 * n)
    half = _Z * np.sqrt(score * (1 - score) / n + _Z**2 / (4 * n**2))
    low, high = (float((centre + sign * half) / (1 + _Z**2 / n)) for sign in (-1, 1))
    return Interval(score, min(max(low, 0.0), score), max(min(high, 1.0), score))


def difference(held: HeldOut, baseline: HeldOut) -> Interval:
    """The paired difference, by a jackknife over parts that keep groups whole."""
    gap = held.score() - baseline.score()
    gaps = np.array([held.score(keep) - baseline.score(keep) for keep in _jackknife_masks(held)])
    count = len(gaps)
    if np.isnan(gaps).any():  # The score rests on one unit, so nothing shows how it varies.
        return Interval(gap, -1.0, 1.0)
    half = stdtrit(count - 1, 0.975) * np.sqrt(INFLATION * (count - 1) * np.var(gaps))
    if half < 1e-9:
        # No unit told them apart. The share of such units could still be this, at 5%.
        n_units = effective_count(held.samples, held.first_tested, held.metric.by_class)
        half = 1 - 0.05 ** (1 / n_units)
    return Interval(gap, float(max(gap - half, -1)), float(min(gap + half, 1)))


def _jackknife_masks(held: HeldOut) -> Iterator[np.ndarray]:
    """Each leaves out one of some parts of the tested samples, which keep groups whole."""
    units = _units(held.samples)
    tested = np.zeros(units.max() + 1, dtype=bool)
    tested[units[np.concatenate([rows for rows, _ in held.parts])]] = True
    parts, count = np.zeros(len(tested), dtype=int), min(_JACKKNIFE_PARTS, int(tested.sum()))
    parts[tested] = np.random.default_rng(0).permutation(int(tested.sum())) % count
    return (parts[units] != part for part in range(count))


def effective_count(samples: Samples, rows: np.ndarray, by_class: bool, worth: float = 1) -> float:
    """Kish's count: the inverse sum of each unit's squared weight in a score of these rows.

    A group may be `worth` more than one sample, but never more than all of its own.
    """
    labels = samples.y[rows]
    weights = 1 / np.bincount(labels)[labels] if by_class else np.ones(len(labels))
    shares = np.bincount(_units(samples)[rows], weights) / weights.sum()
    return float(min(worth / (shares**2).sum(), weights.sum() ** 2 / (weights**2).sum()))


def indistinguishable(scores: np.ndarray, best: np.ndarray, test_to_train: float) -> np.ndarray:
    """Which rows of a (candidates, folds) table are not clearly below `best`.

    This is the corrected resampled t test of Nadeau and Bengio (2003), one-sided at 5%.
    """
    gaps, n_folds = best - scores, len(best)
    error = gaps.std(axis=1, ddof=1) * np.sqrt(1 / n_folds + test_to_train)
    return gaps.mean(axis=1) <= stdtrit(n_folds - 1, 0.95) * error + 1e-12


def _units(samples: Samples) -> np.ndarray:
    return np.arange(len(samples.y)) if samples.groups is None else samples.groups
