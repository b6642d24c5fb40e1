"""Seeded samples of rows, drawn by position so that chunking cannot change them."""

import numpy as np


def rows_by_class(labels: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each class code from 0 up, in order. Unlabelled rows (-1) are left out."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]


def at_most(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """All of `rows` if they are few enough, else `size` of them at random, in their order."""
    if len(rows) <= size:
        return rows
    return rows[np.sort(rng.choice(len(rows), size, replace=False))]


def evenly_spaced(positions: np.ndarray, most: int) -> np.ndarray:
    """At most so many of them, from the first to the last."""
    return positions[np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(int)]


def stratified_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Labelled rows in order: at most `size`, in the classes' proportions, one of each at least."""
    labelled = np.flatnonzero(labels >= 0)
    if len(labelled) <= size:
        return labelled
    classes = [rows for rows in rows_by_class(labels) if len(rows)]
    spare = max(size - len(classes), 0)
    rng = np.random.default_rng(seed)
    parts = [at_most(rows, 1 + spare * len(rows) // len(labelled), rng) for rows in classes]
    return np.sort(np.concatenate(parts))
