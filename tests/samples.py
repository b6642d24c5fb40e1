"""Small generated data, and ways to store and compare it."""

import numpy as np
import pandas as pd
import zarr
from scipy import sparse

SHAPES = {"tall": (101, 9), "wide": (31, 47)}


def blobs(n_samples, n_features, n_classes=3, seed=0, spread=1.0):
    """Classes in sorted order, so that most row blocks hold just one."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) * n_classes // n_samples
    centres = spread * rng.normal(size=(n_classes, n_features))
    noise = rng.normal(size=(n_samples, n_features)) * rng.uniform(0.7, 1.5, n_features)
    return centres[y] + noise, y


def stored(X, folder, length=10):
    """X in Zarr, in ragged chunks along its longer side."""
    chunks = (length, X.shape[1]) if len(X) >= X.shape[1] else (len(X), length)
    return zarr.create_array(str(folder / "X.zarr"), data=X, chunks=chunks, overwrite=True)


def small_blocks(X, length=10):
    """The Dask setting under which X has blocks of about this length."""
    width = min(X.shape)
    # A block that is shorter than it is wide is stretched, by up to 8 times.
    return {"dimred.block-bytes": width * length * (8 if length >= width else 1)}


def gap(W, V):
    """The distance between two projections, whatever their shared rotation."""
    return np.linalg.norm(W @ W.T - V @ V.T) / np.linalg.norm(V @ V.T)


def write_table(path, X, y=None, **columns):
    table = pd.DataFrame(X, columns=[f"g{j}" for j in range(X.shape[1])]).assign(**columns)
    (table if y is None else table.assign(label=y)).to_csv(path, index=False)
    return path


def counts(n_samples, n_features, n_classes=4, seed=0):
    """Sparse read counts, whose classes and a few programmes each move some genes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_samples)
    states = np.hstack([2 * np.eye(n_classes)[y], rng.normal(size=(n_samples, 8))])
    effects = 0.6 * rng.normal(size=(n_classes + 8, n_features))
    effects *= rng.random(effects.shape) < 0.15
    rates = np.exp(rng.normal(-2.2, 1.3, n_features) + states @ effects)
    return sparse.csr_array(rng.poisson(rates)), y
