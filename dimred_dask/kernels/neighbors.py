"""Exact nearest neighbours: same-class, other-class and plain lists from one sweep."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import task_slots
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import DimredWarning, InputError
from dimred_dask.kernels.compiled import TINY, compiled, compiled_in_order
from dimred_dask.kernels.cost import announce_quadratic, sweep_seconds
from dimred_dask.kernels.moments import column_moments, gram_matrix
from dimred_dask.kernels.neighbor_cells import search_cells
from dimred_dask.kernels.neighbor_lists import (
    OTHER,
    SAME,
    Lists,
    Neighbors,
    offer,
    squared_distance,
)
from dimred_dask.kernels.neighbor_tiles import Band, compare_bands
from dimred_dask.kernels.pairs import row_bands
from dimred_dask.progress import report_progress

_MIN_TASKS_PER_ROUND = 12
_TASKS_PER_SLOT = 4
_SMALL_GALLERY_VALUES = 2**16  # Up to here, plain distances cost less than setting up the screen.


def nearest_neighbors(
    X: Any, n_neighbors: int, *, neighbors: str = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's nearest other rows, exactly unless asked otherwise.

    Time grows with the square of the number of rows. Memory does not, unless there are more
    columns than rows.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        NumPy, pandas, SciPy sparse, Dask or Zarr. The last two use the current Dask client.
    n_neighbors : int
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        "approximate" searches only nearby cells of tall data, with all rows in memory.
        It finds about 93% of the true neighbours, and warns with the share.

    Returns
    -------
    indices, squared_distances : arrays of shape (n_samples, n_neighbors)
        Nearest first; equal distances go to the lower row number. A row is left out of its own
        list by number, so its duplicates are ordinary neighbours. A list with too few candidates
        is padded with -1 and infinity.

    Examples
    --------
    >>> from dimred_dask import nearest_neighbors
    >>> indices, squared_distances = nearest_neighbors([[0], [1], [4]], 1)
    >>> indices.tolist(), squared_distances.tolist()
    ([[1], [0], [1]], [[1.0], [1.0], [9.0]])
    """
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise InputError(f"n_neighbors={n_neighbors!r}, but it must be a whole number from 1 up.")
    if neighbors not in ("auto", "exact", "approximate"):
        raise InputError(f"neighbors={neighbors!r}, but it must be auto, exact or approximate.")
    matrix = as_matrix(X)
    if 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape} and so holds no values.")
    mean = column_moments(matrix).mean
    if matrix.tall and neighbors == "approximate":
        found = search_cells(matrix, None, n_neighbors)
        warnings.warn(found.how, DimredWarning, stacklevel=2)
        lists = found.neighbors.plain
    elif matrix.tall:
        lists = sweep(matrix, None, n_neighbors).plain
    else:
        lists = screen_by_gram(matrix, gram_matrix(matrix.minus(mean)), None, n_neighbors).plain
    return lists.indices, lists.distances


def sweep(matrix: Matrix, classes: np.ndarray | None, n_neighbors: int) -> Neighbors:
    """Compare each pair of row bands once, with no n x n matrix. The values must be finite.

    Bands meet themselves first. Later rounds are handed the lists so far, whose k-th distances let
    the screen discard nearly every pair.
    """
    n_rows = matrix.shape[0]
    announce_quadratic("The neighbour search", n_rows, sweep_seconds(*matrix.shape))
    classes = _class_codes(classes, n_rows)
    lists = Lists.empty(n_rows, 2, n_neighbors)
    bands = row_bands(matrix)

    def describe(part: slice) -> tuple:
        return matrix.take(part), classes[part], part.start, lists[part]

    rounds = _rounds(bands, in_turn=matrix.is_read_here)
    for done, meetings in enumerate(rounds, 1):
        jobs = [partial(_meet, *map(describe, meeting)) for meeting in meetings]
        for meeting, improved in zip(meetings, matrix.run(jobs), strict=True):
            for part, new in zip(meeting, improved, strict=True):
                lists[part].absorb(new)
        report_progress("neighbour search", done, len(rounds))
    return Neighbors(lists)


def screen_by_gram(
    matrix: Matrix, gram: np.ndarray, classes: np.ndarray | None, n_neighbors: int
) -> Neighbors:
    """The route for wide data: the centred Gram matrix names candidates, and one pass checks them.

    Distances come from the original columns, since rounding in the Gram matrix reorders exact ties.
    """
    n_rows, n_columns = matrix.shape
    classes = _class_codes(classes, n_rows)
    norms = np.add.outer(gram.diagonal(), gram.diagonal())
    estimate = norms - 2 * gram
    slack = 4 * (n_columns + 4) * np.finfo(float).eps * norms
    np.fill_diagonal(estimate, np.inf)
    same = np.equal.outer(classes, classes)
    last = min(n_neighbors, n_rows) - 1
    candidates = np.zeros((n_rows, n_rows), dtype=bool)
    for allowed in (same, ~same):
        upper = np.partition(np.where(allowed, estimate + slack, np.inf), last, axis=1)[:, [last]]
        candidates |= allowed & (estimate - slack <= upper)
    pairs = np.argwhere(np.triu(candidates | candidates.T, 1)).copy()
    lists = Lists.empty(n_rows, 2, n_neighbors)
    distances = matrix.reduce_columns(partial(_block_distances, pairs))
    _offer_pairs(lists.indices, lists.distances, classes, pairs, distances)
    return Neighbors(lists)


