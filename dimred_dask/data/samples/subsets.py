"""Leaving some of an input's samples out, without reading its numbers."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.blocks.sources import Block
from dimred_dask.data.contents import Contents
from dimred_dask.data.values import Values

# The rows that one read may span, unless more are asked for.
_LEAST_SPAN = 64


def only_samples(contents: Contents, keep: np.ndarray, why: str) -> Contents:
    """The samples that a mask keeps. Where the others are a table's columns, `why` is recorded."""
    rows = np.flatnonzero(keep)
    ids = contents.sample_ids
    left_out = contents.left_out
    if ids is not None and contents.samples_in == "columns" and contents.header:
        left_out = left_out | dict.fromkeys(np.setdiff1d(ids[~keep], ids[keep]), why)
    return replace(
        contents,
        values=_only_rows(contents.values, rows),
        sample_ids=None if ids is None else ids[rows],
        columns={name: text.take(rows) for name, text in contents.columns.items()},
        left_out=left_out,
        memberships=None if contents.memberships is None else contents.memberships[rows],
        pictures=None if contents.pictures is None else contents.pictures.take(rows),
    )


def _only_rows(values: Values, rows: np.ndarray) -> Values:
    indptr = None
    if values.indptr is not None:
        indptr = np.concatenate([[0], np.cumsum(np.diff(values.indptr)[rows])])
    shape = (len(rows), values.shape[1])
    return Values(shape, values.dtype, partial(_fetch_rows, values, rows), indptr, values.portable)


def _fetch_rows(values: Values, kept: np.ndarray, rows: slice, columns: slice) -> Block:
    """In several reads if the rows lie far apart, so that a window stays small."""
    wanted = kept[rows]
    if not len(wanted):
        return values.read(slice(0, 0), columns)
    spans = (wanted - wanted[0]) // max(len(wanted), _LEAST_SPAN)
    parts = []
    for run in np.split(wanted, np.flatnonzero(np.diff(spans)) + 1):
        parts.append(values.read(slice(run[0], run[-1] + 1), columns)[run - run[0]])
    return np.vstack(parts) if values.indptr is None else sparse.vstack(parts, format="csr")
