"""Matrices inside HDF5 files and Zarr groups, which any worker can open for itself."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import zarr
from scipy import sparse
from upath import UPath

from dimred_dask.data.files import reading
from dimred_dask.data.limits import require_agreement, require_plausible
from dimred_dask.data.spill import BLOCKS_PER_PIECE, checked_rows, spill_entries
from dimred_dask.data.values import Values, number_type, some_columns
from dimred_dask.errors import InputError
from dimred_dask.storage.paths import is_local, zarr_store

CSR_PARTS = ("data", "indices", "indptr")
_MAX_DEPTH = 3  # of a table's groups; a link may lead in a circle


@contextmanager
def open_hierarchy(path: UPath) -> Iterator[Any]:
    """Open a folder as a Zarr group, or a file as HDF5."""
    with reading(path), ExitStack() as stack:
        if path.is_dir():
            yield zarr.open_group(zarr_store(path), mode="r")
            return
        import h5py

        file = path.path if is_local(path) else stack.enter_context(path.open("rb"))
        yield stack.enter_context(h5py.File(file, "r"))


def dense_values(path: UPath, key: str, node: Any) -> Values:
    """View the 2-D array `node`, which is kept under `key`."""
    require_loadable(path, node)
    fetch = partial(_fetch_dense, path, key)
    return Values(node.shape, number_type(node.dtype), fetch, portable=True)


def compressed_values(
    path: UPath, key: str, node: Any, shape: tuple[int, int], parts: tuple[str, ...] = CSR_PARTS
) -> Values:
    """View a group of data, indices and indptr as a CSR matrix."""
    fetch = partial(_fetch_compressed, path, [f"{key}/{part}" for part in parts], shape[1])
    require_loadable(path, node)
    indptr = np.asarray(node[parts[2]][:], dtype=np.int64)
    require_agreement(path, f"list {key}/{parts[2]}", indptr.shape, (shape[0] + 1,))
    if (np.diff(indptr) < 0).any() or any(node[p].shape[0] < indptr[-1] for p in parts[:2]):
        raise InputError(f"{path}: the parts of its sparse matrix disagree. Write the file again.")
    return Values(shape, number_type(node[parts[0]].dtype), fetch, indptr, portable=True)


def require_loadable(path: UPath, node: Any) -> None:
    """Refuse an array, or a group of them, that the file is far too small to hold."""
    require_plausible(path, _n_bytes(node))


def read_whole(path: UPath, node: Any) -> np.ndarray:
    require_loadable(path, node)
    return node[:]


def _n_bytes(node: Any, depth: int = 0) -> int:
    if hasattr(node, "dtype"):
        return math.prod(node.shape or ()) * max(node.dtype.itemsize, 1)
    return sum(_n_bytes(node[name], depth + 1) for name in node) if depth < _MAX_DEPTH else 0


def sparse_transposed(values: Values) -> Values:
    """Swap the axes of a sparse matrix, a block at a time."""
    shape = values.shape[::-1]

    def parts() -> Iterator[sparse.coo_array]:
        for rows, _ in values.windows(BLOCKS_PER_PIECE):
            block = values.read(rows).tocoo()
            yield sparse.coo_array((block.data, (block.col, block.row + rows.start)), shape)

    return spill_entries(parts(), shape, values.dtype)


def _fetch_dense(path: UPath, key: str, rows: slice, columns: slice) -> np.ndarray:
    with open_hierarchy(path) as root:
        return root[key][rows, columns]


def _fetch_compressed(
    path: UPath, keys: list[str], width: int, rows: slice, columns: slice
) -> sparse.csr_array:
    with open_hierarchy(path) as root:
        return some_columns(checked_rows([root[key] for key in keys], rows, width), columns)
