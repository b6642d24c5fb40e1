"""Scores of predicted class codes. Classes that a test set lacks do not count."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]


def accuracy(y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None) -> float:
    return float(np.mean(y == predicted))


def balanced_accuracy(
    y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None
) -> float:
    counts = np.bincount(y)
    return float(np.mean(np.bincount(y, y == predicted)[counts > 0] / counts[counts > 0]))


def roc_auc(y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None) -> float:
    """The mean area of each class against the rest, by ranks. A bare vote counts as 0 or 1."""
    areas = []
    for label in np.unique(y):
        inside = y == label
        n_inside, n_outside = int(inside.sum()), int((~inside).sum())
        ranks = rankdata(predicted == label if probabilities is None else probabilities[:, label])
        wins = ranks[inside].sum() - n_inside * (n_inside + 1) / 2
        areas.append(wins / (n_inside * n_outside) if n_outside else 0.5)
    return float(np.mean(areas))


def kmeans_accuracy(
    y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None
) -> float:
    return accuracy(y, matched_classes(y, predicted), None)


def kmeans_nmi(y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None) -> float:
    return float(normalized_mutual_info_score(y, predicted, average_method="max"))


METRICS: dict[str, Metric] = {
    metric.__name__: metric
    for metric in (balanced_accuracy, accuracy, roc_auc, kmeans_accuracy, kmeans_nmi)
}


def is_clustering(scoring: str) -> bool:
    return scoring.startswith("kmeans")


def cluster(Z: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The best of ten k-means runs by inertia, each cluster named after the class it matches."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
        clusters = KMeans(len(np.unique(y)), n_init=10, random_state=seed).fit_predict(Z)
    return matched_classes(y, clusters)


def chance_level(scoring: str, y: np.ndarray) -> float:
    """The score to expect of predictions that know nothing but the class sizes."""
    counts = np.bincount(y)
    if is_clustering(scoring):
        rng = np.random.default_rng(0)
        return float(np.mean([METRICS[scoring](y, rng.permutation(y), None) for _ in range(10)]))
    return METRICS[scoring](y, np.full(len(y), counts.argmax()), None)


def matched_classes(y: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Give each cluster its own class, so that most rows agree; -1 if none is left."""
    names, codes = np.unique(clusters, return_inverse=True)
    classes, chosen = linear_sum_assignment(contingency_matrix(y, codes), maximize=True)
    renamed = np.full(len(names), -1, dtype=np.int32)
    renamed[chosen] = np.unique(y)[classes]
    return renamed[codes]
