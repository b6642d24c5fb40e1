"""Exact neighbours between two bands of rows: a float32 screen, then a float64 re-check.

With z the rows centred and scaled to norm at most 1, q = |z|^2 and e = (2D + 16) units of
rounding, (1 - e)(q_i + q_j) - 2 z_i.z_j is a lower bound on the scaled squared distance. One matrix
product gives it for a tile. Only pairs whose bound reaches a present k-th distance are recomputed.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.neighbor_lists import OTHER, SAME, Lists, offer, squared_distance

_TILE = 1024
_WASTE_LIMIT = 0.05


@dataclass(frozen=True, eq=False)
class Band:
    """Consecutive rows, from number `start`, with the (n, 2, k) lists that are to be improved."""

    rows: np.ndarray
    classes: np.ndarray  # int32
    start: int
    lists: Lists


class _Side(NamedTuple):
    """One side of a tile, as the compiled scan wants it."""

    rows: np.ndarray
    classes: np.ndarray
    start: int
    indices: np.ndarray
    distances: np.ndarray
    same_limits: np.ndarray
    other_limits: np.ndarray


def compare_bands(a: Band, b: Band, *, both_ways: bool = True) -> None:
    """Offer the rows of `b` to the lists of `a`, and the reverse too. `b` may be `a` itself."""
    tiles = [
        (slice(i, i + _TILE), slice(j, j + _TILE))
        for i in range(0, len(a.rows), _TILE)
        for j in range(i if b is a else 0, len(b.rows), _TILE)
    ]
    if b is a:  # Tiles on the diagonal come first: in ordered data they give the best bounds.
        tiles.sort(key=lambda tile: tile[1].start - tile[0].start)
    screen = _Screen(a, b, np.float32, both_ways)
    for i, j in tiles:
        wasted = screen.scan(i, j)
        if wasted > _WASTE_LIMIT * _TILE**2 and screen.left.dtype == np.float32:
            # Distant clusters leave float32 too few digits to tell near rows apart.
            screen = _Screen(a, b, np.float64, both_ways)


class _Screen:
    def __init__(self, a: Band, b: Band, dtype: type, both_ways: bool) -> None:
        self.a, self.b, self.both_ways = a, b, both_ways
        centre = a.rows.mean(axis=0)
        q_a = _squared_norms(a.rows, centre)
        q_b = q_a if b is a else _squared_norms(b.rows, centre)
        # A power of two scales without rounding.
        exponent = max(int(np.frexp(np.sqrt(max(q_a.max(), q_b.max())))[1]), -500)
        scale = 2.0**-exponent
        self.unit = scale**2
        shrunk = self.unit * (1 - (a.rows.shape[1] + 8) * float(np.finfo(dtype).eps))
        self.left = _augmented(a.rows, centre, scale, shrunk * q_a, 1.0, dtype)
        self.right = _augmented(b.rows, centre, -2 * scale, 1.0, shrunk * q_b, dtype)
        self.limits_a = self._limits(a, dtype)
        if not both_ways:
            self.limits_b: np.ndarray = np.full((2, len(b.rows)), -np.inf, dtype)
        else:
            self.limits_b = self.limits_a if b is a else self._limits(b, dtype)

    def scan(self, i: slice, j: slice) -> int:
        bounds = self.left[i] @ self.right[j].T
        sides = _side(self.a, self.limits_a, i), _side(self.b, self.limits_b, j)
        return _scan(bounds, *sides, self.unit, self.b is self.a and i == j, self.both_ways)

    def _limits(self, band: Band, dtype: type) -> np.ndarray:
        with np.errstate(over="ignore"):
            limits = _limit.py_func(band.lists.distances[:, :, -1].T, self.unit)
            return np.ascontiguousarray(limits, dtype)


def _side(band: Band, limits: np.ndarray, part: slice) -> _Side:
    lists = band.lists[part]
    place = band.rows[part], band.classes[part], band.start + part.start
    return _Side(*place, lists.indices, lists.distances, limits[SAME, part], limits[OTHER, part])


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
    out[:, -2], out[:, -1] = first, second
    return out


@compiled
def _fill_scaled(out: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float) -> None:
    for i in range(len(rows)):
        row, target = rows[i], out[i]
        for j in range(len(centre)):
            target[j] = (row[j] - centre[j]) * scale


@compiled
def _squared_norms(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
    norms = np.empty(len(rows))
    for i in range(len(rows)):
        norms[i] = squared_distance(rows[i], centre)
    return norms


@compiled
def _limit(distance: Any, unit: float) -> Any:
    """A k-th distance on the screen's scale, rounded up past float32's error and underflow."""
    return distance * unit * (1 + 1e-6) + 1e-35


@compiled
def _admit(side: _Side, i: int, kind: int, index: int, distance: float, unit: float) -> bool:
    if not offer(side.indices[i, kind], side.distances[i, kind], index, distance):
        return False
    limits = side.same_limits if kind == SAME else side.other_limits
    limits[i] = _limit(side.distances[i, kind, -1], unit)
    return True


@compiled
def _flag_row(flags: np.ndarray, bounds: np.ndarray, a: _Side, i: int, b: _Side) -> None:
    """Mark the pairs of row i that may belong in a list. This loop has no branch, so it is SIMD."""
    label, same_limit, other_limit = a.classes[i], a.same_limits[i], a.other_limits[i]
    classes, same_limits, other_limits = b.classes, b.same_limits, b.other_limits
    for j in range(len(bounds)):
        bound, same = bounds[j], classes[j] == label
        near_same = (bound <= same_limit) | (bound <= same_limits[j])
        near_other = (bound <= other_limit) | (bound <= other_limits[j])
        flags[j] = (same & near_same) | (~same & near_other)


@compiled
def _scan(
    bounds: np.ndarray, a: _Side, b: _Side, unit: float, diagonal: bool, both_ways: bool
) -> int:
    """Re-check the pairs that pass the screen, and count the re-checks that changed no list."""
    words = np.zeros((bounds.shape[1] + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    wasted = 0
    for i in range(len(bounds)):
        _flag_row(flags, bounds[i], a, i, b)
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for j in range(8 * word, 8 * word + 8):
                if not flags[j] or (diagonal and j <= i):
                    continue
                # Limits have tightened since the row was flagged.
                if a.classes[i] == b.classes[j]:
                    kind, limit = SAME, max(a.same_limits[i], b.same_limits[j])
                else:
                    kind, limit = OTHER, max(a.other_limits[i], b.other_limits[j])
                if bounds[i, j] > limit:
                    continue
                distance = squared_distance(a.rows[i], b.rows[j])
                used = _admit(a, i, kind, b.start + j, distance, unit)
                if both_ways:
                    used |= _admit(b, j, kind, a.start + i, distance, unit)
                wasted += not used
    return wasted
