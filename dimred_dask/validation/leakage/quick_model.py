"""A quick cross-validation of the default method on a few hundred samples.

It never gives a reported score. The checks of a design use it to ask whether a score would stand
with the batches held out, or at equal library size.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.trials import Trial
from dimred_dask.kernels.sampling import at_most, rows_by_class
from dimred_dask.methods.linear.ridge import WeightedRidge
from dimred_dask.metrics.accuracy import BALANCED_ACCURACY
from dimred_dask.progress import unwatched
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Largest
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.validation.estimates import effective_count
from dimred_dask.validation.splits import k_parts, roles_for

N_FOLDS = 5
_MOST_ROWS = 600
_MOST_VALUES = 2**23
_LEAST_OF_A_CLASS = 6


@dataclass(frozen=True, eq=False)
class QuickModel:
    samples: Samples  # in memory, and all labelled
    rows: np.ndarray  # theirs among all samples

    @classmethod
    def of(cls, samples: Samples, in_use: np.ndarray) -> Self:
        """Classes weigh equally in its scores, so each gets as many samples as it can."""
        classes = [rows for rows in rows_by_class(np.where(in_use, samples.y, -1)) if len(rows)]
        count = min(_MOST_ROWS, max(60, _MOST_VALUES // samples.shape[1]))
        each = max(_LEAST_OF_A_CLASS, count // len(classes))
        rng = np.random.default_rng(0)
        rows = np.sort(np.concatenate([at_most(members, each, rng) for members in classes]))
        some = replace(samples.in_memory(rows), pools=False)
        return cls(replace(some, target=replace(some.classes, memberships=None)), rows)

    @property
    def chance(self) -> float:
        return BALANCED_ACCURACY.chance(self.samples.target)

    @property
    def error(self) -> float:
        """The standard error of a score at chance."""
        count = effective_count(self.samples, np.arange(len(self.rows)), by_class=True)
        return float(np.sqrt(self.chance * (1 - self.chance) / count))

    def beats_chance(self, score: float) -> bool:
        return score > self.chance + 2 * self.error

    def score(self, steps: list[str], parts: list[np.ndarray] | None = None) -> float:
        """Balanced accuracy with each part held out in turn. A part that fails counts as wrong."""
        everyone = np.ones(len(self.rows), dtype=bool)
        if parts is None:
            parts = k_parts(self.samples, everyone, N_FOLDS, seed=0)
        transforms = (*map(Preprocess, steps), Reducer(WeightedRidge, {}))
        candidate = Candidate("ridge", {}, transforms, Largest(ClassifierOptions()))
        labels = np.full(len(self.rows), -1)
        for test in parts:
            fold = Fold(roles_for(self.samples, everyone, test))
            if len(np.unique(self.samples.y[fold.train])) < 2:
                continue
            _, fold_result = unwatched(
                next, Trial(BALANCED_ACCURACY).run(self.samples, fold, [candidate])
            )
            if isinstance(fold_result.prediction, ClassPrediction):
                labels[fold.test] = fold_result.prediction.labels
        return BALANCED_ACCURACY(self.samples.target, ClassPrediction(labels))
