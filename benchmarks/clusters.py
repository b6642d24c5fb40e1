"""`explore`'s clusters: in data that has none, and beside the hidden labels of 22 real sets.

The peer is k-means on 50 principal components, with k from 2 to 20 by silhouette, after the steps
that `auto` stands for. All 22 sets were looked at while the rule for merging was chosen.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import arena_file
from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.explore.findings import Clusters, Explored, check, find_clusters
from dimred_dask.data.memory import Given
from dimred_dask.settings.exploration import Exploration
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.samples import Samples

_INDEX = "adjusted Rand index"
_SCORES = {_INDEX: adjusted_rand_score, "NMI": normalized_mutual_info_score}
# Each cloud, and the least share of its draws in which no clusters may be found.
_CLOUDS = {
    "noise, 100 x 500": (lambda rng: rng.normal(size=(100, 500)), 0.9),
    "a long Gaussian cloud, 200 x 20": (
        lambda rng: (
            rng.normal(size=(200, 20))
            + 10 * np.outer(*map(rng.normal, (np.zeros(200), np.zeros(20))))
        ),
        0.9,
    ),
    "a cloud with heavy tails, 100 x 50": (
        lambda rng: rng.normal(size=(100, 50)) / np.sqrt(rng.chisquare(4, (100, 1)) / 4),
        None,
    ),
    "counts of unequal depth, 100 x 500": (
        lambda rng: rng.poisson(np.outer(rng.lognormal(0, 0.4, 100), rng.lognormal(1, 2, 500))),
        0.9,
    ),
    "an even gradient, 200 x 20": (
        lambda rng: rng.normal(size=(200, 20)) + rng.uniform(-5, 5, (200, 1)),
        0.9,
    ),
}


def run(tiny: bool) -> Iterator[Row]:
    with threadpool_limits(1), tempfile.TemporaryDirectory() as name:
        yield from _without_clusters(Path(name), 1 if tiny else 40)
        yield from _with_clusters(Path(name), 1 if tiny else 20)
        yield from _on_the_arena(Path(name), tiny)


def _without_clusters(folder: Path, n_draws: int) -> Iterator[Row]:
    for name, (draw, least) in _CLOUDS.items():
        none = []
        for seed in range(n_draws):
            np.save(file := folder / "cloud.npy", draw(np.random.default_rng(1000 + seed)))
            _, found = _explored(file, folder)
            none.append(found.count.n_clusters == 1)
        yield Row(f"Exploring {name}", "share with no clusters", np.mean(none), least)


def _with_clusters(folder: Path, n_draws: int) -> Iterator[Row]:
    """Four round clusters of 30 samples, with every two centres so many deviations apart."""
    for distance in (5, 7, 10):
        right = []
        for seed in range(n_draws):
            rng = np.random.default_rng(2000 + seed)
            centres = np.linalg.qr(rng.normal(size=(50, 4)))[0].T * distance / np.sqrt(2)
            np.save(file := folder / "four.npy", centres.repeat(30, 0) + rng.normal(size=(120, 50)))
            right.append(_explored(file, folder)[1].count.n_clusters == 4)
        yield Row(
            f"Exploring four clusters, {distance} deviations apart",
            "share with four",
            np.mean(right),
        )


def _on_the_arena(folder: Path, tiny: bool) -> Iterator[Row]:
    names = ["risinger"] if tiny else pd.read_csv(DATA / "arena" / "peers.csv")["set"]
    rows = []
    for name in names:
        explored, found = _explored(arena_file(name), folder)
        samples = Samples.of(explored.prepared.data)
        sides = {"ours": found.codes, "peer": _peer(samples, explored.steps)}
        rows.append(
            {
                (key, side): score(samples.y, own)
                for key, score in _SCORES.items()
                for side, own in sides.items()
            }
        )
        ours, peer = (rows[-1][_INDEX, side] for side in sides)
        detail = f"{found.count.n_clusters} clusters; the peer has {peer:.2f}"
        yield Row(f"Exploring {name}", _INDEX, ours, detail=detail)
    table = pd.DataFrame(rows)
    for key in _SCORES:
        gaps = table[key, "ours"] - table[key, "peer"]
        detail = (
            f"{table[key, 'ours'].mean():.3f} against {table[key, 'peer'].mean():.3f}; "
            f"paired standard error {gaps.sem():.3f}"
        )
        yield Row("Mean of all", f"{key} above the peer's", gaps.mean(), 0, None, detail)


def _explored(file: Path, folder: Path) -> tuple[Explored, Clusters]:
    """The command's steps up to its clusters, on which the later ones have no bearing."""
    settings = Exploration(data=file, out=folder / "out")
    with workplace(settings.out, "exploration") as place:
        explored = check(settings, place.read(Given(settings.data), settings), settings.data, place)
        return explored, find_clusters(explored)


def _peer(samples: Samples, steps: list[str]) -> np.ndarray:
    for step in steps:
        samples = samples.through([Preprocess(step).fit(samples)])
    Z = PCA(min(50, samples.shape[0] - 1), svd_solver="full").fit_transform(samples.matrix.read())
    partitions = (KMeans(k, n_init=10, random_state=0).fit_predict(Z) for k in range(2, 21))
    return max(partitions, key=lambda labels: silhouette_score(Z, labels))
