"""One RSSDAIE iteration beside the literal algorithm, and beside the work it cannot avoid."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import dask
import numpy as np
import zarr

from benchmarks import inputs
from benchmarks.measure import Row, measure, per_iteration
from dimred_dask import RSSDAIE
from dimred_dask.progress import report_progress
from tests.dense import subclass
from tests.samples import gap

_STEPS, _WIDTH, _PENALTY = 7, 5, 1e-4


def run(tiny: bool) -> list[Row]:
    long = 2000 if tiny else 200_000
    # One thread for both sides, so that the figures compare algorithms and not schedulers.
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        X, y = inputs.store(folder, (long, 50))
        estimator = RSSDAIE(n_components=_WIDTH, max_iter=_STEPS, tol=0, max_ward_rows=500)
        fitted, ours = per_iteration(lambda: estimator.fit(X, y))
        W, literal = per_iteration(lambda: _literal(X, y, fitted.subclass_labels_, folder))
        floor = measure(_unavoidable(X, folder), repeats=5).cpu
    assert gap(fitted.components_.T, W) < 1e-6
    work, detail = "RSSDAIE iteration, 200,000 x 50 in Zarr", f"ours {ours:.3g} s"
    return [
        Row(work, "CPU time, the literal algorithm's over ours", literal / ours, 3, None, detail),
        Row(work, "CPU time over raw reads, writes and products", ours / floor, None, 1.5, detail),
        _wide(long),
    ]


def _wide(n_features: int) -> Row:
    X, y = inputs.classes(200, n_features)
    _, ours = per_iteration(lambda: RSSDAIE(max_iter=_STEPS, tol=0).fit(X, y))
    product = measure(lambda: X @ X.T, repeats=3).cpu
    work = "RSSDAIE iteration, 200 x 200,000 in memory"
    return Row(work, "CPU time over one X @ X.T", ours / product, None, 6, f"ours {ours:.3g} s")


def _like(X: zarr.Array, path: str) -> zarr.Array:
    array = zarr.create_array(path, shape=X.shape, chunks=X.chunks, dtype=X.dtype, compressors=None)
    array[:] = 0.0
    return array


def _literal(X: zarr.Array, y: np.ndarray, sub: np.ndarray, folder: str) -> np.ndarray:
    """The published steps in order: E and Y are stored, and an iteration takes three passes."""
    whole, parts = np.asarray(X), inputs.chunk_slices(X)
    within, between = subclass.scatters(whole, y, sub, 3)
    mean, S, XtX = whole.mean(axis=0), within - 1e-4 * between, subclass.total(whole)
    E, Y = _like(X, f"{folder}/E"), _like(X, f"{folder}/Y")
    P, h, beta = np.linalg.eigh(XtX)[1][:, ::-1][:, :_WIDTH], np.ones(len(S)), 0.1

    def targets() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in parts:
            block = X[part] - mean
            yield block, block - E[part] + Y[part] / beta

    for step in range(_STEPS):
        right = sum(block.T @ (M @ P) for block, M in targets())
        W = np.linalg.solve(2 * S + _PENALTY * np.diag(1 / h) + beta * XtX, beta * right)
        h = np.sqrt((W**2).sum(axis=1) + np.finfo(float).eps)
        U, _, Vt = np.linalg.svd(sum(M.T @ (block @ W) for block, M in targets()), False)
        P = U @ Vt
        for part in parts:
            block, multiplier = X[part] - mean, Y[part]
            R = block - block @ W @ P.T
            T = R + multiplier / beta
            E[part] = error = T - np.clip(T, -_PENALTY / beta, _PENALTY / beta)
            Y[part] = multiplier + beta * (R - error)
        beta *= 1.01
        report_progress("literal", step, _STEPS)
    return W


def _unavoidable(X: zarr.Array, folder: str) -> Callable[[], None]:
    """Read X's and the state's files, form the three products, and write the state's: no Zarr."""
    chunks = sorted(Path(X.store.root).glob("c/*/0"))
    block, state = np.empty((2, *X.chunks))
    W, fit = np.ones((X.shape[1], _WIDTH)), np.empty_like(block)

    def once() -> None:
        for number, chunk in enumerate(chunks):
            for array, path in (block, chunk), (state, chunks[number - 1]):
                with path.open("rb") as file:
                    assert file.readinto(array) == array.nbytes
            block.T @ np.matmul(block @ W, W.T, out=fit)
            state.tofile(f"{folder}/state{number}")

    return once
