"""Exact neighbours between two bands of rows: a float32 screen, then a float64 re-check.

With z the rows centred and scaled to norm at most 1, q = |z|^2 and e = (2D + 16) units of
rounding, (1 - e)(q_i + q_j) - 2 z_i.z_j is a lower bound on the scaled squared distance. One matrix
product gives it for a tile, and adding 2e(q_i + q_j) gives an upper bound. A list's k-th least
upper bound limits what can enter it. Pairs under a limit wait, and most are displaced before their
turn to be recomputed.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.neighbor_lists import OTHER, SAME, Lists, offer, squared_distance

_TILE = 1024
_WASTE_LIMIT = 0.05
_PAIR = np.dtype([("i", np.int32), ("j", np.int32), ("bound", np.float64)])


@dataclass(frozen=True, eq=False)
class Band:
    """Consecutive rows, from number `start`, with the (n, 2, k) lists that are to be improved."""

    rows: np.ndarray
    classes: np.ndarray  # int32
    start: int
    lists: Lists


class _Side(NamedTuple):
    """A band, as the compiled loops want it. The last three are on the screen's scale."""

    rows: np.ndarray
    classes: np.ndarray
    start: int
    indices: np.ndarray
    distances: np.ndarray
    slack: np.ndarray  # each row's share of the gap between the two bounds
    uppers: np.ndarray  # (n, 2, k), each list's least upper bounds so far
    limits: np.ndarray  # (2, n)


def compare_bands(a: Band, b: Band, *, both_ways: bool = True) -> None:
    """Offer the rows of `b` to the lists of `a`, and the reverse too. `b` may be `a` itself.

    The lists must hold none of these pairs yet.
    """
    tiles = [
        (i, j)
        for i in range(0, len(a.rows), _TILE)
        for j in range(i if b is a else 0, len(b.rows), _TILE)
    ]
    if b is a:  # Tiles on the diagonal come first: in ordered data they give the best bounds.
        tiles.sort(key=lambda tile: tile[1] - tile[0])
    screen = _Screen(a, b, np.float32, both_ways)
    for i, j in tiles:
        screen.scan(i, j)
        if screen.n_waiting < _TILE**2:
            continue
        if screen.recheck() > _WASTE_LIMIT * _TILE**2 and screen.left.dtype == np.float32:
            # Distant clusters leave float32 too few digits to tell near rows apart.
            screen = _Screen(a, b, np.float64, both_ways)
    screen.recheck()


class _Screen:
    def __init__(self, a: Band, b: Band, dtype: type, both_ways: bool) -> None:
        self.itself = b is a
        centre = a.rows.mean(axis=0)
        q_a = _squared_norms(a.rows, centre)
        q_b = q_a if b is a else _squared_norms(b.rows, centre)
        # A power of two scales without rounding.
        exponent = max(int(np.frexp(np.sqrt(max(q_a.max(), q_b.max())))[1]), -500)
        scale = 2.0**-exponent
        self.unit = scale**2
        error = self.unit * (a.rows.shape[1] + 8) * float(np.finfo(dtype).eps)
        self.left = _augmented(a.rows, centre, scale, (self.unit - error) * q_a, 1.0, dtype)
        self.right = _augmented(b.rows, centre, -2 * scale, 1.0, (self.unit - error) * q_b, dtype)
        self.a = self._side(a, 2 * error * q_a, dtype)
        self.b = self.a if b is a else self._side(b, 2 * error * q_b, dtype)
        if not both_ways:  # Nothing passes such a limit.
            self.b = self.b._replace(limits=np.full((2, len(b.rows)), -np.inf, dtype))
        self.waiting = np.empty(min(len(a.rows) * len(b.rows), 2 * _TILE**2), _PAIR)
        self.n_waiting = 0

    def scan(self, i: int, j: int) -> None:
        """Screen the tile that begins at rows i and j."""
        bounds = self.left[i : i + _TILE] @ self.right[j : j + _TILE].T
        room = self.waiting[self.n_waiting :]
        self.n_waiting += _scan(bounds, self.a, i, self.b, j, self.itself, room)

    def recheck(self) -> int:
        """Settle the waiting pairs, and count the re-checks that changed no list."""
        pairs = self.waiting[: self.n_waiting]
        self.n_waiting = 0
        return _recheck(pairs, self.a, self.b, self.unit)

    def _side(self, band: Band, slack: np.ndarray, dtype: type) -> _Side:
        lists = band.lists.indices, band.lists.distances
        with np.errstate(over="ignore"):
            uppers = _rounded_up.py_func(band.lists.distances * self.unit).astype(dtype)
        limits = uppers[:, :, -1].T.copy()
        return _Side(band.rows, band.classes, band.start, *lists, slack, uppers, limits)


