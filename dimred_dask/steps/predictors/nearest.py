"""Classifiers that look for the nearest training samples, or the nearest class mean."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.cost import sweep_seconds
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.similarities import directions_from, in_tiles
from dimred_dask.methods.core.parameters import RULES
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.calibration import NEAR_UNDERFLOW, softmax
from dimred_dask.steps.predictors.classifier import Classifier, Labeller, parameter
from dimred_dask.targets.classes import ClassPrediction

_SHARPNESS = 20.0  # log odds for a cosine of 1, until calibration sets them


@dataclass(frozen=True, eq=False)
class Vote(Labeller, kind="vote"):
    """The commonest class among the nearest gallery rows; on a tie, that of the nearer row."""

    gallery: np.ndarray
    labels: np.ndarray
    n_classes: int
    n_neighbors: int

    def label(self, block: np.ndarray) -> ClassPrediction:
        from dimred_dask.kernels.neighbors import nearest_in_gallery

        count = min(self.n_neighbors, len(self.gallery))
        nearest = self.labels[nearest_in_gallery(block, self.gallery, count).indices]
        if self.n_neighbors == 1:
            return ClassPrediction(nearest[:, 0])
        rows = np.arange(len(block))
        votes = np.zeros((len(block), self.n_classes))
        for column in nearest.T:
            votes[rows, column] += 1
        winners = votes[rows[:, None], nearest].argmax(axis=1)
        return ClassPrediction(nearest[rows, winners], votes / count)


@dataclass(frozen=True, eq=False)
class NearestNeighbor(Classifier, name="1nn"):
    wording = "a nearest-neighbour classifier"
    holds_samples = True
    gives_probabilities = False

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Labeller:
        return Vote(np.ascontiguousarray(Z), y, n_classes, 1)

    def seconds(self, size: Size) -> float:
        return 2e-4 + sweep_seconds(size.n_samples, size.n_features)


@dataclass(frozen=True, eq=False)
class NearestNeighbors(NearestNeighbor, name="knn"):
    n_neighbors: int = parameter(5, RULES["n_neighbors"])

    wording = "a {n_neighbors}-nearest-neighbour classifier"
    gives_probabilities = True

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Vote:
        return Vote(np.ascontiguousarray(Z), y, n_classes, self.n_neighbors)


@dataclass(frozen=True, eq=False)
class BestCosine(Labeller, kind="cosine"):
    """A class scores as its most similar gallery row does, as seen from the gallery's mean."""

    centre: np.ndarray
    directions: np.ndarray  # of the gallery's rows, in order of class
    labels: np.ndarray
    n_classes: int

    def label(self, block: np.ndarray) -> ClassPrediction:
        present, starts = np.unique(self.labels, return_index=True)
        scores = np.full((len(block), self.n_classes), -np.inf)
        for rows, similarities in in_tiles(directions_from(self.centre, block), self.directions):
            scores[rows, present] = np.maximum.reduceat(similarities, starts, axis=1)
        probabilities = softmax(_SHARPNESS * scores, NEAR_UNDERFLOW)
        return ClassPrediction(scores.argmax(axis=1), probabilities)


@dataclass(frozen=True, eq=False)
class Cosine(NearestNeighbor, name="cosine"):
    wording = "the nearest training sample by cosine"
    gives_probabilities = True

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> BestCosine:
        centre = Z.mean(axis=0)
        order = np.argsort(y, kind="stable")
        return BestCosine(centre, directions_from(centre, Z[order]), y[order], n_classes)


@dataclass(frozen=True, eq=False)
class NearestCentroid(Classifier, name="centroid"):
    wording = "a nearest-centroid classifier"
    gives_probabilities = False

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Vote:
        moments = column_moments(Matrix.holding(Z), y)
        present = np.flatnonzero(moments.counts)
        return Vote(moments.means[present], present, n_classes, 1)

    def seconds(self, size: Size) -> float:
        return 2e-4 + size.scan
