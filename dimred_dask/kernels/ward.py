"""Ward trees of single classes, cut to a few leaves."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.pairs import snap, squared_distances

MAX_LEAVES = 64
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class WardTree:
    """The top of a Ward tree."""

    leaves: np.ndarray  # (n_rows,) each row's leaf
    leaf_means: np.ndarray  # (n_leaves, D)
    merges: np.ndarray  # SciPy's linkage matrix, with heights replaced by their order

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_means)

    def cut(self, n_parts: int) -> np.ndarray:
        """Each leaf's part after the last `n_parts - 1` merges are undone."""
        parts = np.zeros(self.n_leaves, dtype=int)
        parts[self.leaves] = _cut(self.merges, n_parts)
        return parts


def ward_tree(view: Matrix) -> WardTree:
    """Cluster the rows of a view. There are never more leaves than distinct rows."""
    from scipy.cluster.hierarchy import linkage

    rows = view.read()
    merges = np.empty((0, 4))
    if len(rows) > 1:
        merges = linkage(_condensed_distances(rows), "ward")
    n_leaves = min(MAX_LEAVES, 1 + int(np.count_nonzero(merges[:, 2])))
    merges[:, 2] = np.arange(len(merges))  # so that tied heights cut into exactly as many parts
    leaves = _cut(merges, n_leaves)
    membership = leaves == np.arange(n_leaves)[:, None]
    return WardTree(leaves, membership @ rows / membership.sum(axis=1)[:, None], merges)


def _cut(merges: np.ndarray, n_parts: int) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster

    if n_parts == 1:
        return np.zeros(len(merges) + 1, dtype=int)
    return fcluster(merges, len(merges) - n_parts + 0.5, criterion="distance") - 1


def _condensed_distances(rows: np.ndarray) -> np.ndarray:
    """SciPy's `pdist` by matrix products, which is many times faster for long rows."""
    spread = squared_distances(rows[:1], rows).max()
    largest = max(spread, 1e-12 * (rows[0] @ rows[0]))
    n_rows = len(rows)
    filled = 0
    condensed = np.empty(n_rows * (n_rows - 1) // 2)
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        tile = squared_distances(rows[start : start + _ROWS_AT_ONCE], rows[start:])
        upper = tile[np.triu(np.ones(tile.shape, dtype=bool), 1)]
        condensed[filled : filled + len(upper)] = np.sqrt(snap(upper, largest))
        filled += len(upper)
    return condensed
