"""Approximate neighbours: each row searches only the cells whose centres are nearest to it.

Each class is cut by k-means into cells of its own, so that the other-class lists are as good as the
same-class ones. Within a cell the search is exact, by the screen that `neighbor_tiles` describes.
Each row is then offered its neighbours' neighbours. A job holds all rows in memory.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.neighbor_lists import (
    OTHER,
    SAME,
    Lists,
    Neighbors,
    offer,
    squared_distance,
)
from dimred_dask.kernels.sampling import at_most, rows_by_class
from dimred_dask.progress import report_progress

_CELL_ROWS, _ROUNDS, _ROWS_A_CENTRE = 256, 6, 64
_VISITS = 16  # cells of a row's own class at first, and twice as many of the others
_LEAST_RECALL, _CHECKED_ROWS = 0.9, 1000
_BAND_ROWS, _TILE = 16384, 512


@dataclass(frozen=True, eq=False)
class Found:
    """The lists, and the share of the true ones that they hold on a sample of rows."""

    neighbors: Neighbors
    how: str
    figures: dict[str, float]


@dataclass(frozen=True, eq=False)
class _Cells:
    classes: np.ndarray  # of each row, from 0
    order: np.ndarray  # the rows, cell after cell
    edges: np.ndarray  # of the cells in that order
    centres: np.ndarray
    owners: np.ndarray  # each cell's class


def search_cells(matrix: Matrix, classes: np.ndarray | None, n_neighbors: int) -> Found:
    """Visit twice as many cells until the lists hold 90% of the truth. Values must be finite."""
    n_rows, rng = matrix.shape[0], np.random.default_rng(0)
    codes = np.zeros(n_rows, int) if classes is None else np.unique(classes, return_inverse=True)[1]
    matrix = Matrix.holding(_rows(matrix)) if matrix.in_memory else matrix
    checked = at_most(np.arange(n_rows), _CHECKED_ROWS, rng)
    ((cells, truth),) = matrix.run([partial(_prepared, matrix, codes, checked, n_neighbors)])
    # Bands are fixed, so the number of jobs changes nothing.
    bands = np.array_split(cells.order, -(-n_rows // _BAND_ROWS))
    n_jobs = min(len(bands), 1 if matrix.in_memory else max(2, task_slots()))
    shares, visits = [bands[job::n_jobs] for job in range(n_jobs)], _VISITS

    def improved(lists: Lists, func: partial) -> Lists:
        parts = matrix.run([partial(_by_band, func, matrix, share) for share in shares])
        for share, part in zip(shares, parts, strict=True):
            for rows, own in zip(share, part, strict=True):
                lists.indices[rows], lists.distances[rows] = own.indices, own.distances
        _offer_back(lists.indices, lists.distances)
        return lists

    while True:
        report_progress("neighbour search", 0, 2)
        lists = Lists.empty(n_rows, 2, n_neighbors)
        lists = improved(lists, partial(_searched, cells, n_neighbors, visits))
        report_progress("neighbour search", 1, 2)
        lists = improved(lists.copy(), partial(_refined, lists))
        report_progress("neighbour search", 2, 2)
        recalls = _recalls(lists[checked], truth)
        if (least := min(recalls.values(), default=1)) >= _LEAST_RECALL or visits >= len(
            cells.centres
        ):
            break
        visits *= 2
    how = (
        f"Neighbours were sought in the nearest of {len(cells.centres):,} cells. On "
        f"{len(checked):,} rows, that found {least:.0%} of the true ones."
    )
    return Found(Neighbors(lists), how, recalls | {"n_cells": len(cells.centres), "visits": visits})


def _rows(matrix: Matrix) -> np.ndarray:
    return np.ascontiguousarray(matrix.read())


def _by_band(func: partial, matrix: Matrix, bands: list[np.ndarray]) -> list[Lists]:
    X = _rows(matrix)
    return [func(X, rows) for rows in bands]


def _recalls(found: Lists, truth: Lists) -> dict[str, float]:
    """A row as near as the true list's last counts, since ties leave that list arbitrary."""
    right = (found.indices >= 0) & (found.distances <= truth.distances[..., -1:])
    kinds = {"recall_same_class": SAME, "recall_other_class": OTHER}
    counts = {name: np.count_nonzero(truth.indices[:, kind] >= 0) for name, kind in kinds.items()}
    return {name: int(right[:, kinds[name]].sum()) / int(n) for name, n in counts.items() if n}


