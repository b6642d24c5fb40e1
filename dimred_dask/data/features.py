"""The features of an input: those the user drops, those that share a name, and pixels."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from dimred_dask.blocks.sources import Block
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import find_column, require_column
from dimred_dask.data.options import parse_image_shape
from dimred_dask.data.tables.columns import DROPPED
from dimred_dask.data.values import ALL, Values
from dimred_dask.errors import InputError, listing

# Columns further apart than this are fetched separately, so that a window stays small.
_GAP = 16


def settle_features(contents: Contents, request: Request) -> Contents:
    """Drop and merge features as asked, and check them against the shape of an image."""
    contents = _merge_duplicates(_drop(contents, request), request)
    if request.options.image_shape is None:
        return contents
    height, width = parse_image_shape(request.options.image_shape)
    if height * width != contents.values.shape[1]:
        raise InputError(
            f"An image of {height}x{width} has {height * width:,} pixels, but {request.path} has "
            f"{contents.values.shape[1]:,} features. Correct --image-shape."
        )
    return replace(contents, image_shape=(height, width))


def _drop(contents: Contents, request: Request) -> Contents:
    """Drop the features that a table's reader has not already left out."""
    handled = (*contents.header, *contents.columns, *contents.left_out)
    pending = [
        wanted
        for wanted in request.options.drop_columns
        if find_column(wanted, contents.header) is None
        and find_column(wanted, handled, by_position=False) is None
    ]
    if not pending:
        return contents
    names = contents.feature_names
    headings = names if names is not None else np.arange(contents.values.shape[1]).astype(str)
    dropped = [headings[require_column(w, headings.tolist(), request.path)] for w in pending]
    keep = ~np.isin(headings, dropped)
    targets = np.where(keep, np.cumsum(keep) - 1, -1)
    return replace(
        contents,
        values=_regrouped(contents.values, targets, "sum"),
        feature_names=None if names is None else names[keep],
        left_out=contents.left_out | dict.fromkeys(map(str, dropped), DROPPED),
        image_shape=None,
    )


def _merge_duplicates(contents: Contents, request: Request) -> Contents:
    names, rule = contents.feature_names, request.options.duplicate_features
    if names is None:
        return contents
    if (names == "").any():
        raise InputError(
            f"{request.path}: feature {int((names == '').argmax()) + 1} (counting from 1) has no "
            "name. Name it or delete it."
        )
    targets, distinct = pd.factorize(names)
    if len(distinct) == len(names):
        return contents
    repeated = listing(distinct[np.bincount(targets) > 1])
    if rule == "error":
        raise InputError(
            f"{request.path} has several features called {repeated}. Rename them, or combine them "
            "with --duplicate-features sum, mean or max."
        )
    return replace(
        contents,
        values=_regrouped(contents.values, targets, rule),
        feature_names=distinct,
        notes=(*contents.notes, f"Features of one name were combined by their {rule}: {repeated}."),
    )


def _regrouped(values: Values, targets: np.ndarray, rule: str) -> Values:
    """Send column j to column `targets[j]`, or nowhere if that is -1."""
    shape = (values.shape[0], int(targets.max()) + 1)
    merges = (targets >= 0).sum() > shape[1]
    dtype = np.dtype(np.float64) if merges else values.dtype
    fetch = partial(_fetch_regrouped, values, targets, rule, dtype)
    regrouped = Values(shape, dtype, fetch, values.indptr, values.portable)
    return regrouped if values.indptr is None or not shape[1] else regrouped.recounted()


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
