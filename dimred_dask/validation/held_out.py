"""A contest's choices, and their predictions for samples that they had not seen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.trials import FoldResult
from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.target import Target
from dimred_dask.validation.estimates import HeldOutScore, Part


@dataclass(frozen=True, eq=False)
class Choice:
    """What a nest's inner folds chose, with its result on the outer fold."""

    fold: Fold
    candidate: Candidate
    fold_result: FoldResult


@dataclass(frozen=True, eq=False)
class HeldOut:
    samples: Samples
    metric: Metric
    choices: list[Choice]

    @cached_property
    def estimate(self) -> HeldOutScore:
        folds = [choice.fold for choice in self.choices]
        is_pooled = pools(self.metric, self.samples.target, folds)
        parts = self.by_repeat() if is_pooled else self.by_fold()
        n_repeats = folds[-1].repeat + 1
        return HeldOutScore(self.samples, self.metric, parts, n_repeats, is_nested=True)

    @property
    def fold_results(self) -> list[FoldResult]:
        return [choice.fold_result for choice in self.choices]

    def by_fold(self) -> list[Part]:
        return [self._joined([choice]) for choice in self.choices]

    def by_repeat(self) -> list[Part]:
        repeats = groupby(self.choices, key=lambda choice: choice.fold.repeat)
        return [self._joined(list(choices)) for _, choices in repeats]

    def _joined(self, choices: list[Choice]) -> Part:
        rows = np.concatenate([choice.fold.test for choice in choices])
        parts = [choice.fold_result.prediction for choice in choices]
        return rows, self.samples.target.prediction_type.joined([part for part in parts if part])


def pools(metric: Metric, target: Target, folds: list[Fold]) -> bool:
    """Whether a repeat's predictions are scored as one set; or refuse folds that have no score.

    A metric that prefers a mean over the folds is pooled too where a fold alone has no score. But
    two folds' clusters never compare.
    """
    undefined = [fold for fold in folds if not metric.defined_on(target.take(fold.test))]
    if not undefined:
        return metric.pools_folds
    if metric.matches:
        raise InputError(
            f"{len(undefined):,} of {len(folds):,} test fold(s) lack two classes, or two different "
            "samples of one class, so there is nothing to match. Use fewer, larger folds."
        )
    tested = np.concatenate([fold.test for fold in folds if fold.repeat == 0])
    if metric.clusters or not metric.defined_on(target.take(tested)):
        has_one_class = len(target.take(undefined[0].test).present_strata) == 1
        holds = "only one class" if has_one_class else "only one sample of each class"
        if not isinstance(target, Classes):
            raise InputError(
                "The test samples are too few, or too much alike, to have a "
                f"{metric.scale().title}."
            )
        raise InputError(
            f"{len(undefined):,} of {len(folds):,} test fold(s) hold {holds}, and "
            f"{metric.scale().title} means nothing there. Use fewer, larger folds, or --scoring "
            "accuracy."
        )
    return True
