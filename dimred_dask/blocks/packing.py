"""Large sparse views, computed once and held in the least memory, ahead of many passes."""

import ctypes
import sys
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy import sparse

from dimred_dask.blocks.cluster import task_memory
from dimred_dask.blocks.layout import ROWS, is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Index, sparse_part
from dimred_dask.blocks.sparse_form import sparse_form

PACKED_SHARE = 0.4  # of a task's memory, at most
_FEW_ENTRIES = 2**23
_SPARE = 1.1
_LARGE_BYTES = 2**27


@dataclass(frozen=True, eq=False)
class PackedSource:
    """A CSR matrix, whose indices may be narrower than SciPy allows."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    in_memory: ClassVar[bool] = True

    @property
    def density(self) -> float:
        return len(self.data) / max(self.shape[0] * self.shape[1], 1)

    def chunk_edges(self, axis: int) -> None:
        return None

    def read(self, rows: Index, columns: Index) -> sparse.csr_array:
        return sparse_part((self.data, self.indices, self.indptr), self.shape[1], rows, columns)


def packed_bytes(matrix: Matrix) -> int:
    return int(matrix.stored_values * (4 + _index_type(matrix).itemsize))


def gathered(matrix: Matrix) -> Matrix:
    """A stored sparse view of few entries, read once and for all, with no rounding."""
    if matrix.in_memory or matrix.stored_values > _FEW_ENTRIES:
        return matrix
    return packed(matrix, np.float64)


def packed(matrix: Matrix, dtype: type = np.float32) -> Matrix:
    """The same view, with all but its last shifts applied; if it is sparse, and there is room.

    There must be room for the fold's other side too.
    """
    form = sparse_form(matrix)
    if form is None or is_small(*matrix.shape) or not matrix.is_read_here:
        return matrix
    base = form.base
    source = base.source
    is_whole = base.shape == source.shape and isinstance(base.columns, range)
    if source.in_memory and is_whole and not base.steps:
        return matrix
    both_sides = min(2.0, source.shape[0] / len(base.rows))
    if both_sides * packed_bytes(base) > PACKED_SHARE * task_memory():
        return matrix
    if packed_bytes(base) > _LARGE_BYTES:
        _return_freed_memory()
    return replace(Matrix.of(_source_of(base, dtype)), steps=form.shifts)


def _return_freed_memory() -> None:
    """glibc keeps what earlier tasks freed, yet takes new memory for every large array."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _source_of(view: Matrix, dtype: type) -> PackedSource:
    """The arrays are filled block by block. Memory that is never written costs nothing."""
    data: np.ndarray = np.empty(int(_SPARE * view.stored_values), dtype)
    indices = np.empty(len(data), _index_type(view))
    indptr = np.zeros(view.shape[0] + 1, np.int64)
    for start, stop in pairwise(view.edges(ROWS, keep_sparse=True).tolist()):
        block = view.take(slice(start, stop)).read(keep_sparse=True)
        first = int(indptr[start])
        last = first + block.nnz
        if last > len(data):
            for array in (data, indices):
                array.resize(int(_SPARE * last * view.shape[0] / stop), refcheck=False)
        data[first:last] = block.data
        indices[first:last] = block.indices
        indptr[start + 1 : stop + 1] = first + block.indptr[1:].astype(np.int64)
    return PackedSource(data[: indptr[-1]], indices[: indptr[-1]], indptr, view.shape)


def _index_type(matrix: Matrix) -> np.dtype:
    return np.dtype(np.uint16 if matrix.shape[1] <= 2**16 else np.int32)
