"""k-means in a classifier's place: it judges a reduction by how its test rows cluster."""

import warnings
from dataclasses import dataclass

import numpy as np

from dimred_dask.kernels.cost import FLOPS
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.metrics.clustering import matched_classes
from dimred_dask.steps.predictors.classifier import Labeller
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import ClassPrediction


@dataclass(eq=False)
class Clustering(Step, Fitted):
    """Learns nothing from training rows, and so is its own fit."""

    seed: int
    n_runs: int = 10  # of which the one of least inertia counts

    def __post_init__(self) -> None:
        self.name = "kmeans"
        self.key = repr(self)

    def fit(self, train: Samples) -> Fitted:
        return self

    def reads_often(self, matrix: object) -> bool:
        return False

    def predict(self, rows: Samples) -> ClassPrediction:
        """As many clusters as the rows have classes, each named after the class it matches."""
        clusters = kmeans(
            rows.matrix.collect(), len(rows.target.present_strata), self.seed, self.n_runs
        )
        return ClassPrediction(matched_classes(rows.y, clusters))

    def cost(self, size: Size) -> Cost:
        step = size.n_samples * size.n_classes * (size.n_features / FLOPS + 1e-8)
        return Cost(0, self.n_runs * (2e-3 + 20 * step))


@dataclass(frozen=True, eq=False)
class Centres(Labeller, kind="centres"):
    """Gives each sample its nearest cluster."""

    centres: np.ndarray
    clusters: np.ndarray | None = None  # of each centre, where a cluster may have several

    def label(self, block: np.ndarray) -> ClassPrediction:
        nearest = nearest_centres(block, self.centres)
        return ClassPrediction(nearest if self.clusters is None else self.clusters[nearest])


def nearest_centres(Z: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * Z @ centres.T, axis=1)


def kmeans(Z: np.ndarray, n_clusters: int, seed: int, n_runs: int) -> np.ndarray:
    """Each row's cluster, by the run of least inertia."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
        return KMeans(n_clusters, n_init=n_runs, random_state=seed).fit_predict(Z)
