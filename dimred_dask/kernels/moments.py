"""Counts, means and scatter of groups of rows, merged block by block."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, ROWS, TILE
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.sparse_form import sparse_form
from dimred_dask.kernels.compiled import TINY, compiled_in_order
from dimred_dask.kernels.finite import require_finite

_TILE_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Moments:
    """Each group's size and mean, and the summed scatter of rows about their own group's mean.

    Scatter is a (D, D) matrix, or only its diagonal. For a constant column every mean is exactly
    the constant and the scatter exactly 0.
    """

    counts: np.ndarray  # (n_groups,)
    means: np.ndarray  # (n_groups, D)
    within: np.ndarray  # (D, D) or (D,)

    def __add__(self, other: "Moments") -> "Moments":
        """Pool two sets of rows, by the update of Chan, Golub and LeVeque (1979)."""
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        shift = other.means - self.means
        weights = self.counts * share
        in_both = weights > 0  # Of many groups, a block holds few.
        apart = self._squares(shift[in_both] * np.sqrt(weights[in_both])[:, None])
        means = self.means + shift * share[:, None]
        return Moments(counts, means, self.within + other.within + apart)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> np.ndarray:
        return self.means[0] + self.counts @ (self.means - self.means[0]) / self.count

    @property
    def offsets(self) -> np.ndarray:
        """Rows sqrt(count) (group mean - mean): the between-group scatter is their square."""
        return np.sqrt(self.counts)[:, None] * (self.means - self.mean)

    @property
    def between(self) -> np.ndarray:
        return self._squares(self.offsets)

    @cached_property
    def total(self) -> np.ndarray:
        return self.within + self.between

    def coarsen(self, parents: np.ndarray) -> "Moments":
        """Merge each group into its parent, as subclasses into classes, without another pass."""
        counts = np.bincount(parents, self.counts)
        sums = np.zeros((len(counts), self.means.shape[1]))
        np.add.at(sums, parents, self.counts[:, None] * (self.means - self.mean))
        means = self.mean + sums / counts[:, None]
        spread = np.sqrt(self.counts)[:, None] * (self.means - means[parents])
        return Moments(counts, means, self.within + self._squares(spread))

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        return _squares(rows, diagonal=self.within.ndim == 1)


def scatter_moments(matrix: Matrix, groups: np.ndarray | None = None) -> Moments:
    """Moments with the (D, D) scatter, in one pass over row blocks. Groups count from 0."""
    return _if_finite(matrix, _by_row_blocks(matrix, groups, diagonal=False))


def column_moments(matrix: Matrix, groups: np.ndarray | None = None) -> Moments:
    """Moments of each column by itself, in one pass that suits the shape."""
    if form := sparse_form(matrix):
        labels = np.zeros(matrix.shape[0], np.int32) if groups is None else groups
        of_block = partial(_sparse_moments, int(labels.max()) + 1)
        found = form.base.reduce(ROWS, of_block, labels, keep_sparse=True)
        shifted = Moments(found.counts, form.shifted(found.means), found.within * form.factors**2)
        return _if_finite(matrix, shifted)
    if matrix.by_rows:
        return _if_finite(matrix, _by_row_blocks(matrix, groups, diagonal=True))
    parts = matrix.reduce(COLUMNS, partial(_column_block_moments, groups))
    return _if_finite(matrix, _side_by_side(parts))


def weighted_scatter(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return block' diag(weights) block for weights >= 0, as a symmetric product."""
    return _squares(block * np.sqrt(weights)[:, None], diagonal=False)


