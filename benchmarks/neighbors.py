"""Our three neighbour lists beside one list from scikit-learn's and faiss's brute searches."""

import tempfile

import faiss
import numpy as np
import zarr
from numpy.testing import assert_array_equal
from sklearn.neighbors import NearestNeighbors

from benchmarks.measure import Row, cpu_ratio, measure, warm_up
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import connect
from dimred_dask.blocks.layout import chunk_shape
from dimred_dask.kernels.neighbors import sweep


def run(tiny: bool) -> list[Row]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500 if tiny else 20_000, 256))
    y = rng.integers(20, size=len(X))
    sweep(as_matrix(X[:100]), None, 1)  # loads the compiled loops
    return [*_rows(X, y, 3, 2.5, on_cluster=True), *_rows(X, y, 15, 1.5, on_cluster=False)]


def _rows(X: np.ndarray, y: np.ndarray, k: int, target: float, *, on_cluster: bool) -> list[Row]:
    work, brute = (
        f"Neighbours, 20,000 x 256, k = {k}",
        NearestNeighbors(n_neighbors=k, algorithm="brute"),
    )
    peer = measure(lambda: brute.fit(X).kneighbors(return_distance=False), repeats=2)
    ours = measure(lambda: sweep(as_matrix(X), y, k).plain.indices, repeats=2)
    single = X.astype(np.float32)
    flat = measure(lambda: faiss.knn(single, single, k + 1)[1][:, 1:], repeats=2)
    assert_array_equal(ours.result, peer.result)
    assert (flat.result == ours.result).mean() > 0.99  # faiss works in float32
    rows = [
        cpu_ratio(work, "scikit-learn's", peer, ours, target),
        cpu_ratio(work, "faiss's", flat, ours, 1.3 if k == 15 else None),
    ]
    if on_cluster:
        with tempfile.TemporaryDirectory() as folder, connect(workers=2) as client:
            warm_up(client)
            stored = zarr.create_array(
                folder, data=X, chunks=chunk_shape(X.shape), compressors=None
            )
            shared = measure(lambda: sweep(as_matrix(stored), y, k).plain.indices, repeats=2)
        assert_array_equal(shared.result, peer.result)
        rows.append(cpu_ratio(f"{work}, on the cluster", "scikit-learn's", peer, shared, 1.5))
    return rows
