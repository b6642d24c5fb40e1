"""Score candidates on one fold."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.tree import Leaf, Node, grow
from dimred_dask.steps.lineage import ranked_features
from dimred_dask.steps.protocol import ClassPrediction, Failure, approximations_of, attempt
from dimred_dask.steps.samples import Samples


class Scoring(Protocol):
    @property
    def needs_probabilities(self) -> bool: ...

    def __call__(self, y: np.ndarray, predictions: ClassPrediction) -> float:
        """NaN where the rows leave the score undefined."""


@dataclass(frozen=True, eq=False, slots=True)
class FoldResult:
    """One candidate on one fold. A failure has no score, and its reason as the message."""

    score: float | None
    seconds: float
    message: str = ""
    predictions: ClassPrediction | None = None
    chosen: np.ndarray | None = None  # on an outer fold, the features that were used
    brief: bool = False  # whether probabilities were dropped, to save room
    approximation: dict[str, Any] | None = None  # on an outer fold
    width: int = 0  # of the reduced samples
    fit_seconds: float = 0.0  # as if it were fitted alone, so with all the work that it shared


@dataclass(frozen=True)
class Trial:
    """How every fold of a job is run."""

    scoring: Scoring
    redraw: bool = True  # whether a random selection differs from fold to fold
    brief: bool = False  # whether inner folds drop their probabilities
    remembers: bool = False  # whether inner predictions stay in memory beside their scores

    def run(
        self, samples: Samples, fold: Fold, candidates: Sequence[Candidate]
    ) -> Generator[tuple[str, FoldResult]]:
        """Yield each candidate's key and outcome. A shared step's time counts for the first."""
        draw = int(fold.key, 16) if self.redraw else 0
        tested = samples
        if fold.inner is None and samples.as_tested is not None:
            tested = samples.with_matrix(samples.as_tested)
        with replace(samples.take(fold.train), draw=draw) as train, tested.take(fold.test) as test:
            root = Node(train, test)
            start = time.perf_counter()
            for key, leaf in grow(root, [(c.key, c.scored_steps) for c in candidates]):
                fold_result = leaf if isinstance(leaf, Failure) else self._scored(leaf, fold, root)
                seconds = time.perf_counter() - start
                if isinstance(fold_result, Failure):
                    yield key, FoldResult(None, seconds, fold_result.message)
                else:
                    assert isinstance(leaf, Leaf)
                    costs: dict[str, Any] = {"seconds": seconds, "fit_seconds": leaf.seconds}
                    yield key, replace(fold_result, width=leaf.node.train.shape[1], **costs)
                start = time.perf_counter()

    def _scored(self, leaf: Leaf, fold: Fold, root: Node) -> FoldResult | Failure:
        train, test, chosen = root.train, leaf.node.test, None
        assert test is not None
        if isinstance(predictions := attempt(leaf.last.predict, test), Failure):
            return predictions
        if fold.inner is None and (ranked := ranked_features(leaf.node.fitted, train.shape[1])):
            chosen = ranked.columns[: ranked.n_chosen]
        brief = self.brief and fold.inner is not None and predictions.probabilities is not None
        labels = predictions.labels.astype(np.min_scalar_type(-len(train.classes) - 1))
        kept = ClassPrediction(labels, None if brief else predictions.probabilities)
        message = " ".join(warning for step in leaf.fitted for warning in step.warnings())
        rough = approximations_of(leaf.fitted) if fold.inner is None else None
        return FoldResult(self.scoring(test.y, predictions), 0, message, kept, chosen, brief, rough)
