"""How many clusters do samples support? One is a possible answer.

Write centred samples as U S V'. If they are one Gaussian cloud, of any covariance, U is a uniformly
random rotation that says nothing of S and V. So drawing U afresh gives data of the very same
covariance and one cluster, and an exact test (a rotation test: Langsrud, 2005). What is tested is
how much variance Ward's clusters explain, as in the gap statistic (Tibshirani et al., 2001).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.commands.explore.gaps import are_plainly_apart, merged_where_they_touch
from dimred_dask.steps.predictors.clustering import kmeans, nearest_centres

N_DRAWS = 99  # The data must beat them all, which one cloud does once in a hundred times.
SMALLEST = 3  # Fewer samples are outliers, and no cluster.
_FEW_AXES = 3  # are tested alone as well, since many axes of noise can hide a split
_FAR = 2.5  # times the typical distance from the centre


@dataclass(frozen=True, eq=False)
class Count:
    """By the number of parts that was tried, from 2 up, and what came of it."""

    p_value: float
    threshold: float
    excess: np.ndarray  # of explained variance over one cloud's, in standard deviations
    silhouettes: np.ndarray  # NaN where the excess is no evidence, or no gap shows
    counts: np.ndarray  # of clusters, once the parts that touch are merged
    silhouette: float | None  # of the best partition
    centres: np.ndarray  # of its parts
    clusters: np.ndarray  # to which each part belongs, from 0 for the largest
    outliers: np.ndarray  # rows that played no part

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1


def count_clusters(Z: np.ndarray, most: int, seed: int, least: int = 2) -> Count:
    """Of the partitions that beat one cloud, with their touching parts merged, take the best.

    That is by silhouette, from `least` clusters if any has so many. The silhouette favours the
    coarsest structure, so a finer partition whose clusters are all plainly apart comes first.
    """
    from sklearn.metrics import silhouette_score

    is_far = _is_far(Z)
    most = max(2, min(most, len(Z) // 5))
    Z = Z[~is_far]
    p_value, threshold, excess = _rotation_test(Z, most, seed)
    silhouettes = np.full(most - 1, np.nan)
    counts = np.ones(most - 1, dtype=int)
    distances = cdist(Z, Z) if (excess > threshold).any() else None
    cuts = {}
    for at in np.flatnonzero(excess > threshold):
        centres = _centres(Z, kmeans(Z, int(at) + 2, seed, n_runs=10))
        present, parts = np.unique(nearest_centres(Z, centres), return_inverse=True)
        if len(present) > 1:
            cuts[at] = centres[present], parts
    widths = {at: silhouette_score(distances, cuts[at][1], metric="precomputed") for at in cuts}
    partitions = []
    for at, (centres, parts) in cuts.items():
        # Only one partition gets the benefit of the doubt, or luck would find a gap in some.
        clusters = merged_where_they_touch(Z, parts, lenient=widths[at] == max(widths.values()))
        if clusters.max() == 0:
            continue
        labels = clusters[parts]
        counts[at] = clusters.max() + 1
        silhouettes[at] = silhouette_score(distances, labels, metric="precomputed")
        by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        is_plain = are_plainly_apart(Z, labels)
        partitions.append(_Partition(centres, by_size[clusters], float(silhouettes[at]), is_plain))
    outliers = np.flatnonzero(is_far)
    if not partitions:
        centre = Z.mean(axis=0, keepdims=True)
        cluster = np.zeros(1, dtype=int)
        return Count(
            p_value, threshold, excess, silhouettes, counts, None, centre, cluster, outliers
        )
    best = max(partitions, key=lambda each: (each.count >= least, each.silhouette))
    finer = [each for each in partitions if each.is_plain and each.count > best.count]
    best = max(finer, key=lambda each: (each.count, each.silhouette), default=best)
    return Count(
        p_value,
        threshold,
        excess,
        silhouettes,
        counts,
        best.silhouette,
        best.centres,
        best.clusters,
        outliers,
    )


@dataclass(frozen=True, eq=False)
class _Partition:
    centres: np.ndarray
    clusters: np.ndarray
    silhouette: float
    is_plain: bool

    @property
    def count(self) -> int:
        return int(self.clusters.max()) + 1


def _rotation_test(Z: np.ndarray, most: int, seed: int) -> tuple[float, float, np.ndarray]:
    """Each draw counts by its largest excess, which allows for trying many numbers of parts."""
    U, lengths, _ = np.linalg.svd(Z - Z.mean(axis=0), full_matrices=False)
    jobs = [partial(_of_one_cloud, len(Z), lengths, most, [seed, n]) for n in range(N_DRAWS)]
    shares = np.array([_explained(U * lengths, most), *run_jobs(jobs, here=not current_client())])
    # Deviations are those of the others, so that every draw is judged as the data is.
    gaps = shares - shares.mean(axis=0)
    count = len(shares)
    squares = (gaps**2).sum(axis=0) - gaps**2 * count / (count - 1)
    excess = (gaps * count / (count - 1) / np.sqrt(np.maximum(squares, 1e-12) / (count - 2))).max(1)
    largest = excess.max(axis=1)
    return float(np.mean(largest >= largest[0])), float(largest[1:].max()), excess[0]


def _of_one_cloud(n_rows: int, lengths: np.ndarray, most: int, seed: list[int]) -> np.ndarray:
    normal = np.random.default_rng(seed).normal(size=(n_rows, len(lengths)))
    return _explained(np.linalg.qr(normal - normal.mean(axis=0))[0] * lengths, most)


def _explained(scores: np.ndarray, most: int) -> np.ndarray:
    """On all axes and on the first few: -log of the variance left by 2 to `most` clusters."""
    rows = []
    for Z in (scores, scores[:, :_FEW_AXES]):
        tree = linkage(Z, "ward")[::-1]
        sizes = np.concatenate([np.ones(len(Z)), tree[::-1, 3]])[tree[:, :2].astype(int)]
        gains = tree[:, 2] ** 2
        real = np.pad(gains[sizes.min(axis=1) >= SMALLEST], (0, most))[: most - 1]
        rows.append(-np.log(np.maximum(1 - real.cumsum() / (gains.sum() or 1), 1e-12)))
    return np.array(rows)


def _is_far(Z: np.ndarray) -> np.ndarray:
    """Samples that lie far from nearly all others would otherwise decide the covariance."""
    typical = np.median(np.linalg.norm(Z - np.median(Z, axis=0), axis=1))
    apart = np.partition(cdist(Z, Z), SMALLEST - 1, axis=1)[:, SMALLEST - 1]
    return (apart > _FAR * typical) & (typical > 0)


def _centres(Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")
    return np.array([Z[labels == code].mean(axis=0) for code in order if sizes[code] >= SMALLEST])
