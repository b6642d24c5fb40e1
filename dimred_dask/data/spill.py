"""Inputs that can only be read from start to end are parsed once, into a temporary file.

Their shape is known only at the end, and the store's chunks follow from the shape.
"""

import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from dask.system import CPU_COUNT
from scipy import sparse

from dimred_dask.blocks.sources import compressed_rows
from dimred_dask.data.values import ALL, Values, some_columns

S = TypeVar("S")
T = TypeVar("T")

# Each thread holds a block in several forms at once, so their number bounds the memory.
_THREADS = min(CPU_COUNT, 4)
_STRIP_BYTES = 32 * 2**20

# Every read visits every piece of a sparse matrix, so pieces are several blocks large.
BLOCKS_PER_PIECE = 6


def in_threads(func: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Map in order, a few items ahead. Arrow, Pillow and Zarr work outside Python's lock."""
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in items:
            pending.append(pool.submit(func, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Spill:
    """A nameless file of arrays, which vanishes with this object or with the process."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self.size = 0

    def append(self, array: np.ndarray) -> "Spilled":
        """Write an array after the earlier ones."""
        start = self.size
        self._file.write(np.ascontiguousarray(array).reshape(-1).data)
        self._file.flush()
        self.size += array.nbytes
        return Spilled(self, start, array.shape, array.dtype)

    def mapped(self, start: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """View a part of the file."""
        if 0 in shape:
            return np.empty(shape, dtype)
        with self._lock:  # Mapping moves the file's position, which threads share.
            return np.memmap(self._file, dtype, "r", start, shape)


@dataclass(frozen=True, eq=False)
class Spilled:
    """An array in a spill."""

    spill: Spill
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        return read_mapped(partial(self.spill.mapped, self.start, self.shape, self.dtype), index)


def read_mapped(mapped: Callable[[], np.ndarray], index: Any) -> np.ndarray:
    """Copy a window out of a file, which is mapped afresh for each strip of the window.

    Pages count as this process's memory while they are mapped, and a narrow window of a wide
    matrix touches pages all over the file.
    """
    view = mapped()[index]
    if view.flags.c_contiguous:
        return np.array(view)
    axis = int(np.argmax(view.strides))
    step = max(1, _STRIP_BYTES // max(view.strides[axis], 1))
    window = np.empty(view.shape, view.dtype)
    for start in range(0, view.shape[axis], step):
        strip = (*[ALL] * axis, slice(start, start + step))
        window[strip] = mapped()[index][strip]
    return window


def spill_rows(blocks: Iterable[np.ndarray], width: int, dtype: Any = np.float64) -> Spilled:
    """Stack dense blocks of rows."""
    spill = Spill()
    height = sum(spill.append(block.astype(dtype, copy=False)).shape[0] for block in blocks)
    return Spilled(spill, 0, (height, width), np.dtype(dtype))


def spill_entries(parts: Iterable[sparse.coo_array], shape: tuple[int, int], dtype: Any) -> Values:
    """Add up sparse matrices of one shape, whose entries come in any order."""
    spill = Spill()
    pieces = []
    indptr = np.zeros(shape[0] + 1, dtype=np.int64)
    for part in parts:
        piece = part.tocsr()
        pieces.append([spill.append(array) for array in (piece.data, piece.indices, piece.indptr)])
        indptr += piece.indptr
    return Values(shape, np.dtype(dtype), partial(_sum_pieces, pieces, shape), indptr).recounted()


def checked_rows(arrays: Sequence[Any], rows: slice, width: int) -> sparse.csr_array:
    """Read some rows of a user's CSR matrix whose data, indices and indptr are on disk."""
    block = compressed_rows(arrays, rows, width)
    block.check_format()  # SciPy's routines trust the indices, and crash on a damaged file.
    return block


def _sum_pieces(
    pieces: list[list[Spilled]], shape: tuple[int, int], rows: slice, columns: slice
) -> sparse.csr_array:
    blocks = [checked_rows(piece, rows, shape[1]) for piece in pieces]
    empty = sparse.csr_array((rows.stop - rows.start, shape[1]), dtype=np.uint8)
    blocks = [block for block in blocks if block.nnz] or [empty]
    while len(blocks) > 1:  # In pairs, so that no entry is copied once for every piece.
        blocks = [*blocks[2:], blocks[0] + blocks[1]]
    return some_columns(blocks[0], columns)
