"""New matrices computed from a view: kept in memory if small, otherwise in scratch storage."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, ROWS, is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import BlockState


def derive(matrix: Matrix, axis: int, width: int, func: Callable) -> Matrix:
    """Replace each block by `func(block)`, which has `width` values for each row (or column)."""
    return BlockState(matrix, axis, 0).derive(width, partial(_stateless, func))


def materialize(matrix: Matrix) -> Matrix:
    """Apply a view's selections and steps once, ahead of many passes.

    A large view of sparse data stays a view: reading it again costs less than a dense copy would.
    """
    if is_small(*matrix.shape) or (matrix.in_memory and matrix.source.density is None):
        return Matrix.holding(np.ascontiguousarray(matrix.collect()))
    if matrix.source.density is not None:
        return matrix
    return derive(matrix, matrix.long_axis, min(matrix.shape), np.asarray)


def times_vector(matrix: Matrix, vector: np.ndarray) -> np.ndarray:
    """Return `matrix @ vector`."""
    if _at_hand(matrix):
        return matrix.read() @ vector
    return times(matrix, vector[:, None]).collect()[:, 0]


def times(matrix: Matrix, right: np.ndarray) -> Matrix:
    """Return `matrix @ right`, for a `right` with few columns."""
    if _at_hand(matrix):
        return Matrix.holding(matrix.read() @ right)
    if not matrix.tall:
        return Matrix.holding(matrix.reduce_columns(np.matmul, right))
    product = partial(_times, right)
    if matrix.in_memory or is_small(matrix.shape[0], right.shape[1]):
        return Matrix.holding(matrix.map(ROWS, product))
    return derive(matrix, ROWS, right.shape[1], product)


def transposed_times(matrix: Matrix, right: np.ndarray) -> np.ndarray:
    """Return `matrix.T @ right`, for a `right` with few columns."""
    if _at_hand(matrix):
        return matrix.read().T @ right
    if matrix.tall:
        return matrix.reduce_rows(_transposed_times, right)
    return matrix.map(COLUMNS, partial(_transposed_times, right=right))


def _at_hand(matrix: Matrix) -> bool:
    return matrix.in_memory and is_small(*matrix.shape)


def _stateless(func: Callable, block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return func(block)


def _times(right: np.ndarray, block: np.ndarray) -> np.ndarray:
    return block @ right


def _transposed_times(block: np.ndarray, right: np.ndarray) -> np.ndarray:
    return block.T @ right