def nearest_in_gallery(queries: np.ndarray, gallery: np.ndarray, n_neighbors: int) -> Lists:
    """Each query's nearest gallery rows, by the same rules."""
    if max(len(queries) * len(gallery), 1000) * gallery.shape[1] < TINY / 4:
        distances = np.zeros((len(queries), len(gallery)))
        for asked, column in zip(queries.T, gallery.T, strict=True):  # in `_offer_all`'s order
            distances += (asked[:, None] - column) ** 2
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
        return Lists(nearest, np.take_along_axis(distances, nearest, axis=1))
    if gallery.size <= _SMALL_GALLERY_VALUES:
        lists = Lists.empty(len(queries), n_neighbors)
        columns = np.ascontiguousarray(gallery.T)
        _offer_all(lists.indices, lists.distances, np.ascontiguousarray(queries), columns)
        return lists
    asking = Band(
        np.ascontiguousarray(queries),
        _class_codes(None, len(queries)),
        0,
        Lists.empty(len(queries), 2, n_neighbors),
    )
    known = Band(
        np.ascontiguousarray(gallery), _class_codes(None, len(gallery)), 0, Lists.empty(0, 2, 1)
    )
    compare_bands(asking, known, both_ways=False)
    return asking.lists[:, SAME]


def _class_codes(classes: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.zeros(n_rows, np.int32) if classes is None else classes.astype(np.int32)


def _rounds(bands: list[slice], *, in_turn: bool) -> list[list]:
    """Workers hold a round's lists until it ends, so it gives each only a few tasks.

    Where tasks run in turn, each is a round, and starts from the lists that the last one left.
    """
    pairs = [
        (a, b) for gap in range(1, len(bands)) for a, b in zip(bands, bands[gap:], strict=False)
    ]
    size = max(_MIN_TASKS_PER_ROUND, min(2 * len(bands), _TASKS_PER_SLOT * task_slots()))
    size = 1 if in_turn else size
    kinds: list[list] = [[(band,) for band in bands], pairs]
    return [kind[start : start + size] for kind in kinds for start in range(0, len(kind), size)]


def _meet(*described: tuple) -> list[Lists]:
    bands = [
        Band(np.ascontiguousarray(view.read()), classes, start, lists.copy())
        for view, classes, start, lists in described
    ]
    compare_bands(bands[0], bands[-1])
    return [band.lists for band in bands]


def _block_distances(pairs: np.ndarray, block: np.ndarray) -> np.ndarray:
    return _pair_distances(np.ascontiguousarray(block), pairs)


@compiled
def _pair_distances(block: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    distances = np.empty(len(pairs))
    for p in range(len(pairs)):
        distances[p] = squared_distance(block[pairs[p, 0]], block[pairs[p, 1]])
    return distances


@compiled_in_order
def _offer_all(
    indices: np.ndarray, kept: np.ndarray, queries: np.ndarray, columns: np.ndarray
) -> None:
    """Offer each query every row of a gallery, which is given transposed so that sums vectorise."""
    distances = np.empty(columns.shape[1])
    for i in range(len(queries)):
        distances[:] = 0.0
        query = queries[i]
        in_fours = len(columns) - len(columns) % 4
        for f in range(0, in_fours, 4):  # Four features a visit, or the stores would set the pace.
            a = query[f]
            b = query[f + 1]
            c = query[f + 2]
            d = query[f + 3]
            A = columns[f]
            B = columns[f + 1]
            C = columns[f + 2]
            D = columns[f + 3]
            for j in range(len(distances)):
                half = distances[j] + (a - A[j]) ** 2 + (b - B[j]) ** 2
                distances[j] = half + (c - C[j]) ** 2 + (d - D[j]) ** 2
        for f in range(in_fours, len(columns)):
            a = query[f]
            A = columns[f]
            for j in range(len(distances)):
                distances[j] += (a - A[j]) ** 2
        limit = np.inf
        for j in range(len(distances)):
            if distances[j] <= limit:
                offer(indices[i], kept[i], j, distances[j])
                limit = kept[i, -1]


@compiled
def _offer_pairs(
    indices: np.ndarray, kept: np.ndarray, classes: np.ndarray, pairs: np.ndarray, new: np.ndarray
) -> None:
    for p in range(len(pairs)):
        i = pairs[p, 0]
        j = pairs[p, 1]
        kind = SAME if classes[i] == classes[j] else OTHER
        offer(indices[i, kind], kept[i, kind], j, new[p])
        offer(indices[j, kind], kept[j, kind], i, new[p])
