"""Single passes over a store, and PCA and LDA beside their peers."""

import tempfile
from functools import partial

import dask.array as da
import numpy as np
import zarr
from dask_ml.decomposition import PCA as DaskMLPCA
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.decomposition import IncrementalPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks import inputs
from benchmarks.measure import Row, cpu_ratio, measure, warm_up
from dimred_dask import LDA, PCA
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import connect
from dimred_dask.blocks.layout import is_tall
from dimred_dask.kernels.moments import gram_matrix, scatter_moments


def run(tiny: bool) -> list[Row]:
    long = 2000 if tiny else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        tall, wide = inputs.store(folder, (long, 250))[0], inputs.store(folder, (250, long))[0]
        rows = [_pca_in_one_process(tall)]
        with connect(workers=2) as client:
            warm_up(client)
            rows += [_pass("Scatter", tall), _pass("Gram", wide), *_pca(tall)]
    return [*rows, _lda(long, 100), _lda(200, 2000 if tiny else 20_000)]


def _bare(X: zarr.Array) -> np.ndarray:
    blocks = (np.asarray(X[part]) for part in inputs.chunk_slices(X))
    return sum(B.T @ B if is_tall(X.shape) else B @ B.T for B in blocks)


def _pca_in_one_process(X: zarr.Array) -> Row:
    loop, ours = (measure(partial(f, X), repeats=3) for f in (_bare, PCA(n_components=10).fit))
    n_rows, mean = X.shape[0], ours.result.mean_
    values = np.linalg.eigvalsh(loop.result - n_rows * np.outer(mean, mean)) / (n_rows - 1)
    assert_allclose(ours.result.explained_variance_, values[:-11:-1])
    work, detail = "PCA of 2 GB in Zarr, in one process", f"ours {ours}; loop {loop}"
    return Row(work, "CPU time over a bare loop's", ours.cpu / loop.cpu, None, 1.2, detail)


def _pass(name: str, X: zarr.Array) -> Row:
    def ours() -> np.ndarray:
        if name == "Gram":
            return gram_matrix(as_matrix(X))
        moments = scatter_moments(as_matrix(X))
        return moments.total + moments.count * np.outer(moments.mean, moments.mean)

    loop, cluster = measure(partial(_bare, X), repeats=3), measure(ours, repeats=3)
    assert_allclose(cluster.result, loop.result, atol=1e-9 * loop.result.max())
    work, detail = f"{name} pass over 2 GB on the cluster", f"ours {cluster}; loop {loop}"
    return Row(work, "CPU time over a bare loop's", cluster.cpu / loop.cpu, None, 1.3, detail)


def _pca(X: zarr.Array) -> list[Row]:
    def incremental() -> np.ndarray:
        model = IncrementalPCA()  # exact when it keeps every component
        for part in inputs.chunk_slices(X):
            model.partial_fit(X[part])
        return model.explained_variance_[:10]

    ours = measure(lambda: PCA(n_components=10).fit(X).explained_variance_, repeats=2)
    dask_ml = measure(
        lambda: DaskMLPCA(10, svd_solver="full").fit(da.from_zarr(X)).explained_variance_
    )
    sklearn = measure(incremental)
    for peer in (dask_ml, sklearn):
        assert_allclose(ours.result, peer.result, rtol=1e-8)
    work = "PCA of 1,000,000 x 250 in Zarr"
    return [
        cpu_ratio(work, "IncrementalPCA's", sklearn, ours, 4),
        cpu_ratio(work, "dask-ml's", dask_ml, ours, 5),
        Row(work, "peak memory, dask-ml's over ours", dask_ml.peak_total / ours.peak_total, 3),
    ]


def _lda(n_samples: int, n_features: int) -> Row:
    X, y = inputs.classes(n_samples, n_features)
    tall = n_samples > n_features
    # The eigen solver is the fastest that transforms tall data; only svd can do wide data.
    peer = LinearDiscriminantAnalysis(solver="eigen" if tall else "svd")
    theirs = measure(lambda: peer.fit(X, y), repeats=3)
    ours = measure(lambda: LDA(reg=0 if tall else 0.1).fit(X, y), repeats=3)
    if tall:
        assert subspace_angles(ours.result.components_.T, peer.scalings_[:, :4]).max() < 1e-6
    else:  # Its svd solver drops the null space that a ridge keeps, so the directions differ.
        Z = ours.result.transform(X)
        assert LinearDiscriminantAnalysis().fit(Z, y).score(Z, y) >= peer.score(X, y)
    return cpu_ratio(f"LDA, {n_samples:,} x {n_features:,}", "scikit-learn's", theirs, ours, 3)
