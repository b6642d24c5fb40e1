"""Each class cut by k-means into cells of its own, and the cells that are nearest to a row."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.neighbor_lists import OTHER, SAME
from dimred_dask.kernels.sampling import at_most, rows_by_class

_CELL_ROWS = 256
_ROUNDS = 6
_ROWS_A_CENTRE = 64
_TILE = 512


@dataclass(frozen=True, eq=False)
class Cells:
    classes: np.ndarray  # of each row, from 0
    order: np.ndarray  # the rows, cell after cell
    edges: np.ndarray  # of the cells in that order
    centres: np.ndarray
    owners: np.ndarray  # each cell's class, ascending

    def nearest(self, X: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each row, so many cells of its own class and of the others; -1 pads.

        The first two columns repeat the very nearest of each kind.
        """
        chosen = np.full((len(rows), 2 + counts.sum()), -1, np.int32)
        ranking = _Ranking(self.centres)
        classes = self.classes[rows]
        firsts, stops = (np.searchsorted(self.owners, classes, side) for side in ("left", "right"))
        for part in _tiles(len(rows)):
            _choose(chosen[part], ranking(X[rows[part]]), firsts[part], stops[part], counts[SAME])
        return chosen

    def places(self, X: np.ndarray, rows: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """How many cells of its kind are nearer to a row than the cell of each neighbour."""
        homes = np.empty(len(self.order), int)
        homes[self.order] = np.repeat(np.arange(len(self.owners)), np.diff(self.edges))
        ranks = _Ranking(self.centres)(X[rows])
        places = np.empty_like(neighbors)
        for i, (row_ranks, cells) in enumerate(zip(ranks, homes[neighbors], strict=True)):
            same = self.owners == self.classes[rows[i]]
            for kind, among in (SAME, row_ranks[same]), (OTHER, row_ranks[~same]):
                places[i, kind] = (
                    np.searchsorted(np.sort(among), row_ranks[cells[kind]], "right") - 1
                )
        return places


def cells_of(X: np.ndarray, classes: np.ndarray) -> Cells:
    rng = np.random.default_rng(0)
    members: list[np.ndarray] = []
    owners: list[int] = []
    for label, rows in enumerate(rows_by_class(classes)):
        count = -(-len(rows) // _CELL_ROWS)
        centres = _kmeans(X[at_most(rows, _ROWS_A_CENTRE * count, rng)], count, rng)
        parts = [rows[part] for part in rows_by_class(_nearest(X[rows], centres)) if len(part)]
        members += parts
        owners += [label] * len(parts)
    edges = np.cumsum([0, *map(len, members)])
    centres = np.array([X[rows].mean(axis=0) for rows in members])
    return Cells(classes, np.concatenate(members), edges, centres, np.array(owners))


class _Ranking:
    """Call it with rows, for numbers that order the centres as their distances do."""

    def __init__(self, centres: np.ndarray) -> None:
        self.origin = centres.mean(axis=0)
        self.scale = np.abs(centres - self.origin).max() or 1.0
        scaled = self._scaled(centres)
        self.weights = -2 * scaled.T
        self.squares = np.einsum("ij,ij->i", scaled, scaled)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        ranks = self._scaled(X) @ self.weights
        ranks += self.squares
        return ranks

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.origin) / self.scale).astype(np.float32)


def _kmeans(X: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    centres = X[rng.choice(len(X), count, replace=False)]
    for _ in range(_ROUNDS if count > 1 else 0):
        entries = np.ones(len(X)), (_nearest(X, centres), np.arange(len(X)))
        members = sparse.csr_array(entries, shape=(count, len(X)))
        sizes = members.sum(axis=1)[:, None]
        centres = np.where(sizes > 0, members @ X / np.maximum(sizes, 1), centres)
    return centres


def _nearest(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    ranking = _Ranking(centres)
    return np.concatenate([ranking(X[part]).argmin(axis=1) for part in _tiles(len(X))])


def _tiles(n_rows: int) -> list[slice]:
    return [slice(start, start + _TILE) for start in range(0, n_rows, _TILE)]


@compiled
def _choose(
    chosen: np.ndarray, ranks: np.ndarray, firsts: np.ndarray, stops: np.ndarray, n_own: int
) -> None:
    """The cells of row i's class run from `firsts[i]` to `stops[i]`. `ranks` is overwritten."""
    for i in range(len(ranks)):
        row = chosen[i]
        row_ranks = ranks[i, firsts[i] : stops[i]]
        row[SAME] = _take_least(row[2 : 2 + n_own], row_ranks, firsts[i])
        row_ranks[:] = np.inf
        row[OTHER] = _take_least(row[2 + n_own :], ranks[i], 0)


@compiled
def _take_least(out: np.ndarray, ranks: np.ndarray, first: int) -> int:
    """Fill `out` with the places, plus `first`, of the least finite ranks; return the least's.

    Counting is SIMD, so bisecting for the threshold is ten times as fast as a partition.
    """
    best = 0
    low = np.float32(np.inf)
    high = np.float32(-np.inf)
    for j in range(len(ranks)):
        if ranks[j] < low:
            best = j
            low = ranks[j]
        if high < ranks[j] < np.inf:
            high = ranks[j]
    if not low <= high:
        return -1
    for _ in range(24):
        middle = np.float32((low + high) / 2)
        count = np.int32(0)
        for j in range(len(ranks)):
            count = np.int32(count + (ranks[j] <= middle))
        low = middle if count <= len(out) else low
        high = middle if count >= len(out) else high
        if low == high:
            break
    taken = 0
    for above, upto in (np.float32(-np.inf), low), (low, high):
        for j in range(len(ranks) if above < upto else 0):
            if taken < len(out):
                out[taken] = first + j
                taken += (above < ranks[j]) & (ranks[j] <= upto)
    out[taken:] = -1
    return first + best
