"""The data that benchmarks run on: generated stores, and the public sets beside the project."""

import os
from pathlib import Path
from runpy import run_path

import anndata
import numpy as np
import pandas as pd
import zarr
from PIL import Image
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from dimred_dask import read
from dimred_dask.blocks.layout import chunk_shape, is_tall

DATA = Path(os.environ.get("DIMRED_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def public(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A public set as float64, with its class codes."""
    data = read(DATA / name)
    return np.asarray(data.X, dtype=np.float64), np.unique(data.labels, return_inverse=True)[1]


def counts(n_cells: int, n_genes: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Simulated counts of 12 cell types, 6% of them non-zero, from the script beside the sets."""
    return run_path(str(DATA / "counts.py"))["counts"](n_cells, n_genes)


def logged(counts: sparse.csr_array) -> sparse.csr_array:
    """log2(1 + counts per million) in float32, with each gene scaled to variance 1."""
    values = normalize(counts.astype(np.float32), "l1")
    values.data = np.log2(1 + 1e6 * values.data)
    return StandardScaler(with_mean=False, copy=False).fit_transform(values)


def write_counts(path: Path, X: sparse.csr_array, y: np.ndarray) -> Path:
    obs = pd.DataFrame({"label": pd.Categorical(y)}, [f"cell{i}" for i in range(len(y))])
    anndata.AnnData(X, obs).write_h5ad(path)
    return path


def faces(n_images: int, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """PIE's photographs enlarged, turned, shifted and noised; each one's person and photograph."""
    rng, (X, y) = np.random.default_rng(0), public("PIE.mat")
    sources = rng.integers(len(X), size=n_images)
    images = np.empty((n_images, side, side), np.uint8)
    for image, photograph in zip(images, X[sources].astype(np.float32), strict=True):
        large = Image.fromarray(photograph.reshape(32, 32).T).resize((side, side))
        shift = tuple(rng.uniform(-0.03, 0.03, 2) * side)
        moved = large.rotate(rng.uniform(-5, 5), Image.Resampling.BILINEAR, translate=shift)
        image[:] = np.clip(np.asarray(moved) + rng.normal(0, 4, image.shape), 0, 255)
    return images, y[sources], sources


def people(n_people: int, n_each: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Made-up faces of 32 x 32: ORL's eigenfaces, mixed as they vary between and within people."""
    rng = np.random.default_rng(0)
    X, y = public("ORL.mat")
    means = np.array([X[y == person].mean(axis=0) for person in np.unique(y)])
    between = (means - X.mean(axis=0)) / np.sqrt(len(means))
    within = (X - means[y]) / np.sqrt(len(X))
    looks = X.mean(axis=0) + rng.standard_normal((n_people, len(between))) @ between
    labels = np.repeat(np.arange(n_people), n_each)
    pictures = looks[labels] + rng.standard_normal((len(labels), len(within))) @ within
    pictures += rng.normal(0, 20, pictures.shape)
    return pictures.clip(0, 255).astype(np.uint8).reshape(-1, 32, 32), labels


def tumours(n_samples: int, n_genes: int, n_types: int) -> tuple[np.ndarray, np.ndarray]:
    """Log expression of uneven, overlapping types, under 60 programmes of genes."""
    rng = np.random.default_rng(0)
    shares = np.linspace(1, 6, n_types)
    y = rng.choice(n_types, n_samples, p=shares / shares.sum())
    types = 0.5 * rng.standard_normal((n_types, n_genes)) * (rng.random((n_types, n_genes)) < 0.02)
    programmes = rng.standard_normal((60, n_genes)) * 0.5 / np.sqrt(np.arange(1, 61))[:, None]
    mixes = np.eye(n_types)[y] + 0.2 * rng.standard_normal((n_samples, n_types))
    X = mixes @ types + rng.standard_normal((n_samples, 60)) @ programmes
    X += rng.standard_normal(X.shape) * rng.uniform(0.5, 1, n_genes)
    return (X + rng.uniform(4, 12, n_genes)).astype(np.float32), y


def classes(n_samples: int, n_features: int, n_classes: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """Unit noise around class means."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_samples)
    X = rng.standard_normal((n_samples, n_features))
    X += 0.5 * rng.standard_normal((n_classes, n_features))[y]
    return X, y


def store(folder: str, shape: tuple[int, int], n_classes: int = 5) -> tuple[zarr.Array, np.ndarray]:
    """Such data in a Zarr array, written chunk by chunk."""
    rng, chunks = np.random.default_rng(0), chunk_shape(shape)
    y = rng.integers(n_classes, size=shape[0])
    means = 0.5 * rng.standard_normal((n_classes, shape[1]))
    path = Path(folder) / "{}x{}.zarr".format(*shape)
    X = zarr.create_array(path, shape=shape, chunks=chunks, dtype="float64", compressors=None)
    for rows, columns in chunk_slices(X):
        centres = means[y[rows], columns]
        X[rows, columns] = centres + rng.standard_normal(centres.shape)
    return X, y


def chunk_slices(X: zarr.Array) -> list[tuple[slice, slice]]:
    axis = 0 if is_tall(X.shape) else 1
    length = X.chunks[axis]
    parts = [slice(start, start + length) for start in range(0, X.shape[axis], length)]
    return [(part, slice(None)) if axis == 0 else (slice(None), part) for part in parts]
