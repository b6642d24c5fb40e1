"""The numbers of an input, read window by window so that none has to fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import zarr
from scipy import sparse

from dimred_dask.blocks.layout import block_bytes, chunk_shape
from dimred_dask.blocks.sources import Block, SparseZarr

ALL = slice(None)
_BLOCKS_PER_COUNT = 4

Window = tuple[slice, slice]
Fetch = Callable[[slice, slice], Block]


@dataclass(frozen=True, eq=False)
class Values:
    """A matrix that gives any window of rows and columns on request."""

    shape: tuple[int, int]
    dtype: np.dtype
    fetch: Fetch
    indptr: np.ndarray | None = None  # only if sparse: where each row's entries start
    portable: bool = False  # whether another process can call `fetch`
    stored: zarr.Array | SparseZarr | None = None  # the same matrix, if it is already in Zarr

    def read(self, rows: slice = ALL, columns: slice = ALL) -> Block:
        """Read a window, as a NumPy array or a CSR array."""
        bounded = (slice(*rows.indices(self.shape[0])), slice(*columns.indices(self.shape[1])))
        return self.fetch(*bounded).astype(self.dtype, copy=False)

    def column(self, position: int) -> np.ndarray:
        """One column, as a dense vector."""
        block = self.read(ALL, slice(position, position + 1))
        return (block if self.indptr is None else block.toarray())[:, 0]

    @property
    def nbytes(self) -> int:
        if self.indptr is None:
            return self.shape[0] * self.shape[1] * self.dtype.itemsize
        return int(self.indptr[-1]) * (self.dtype.itemsize + 4)

    def windows(self, n_blocks: int = 1) -> Iterator[Window]:
        """Cover the matrix with a store's chunks or, if sparse, with rows of about `n_blocks`."""
        if self.indptr is not None:
            starts = range(0, self.indptr[-1], n_blocks * entries_per_block())
            cuts = np.searchsorted(self.indptr, starts)
            edges = np.unique([0, *cuts, self.shape[0]]).tolist()
            yield from ((slice(start, stop), ALL) for start, stop in pairwise(edges))
            return
        height, width = chunk_shape(self.shape)
        for top in range(0, self.shape[0], height):
            for left in range(0, self.shape[1], width):
                yield slice(top, top + height), slice(left, left + width)

    def transposed(self) -> "Values":
        """Swap the axes of a dense matrix."""
        fetch = partial(_fetch_transposed, self.fetch)
        return Values(self.shape[::-1], self.dtype, fetch, portable=self.portable)

    def recounted(self) -> "Values":
        """Correct `indptr` by a pass, where it only bounded the entries that `fetch` gives."""
        counts = [np.diff(self.read(*window).indptr) for window in self.windows(_BLOCKS_PER_COUNT)]
        return replace(self, indptr=np.cumsum(np.concatenate([[0], *counts])))


def entries_per_block() -> int:
    """How many stored entries of a sparse matrix are handled at once."""
    return max(1, block_bytes() // 8)


def number_type(dtype: Any) -> np.dtype:
    """The type in which numbers of this type are kept: the same, in native byte order."""
    dtype = np.dtype(dtype)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def values_of(array: Any) -> Values:
    """Wrap a matrix that is in memory or in Zarr."""
    shape = (int(array.shape[0]), int(array.shape[1]))
    dtype = number_type(array.dtype)
    if isinstance(array, SparseZarr):
        indptr = np.asarray(array.indptr[:])
        return Values(shape, dtype, partial(_fetch_rows, array), indptr, True, array)
    if isinstance(array, zarr.Array):
        return Values(shape, dtype, partial(_fetch, array), portable=True, stored=array)
    if sparse.issparse(array):
        array = sparse.csr_array(array)
        return Values(shape, dtype, partial(_fetch, array), array.indptr)
    return Values(shape, dtype, partial(_fetch, array))


def some_columns(block: sparse.csr_array, columns: slice) -> sparse.csr_array:
    """Slice a sparse block, without a copy if all of it is wanted."""
    return block if columns.stop - columns.start == block.shape[1] else block[:, columns]


def _fetch(array: Any, rows: slice, columns: slice) -> Block:
    return array[rows, columns]


def _fetch_rows(array: SparseZarr, rows: slice, columns: slice) -> Block:
    return some_columns(array[rows], columns)


def _fetch_transposed(fetch: Fetch, rows: slice, columns: slice) -> Block:
    return fetch(columns, rows).T
