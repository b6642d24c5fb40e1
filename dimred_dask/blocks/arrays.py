"""From the arrays that users hold to matrix views."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from scipy import sparse

from dimred_dask.blocks.layout import chunk_shape, suits_passes
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary
from dimred_dask.blocks.sources import (
    Block,
    Index,
    MemorySource,
    Source,
    SparseZarr,
    ZarrSource,
    selector,
)
from dimred_dask.errors import InputError
from dimred_dask.storage.paths import zarr_store

if TYPE_CHECKING:
    import dask.array as da


@dataclass(frozen=True, eq=False)
class _ScratchCopy(ZarrSource):
    owner: Temporary


@dataclass(frozen=True, eq=False)
class _FrameSource(MemorySource):
    """A DataFrame, which may hold text for as long as only a user's estimators read it."""

    @cached_property
    def _numbers(self) -> Source:
        return as_matrix(self.array).source

    def read(self, rows: Index, columns: Index) -> Block:
        return self._numbers.read(rows, columns)


def is_anndata(X: Any) -> bool:
    return hasattr(X, "obs_names") and hasattr(X, "layers")


def unwrapped(X: Any) -> Any:
    """The matrix of an AnnData, and anything else as it is. NumPy would index it cell by cell."""
    if not is_anndata(X):
        return X
    if X.X is None:
        raise InputError("This AnnData has no X. Pass one of its layers.")
    return X.X.to_memory() if hasattr(X.X, "to_memory") else X.X


def framed(X: Any) -> Matrix:
    """Like `as_matrix`, but `frame_of` gets a DataFrame back, with its names and types."""
    return Matrix.of(_FrameSource(X)) if hasattr(X, "iloc") and X.ndim == 2 else as_matrix(X)


def frame_of(matrix: Matrix) -> Any:
    """The DataFrame's part that a view shows, if it shows one unchanged."""
    if not isinstance(matrix.source, _FrameSource) or matrix.steps:
        return None
    return matrix.source.array.iloc[selector(matrix.rows), selector(matrix.columns)]


def is_streamed(X: Any) -> bool:
    """Whether `X` is read block by block instead of being held in memory."""
    is_dask = "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array)
    return is_dask or isinstance(X, zarr.Array | SparseZarr)


def as_matrix(X: Any) -> Matrix:
    """View a NumPy, SciPy sparse, Dask or Zarr array.

    A Dask array is computed once into scratch storage, so that a solver's passes do not repeat its
    graph. So is a Zarr array whose chunks cut across our blocks.
    """
    X = unwrapped(X)
    if hasattr(X, "iloc") and X.ndim == 2 and all(kind.kind in "biuf" for kind in X.dtypes):
        X = X.to_numpy(np.float64, na_value=np.nan) if X.to_numpy().dtype == object else X
    if not is_streamed(X):
        X = _without_duplicates(X) if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"The data must be a 2-D array of real numbers, not {X.ndim}-D of type {X.dtype}."
        )
    if not is_streamed(X):
        return Matrix.holding(X)
    if isinstance(X, SparseZarr):
        return Matrix.of(X)
    if isinstance(X, zarr.Array) and suits_passes(X.shape, X.chunks):  # type: ignore[arg-type]
        return Matrix.of(ZarrSource(X))
    return Matrix.of(_copy_to_scratch(as_dask_array(X)))


def as_dask_array(X: "da.Array | zarr.Array | SparseZarr") -> "da.Array":
    """Return a streamed array as a lazy, dense Dask array of known shape."""
    import dask.array as da

    if isinstance(X, zarr.Array):
        return da.from_zarr(X)
    if isinstance(X, SparseZarr):
        return da.from_array(
            X, chunk_shape(X.shape), name=False, getitem=_read_dense, meta=np.ndarray
        )
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def _without_duplicates(X: Any) -> sparse.csr_array:
    """SciPy lets a cell be stored as several entries, and our steps take each for a whole value."""
    if not (X := sparse.csr_array(X)).has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _read_dense(X: SparseZarr, index: tuple[slice, slice]) -> np.ndarray:
    return Matrix.of(X).take(*index).read().astype(X.dtype, copy=False)


def _copy_to_scratch(X: "da.Array") -> ZarrSource:
    owner = Temporary()
    chunks = chunk_shape(X.shape)
    array = zarr.create_array(
        zarr_store(owner.path), shape=X.shape, chunks=chunks, dtype=X.dtype, compressors=None
    )
    # Equal chunks give each one a single writer.
    X.rechunk(chunks).store(array, lock=False)
    return _ScratchCopy(array, owner)
