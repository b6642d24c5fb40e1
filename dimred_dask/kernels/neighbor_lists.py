"""Sorted lists of nearest rows, and the compiled loops that keep them.

A list is ordered by (squared distance, row number). Offering it the same pairs in any order, any
number of times, gives the same list, so tiling and task order cannot change a result.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dimred_dask.kernels.compiled import compiled

SAME = 0
OTHER = 1


@dataclass(frozen=True, eq=False)
class Lists:
    """Neighbours along the last axis. A short list is padded with (-1, inf)."""

    indices: np.ndarray
    distances: np.ndarray  # squared

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.full(shape, -1), np.full(shape, np.inf))

    def __getitem__(self, rows: slice | tuple | np.ndarray) -> "Lists":
        return Lists(self.indices[rows], self.distances[rows])

    def first(self, n_neighbors: int) -> "Lists":
        return self[..., :n_neighbors]

    def copy(self) -> "Lists":
        return Lists(self.indices.copy(), self.distances.copy())

    def absorb(self, other: "Lists") -> None:
        """Offer each list the entries of its counterpart. This one must be contiguous."""
        k = self.indices.shape[-1]
        offered = other.copy()
        _absorb(
            *(a.reshape(-1, k) for a in (self.indices, self.distances)),
            *(a.reshape(-1, k) for a in (offered.indices, offered.distances)),
        )


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Each row's nearest rows within its class and outside it."""

    lists: Lists  # (n, 2, k)

    @property
    def same(self) -> Lists:
        return self.lists[:, SAME]

    @property
    def other(self) -> Lists:
        return self.lists[:, OTHER]

    @cached_property
    def plain(self) -> Lists:
        """The nearest rows of any class."""
        merged = self.same.copy()
        merged.absorb(self.other)
        return merged


@compiled
def squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The sum of squared differences of two rows as given: exact for integers."""
    total = 0.0
    for j in range(len(a)):
        difference = a[j] - b[j]
        total += difference * difference
    return total


@compiled
def offer(indices: np.ndarray, distances: np.ndarray, index: int, distance: float) -> bool:
    """Put a row into one list if it belongs there and is new."""
    place = len(indices)
    while place > 0 and (
        distance < distances[place - 1]
        or (distance == distances[place - 1] and index < indices[place - 1])
    ):
        place -= 1
    if place == len(indices) or (place > 0 and indices[place - 1] == index):
        return False
    for later in range(len(indices) - 1, place, -1):
        indices[later] = indices[later - 1]
        distances[later] = distances[later - 1]
    indices[place] = index
    distances[place] = distance
    return True


@compiled
def _absorb(
    indices: np.ndarray, distances: np.ndarray, new_indices: np.ndarray, new_distances: np.ndarray
) -> None:
    for i in range(len(indices)):
        for j in range(new_indices.shape[1]):
            if new_indices[i, j] >= 0:
                offer(indices[i], distances[i], new_indices[i, j], new_distances[i, j])
