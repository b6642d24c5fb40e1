"""New matrices computed from a view: kept in memory if small, otherwise in scratch storage."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, ROWS, block_bytes
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import BlockState

_SMALL_BLOCKS = 8


def is_small(n_rows: int, n_columns: int) -> bool:
    """Whether a result of this shape is held in memory wherever its source lives."""
    return 8 * n_rows * n_columns <= _SMALL_BLOCKS * block_bytes()


def derive(matrix: Matrix, axis: int, width: int, func: Callable, *aligned: Any) -> Matrix:
    """Replace each block by `func(block, *aligned)`, which has `width` values per line."""
    state = BlockState(matrix, axis, width)
    state.advance(partial(_replace, func), *aligned)
    return state_as_matrix(state)


def state_as_matrix(state: BlockState) -> Matrix:
    """View the present values of a block state."""
    assert state.current is not None
    view = Matrix.of(state.current.as_source())
    return Matrix.holding(view.collect()) if is_small(*view.shape) else view


def materialize(matrix: Matrix) -> Matrix:
    """Apply a view's selections and steps once, ahead of many passes.

    A large view of sparse data stays a view: reading it again costs less than a dense copy would.
    """
    if is_small(*matrix.shape) or (matrix.in_memory and matrix.source.density is None):
        return Matrix.holding(np.ascontiguousarray(matrix.collect()))
    if matrix.source.density is not None:
        return matrix
    return derive(matrix, matrix.long_axis, min(matrix.shape), np.asarray)


def times(matrix: Matrix, right: np.ndarray) -> Matrix:
    """Return `matrix @ right`, for a `right` with few columns."""
    if not matrix.tall:
        return Matrix.holding(matrix.reduce_columns(np.matmul, right))
    product = partial(_times, right)
    if matrix.in_memory or is_small(matrix.shape[0], right.shape[1]):
        return Matrix.holding(matrix.map(ROWS, product))
    return derive(matrix, ROWS, right.shape[1], product)


def transposed_times(matrix: Matrix, right: np.ndarray) -> np.ndarray:
    """Return `matrix.T @ right`, for a `right` with few columns."""
    if matrix.tall:
        return matrix.reduce_rows(_transposed_times, right)
    return matrix.map(COLUMNS, partial(_transposed_times, right=right))


def _replace(func: Callable, block: np.ndarray, _: np.ndarray, *aligned: Any) -> tuple:
    return func(block, *aligned), 0


def _times(right: np.ndarray, block: np.ndarray) -> np.ndarray:
    return block @ right


def _transposed_times(block: np.ndarray, right: np.ndarray) -> np.ndarray:
    return block.T @ right
