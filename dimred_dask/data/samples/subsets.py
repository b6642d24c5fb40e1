"""Leaving some of an input's samples out, without reading its numbers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from dimred_dask.blocks.sources import Block
from dimred_dask.data.contents import Contents
from dimred_dask.data.names import as_categories, folded, rows_where
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError
from dimred_dask.settings.reading import WHERE, condition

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
    return Values(shape, values.dtype, partial(fetch_rows, values, rows), indptr, values.portable)


def fetch_rows(values: Values, kept: np.ndarray, rows: slice, columns: slice) -> Block:
    """In several reads if the rows lie far apart, so that a window stays small."""
    wanted = kept[rows]
    if not len(wanted):
        return values.read(slice(0, 0), columns)
    spans = (wanted - wanted[0]) // max(len(wanted), _LEAST_SPAN)
    parts = []
    for run in np.split(wanted, np.flatnonzero(np.diff(spans)) + 1):
        parts.append(values.read(slice(run[0], run[-1] + 1), columns)[run - run[0]])
    return np.vstack(parts) if values.indptr is None else sparse.vstack(parts, format="csr")


def only_where(contents: Contents, conditions: list[str]) -> Contents:
    """The samples that meet every condition. A value may hold a comma itself."""
    if not conditions:
        return contents
    keep = np.ones(contents.values.shape[0], dtype=bool)
    for number, text in enumerate(conditions):
        name = contents.roles[f"{WHERE}{number}"]
        column = as_categories(contents.columns[name])
        values = _segments(condition(text)[1], ",", column)
        keep &= np.any([rows_where(column, value, name) for value in values], axis=0)
    if not keep.any():
        raise InputError(f"No sample has {' and '.join(conditions)}.")
    contents = replace(contents, subset=contents.subset | {"where": conditions})
    return _noted(contents, keep, f"have {' and '.join(conditions)}")


def only_classes(contents: Contents, contrast: list[str]) -> Contents:
    """The samples of these classes, each given as a label or as NAME=LABEL+LABEL."""
    if not contrast:
        return contents
    if "label" not in contents.roles or contents.memberships is not None:
        raise InputError("--classes needs a column of classes. Name it with --label-column.")
    column = contents.roles["label"]
    labels = as_categories(contents.columns[column])
    known = {folded(label) for label in pd.unique(labels) if label is not None}
    merged = np.full(len(labels), None, dtype=object)
    merged_before = contents.subset.get("classes", {})
    members: dict[str, list[str]] = {}
    for item in contrast:
        name, parts = (item, item) if folded(item) in known or "=" not in item else condition(item)
        wanted = _segments(parts, "+", labels)
        if known.isdisjoint(map(folded, wanted)) and folded(name) in known:
            wanted = [name]  # A job's copy of its data is merged already.
        rows = np.any([rows_where(labels, label, column) for label in wanted], axis=0)
        if pd.notna(merged[rows]).any():
            raise InputError(f"--classes names a label of {item!r} twice. Give each one class.")
        name = labels[rows][0] if wanted == [item] else name
        merged[rows] = name
        for label in pd.unique(labels[rows]):
            members.setdefault(name, []).extend(merged_before.get(label, [label]))
    contents = replace(
        contents,
        columns=contents.columns | {column: pa.array(merged, pa.string()).fill_null("")},
        subset=contents.subset | {"classes": members},
    )
    return _noted(contents, pd.notna(merged), f"are of the classes {', '.join(contrast)}")


def _noted(contents: Contents, keep: np.ndarray, why: str) -> Contents:
    if keep.all():
        return contents
    note = f"Taking the {keep.sum():,} of {len(keep):,} samples that {why}."
    return only_samples(contents, keep, "is not in the subset").noting(note)


def _segments(text: str, joint: str, values: np.ndarray) -> list[str]:
    """Cut a list at each `joint`, but for those inside one of the values, as in ER+ or CD4+ T."""
    known = {folded(value) for value in pd.unique(values) if value is not None}
    pieces = text.split(joint)
    segments = []
    while pieces:
        runs = (joint.join(pieces[:count]).strip() for count in range(len(pieces), 0, -1))
        run = next((run for run in runs if folded(run) in known), pieces[0].strip())
        segments.append(run)
        pieces = pieces[run.count(joint) + 1 :]
    return [segment for segment in segments if segment] or [text]
