"""The arrays that a matrix view reads from: in memory, dense in Zarr, or sparse in Zarr."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import zarr
from scipy import sparse
from zarr.codecs import BytesCodec
from zarr.storage import LocalStore

Index = range | np.ndarray
Block = Any  # a NumPy array, or a SciPy CSR array

_ROWS_AT_ONCE = 2048
_PLAIN_CODECS = [(BytesCodec(endian="little"),), (BytesCodec(endian=None),)]


class Source(Protocol):
    """A picklable 2-D array that gives any of its rows and columns on request."""

    in_memory: ClassVar[bool]

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def density(self) -> float | None:
        """The share of entries that are stored, or None if blocks are dense."""

    def chunk_edges(self, axis: int) -> np.ndarray | None:
        """The positions along an axis where a read is cheapest to start; None if any will do."""

    def read(self, rows: Index, columns: Index) -> Block: ...


def selector(index: Index) -> slice | np.ndarray:
    """Turn a range into a slice, which NumPy and Zarr serve without gathering."""
    return slice(index.start, index.stop) if isinstance(index, range) else index


def with_type(block: Block, dtype: type) -> Block:
    """SciPy's own cast copies the indices too, and sorts them."""
    if not sparse.issparse(block):
        return block.astype(dtype, copy=False)
    values = block.data.astype(dtype, copy=False)
    return sparse.csr_array((values, block.indices, block.indptr), shape=block.shape)


@dataclass(frozen=True, eq=False)
class MemorySource:
    """A NumPy array or a SciPy CSR array."""

    array: Block
    in_memory: ClassVar[bool] = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def density(self) -> float | None:
        cells = max(self.shape[0] * self.shape[1], 1)
        return self.array.nnz / cells if sparse.issparse(self.array) else None

    def chunk_edges(self, axis: int) -> None:
        return None

    def read(self, rows: Index, columns: Index) -> Block:
        if sparse.issparse(self.array):
            arrays = self.array.data, self.array.indices, self.array.indptr
            return sparse_part(arrays, self.shape[1], rows, columns)
        if isinstance(columns, range) and len(columns) == self.shape[1]:
            return self.array[selector(rows)]
        if isinstance(columns, range):
            return self.array[selector(rows), selector(columns)]
        if isinstance(rows, range):
            return self.array[selector(rows), columns]
        return self.array[np.ix_(rows, columns)]


@dataclass(frozen=True, eq=False)
class ZarrSource:
    """A dense Zarr array."""

    array: zarr.Array
    in_memory: ClassVar[bool] = False
    density: ClassVar[None] = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    def chunk_edges(self, axis: int) -> np.ndarray:
        return np.arange(0, self.shape[axis], self.array.chunks[axis])

    def read(self, rows: Index, columns: Index) -> np.ndarray:
        if (values := self._from_one_file(rows, columns)) is not None:
            return values
        if isinstance(rows, range) and isinstance(columns, range):
            return _unless_unmounted(self.array, self.array[selector(rows), selector(columns)])
        return _unless_unmounted(self.array, self.array.oindex[selector(rows), selector(columns)])

    def _from_one_file(self, rows: Index, columns: Index) -> np.ndarray | None:
        """An uncompressed chunk's file is just its numbers, and Zarr's copies cost half a pass."""
        array = self.array
        store = self.array.store
        plain = getattr(array.metadata, "codecs", None) in _PLAIN_CODECS
        if not (plain and isinstance(store, LocalStore) and len(rows) and len(columns)):
            return None
        (i, rows), (j, columns) = map(_within_chunk, (rows, columns), array.chunks)
        if min(i, j) < 0:
            return None
        path = store.root / array.path / array.metadata.encode_chunk_key((i, j))
        try:
            chunk = np.fromfile(path, array.dtype.newbyteorder("<")).reshape(array.chunks)
        except (FileNotFoundError, ValueError):  # Zarr knows what an absent or short one means.
            return None
        return MemorySource(chunk).read(rows, columns)


