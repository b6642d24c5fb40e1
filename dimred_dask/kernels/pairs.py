"""Sums over all pairs of rows, tile by tile, with no n x n matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement, pairwise
from typing import Any, TypeVar

import numpy as np

from dimred_dask.blocks.execution import add
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix

T = TypeVar("T")

_TILE = 512
_BLOCKS_PER_BAND = 2
_MAX_BAND_ROWS = 16384


@dataclass(frozen=True, eq=False)
class Tile:
    """Consecutive rows from number `start`, with their share of the aligned arrays."""

    rows: np.ndarray
    start: int
    aligned: tuple[np.ndarray, ...]


def row_bands(matrix: Matrix) -> list[slice]:
    """Runs of rows such that a task can hold two, and comparing them takes about a second."""
    edges = matrix.edges(ROWS).tolist()
    coarse = [*edges[:-1:_BLOCKS_PER_BAND], edges[-1]]
    return [
        slice(start, min(start + _MAX_BAND_ROWS, stop))
        for first, stop in pairwise(coarse)
        for start in range(first, stop, _MAX_BAND_ROWS)
    ]


def pair_jobs(
    matrix: Matrix, func: Callable[[Tile, Tile], T], *aligned: np.ndarray
) -> list[Callable[[], T]]:
    """Jobs whose results add up to `func(a, b)` over all tiles a <= b. On the diagonal `a is b`."""
    bands = [
        (matrix.take(part), part.start, tuple(values[part] for values in aligned))
        for part in row_bands(matrix)
    ]
    return [partial(_over_tiles, func, a, b) for a, b in combinations_with_replacement(bands, 2)]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """All squared distances between the rows of `a` and `b`, by one product.

    Distances are measured from a row of `a`, which keeps integers exact and offsets harmless.
    """
    a, b = a - a[0], b - a[0]
    distances = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def snap(distances: np.ndarray, largest: float) -> np.ndarray:
    """Round to 40 bits of `largest`, so that rounding errors cannot break ties or hide zeros."""
    unit = 2.0 ** max(int(np.frexp(largest)[1]) - 40, -1000)
    return np.round(distances / unit) * unit


def _tiles(view: Matrix, start: int, aligned: tuple[np.ndarray, ...]) -> list[Tile]:
    rows = view.read()
    parts = [slice(first, first + _TILE) for first in range(0, len(rows), _TILE)]
    return [Tile(rows[p], start + p.start, tuple(values[p] for values in aligned)) for p in parts]


def _over_tiles(func: Callable, band_a: tuple, band_b: tuple) -> Any:
    left = _tiles(*band_a)
    right = left if band_a[1] == band_b[1] else _tiles(*band_b)
    return reduce(add, (func(a, b) for a in left for b in right if a.start <= b.start))
