"""Leading axes of data in memory, beside scikit-learn's and scanpy's."""

from collections.abc import Iterator

import anndata
import numpy as np
import scanpy
from sklearn import decomposition
from sklearn.preprocessing import normalize

from benchmarks import inputs
from benchmarks.measure import Row, Usage, cpu_ratio, measure
from dimred_dask import PCA


def run(tiny: bool) -> Iterator[Row]:
    X = inputs.logged(inputs.counts(*((600, 300) if tiny else (100_000, 20_000)))[0])
    PCA(n_components=2, solver="iterative").fit(X[:50])  # loads the compiled loops
    ours, peer, cells = _ours(X, 50), arpack(X), anndata.AnnData(X)
    share = _share(ours, peer)
    assert share > 0.999
    work = f"50 axes of sparse counts, 100,000 x 20,000, to {share:.3%} of arpack's variance"
    yield cpu_ratio(work, "arpack's", peer, ours, 5)
    yield cpu_ratio(work, "scanpy's", measure(lambda: scanpy.pp.pca(cells, 50)), ours, 5)

    images = inputs.faces(*((400, 16) if tiny else (30_000, 128)))[0]
    X = normalize(images.reshape(len(images), -1).astype(np.float32), copy=False)
    randomized = decomposition.PCA(100, svd_solver="randomized", random_state=0)
    ours, peer = _ours(X, 100), measure(lambda: randomized.fit(X))
    share = _share(ours, peer)
    assert share > 0.999
    work = f"100 axes of images, 30,000 x 16,384, to {share:.3%} of the peer's variance"
    yield cpu_ratio(work, "scikit-learn's randomized", peer, ours, 2)


def arpack(X: object) -> Usage:
    return measure(lambda: decomposition.PCA(50, svd_solver="arpack", random_state=0).fit(X))


def _ours(X: object, count: int) -> Usage:
    return measure(lambda: PCA(n_components=count, solver="iterative").fit(X))


def _share(ours: Usage, peer: Usage) -> float:
    return ours.result.explained_variance_.sum() / peer.result.explained_variance_.sum()