@dataclass(frozen=True, eq=False)
class SparseZarr:
    """A CSR matrix as three 1-D Zarr arrays, the layout that AnnData uses.

    It is the `X` of a sparse dataset store, so it can also be sliced by rows as an array is.
    """

    data: zarr.Array
    indices: zarr.Array
    indptr: zarr.Array
    shape: tuple[int, int]
    in_memory: ClassVar[bool] = False
    ndim: ClassVar[int] = 2

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def density(self) -> float:
        return self.data.shape[0] / max(self.shape[0] * self.shape[1], 1)

    def chunk_edges(self, axis: int) -> np.ndarray | None:
        return None if axis == 0 else np.zeros(1, dtype=int)

    def __getitem__(self, rows: slice) -> sparse.csr_array:
        return self.read(range(self.shape[0])[rows], range(self.shape[1]))

    def read(self, rows: Index, columns: Index) -> sparse.csr_array:
        block = sparse_part((self.data, self.indices, self.indptr), self.shape[1], rows, columns)
        if len(rows) and not block.nnz:
            _unless_unmounted(self.indptr, block.indptr)
        return block


def sparse_part(arrays: Sequence[Any], width: int, rows: Index, columns: Index) -> sparse.csr_array:
    """Some rows and columns, from a CSR matrix's data, indices and indptr in memory or on disk."""
    if not len(rows):
        return sparse.csr_array((0, len(columns)), dtype=arrays[0].dtype)
    is_whole = isinstance(columns, range) and len(columns) == width
    if isinstance(rows, range) and not is_whole and len(rows) > 2 * _ROWS_AT_ONCE:
        # A few columns of many rows are small, but the whole rows that they are cut from are not.
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        pieces = [rows[start : start + _ROWS_AT_ONCE] for start in starts]
        parts = [sparse_part(arrays, width, piece, columns) for piece in pieces]
        return sparse.vstack(parts, format="csr")
    if isinstance(rows, range):
        block = compressed_rows(arrays, rows, width)
    elif np.ptp(rows) < 2 * _ROWS_AT_ONCE:
        first = rows.min()
        block = compressed_rows(arrays, range(first, rows.max() + 1), width)
        if not np.array_equal(rows - first, range(block.shape[0])):
            block = block[rows - first]
    else:
        runs = np.split(rows, np.flatnonzero(np.diff(rows // _ROWS_AT_ONCE)) + 1)
        if len(runs) > len(np.unique(rows // _ROWS_AT_ONCE)):  # Each run is read once, in order.
            ascending, places = np.unique(rows, return_inverse=True)
            return sparse_part(arrays, width, ascending, columns)[places]
        parts = [sparse_part(arrays, width, run, columns) for run in runs]
        return sparse.vstack(parts, format="csr")
    return block if is_whole else block[:, selector(columns)]


def _within_chunk(index: Index, length: int) -> tuple[int, Index]:
    """The chunk that holds all these positions, or else -1; and the positions within it."""
    low, high = (index[0], index[-1]) if isinstance(index, range) else (index.min(), index.max())
    start = int(low) // length * length
    inner = range(low - start, high + 1 - start) if isinstance(index, range) else index - start
    return start // length if high < start + length else -1, inner


def compressed_rows(arrays: Sequence[Any], rows: range | slice, width: int) -> sparse.csr_array:
    """A run of rows, from a CSR matrix's data, indices and indptr in memory or on disk.

    SciPy's own slice tests the column of every entry.
    """
    data, indices, indptr = arrays
    starts = np.asarray(indptr[rows.start : rows.stop + 1], dtype=np.int64)
    stored = slice(starts[0], starts[-1])
    # With 64-bit pointers SciPy would widen every index too.
    offsets = (starts - starts[0]).astype(np.int32 if starts[-1] - starts[0] < 2**31 else np.int64)
    return sparse.csr_array((data[stored], indices[stored], offsets), (len(starts) - 1, width))


def _unless_unmounted(array: zarr.Array, values: Any) -> np.ndarray:
    """Zarr reads what is absent as zeros, as it all is for a worker that lacks the mount."""
    values = np.asarray(values)
    if values.size and not values.flat[0] and not values.any():
        try:
            zarr.open_array(array.store, path=array.path, mode="r")
        except FileNotFoundError as error:
            raise OSError(f"{socket.gethostname()} cannot see {array.store_path}") from error
    return values
