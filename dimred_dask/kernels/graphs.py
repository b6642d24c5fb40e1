"""Neighbour graphs as edge lists, and sums over their edges."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, block_length
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.kernels.neighbor_lists import Lists

T = TypeVar("T")

_BLOCKS_PER_JOB = 3


@dataclass(frozen=True, eq=False)
class Graph:
    """Undirected edges, each once."""

    heads: np.ndarray
    tails: np.ndarray
    distances: np.ndarray  # squared

    @classmethod
    def of(cls, lists: Lists, *, mutual: bool = False) -> Self:
        """Join two rows if either lists the other or, with `mutual`, only if both do."""
        heads, places = np.nonzero(lists.indices >= 0)
        tails = lists.indices[heads, places]
        returned = np.zeros(len(heads), dtype=bool)
        for column in lists.indices.T:
            returned |= column[tails] == heads
        keep = (returned & (heads < tails)) if mutual else (~returned | (heads < tails))
        return cls(heads[keep], tails[keep], lists.distances[heads, places][keep])

    def where(self, keep: np.ndarray) -> "Graph":
        return Graph(self.heads[keep], self.tails[keep], self.distances[keep])

    def heat(self, width: float) -> np.ndarray:
        """Edge weights exp(-d2 / width); all 1 if the width is 0 or not finite."""
        if not 0 < width < np.inf:
            return np.ones(len(self.distances))
        return np.exp(-self.distances / width)

    def degrees(self, weights: np.ndarray, n_rows: int) -> np.ndarray:
        """The summed weight of the edges at each row."""
        return np.bincount(self.heads, weights, n_rows) + np.bincount(self.tails, weights, n_rows)


def reduce_differences(
    matrix: Matrix, heads: np.ndarray, tails: np.ndarray, func: Callable[..., T], *aligned: Any
) -> T:
    """Merge `func(X[heads] - X[tails], *aligned)` over runs of edges. A task reads only its rows.

    `heads` and `tails` broadcast, so shapes (n, 1) and (n, k) give each row's k differences.
    Differences need no centring, and do not cancel as X' (Laplacian X) does.
    """
    per_item = int(np.prod(tails.shape[1:]))
    length = _BLOCKS_PER_JOB * block_length(matrix.shape[1]) // (1 + per_item) + 1
    jobs = []
    for start in range(0, max(len(tails), 1), length):
        part = slice(start, start + length)
        rows = np.union1d(heads[part], tails[part])
        ends = np.searchsorted(rows, heads[part]), np.searchsorted(rows, tails[part])
        sliced = [values[part] for values in aligned]
        jobs.append(partial(_differences, matrix.take(rows), *ends, func, sliced))
    return matrix.add_up(jobs)


def edge_scatter(matrix: Matrix, graph: Graph, weights: np.ndarray) -> np.ndarray:
    """The (D, D) sum over edges of w (x_i - x_j)(x_i - x_j)'."""
    return reduce_differences(matrix, graph.heads, graph.tails, weighted_scatter, weights)


def edge_energy(matrix: Matrix, graph: Graph, weights: np.ndarray) -> np.ndarray:
    """The diagonal of `edge_scatter`: for each column f, the sum of w (f_i - f_j)^2."""
    if matrix.tall:
        return reduce_differences(matrix, graph.heads, graph.tails, weighted_squares, weights)
    return matrix.map(COLUMNS, partial(_block_energy, graph, weights))


def weighted_squares(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column, the weighted sum of its squares."""
    return np.einsum("i,ij,ij->j", weights, rows, rows)


def _differences(
    view: Matrix, heads: np.ndarray, tails: np.ndarray, func: Callable, aligned: list
) -> Any:
    rows = view.read()
    return func(rows[heads] - rows[tails], *aligned)


def _block_energy(graph: Graph, weights: np.ndarray, block: np.ndarray) -> np.ndarray:
    return _energy(np.ascontiguousarray(block), graph.heads, graph.tails, weights)


@compiled
def _energy(
    block: np.ndarray, heads: np.ndarray, tails: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    energy = np.zeros(block.shape[1])
    for edge in range(len(weights)):
        a = block[heads[edge]]
        b = block[tails[edge]]
        weight = weights[edge]
        for j in range(len(energy)):
            energy[j] += weight * (a[j] - b[j]) ** 2
    return energy
