"""New matrices computed from a view: kept in memory if small, otherwise in scratch storage."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, ROWS, is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.packing import packed
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.sparse_form import held_form, sparse_form
from dimred_dask.blocks.state import BlockState, can_hold


def derive(matrix: Matrix, axis: int, width: int, func: Callable) -> Matrix:
    """Replace each block by `func(block)`, which has `width` values for each row (or column)."""
    return BlockState(matrix, axis, 0).derive(width, partial(_stateless, func))


def materialize(matrix: Matrix) -> Matrix:
    """Apply a view's selections and steps once, ahead of many passes.

    A large view of sparse data stays a view, unless it has fewer columns than the stored rows have
    entries: reading it again then costs more than a copy would.
    """
    density = matrix.source.density
    if is_small(*matrix.shape) or matrix.is_held_dense:
        return Matrix.holding(np.ascontiguousarray(matrix.collect()))
    if density is not None and matrix.shape[1] > density * matrix.source.shape[1]:
        return matrix
    if matrix.is_read_here and sparse_form(matrix):
        return packed(matrix)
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
    if held := held_form(matrix):
        products = held.base.read() @ (held.factors[:, None] * right)
        return Matrix.holding(products + held.offsets @ right)
    if not matrix.by_rows:
        return Matrix.holding(matrix.reduce_columns(np.matmul, right))
    product: Callable = partial(_times, right)
    if form := sparse_form(matrix):
        matrix = form.base
        product = partial(_times, form.factors[:, None] * right, offset=form.offsets @ right)
    if can_hold(matrix, right.shape[1]):
        return Matrix.holding(matrix.map(ROWS, product, keep_sparse=form is not None))
    state = BlockState(matrix, ROWS, 0, keep_sparse=form is not None)
    return state.derive(right.shape[1], partial(_stateless, product))


def transposed_times(matrix: Matrix, right: np.ndarray) -> np.ndarray:
    """Return `matrix.T @ right`, for a `right` with few columns."""
    if _at_hand(matrix):
        return matrix.read().T @ right
    if held := held_form(matrix):
        return held.shifted_sums((right.T @ held.base.read()).T, right)
    if form := sparse_form(matrix):
        sums = form.base.reduce(ROWS, _transposed_times, right, keep_sparse=True)
        return form.shifted_sums(sums, right)
    if matrix.by_rows:
        return matrix.reduce_rows(_transposed_times, right)
    return matrix.map(COLUMNS, partial(_transposed_times, right=right))


def _at_hand(matrix: Matrix) -> bool:
    return matrix.in_memory and is_small(*matrix.shape)


def _stateless(func: Callable, block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return func(block)


def _times(right: np.ndarray, block: Block, offset: np.ndarray | None = None) -> np.ndarray:
    return block @ right if offset is None else block @ right + offset


def _transposed_times(block: np.ndarray, right: np.ndarray) -> np.ndarray:
    return block.T @ right
