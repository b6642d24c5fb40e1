"""A contest's predictions for samples that it had not seen, and their scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.trials import FoldResult
from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.protocol import ClassPrediction
from dimred_dask.steps.samples import Samples


@dataclass(frozen=True, eq=False)
class Choice:
    """What a nest's inner folds chose, with its outcome on the outer fold."""

    fold: Fold
    candidate: Candidate
    fold_result: FoldResult


@dataclass(frozen=True, eq=False)
class HeldOut:
    samples: Samples
    metric: Metric
    choices: list[Choice]

    @cached_property
    def parts(self) -> list[tuple[np.ndarray, ClassPrediction]]:
        """The rows that are scored together, with their predictions: a repeat's, or a fold's."""
        pooled = pools(self.metric, self.samples.y, [choice.fold for choice in self.choices])
        return list(self._joined(by_repeat=pooled))

    @property
    def fold_results(self) -> list[FoldResult]:
        return [choice.fold_result for choice in self.choices]

    def repeats(self) -> list[tuple[np.ndarray, ClassPrediction]]:
        return list(self._joined(by_repeat=True))

    @property
    def first_tested(self) -> np.ndarray:
        """The test rows of the first repeat. Later ones test the same again, or as many."""
        return np.concatenate([c.fold.test for c in self.choices if c.fold.repeat == 0])

    def score(self, keep: np.ndarray | None = None) -> float:
        """The mean over the parts; with a mask, of those samples alone. NaN if undefined."""
        scores = []
        for rows, predictions in self.parts:
            kept = np.arange(len(rows)) if keep is None else np.flatnonzero(keep[rows])
            scores.append(self.metric(self.samples.y[rows[kept]], predictions.take(kept)))
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    def chance(self) -> float:
        first = self.parts[: len(self.parts) // (self.choices[-1].fold.repeat + 1)]
        return float(np.mean([self.metric.chance(self.samples.y[rows]) for rows, _ in first]))

    def _joined(self, *, by_repeat: bool) -> Iterator[tuple[np.ndarray, ClassPrediction]]:
        batches: dict[object, list[Choice]] = {}
        for choice in self.choices:
            batches.setdefault(choice.fold.repeat if by_repeat else choice, []).append(choice)
        for batch in batches.values():
            parts = [
                c.fold_result.predictions for c in batch if c.fold_result.predictions is not None
            ]
            rows = np.concatenate([choice.fold.test for choice in batch])
            yield rows, ClassPrediction.joined(parts, len(self.samples.classes))


def pools(metric: Metric, y: np.ndarray, folds: list[Fold]) -> bool:
    """Whether a repeat's predictions are scored as one set; or refuse folds that have no score.

    Two fits' probabilities need not compare, so an AUC is pooled only where a fold alone has none.
    Two folds' clusters never do.
    """
    undefined = [fold for fold in folds if not metric.defined_on(y[fold.test])]
    if not undefined:
        return metric.counts_samples
    tested = np.concatenate([y[fold.test] for fold in folds if fold.repeat == 0])
    if metric.clusters or not metric.defined_on(tested):
        one_class = len(np.unique(y[undefined[0].test])) == 1
        holds = "only one class" if one_class else "only one sample of each class"
        raise InputError(
            f"{len(undefined):,} of {len(folds):,} test fold(s) hold {holds}, and {metric.wording} "
            "means nothing there. Use fewer, larger folds, or --scoring accuracy."
        )
    return True
