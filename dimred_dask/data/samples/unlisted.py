"""A column that the sheet does not list: an unlabelled sample, or a gene's length or the like."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.features.regrouping import only_columns
from dimred_dask.data.samples.joining import Joined
from dimred_dask.data.values import ALL
from dimred_dask.errors import listing

UNLIKE = "is not in the sheet, and is nothing like the samples that are"

_LEAST_LISTED = 3
_MAX_SAMPLES = 5000
_STRIPS = 10
_STRIP_WIDTH = 200


def without_odd_columns(
    contents: Contents, joined: Joined, request: Request
) -> tuple[Contents, Joined]:
    """Leave out the unlisted columns of a table whose values are nothing like the listed ones'."""
    absent = joined.absent
    ids = contents.sample_ids
    if absent is None or ids is None or contents.samples_in != "columns" or not contents.header:
        return contents, joined
    if not absent.any() or (~absent).sum() < _LEAST_LISTED or len(ids) > _MAX_SAMPLES:
        return contents, joined
    width = contents.values.shape[1]
    starts = range(0, width, max(_STRIP_WIDTH, width // _STRIPS))
    X = np.hstack([contents.values.read(ALL, slice(at, at + _STRIP_WIDTH)) for at in starts])
    if not (odd := absent & _unlike(pd.DataFrame(X.T), ~absent)).any():
        return contents, joined
    assert request.sheet is not None
    note = (
        f"Left out the columns {listing(ids[odd])}: {request.sheet.path.name} does not list them, "
        "and their values are nothing like the samples'. To keep one, give it a row there."
    )
    contents = replace(
        contents.noting(note),
        values=only_columns(contents.values.transposed(), ~odd).transposed(),
        sample_ids=ids[~odd],
        columns={name: text.filter(~odd) for name, text in contents.columns.items()},
        left_out=contents.left_out | dict.fromkeys(ids[odd], UNLIKE),
    )
    columns = {name: text.filter(~odd) for name, text in joined.columns.items()}
    return contents, replace(joined, columns=columns, absent=absent[~odd])


def _unlike(table: pd.DataFrame, listed: np.ndarray) -> np.ndarray:
    """Which columns miss the profile that the listed ones share, or lie in another range."""
    ranks = table.rank(pct=True).fillna(0.5) - 0.5
    others = ranks.loc[:, listed].sum(axis=1).to_numpy()[:, None] - ranks * listed
    lengths = np.linalg.norm(ranks, axis=0) * np.linalg.norm(others, axis=0)
    likeness = (ranks * others).sum().to_numpy() / np.where(lengths > 0, lengths, 1)
    usual = np.median(likeness[listed])
    least = likeness[listed].min()
    noise = len(table) ** -0.5
    shared = usual > 0.5 + noise
    # Kolmogorov's distance from the listed values, at their twentieths.
    levels = np.nanquantile(table.loc[:, listed], np.linspace(0, 1, 21))
    below = np.array([(table <= level).sum() / table.count().clip(1) for level in levels])
    distance = np.abs(below - below[:, listed].mean(axis=1, keepdims=True)).max(axis=0)
    far = distance > max(0.4 + 1.4 * noise, distance[listed].max() + 0.2)
    if not shared:
        return far
    return (likeness < least - 0.1 - noise) & (far | (likeness < usual / 2))
