"""A matcher in a classifier's place: it judges a reduction by how its test rows pair up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dimred_dask.kernels.cost import FLOPS
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.similarities import Pairs, all_pairs, directions_from, found_within
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.metrics.verification import has_both_kinds_of_pair
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.people import FALSE_RATES, N_RANKS, Matches

_N_GALLERIES = 5
_LEAST_FALSE_ACCEPTS = 3  # that a rate must allow, to be measured
_SECONDS_A_PAIR = 3e-8


class Matcher(Step):
    key = name = "matcher"

    def fit(self, train: Samples) -> Fitted:
        return _Matching(column_moments(train.matrix).mean, is_brief=train.is_tuning)

    def reads_often(self, matrix: object) -> bool:
        return False

    def cost(self, size: Size) -> Cost:
        n_pairs = (size.n_samples / 2) ** 2 / 2
        return Cost(0, 2e-3 + size.scan + n_pairs * (_SECONDS_A_PAIR + 2 * size.n_features / FLOPS))


@dataclass(frozen=True, eq=False)
class MatchThresholds:
    """For each of `FALSE_RATES`, the cosine above which no more impostor pairs lay."""

    similarities: np.ndarray

    @classmethod
    def of(cls, centre: np.ndarray, reduced: Samples) -> Self:
        pairs = all_pairs(*_directions_and_people(centre, reduced), by_person=False)
        return cls(pairs.thresholds[pairs.roc.false_accepts.searchsorted(FALSE_RATES, "right") - 1])

    def at(self, rate: float) -> float:
        return float(np.interp(-np.log(rate), -np.log(FALSE_RATES), self.similarities))


@dataclass(frozen=True, eq=False)
class _Matching(Fitted):
    centre: np.ndarray
    is_brief: bool  # as an inner fold needs no interval and no curve

    def predict(self, rows: Samples) -> Matches:
        if not has_both_kinds_of_pair(rows.target):
            return Matches(np.full(rows.shape[0], np.nan), np.full((rows.shape[0], 1), np.nan))
        directions, people = _directions_and_people(self.centre, rows)
        pairs = all_pairs(directions, people, by_person=not self.is_brief)
        found = found_within(directions, people, 1 if self.is_brief else N_RANKS, _N_GALLERIES)
        if self.is_brief:
            return Matches(np.full(len(people), pairs.roc.equal_error_rate()), found)
        figures = _pseudo_values(pairs, people)
        figures[:, 1:][:, FALSE_RATES * pairs.n_impostors < _LEAST_FALSE_ACCEPTS] = np.nan
        return Matches(figures[:, 0], found, figures[:, 1:])


def _directions_and_people(centre: np.ndarray, reduced: Samples) -> tuple[np.ndarray, np.ndarray]:
    people = np.unique(reduced.y, return_inverse=True)[1]
    return directions_from(centre, reduced.matrix.collect()), people


def _pseudo_values(pairs: Pairs, people: np.ndarray) -> np.ndarray:
    """For each sample: of the equal error rate, and then of the true accepts at each rate."""
    assert pairs.without_each is not None
    whole = np.r_[pairs.roc.equal_error_rate(), pairs.roc.true_accepts_at(FALSE_RATES)]
    without = np.column_stack(
        [pairs.without_each.equal_error_rate(), pairs.without_each.true_accepts_at(FALSE_RATES)]
    )
    without = np.where(np.isnan(without[:, :1]), whole, without)  # No pair of some kind is left.
    sizes = np.bincount(people)
    influences = (len(sizes) - 1) * (without.mean(axis=0) - without)
    return whole + (influences * (sizes.mean() / sizes)[:, None])[people]
