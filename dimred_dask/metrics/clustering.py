"""Scores of how k-means clusters of the test rows agree with their classes."""

from dataclasses import replace

import numpy as np

from dimred_dask.metrics.intervals import WilsonOfClusters
from dimred_dask.metrics.metric import Metric, register, shuffled_score
from dimred_dask.targets.classes import Classes, ClassPrediction


def matched_classes(y: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Give each cluster its own class, so that most rows agree; -1 if none is left."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    names, codes = np.unique(clusters, return_inverse=True)
    classes, chosen = linear_sum_assignment(contingency_matrix(y, codes), maximize=True)
    renamed = np.full(len(names), -1, dtype=np.int32)
    renamed[chosen] = np.unique(y)[classes]
    return renamed[codes]


def _can_be_clustered(target: Classes) -> bool:
    """One class cannot be parted, and as many clusters as rows always match."""
    return 1 < len(target.present_strata) < len(target)


def _matched_accuracy(target: Classes, prediction: ClassPrediction) -> float:
    return float(np.mean(target.codes == matched_classes(target.codes, prediction.labels)))


def _normalised_mutual_information(target: Classes, prediction: ClassPrediction) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    score = normalized_mutual_info_score(target.codes, prediction.labels, average_method="max")
    return float(score)


KMEANS_ACCURACY = register(
    Metric(
        "kmeans_accuracy",
        "k-means accuracy",
        _matched_accuracy,
        bounds=(0, 1),
        interval=WilsonOfClusters(),
        chance_rule=shuffled_score,
        defined_on=_can_be_clustered,
        pools_folds=False,
        clusters=True,
    )
)
register(
    replace(
        KMEANS_ACCURACY,
        name="kmeans_nmi",
        title="k-means NMI",
        formula=_normalised_mutual_information,
        interval=WilsonOfClusters(variability=2),
    )
)
