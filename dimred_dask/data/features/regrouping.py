"""Dropping and merging the columns of an input, window by window."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.blocks.sources import Block
from dimred_dask.data.contents import Contents
from dimred_dask.data.values import ALL, Values

# Columns further apart than this are fetched separately, so that a window stays small.
_GAP = 16


def only_columns(values: Values, keep: np.ndarray) -> Values:
    """The columns that a mask keeps."""
    return regrouped(values, np.where(keep, np.cumsum(keep) - 1, -1), "sum")


def regrouped(values: Values, targets: np.ndarray, rule: str) -> Values:
    """Send column j to column `targets[j]`, or nowhere if that is -1."""
    shape = (values.shape[0], int(targets.max()) + 1)
    merges = (targets >= 0).sum() > shape[1]
    dtype = np.dtype(np.float64) if merges else values.dtype
    fetch = partial(_fetch_regrouped, values, targets, rule, dtype)
    result = Values(shape, dtype, fetch, values.indptr, values.portable)
    return result if values.indptr is None or not shape[1] else result.recounted()


def _fetch_regrouped(
    values: Values, targets: np.ndarray, rule: str, dtype: np.dtype, rows: slice, columns: slice
) -> Block:
    sources = np.flatnonzero((targets >= columns.start) & (targets < columns.stop))
    places = targets[sources] - columns.start
    if values.indptr is None:
        runs = np.split(sources, np.flatnonzero(np.diff(sources) > _GAP) + 1)
        parts = [values.read(rows, slice(r[0], r[-1] + 1))[:, r - r[0]] for r in runs]
        return _combine(np.hstack(parts).astype(dtype), places, rule)
    block = values.read(rows, ALL)[:, sources].astype(dtype)
    shared = np.bincount(places)[places] > 1
    if not shared.any():
        return block[:, np.argsort(places)]
    merged = sparse.csr_array(_combine(block[:, shared].toarray(), places[shared], rule))
    order = np.argsort(np.concatenate([places[~shared], np.unique(places[shared])]))
    return sparse.hstack([block[:, ~shared], merged], format="csr")[:, order]


def _combine(block: np.ndarray, places: np.ndarray, rule: str) -> np.ndarray:
    """Merge the columns of each place. A missing value makes the result missing."""
    order = np.argsort(places, kind="stable")
    _, starts, counts = np.unique(places[order], return_index=True, return_counts=True)
    merged = (np.maximum if rule == "max" else np.add).reduceat(block[:, order], starts, axis=1)
    return merged / counts if rule == "mean" else merged


def only_features(contents: Contents, keep: np.ndarray) -> Contents:
    """The features that a mask keeps, with their names."""
    names = contents.feature_names
    return replace(
        contents,
        values=only_columns(contents.values, keep),
        feature_names=None if names is None else names[keep],
        annotation={key: text.filter(keep) for key, text in contents.annotation.items()},
        image_shape=None,
    )
