"""Scores of predicted class codes. Classes that a test set lacks do not count."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dimred_dask.steps.predictors.clustering import matched_classes
from dimred_dask.steps.protocol import ClassPrediction


@dataclass(frozen=True)
class Metric:
    wording: str
    formula: Callable[[np.ndarray, ClassPrediction], float]
    by_class: bool = False  # whether classes weigh equally
    needs_probabilities: bool = False
    clusters: bool = False  # whether k-means takes the classifier's place
    variability: float = 1  # its variance over that of a share of samples with the same value

    def __call__(self, y: np.ndarray, predictions: ClassPrediction) -> float:
        return self.formula(y, predictions) if self.defined_on(y) else np.nan

    @property
    def counts_samples(self) -> bool:
        """Whether each sample adds to the score by itself, so that folds can always be pooled."""
        return not (self.needs_probabilities or self.clusters)

    def defined_on(self, y: np.ndarray) -> bool:
        """One class cannot be ranked or parted, and as many clusters as rows always match."""
        if self.counts_samples or not len(y):
            return len(y) > 0
        return y.min() < y.max() and not (self.clusters and len(np.unique(y)) == len(y))

    def chance(self, y: np.ndarray) -> float:
        """The score to expect of predictions that know nothing but the class sizes."""
        if not self.clusters:
            return self(y, ClassPrediction(np.full(len(y), np.bincount(y).argmax())))
        rng = np.random.default_rng(0)
        return float(np.mean([self(y, ClassPrediction(rng.permutation(y))) for _ in range(10)]))


def area_under_curve(inside: np.ndarray, scores: np.ndarray) -> float:
    """How often a sample of the class outscores one of the others; a tie counts half."""
    others, own = np.sort(scores[~inside]), scores[inside]
    twice_wins = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return float(twice_wins.sum() / (2 * len(own) * len(others)))


def _accuracy(y: np.ndarray, predictions: ClassPrediction) -> float:
    return float(np.mean(y == predictions.labels))


def _balanced_accuracy(y: np.ndarray, predictions: ClassPrediction) -> float:
    counts = np.bincount(y)
    return float(np.mean(np.bincount(y, y == predictions.labels)[counts > 0] / counts[counts > 0]))


def _roc_auc(y: np.ndarray, predictions: ClassPrediction) -> float:
    """The mean area of each class against the rest. A bare vote counts as 0 or 1."""
    shares = predictions.shares(y.max() + 1)
    return float(np.mean([area_under_curve(y == code, shares[:, code]) for code in np.unique(y)]))


def _kmeans_accuracy(y: np.ndarray, predictions: ClassPrediction) -> float:
    return float(np.mean(y == matched_classes(y, predictions.labels)))


def _kmeans_nmi(y: np.ndarray, predictions: ClassPrediction) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(y, predictions.labels, average_method="max"))


METRICS: dict[str, Metric] = {
    "balanced_accuracy": Metric("balanced accuracy", _balanced_accuracy, by_class=True),
    "accuracy": Metric("accuracy", _accuracy),
    # Near chance an AUC's variance is 1 / (3 n) (Hanley and McNeil, 1982), and a share's 1 / (4 n).
    "roc_auc": Metric(
        "ROC AUC", _roc_auc, by_class=True, needs_probabilities=True, variability=4 / 3
    ),
    "kmeans_accuracy": Metric("k-means accuracy", _kmeans_accuracy, clusters=True),
    "kmeans_nmi": Metric("k-means NMI", _kmeans_nmi, clusters=True, variability=2),
}
