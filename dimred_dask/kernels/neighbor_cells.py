"""Approximate neighbours: each row searches only the cells whose centres are nearest to it.

A cell holds one class, so that the other-class lists are as good as the same-class ones. Within a
cell the search is exact, by the screen that `neighbor_tiles` describes. The exact lists of a sample
of rows tell how many cells to visit. A job holds all rows in memory.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.cells import Cells, cells_of
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.neighbor_lists import (
    OTHER,
    SAME,
    Lists,
    Neighbors,
    offer,
    squared_distance,
)
from dimred_dask.kernels.sampling import at_most
from dimred_dask.progress import report_progress

_RECALL = 0.93
_CHECKED_ROWS = 1000
_LEAST_VISITS = 8  # of each kind
_BAND_ROWS = 16384
_TILE = 256


@dataclass(frozen=True, eq=False)
class CellSearch:
    """The lists, and the share of the true ones that they hold on a sample of rows."""

    neighbors: Neighbors
    how: str
    figures: dict[str, float]


def search_cells(matrix: Matrix, classes: np.ndarray | None, n_neighbors: int) -> CellSearch:
    """Visit as many cells as hold 93% of a sample's true neighbours. Values must be finite."""
    n_rows = matrix.shape[0]
    rng = np.random.default_rng(0)
    codes = np.zeros(n_rows, int) if classes is None else np.unique(classes, return_inverse=True)[1]
    matrix = Matrix.holding(_all_rows(matrix)) if matrix.is_read_here else matrix
    checked = at_most(np.arange(n_rows), _CHECKED_ROWS, rng)
    report_progress("neighbour search", 0, 2)
    ((cells, truth, visits),) = matrix.run(
        [partial(_cells_and_visits, matrix, codes, checked, n_neighbors)]
    )
    report_progress("neighbour search", 1, 2)
    # Bands are fixed, so the number of jobs changes nothing.
    bands = np.array_split(cells.order, -(-n_rows // _BAND_ROWS))
    n_jobs = min(len(bands), 1 if matrix.is_read_here else max(2, task_slots()))
    shares = [bands[job::n_jobs] for job in range(n_jobs)]
    lists = Lists.empty(n_rows, 2, n_neighbors)
    jobs = [partial(_search_bands, matrix, cells, visits, n_neighbors, share) for share in shares]
    for share, parts in zip(shares, matrix.run(jobs), strict=True):
        for rows, found in zip(share, parts, strict=True):
            lists.indices[rows] = found.indices
            lists.distances[rows] = found.distances
    _offer_back(lists.indices, lists.distances)
    report_progress("neighbour search", 2, 2)
    recalls = _recalls(lists[checked], truth)
    n_cells = len(cells.centres)
    how = (
        f"Neighbours were sought in the nearest of {n_cells:,} cells. On {len(checked):,} rows, "
        f"that found {min(recalls.values(), default=1):.0%} of the true ones."
    )
    return CellSearch(
        Neighbors(lists), how, recalls | {"n_cells": n_cells, "visits": int(visits.sum())}
    )


def _all_rows(matrix: Matrix) -> np.ndarray:
    return np.ascontiguousarray(matrix.read())


def _recalls(found: Lists, truth: Lists) -> dict[str, float]:
    """A row as near as the true list's last counts, since ties leave that list arbitrary."""
    right = (found.indices >= 0) & (found.distances <= truth.distances[..., -1:])
    kinds = {"recall_same_class": SAME, "recall_other_class": OTHER}
    counts = {name: np.count_nonzero(truth.indices[:, kind] >= 0) for name, kind in kinds.items()}
    return {name: int(right[:, kinds[name]].sum()) / int(n) for name, n in counts.items() if n}


def _cells_and_visits(
    matrix: Matrix, classes: np.ndarray, checked: np.ndarray, n_neighbors: int
) -> tuple[Cells, Lists, np.ndarray]:
    """The cells, the checked rows' exact lists, and how many cells of each kind those call for."""
    cells = cells_of(X := _all_rows(matrix), classes)
    truth = Lists.empty(len(checked), 2, n_neighbors)
    every = np.arange(len(cells.centres))
    _visit(cells, X, checked, np.tile(every, (len(checked), 1)), truth)
    places = cells.places(X, checked, truth.indices)
    visits = np.full(2, _LEAST_VISITS)
    for kind in SAME, OTHER:
        if len(real := places[:, kind][truth.indices[:, kind] >= 0]):
            visits[kind] = max(visits[kind], 1 + np.quantile(real, _RECALL, method="higher"))
    return cells, truth, visits


def _search_bands(
    matrix: Matrix, cells: Cells, visits: np.ndarray, n_neighbors: int, bands: list[np.ndarray]
) -> list[Lists]:
    X = _all_rows(matrix)
    found = [Lists.empty(len(rows), 2, n_neighbors) for rows in bands]
    for rows, lists in zip(bands, found, strict=True):
        # The nearest cells come first: their distances let the screen discard most of the rest.
        for chosen in np.hsplit(cells.nearest(X, rows, visits), [2]):
            _visit(cells, X, rows, np.ascontiguousarray(chosen), lists)
    return found


def _visit(cells: Cells, X: np.ndarray, rows: np.ndarray, chosen: np.ndarray, lists: Lists) -> None:
    """Offer each row the members of its chosen cells, cell by cell. -1 is no cell."""
    asking = X[rows]
    classes = cells.classes[rows]
    shrink = 1 - (X.shape[1] + 8) * float(np.finfo(np.float32).eps)
    reach = np.abs(asking - cells.centres[0]).max() + np.ptp(cells.centres, axis=0).max()
    unit = 2.0 ** -int(np.frexp(reach)[1])  # keeps squares within float32's range
    starts, visitors = _by_cell(chosen, len(cells.centres))
    for cell, (first, stop) in enumerate(pairwise(starts.tolist())):
        if first < stop:
            members = cells.order[cells.edges[cell] : cells.edges[cell + 1]]
            band = lists.indices, lists.distances, asking, rows, classes
            cell_data = X[members], members, cells.owners[cell], cells.centres[cell]
            _scan(*band, visitors[first:stop], *cell_data, unit, shrink)


@compiled
def _by_cell(chosen: np.ndarray, n_cells: int) -> tuple:
    """Each cell's visitors, as positions among the rows: where they start, and the list of all."""
    starts = np.zeros(n_cells + 1, np.int64)
    for cell in chosen.ravel():
        starts[cell + 1] += cell >= 0
    starts = np.cumsum(starts)
    visitors = np.empty(starts[-1], np.int32)
    ends = starts.copy()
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
    out = np.empty((len(rows), len(centre)), np.float32)
    norms = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row = X[rows[i]]
        target = out[i]
        total = 0.0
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
    asking: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    visitors: np.ndarray,
    cell: np.ndarray,
    members: np.ndarray,
    owner: int,
    centre: np.ndarray,
    unit: float,
    shrink: float,
) -> None:
    """Offer one cell's members to its visitors, which are positions in a band of rows."""
    right, right_norms = _about(cell, np.arange(len(cell)), centre, unit, shrink)
    words = np.zeros(_TILE // 8, np.uint64)
    limits = np.empty(_TILE, np.float32)
    flags = words.view(np.uint8)
    half = 0.500001 * unit**2
    for start in range(0, len(visitors), _TILE):
        places = visitors[start : start + _TILE]
        left, left_norms = _about(asking, places, centre, unit, shrink)
        products = right @ left.T
        flags[:] = 0
        for i, at in enumerate(places):
            kind = SAME if classes[at] == owner else OTHER
            limits[i] = kept[at, kind, -1] * half + 1e-35 - left_norms[i]
        for j in range(len(cell)):
            row = products[j]
            norm = right_norms[j]
            for i in range(len(row)):  # This loop has no branch, so it is SIMD.
                flags[i] = norm - row[i] <= limits[i]
            for word in range((len(row) + 7) // 8):
                if words[word] == 0:
                    continue
                for i in range(8 * word, 8 * word + 8):
                    if flags[i] and members[j] != rows[places[i]]:
                        at = places[i]
                        kind = SAME if classes[at] == owner else OTHER
                        distance = squared_distance(asking[at], cell[j])
                        offer(indices[at, kind], kept[at, kind], members[j], distance)
                        limits[i] = kept[at, kind, -1] * half + 1e-35 - left_norms[i]


@compiled
def _offer_back(indices: np.ndarray, kept: np.ndarray) -> None:
    """Offer each row to the rows in its lists."""
    known = indices.copy()
    distances = kept.copy()
    for i in range(len(known)):
        for kind in range(2):
            for place in range(known.shape[2]):
                j = known[i, kind, place]
                distance = distances[i, kind, place]
                if j >= 0 and distance <= kept[j, kind, -1]:
                    offer(indices[j, kind], kept[j, kind], i, distance)
