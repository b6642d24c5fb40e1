"""A single k-means run in the form of a classifier, so that the engine can score each run."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dimred_dask.study.scoring import matched_classes


class KMeansRun(BaseEstimator):
    """Clusters without the labels, then names each cluster after a class of its own.

    Its accuracy on the rows that it was fitted to is what papers call clustering accuracy.
    """

    def __init__(self, *, random_state: int) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        n_clusters = len(np.unique(y))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
            self.kmeans_ = KMeans(n_clusters, n_init=1, random_state=self.random_state).fit(X)
        self.names_ = np.full(n_clusters, -1)
        self.names_[self.kmeans_.labels_] = matched_classes(y, self.kmeans_.labels_)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.names_[self.kmeans_.predict(X)]