def weighted_gram(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return block diag(weights) block' for weights >= 0."""
    return weighted_scatter(block.T, weights)


def gram_matrix(matrix: Matrix) -> np.ndarray:
    """Return X X', summed over column blocks."""
    gram = matrix.reduce_columns(_gram)
    require_finite(gram.diagonal(), matrix)
    return gram


def cross_product(matrix: Matrix) -> np.ndarray:
    """Return X' X, summed over row blocks."""
    return matrix.reduce_rows(partial(_squares, diagonal=False))


def _gram(block: np.ndarray) -> np.ndarray:
    return block @ block.T


def _squares(rows: np.ndarray, *, diagonal: bool) -> np.ndarray:
    return np.einsum("ij,ij->j", rows, rows) if diagonal else rows.T @ rows


def _if_finite(matrix: Matrix, moments: Moments) -> Moments:
    require_finite(moments.within, matrix)
    return moments


def _by_row_blocks(matrix: Matrix, groups: np.ndarray | None, *, diagonal: bool) -> Moments:
    if groups is None:
        return matrix.reduce_rows(partial(_block_moments, 1, diagonal))
    return matrix.reduce_rows(partial(_block_moments, int(groups.max()) + 1, diagonal), groups)


def _side_by_side(parts: list[Moments]) -> Moments:
    means = np.hstack([p.means for p in parts])
    within = np.hstack([p.within for p in parts])
    return Moments(parts[0].counts, means, within)


def _column_block_moments(groups: np.ndarray | None, block: np.ndarray) -> list[Moments]:
    return [_block_moments(1 if groups is None else int(groups.max()) + 1, True, block, groups)]


def _block_moments(
    n_groups: int, diagonal: bool, block: np.ndarray, groups: np.ndarray | None = None
) -> Moments:
    if diagonal and block.size > 32 * TILE and block.shape[1] > 2 * _TILE_COLUMNS:
        tiles = np.array_split(block, block.shape[1] // _TILE_COLUMNS, axis=1)
        return _side_by_side([_block_moments(n_groups, True, tile, groups) for tile in tiles])
    groups = np.zeros(len(block), np.int64) if groups is None else groups.astype(np.int64)
    counts = np.bincount(groups, minlength=n_groups).astype(np.float64)
    # Centre first: X'X less the mean's term loses the variance of data far from zero.
    centre = _centre_tiny if 20 * block.size < TINY else _centre
    with np.errstate(invalid="ignore", over="ignore"):  # `_checked` names the cell
        means, centred = centre(np.ascontiguousarray(block), groups, counts)
        return Moments(counts, means, _squares(centred, diagonal=diagonal))


def _centre_tiny(block: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> tuple:
    """What `_centre` gives, to the last bit."""
    totals = np.zeros((len(counts), block.shape[1]))
    np.add.at(totals, groups, block - block[0])
    means = block[0] + totals / np.maximum(counts, 1)[:, None]
    return means, block - means[groups]


@compiled_in_order
def _centre(block: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> tuple:
    """Return the group means, and each row less its group's mean."""
    n_rows, n_columns = block.shape
    first = block[0]
    means = np.zeros((len(counts), n_columns))
    for i in range(n_rows):
        row = block[i]
        total = means[groups[i]]
        for j in range(n_columns):
            total[j] += row[j] - first[j]  # makes the mean of a constant column exact
    for group in range(len(counts)):
        for j in range(n_columns):
            means[group, j] = first[j] + means[group, j] / max(counts[group], 1.0)
    centred = np.empty_like(block)
    for i in range(n_rows):
        row = block[i]
        mean = means[groups[i]]
        out = centred[i]
        for j in range(n_columns):
            out[j] = row[j] - mean[j]
    return means, centred


def _sparse_moments(n_groups: int, block: Block, groups: np.ndarray) -> Moments:
    counts = np.bincount(groups, minlength=n_groups).astype(np.float64)
    entries = block.indptr, block.indices, block.data
    with np.errstate(invalid="ignore", over="ignore"):  # `_checked` names the cell
        return Moments(counts, *_centre_sparse(*entries, block.shape[1], groups, counts))


@compiled_in_order
def _centre_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    n_columns: int,
    groups: np.ndarray,
    counts: np.ndarray,
) -> tuple:
    """Return the group means, and each column's sum of squares about them."""
    first = np.zeros(n_columns)
    within = np.zeros(n_columns)
    first[indices[: indptr[1]]] = values[: indptr[1]]
    means = np.zeros((len(counts), n_columns))
    n_stored = np.zeros((len(counts), n_columns))
    for i in range(len(groups)):
        total = means[groups[i]]
        seen = n_stored[groups[i]]
        for at in range(indptr[i], indptr[i + 1]):
            total[indices[at]] += values[at] - first[indices[at]]  # as in `_centre`
            seen[indices[at]] += 1
    for group in range(len(counts)):
        n_zeros = counts[group] - n_stored[group]
        means[group] = first + (means[group] - n_zeros * first) / max(counts[group], 1.0)
        within += n_zeros * means[group] ** 2
    for i in range(len(groups)):
        mean = means[groups[i]]
        for at in range(indptr[i], indptr[i + 1]):
            within[indices[at]] += (values[at] - mean[indices[at]]) ** 2
    return means, within