def _prepared(
    matrix: Matrix, classes: np.ndarray, checked: np.ndarray, n_neighbors: int
) -> tuple[_Cells, Lists]:
    """The cells, and the exact lists of the rows that are checked."""
    X, rng = _rows(matrix), np.random.default_rng(0)
    members: list[np.ndarray] = []
    owners: list[int] = []
    for label, rows in enumerate(rows_by_class(classes)):
        count = -(-len(rows) // _CELL_ROWS)
        centres = _kmeans(X[at_most(rows, _ROWS_A_CENTRE * count, rng)], count, rng)
        own = [rows[part] for part in rows_by_class(_nearest(X[rows], centres)) if len(part)]
        members, owners = members + own, owners + [label] * len(own)
    edges = np.cumsum([0, *map(len, members)])
    centres = np.array([X[rows].mean(axis=0) for rows in members])
    cells = _Cells(classes, np.concatenate(members), edges, centres, np.array(owners))
    truth, every = Lists.empty(len(checked), 2, n_neighbors), np.arange(len(centres))
    _visit(cells, X, checked, np.tile(every, (len(checked), 1)), truth)
    return cells, truth


def _kmeans(X: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    centres = X[rng.choice(len(X), count, replace=False)]
    for _ in range(_ROUNDS):
        entries = np.ones(len(X)), (_nearest(X, centres), np.arange(len(X)))
        members = sparse.csr_array(entries, shape=(count, len(X)))
        sizes = members.sum(axis=1)[:, None]
        centres = np.where(sizes > 0, members @ X / np.maximum(sizes, 1), centres)
    return centres


def _ranked(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Numbers that order the centres, for each row, as their distances do."""
    origin = centres.mean(axis=0)
    scale = np.abs(centres - origin).max() or 1.0
    left, right = (((rows - origin) / scale).astype(np.float32) for rows in (X, centres))
    ranks = left @ (-2 * right.T)
    ranks += np.einsum("ij,ij->i", right, right)
    return ranks


def _tiles(n_rows: int) -> list[slice]:
    return [slice(start, start + 4 * _TILE) for start in range(0, n_rows, 4 * _TILE)]


def _nearest(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.concatenate([_ranked(X[part], centres).argmin(axis=1) for part in _tiles(len(X))])


def _searched(
    cells: _Cells, n_neighbors: int, visits: int, X: np.ndarray, rows: np.ndarray
) -> Lists:
    lists, chosen = Lists.empty(len(rows), 2, n_neighbors), Lists.empty(len(rows), 2, 2 * visits)
    for part in _tiles(len(rows)):
        ranks, classes = _ranked(X[rows[part]], cells.centres), cells.classes[rows[part]]
        own = visits if cells.owners.any() else 2 * visits
        _choose(chosen.indices[part], chosen.distances[part], ranks, classes, cells.owners, own)
    # The nearest cells come first: their distances let the screen discard most of the rest.
    for turn in slice(1), slice(1, None):
        _visit(cells, X, rows, chosen.indices[:, :, turn].reshape(len(rows), -1), lists)
    return lists


def _visit(
    cells: _Cells, X: np.ndarray, rows: np.ndarray, chosen: np.ndarray, lists: Lists
) -> None:
    """Offer each row the members of its chosen cells, cell by cell. -1 is no cell."""
    shrink = 1 - (X.shape[1] + 8) * float(np.finfo(np.float32).eps)
    reach = np.abs(X[rows] - cells.centres[0]).max() + np.ptp(cells.centres, axis=0).max()
    unit = 2.0 ** -int(np.frexp(reach)[1])  # keeps squares within float32's range
    starts, visitors = _by_cell(chosen, len(cells.centres))
    for cell, (first, stop) in enumerate(pairwise(starts.tolist())):
        if first == stop:
            continue
        members, centre = (
            cells.order[cells.edges[cell] : cells.edges[cell + 1]],
            cells.centres[cell],
        )
        right, right_norms = _about(X, members, centre, unit, shrink)
        for start in range(first, stop, _TILE):
            places = visitors[start : min(start + _TILE, stop)]
            asking = rows[places]
            left, left_norms = _about(X, asking, centre, unit, shrink)
            kinds = np.where(cells.classes[asking] == cells.owners[cell], SAME, OTHER)
            screen = left @ right.T, left_norms, right_norms, unit**2
            _scan(lists.indices, lists.distances, X, places, asking, kinds, members, *screen)


def _refined(lists: Lists, X: np.ndarray, rows: np.ndarray) -> Lists:
    own = Lists(lists.indices[rows], lists.distances[rows])
    _refine(own.indices, own.distances, X, rows, lists.indices)
    return own


@compiled
def _choose(
    indices: np.ndarray,
    kept: np.ndarray,
    ranks: np.ndarray,
    classes: np.ndarray,
    owners: np.ndarray,
    n_own: int,
) -> None:
    for i in range(len(ranks)):
        # A row's nearest cells are much like its predecessor's, which bound them from the start.
        limits, lengths = np.full(2, np.inf), (n_own, indices.shape[2])
        for kind in range(2):
            if (
                i > 0
                and classes[i] == classes[i - 1]
                and indices[i - 1, kind, lengths[kind] - 1] >= 0
            ):
                limits[kind] = ranks[i][indices[i - 1, kind, : lengths[kind]]].max()
        for cell in range(len(owners)):
            kind = SAME if owners[cell] == classes[i] else OTHER
            if ranks[i, cell] <= limits[kind]:
                n = lengths[kind]
                offer(indices[i, kind, :n], kept[i, kind, :n], cell, np.float64(ranks[i, cell]))
                limits[kind] = min(limits[kind], kept[i, kind, n - 1])


@compiled
def _by_cell(chosen: np.ndarray, n_cells: int) -> tuple:
    """Each cell's visitors, as positions among the rows: where they start, and the list of all."""
    starts = np.zeros(n_cells + 1, np.int64)
    for cell in chosen.ravel():
        starts[cell + 1] += cell >= 0
    starts = np.cumsum(starts)
    visitors, ends = np.empty(starts[-1], np.int64), starts.copy()
    for i in range(len(chosen)):
        for cell in chosen[i]:
            if cell >= 0:
                visitors[ends[cell]] = i
                ends[cell] += 1
    return starts, visitors


@compiled
def _about(
    X: np.ndarray, rows: np.ndarray, centre: np.ndarray, unit: float, shrink: float
) -> tuple:
    """Some rows about a centre, in float32, and half their shrunk squared lengths."""
    out, norms = np.empty((len(rows), len(centre)), np.float32), np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row, target, total = X[rows[i]], out[i], 0.0
        for j in range(len(centre)):
            value = (row[j] - centre[j]) * unit
            target[j] = value
            total += value * value
        norms[i] = shrink * total / 2
    return out, norms


@compiled
def _scan(
    indices: np.ndarray,
    kept: np.ndarray,
    X: np.ndarray,
    places: np.ndarray,
    asking: np.ndarray,
    kinds: np.ndarray,
    members: np.ndarray,
    products: np.ndarray,
    left_norms: np.ndarray,
    right_norms: np.ndarray,
    unit: float,
) -> None:
    for i in range(len(asking)):
        row, place, kind, n_near = products[i], places[i], kinds[i], np.int32(0)
        limit = np.float32(kept[place, kind, -1] * unit * 0.500001 + 1e-35 - left_norms[i])
        for j in range(len(row)):  # This loop has no branch, so it is SIMD.
            n_near += np.int32(right_norms[j] - row[j] <= limit)
        for j in range(len(row) if n_near else 0):
            if right_norms[j] - row[j] <= limit and members[j] != asking[i]:
                distance = squared_distance(X[asking[i]], X[members[j]])
                offer(indices[place, kind], kept[place, kind], members[j], distance)
                limit = np.float32(kept[place, kind, -1] * unit * 0.500001 + 1e-35 - left_norms[i])


@compiled
def _offer_back(indices: np.ndarray, kept: np.ndarray) -> None:
    """Offer each row to the rows in its lists."""
    known, distances = indices.copy(), kept.copy()
    for i in range(len(known)):
        for kind in range(2):
            for place in range(known.shape[2]):
                j, distance = known[i, kind, place], distances[i, kind, place]
                if j >= 0 and distance <= kept[j, kind, -1]:
                    offer(indices[j, kind], kept[j, kind], i, distance)


@compiled
def _refine(
    indices: np.ndarray, kept: np.ndarray, X: np.ndarray, rows: np.ndarray, known: np.ndarray
) -> None:
    """Offer each row the lists of its neighbours that are sure to be of one kind for it."""
    offered = np.full(len(X), -1, np.int32)
    for i, row in enumerate(rows):
        offered[row] = i
        for j in known[row].ravel():
            offered[j if j >= 0 else row] = i
        for first, second in (SAME, SAME), (SAME, OTHER), (OTHER, SAME):
            for j in known[row, first]:
                for candidate in known[j if j >= 0 else row, second if j >= 0 else first]:
                    if candidate >= 0 and offered[candidate] != i:
                        offered[candidate], kind = i, max(first, second)
                        distance = squared_distance(X[row], X[candidate])
                        if distance <= kept[i, kind, -1]:
                            offer(indices[i, kind], kept[i, kind], candidate, distance)
