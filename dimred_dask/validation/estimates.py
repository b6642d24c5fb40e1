"""A score on held-out samples, and what its confidence interval is built from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dimred_dask.data.names import in_natural_order
from dimred_dask.metrics.intervals import INFLATION, Z_95, Interval, jackknife_half_width
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.target import Prediction, Target
from dimred_dask.validation.class_sizes import unit_name

_JACKKNIFE_PARTS = 20
_TRIED_ERRORS = 20
_MOSTLY_MIXED = 0.9  # of the samples, in groups that hold several classes

Part = tuple[np.ndarray, Prediction]  # rows that are scored together, with their predictions


@dataclass(frozen=True, eq=False)
class HeldOutScore:
    """The mean of a metric over some parts. It is an `Estimate`, for the metric's interval rule."""

    samples: Samples
    metric: Metric
    parts: list[Part]  # of all repeats, the first repeat's first
    n_repeats: int = 1
    is_nested: bool = False  # or else the model is fixed, and learnt from none of these rows

    @property
    def bounds(self) -> tuple[float, float]:
        return self.metric.bounds

    @cached_property
    def tested_rows(self) -> np.ndarray:
        """Those of the first repeat. Later ones test the same again, or as many."""
        return np.concatenate([rows for rows, _ in self.first_parts])

    @property
    def tested(self) -> Target:
        return self.samples.target.take(self.tested_rows)

    def score(self, keep: np.ndarray | None = None) -> float:
        """With a mask, of those samples alone. NaN if it is undefined."""
        return self._mean(self.parts if keep is None else self.among(keep).parts)

    def among(self, keep: np.ndarray) -> "HeldOutScore":
        """That of the samples in a mask."""
        kept = [(rows[keep[rows]], prediction.take(keep[rows])) for rows, prediction in self.parts]
        return replace(self, parts=kept)

    def by_part(self, parts: np.ndarray, most: int | None = None) -> dict[str, float | None] | None:
        """The score of each batch or group that `parts` names; None if there are over `most`."""
        names = pd.unique(parts[np.concatenate([rows for rows, _ in self.parts])])
        if most is not None and len(names) > most:
            return None
        return {name: none_if_nan(self.score(parts == name)) for name in in_natural_order(names)}

    def interval(self) -> Interval:
        return self.metric.interval(self)

    def interval_method(self) -> str:
        return self.metric.interval.described(self, unit_name(self.samples))

    def chance(self) -> float:
        targets = [self.samples.target.take(rows) for rows, _ in self.first_parts]
        return float(np.mean([self.chance_on(target) for target in targets]))

    def chance_on(self, target: Target) -> float:
        return self.metric.chance(target)

    def effective_count(self) -> float:
        by_class = self.metric.weighs_classes_equally
        return effective_count(self.samples, self.tested_rows, by_class, self.worth_of_a_group())

    @cached_property
    def jackknife_scores(self) -> np.ndarray:
        """Each leaves out one of some parts of the tested samples, which keep groups whole."""
        units = _units(self.samples)
        is_tested = np.zeros(units.max() + 1, dtype=bool)
        is_tested[units[np.concatenate([rows for rows, _ in self.parts])]] = True
        n_tested = int(is_tested.sum())
        n_parts = min(_JACKKNIFE_PARTS, n_tested)
        part_of_unit = np.zeros(len(is_tested), dtype=int)
        part_of_unit[is_tested] = np.random.default_rng(0).permutation(n_tested) % n_parts
        return np.array([self.score(part_of_unit[units] != part) for part in range(n_parts)])

    def cost_of_an_error(self) -> float:
        """A sample of each stratum in turn gets the prediction for one of another stratum.

        Where a group's samples are all of one stratum, they are right or wrong together.
        """
        rng = np.random.default_rng(0)
        strata = self.samples.target.strata
        units = _units(self.samples)
        if self._has_mixed_groups():
            units = np.arange(len(strata))
        score = self.score()
        changes = []
        for stratum in np.resize(self.tested.present_strata, _TRIED_ERRORS):
            members = self.tested_rows[strata[self.tested_rows] == stratum]
            is_wrong = (units == units[rng.choice(members)]) & (strata == stratum)
            parts = []
            for rows, prediction in self.parts:
                sources = np.arange(len(rows))
                others = np.flatnonzero(strata[rows] != stratum)
                if len(others):
                    sources[is_wrong[rows]] = rng.choice(others)
                parts.append((rows, prediction.take(sources)))
            changes.append(self._mean(parts) - score)
        return float(np.sqrt(np.mean(np.square(changes))))

    def worth_of_a_group(self) -> float:
        """How many times more the groups tell than as many single samples would.

        A group of one class counts as one sample. But a donor whose cells are of every type is a
        whole test, so the count follows from how the donors' scores vary (Korn and Graubard, 1998).
        """
        varies_as_a_share = self.metric.is_share and not self.metric.clusters
        if not (self.is_nested and varies_as_a_share and self._has_mixed_groups()):
            return 1.0
        scores = self.jackknife_scores
        if len(scores) < 2 or np.isnan(scores).any():
            return 1.0
        score = self.score()
        by_class = self.metric.weighs_classes_equally
        most = effective_count(replace(self.samples, columns={}), self.tested_rows, by_class)
        variance = (len(scores) - 1) * np.var(scores)
        count = min(most, score * (1 - score) / variance) if variance > 1e-12 else most
        count *= (Z_95 / stdtrit(len(scores) - 1, 0.975)) ** 2
        return max(1.0, count / effective_count(self.samples, self.tested_rows, by_class))

    def minus(self, baseline: "HeldOutScore") -> Interval:
        """The paired difference, by a jackknife."""
        gap = self.score() - baseline.score()
        half = jackknife_half_width(self.jackknife_scores - baseline.jackknife_scores, INFLATION)
        if half < 1e-9:
            # No sample told them apart. The share of such samples could still be this, at 5%.
            by_class = self.metric.weighs_classes_equally
            count = effective_count(self.samples, self.tested_rows, by_class)
            half = 1 - 0.05 ** (1 / count)
            if not self.metric.scale().is_percentage:
                half *= count * self.cost_of_an_error()
        reach = self.bounds[1] - self.bounds[0]
        return Interval(gap, float(max(gap - half, -reach)), float(min(gap + half, reach)))

    @property
    def first_parts(self) -> list[Part]:
        return self.parts[: len(self.parts) // self.n_repeats]

    def _mean(self, parts: list[Part]) -> float:
        target = self.samples.target
        scores = [self.metric(target.take(rows), prediction) for rows, prediction in parts]
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    def _has_mixed_groups(self) -> bool:
        if self.samples.groups is None:
            return False
        groups = self.samples.groups[self.tested_rows]
        n_strata = pd.Series(self.tested.strata).groupby(groups).transform("nunique")
        return bool(np.mean(n_strata > 1) >= _MOSTLY_MIXED and len(np.unique(groups)) > 1)


def effective_count(samples: Samples, rows: np.ndarray, by_class: bool, worth: float = 1) -> float:
    """Kish's count: the inverse sum of each unit's squared weight in a score of these rows.

    A group may be `worth` more than one sample, but never more than all of its own.
    """
    strata = samples.target.strata[rows]
    weights = 1 / np.bincount(strata)[strata] if by_class else np.ones(len(strata))
    shares = np.bincount(_units(samples)[rows], weights) / weights.sum()
    return float(min(worth / (shares**2).sum(), weights.sum() ** 2 / (weights**2).sum()))


def none_if_nan(score: float | None) -> float | None:
    """As JSON holds a score that is undefined."""
    return None if score is None or np.isnan(score) else score


def _units(samples: Samples) -> np.ndarray:
    return np.arange(samples.shape[0]) if samples.groups is None else samples.groups
