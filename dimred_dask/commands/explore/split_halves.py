"""Judge reductions without labels: each is fitted on a half of the samples, and meets the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dimred_dask.blocks.matrix import Entrywise
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TEST, TRAIN, Fold
from dimred_dask.engine.tree import Leaf, Node
from dimred_dask.engine.trials import FoldResult, Trial
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.lineage import n_unmixed, used_columns
from dimred_dask.steps.predictors.clustering import Centres, Clustering, kmeans
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.targets.no_target import NoTarget, Reconstruction

N_SPLITS = 3
_MOST_TARGETS = 500
_HIDDEN_PARTS = 5
_RIDGES = np.logspace(-2, 6, 9)

Halves = tuple[Fold, Fold]


def halves(n_rows: int, seed: int) -> list[Halves]:
    """Each half trains in turn, and then labels all rows."""
    rng = np.random.default_rng(seed)
    sides = [rng.permutation(n_rows) % 2 for _ in range(N_SPLITS)]

    def fold(repeat: int, side: int) -> Fold:
        return Fold((TEST | TRAIN * (sides[repeat] == side)).astype(np.int8), repeat, side)

    return [(fold(repeat, 0), fold(repeat, 1)) for repeat in range(N_SPLITS)]


@dataclass(eq=False)
class HalfClustering(Step):
    """In a classifier's place: k-means on the reduced half. It also names the targets."""

    n_clusters: int
    preprocess: tuple[str, ...]  # that all methods' targets have
    seed: int

    def __post_init__(self) -> None:
        self.name = "kmeans"
        self.key = repr(self)

    def fit(self, train: Samples) -> Fitted:
        Z = train.matrix.collect()
        labels = kmeans(Z, self.n_clusters, self.seed, n_runs=10)
        return Centres(np.array([Z[labels == code].mean(axis=0) for code in np.unique(labels)]))

    def cost(self, size: Size) -> Cost:
        return Clustering(self.seed).cost(size)


def _r_squared(target: NoTarget, prediction: Reconstruction) -> float:
    squares = np.column_stack([prediction.residual_squares, prediction.total_squares])
    residual, total = squares.sum(axis=0)
    return float(1 - residual / total) if total else np.nan


HELD_OUT_R2 = Metric(
    "held_out_r2",
    "held-out R squared",
    _r_squared,
    target=NoTarget,
    bounds=(-math.inf, 1),
)


@dataclass(frozen=True, kw_only=True)
class UnlabelledTrial(Trial):
    """Predicts held-out samples' features by ridge regression on a reduction that lacks them."""

    clustering: HalfClustering

    def _predicted(self, leaf: Leaf, fold: Fold, root: Node) -> Reconstruction:
        from sklearn.linear_model import RidgeCV

        clusters = super()._predicted(leaf, fold, root)
        assert isinstance(clusters, ClassPrediction)
        compute = partial(self._targets, root, fold)
        columns, targets = root.train.cache.get(self.clustering.key, compute)
        taught = (fold.roles & TRAIN) > 0
        residual_squares = np.zeros(len(targets))
        total_squares = np.zeros(len(targets))
        for wanted, reduced in _without_targets(leaf.node, root, columns):
            Z = reduced * reciprocal(reduced.std(axis=0))
            T = targets[:, wanted]
            guesses = RidgeCV(_RIDGES).fit(Z[taught], T[taught]).predict(Z).reshape(T.shape)
            residual_squares += ((T - guesses) ** 2).sum(axis=1)
            total_squares += (T**2).sum(axis=1)
        return Reconstruction(clusters.labels, residual_squares * ~taught, total_squares * ~taught)

    def _targets(self, root: Node, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Some features, and their prepared values about the training mean. Each weighs alike."""
        node = root
        for name in self.clustering.preprocess:
            node = node.through(Preprocess(name).fit(node.train))
        assert node.test is not None
        alive = used_columns(node.fitted, root.train.shape[1])
        some = at_most(
            np.arange(len(alive)), _MOST_TARGETS, np.random.default_rng(self.clustering.seed)
        )
        values = node.test.matrix.take(columns=some).collect()
        centred = values - values[fold.train].mean(axis=0)
        return alive[some], centred * reciprocal(values.std(axis=0))


def _without_targets(
    node: Node, root: Node, columns: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Which targets to predict, from what reduced rows. A projection has some hidden at a time."""
    assert node.test is not None
    assert root.test is not None
    used = used_columns(node.fitted, root.train.shape[1])
    count = n_unmixed(node.fitted)
    if count == len(node.fitted):
        others = ~np.isin(columns, used)
        return [(others, node.test.matrix.collect())] if others.any() else []
    rows = root.test.through(node.fitted[:count])
    parts = []
    means = column_moments(root.train.through(node.fitted[:count]).matrix).mean
    for number in range(min(_HIDDEN_PARTS, len(columns))):
        wanted = np.arange(len(columns)) % _HIDDEN_PARTS == number
        hide = Entrywise(_hidden, by_column=(np.isin(used, columns[wanted]), means))
        Z = rows.with_matrix(rows.matrix.then(hide)).through(node.fitted[count:]).matrix
        parts.append((wanted, Z.collect()))
    return parts


def _hidden(values: np.ndarray, hidden: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(hidden, means, values)


def measures(engine: Engine, splits: Sequence[Halves], candidate: Candidate) -> dict[str, Any]:
    """Means over the splits, each None where it does not apply; or why the method failed."""
    from sklearn.metrics import adjusted_rand_score

    pairs = [[engine.fold_result(fold, candidate) for fold in pair] for pair in splits]
    results = [result for pair in pairs for result in pair]
    figures: dict[str, Any] = dict.fromkeys(
        ["prediction", "by_half", "feature_stability", "cluster_stability", "width", "failure"]
    )
    scores = np.array([result.score for result in results], dtype=float)
    if np.isnan(scores).any():
        failed = results[int(np.isnan(scores).argmax())]
        return figures | {"failure": failed.message or "The other features do not vary."}
    figures["prediction"] = float(scores.mean())
    figures["by_half"] = scores.tolist()
    figures["width"] = results[0].width
    if results[0].chosen is not None:
        shared = [_overlap(a.chosen, b.chosen, engine.samples.shape[1]) for a, b in pairs]
        figures["feature_stability"] = float(np.mean(shared))
    if getattr(candidate.stand_in, "n_clusters", 1) > 1:
        agreements = [adjusted_rand_score(_clusters(a), _clusters(b)) for a, b in pairs]
        figures["cluster_stability"] = float(np.mean(agreements))
    return figures


def _clusters(result: FoldResult) -> np.ndarray:
    assert isinstance(result.prediction, Reconstruction)
    return result.prediction.clusters


def _overlap(first: Any, second: Any, n_features: int) -> float:
    """The share of features that two choices have in common, above chance (Kuncheva, 2007)."""
    by_chance = len(first) * len(second) / n_features
    most = min(len(first), len(second))
    return (len(np.intersect1d(first, second)) - by_chance) / ((most - by_chance) or 1)
