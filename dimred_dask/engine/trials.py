"""Score candidates on one fold."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import TEST, Fold
from dimred_dask.engine.tree import Leaf, Node, grow
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.lineage import ranked_features, short_list
from dimred_dask.steps.protocol import Failure, approximations_of, attempt
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.target import Prediction


@dataclass(frozen=True, eq=False, slots=True)
class FoldResult:
    """One candidate on one fold. A failure has no score, and its reason as the message."""

    score: float | None
    seconds: float = 0.0
    message: str = ""
    prediction: Prediction | None = None
    chosen: np.ndarray | None = None  # on an outer fold, the features that were used
    brief: bool = False  # whether a part of the prediction was dropped, to save room
    approximation: dict[str, Any] | None = None  # on an outer fold
    width: int = 0  # of the reduced samples
    fit_seconds: float = 0.0  # as if it were fitted alone, so with all the work that it shared


@dataclass(frozen=True)
class Trial:
    """How every fold of a job is run."""

    metric: Metric
    redraw: bool = True  # whether a random selection differs from fold to fold
    brief: bool = False  # whether only the brief form of predictions is kept
    remembers: bool = False  # whether inner predictions stay in memory beside their scores

    def run(
        self, samples: Samples, fold: Fold, candidates: Sequence[Candidate]
    ) -> Generator[tuple[str, FoldResult]]:
        """Yield each candidate's key and result. A shared step's time counts for the first."""
        draw = int(fold.key, 16) if self.redraw else 0
        tested = samples
        if fold.inner is None and samples.as_tested is not None:
            tested = samples.with_matrix(samples.as_tested)
        train = samples.take(fold.train).gathered()
        train = replace(train, draw=draw, is_tuning=fold.inner is not None, is_trial=True)
        with train, tested.take(fold.predicted).gathered() as test:
            root = Node(train, test)
            start = time.perf_counter()
            for key, leaf in grow(root, [(c.key, c.scored_steps) for c in candidates]):
                result = self._result(leaf, fold, root)
                del leaf  # Its rows would stay while the next branch's are made.
                yield key, replace(result, seconds=time.perf_counter() - start)
                start = time.perf_counter()

    def _predicted(self, leaf: Leaf, fold: Fold, root: Node) -> Prediction:
        assert leaf.node.test is not None
        return leaf.last.predict(leaf.node.test)

    def _result(self, leaf: Leaf | Failure, fold: Fold, root: Node) -> FoldResult:
        if isinstance(leaf, Failure):
            return FoldResult(None, message=leaf.message)
        prediction = attempt(self._predicted, leaf, fold, root)
        if isinstance(prediction, Failure):
            return FoldResult(None, message=prediction.message)
        assert root.test is not None
        truth = root.test.target
        if root.test.pools:
            assert root.test.groups is not None
            is_tested = fold.roles[fold.predicted] == TEST
            codes = pd.factorize(root.test.groups)[0]
            means = prediction.pooled(codes, np.ones(len(codes)), truth.prediction_width)
            prediction = means.take(codes[is_tested])
            truth = truth.take(is_tested)
        is_outer = fold.inner is None
        ranked = ranked_features(leaf.node.fitted, root.train.shape[1]) if is_outer else None
        kept = prediction.brief() if self.brief else prediction
        return FoldResult(
            score=self.metric(truth, prediction),
            message=" ".join(warning for step in leaf.fitted for warning in step.warnings()),
            prediction=kept.compact(),
            chosen=None
            if ranked is None
            else short_list(leaf.node.fitted, ranked, root.train.shape[1]),
            brief=kept is not prediction,
            approximation=approximations_of(leaf.fitted) if is_outer else None,
            width=leaf.node.train.shape[1],
            fit_seconds=leaf.seconds,
        )