def _augmented(
    rows: np.ndarray,
    centre: np.ndarray,
    scale: float,
    first: np.ndarray | float,
    second: np.ndarray | float,
    dtype: type,
) -> np.ndarray:
    out: np.ndarray = np.empty((len(rows), rows.shape[1] + 2), dtype)
    _fill_scaled(out, rows, centre, scale)
    out[:, -2] = first
    out[:, -1] = second
    return out


@compiled
def _fill_scaled(out: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float) -> None:
    for i in range(len(rows)):
        row = rows[i]
        target = out[i]
        for j in range(len(centre)):
            target[j] = (row[j] - centre[j]) * scale


@compiled
def _squared_norms(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        norms[i] = squared_distance(rows[i], centre)
    return norms


@compiled
def _rounded_up(distance: Any) -> Any:
    """A scaled distance, raised past float32's error and underflow."""
    return distance * (1 + 1e-6) + 1e-35


@compiled
def _flag_row(flags: np.ndarray, bounds: np.ndarray, a: _Side, i: int, b: _Side, j: int) -> None:
    """Mark the pairs of row i that may belong in a list. This loop has no branch, so it is SIMD."""
    label = a.classes[i]
    same_limit = a.limits[SAME, i]
    other_limit = a.limits[OTHER, i]
    classes = b.classes[j:]
    same_limits = b.limits[SAME, j:]
    other_limits = b.limits[OTHER, j:]
    for n in range(len(bounds)):
        bound = bounds[n]
        same = classes[n] == label
        near_same = (bound <= same_limit) | (bound <= same_limits[n])
        near_other = (bound <= other_limit) | (bound <= other_limits[n])
        flags[n] = (same & near_same) | (~same & near_other)


@compiled
def _tighten(uppers: np.ndarray, limits: np.ndarray, i: int, kind: int, upper: float) -> None:
    if upper < limits[kind, i]:
        for place in range(uppers.shape[2] - 1, 0, -1):  # an insertion without a branch
            kept = min(uppers[i, kind, place], upper)
            uppers[i, kind, place] = max(kept, uppers[i, kind, place - 1])
        uppers[i, kind, 0] = min(uppers[i, kind, 0], upper)
        limits[kind, i] = min(limits[kind, i], uppers[i, kind, -1])


@compiled
def _scan(
    bounds: np.ndarray, a: _Side, top: int, b: _Side, left: int, itself: bool, waiting: np.ndarray
) -> int:
    """Put the pairs of a tile that pass the screen into `waiting`, and count them."""
    words = np.zeros((bounds.shape[1] + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    count = 0
    for i in range(top, top + len(bounds)):
        _flag_row(flags, bounds[i - top], a, i, b, left)
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for j in range(left + 8 * word, left + 8 * word + 8):
                if not flags[j - left] or (itself and j <= i):
                    continue
                bound = bounds[i - top, j - left]
                kind = SAME if a.classes[i] == b.classes[j] else OTHER
                # Limits have tightened since the row was flagged.
                if bound > max(a.limits[kind, i], b.limits[kind, j]):
                    continue
                pair = waiting[count]
                pair.i = i
                pair.j = j
                pair.bound = bound
                count += 1
                upper = _rounded_up(bound + a.slack[i] + b.slack[j])
                _tighten(a.uppers, a.limits, i, kind, upper)
                _tighten(b.uppers, b.limits, j, kind, upper)
    return count


@compiled
def _admit(side: _Side, i: int, kind: int, index: int, distance: float, unit: float) -> bool:
    if not offer(side.indices[i, kind], side.distances[i, kind], index, distance):
        return False
    last = _rounded_up(side.distances[i, kind, -1] * unit)
    side.limits[kind, i] = min(side.limits[kind, i], last)
    return True


@compiled
def _recheck(pairs: np.ndarray, a: _Side, b: _Side, unit: float) -> int:
    wasted = 0
    for pair in pairs:
        i = pair.i
        j = pair.j
        kind = SAME if a.classes[i] == b.classes[j] else OTHER
        for_a = pair.bound <= a.limits[kind, i]
        for_b = pair.bound <= b.limits[kind, j]
        if for_a or for_b:
            distance = squared_distance(a.rows[i], b.rows[j])
            used = for_a and _admit(a, i, kind, b.start + j, distance, unit)
            used |= for_b and _admit(b, j, kind, a.start + i, distance, unit)
            wasted += not used
    return wasted
