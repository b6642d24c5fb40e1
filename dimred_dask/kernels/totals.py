"""Sums along rows or columns, by whichever pass suits the matrix's shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dimred_dask.blocks.layout import COLUMNS, ROWS
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.sparse_form import sparse_form


def column_totals(matrix: Matrix, func: Callable[..., np.ndarray], *by_row: Any) -> np.ndarray:
    """Add up `func(block, *by_row)`, which has one item per column, over all rows."""
    if matrix.by_rows:
        return matrix.reduce(ROWS, func, *by_row)
    return matrix.map(COLUMNS, partial(_call, func, by_row))


def row_totals(matrix: Matrix, func: Callable[[Block], np.ndarray]) -> np.ndarray:
    """Add up `func(block)`, which has one item per row, over all columns. Blocks may be sparse."""
    if matrix.by_rows:
        return matrix.map(ROWS, func, keep_sparse=True)
    return matrix.reduce(COLUMNS, func)


def row_sums(matrix: Matrix) -> np.ndarray:
    return row_totals(matrix, _row_sums)


def row_norms(matrix: Matrix) -> np.ndarray:
    """The Euclidean length of each row."""
    if (form := sparse_form(matrix)) and form.shifts:
        beyond = row_totals(form.base, partial(_squares_beyond, form.factors, form.offsets))
        return np.sqrt(np.maximum(beyond + form.offsets @ form.offsets, 0))
    return np.sqrt(row_totals(matrix, _row_squares))


def weighted_column_squares(matrix: Matrix, weights: np.ndarray) -> np.ndarray:
    """Each column's sum of squares, with a weight for each row."""
    if form := sparse_form(matrix):
        sums, squares = form.base.reduce(ROWS, _weighted_sums, weights, keep_sparse=True)
        crossed = 2 * form.factors * form.offsets * sums
        return np.maximum(form.factors**2 * squares + crossed + form.offsets**2 * weights.sum(), 0)
    return column_totals(matrix, _weighted_squares, weights)


def unit_rows(matrix: Matrix, norms: np.ndarray) -> Matrix:
    """View the rows scaled to length 1; a row of zeros stays as it is."""
    return matrix.then(Entrywise(np.multiply, by_row=(reciprocal(norms),), keeps_zeros=True))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, with 0 where a value is 0."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values != 0)


def _weighted_sums(block: Block, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return weights @ block, weights @ block.power(2)


def _weighted_squares(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("i,ij,ij->j", weights, block, block)


def _row_sums(block: Block) -> np.ndarray:
    return block.sum(axis=1)


def _row_squares(block: Block) -> np.ndarray:
    if isinstance(block, np.ndarray):
        return np.einsum("ij,ij->i", block, block)
    return (block * block).sum(axis=1)


def _squares_beyond(factors: np.ndarray, offsets: np.ndarray, block: Block) -> np.ndarray:
    """What a row's stored entries add to the squared length of a row of zeros."""
    return (block * block) @ factors**2 + block @ (2 * factors * offsets)


def _call(func: Callable, args: tuple, block: np.ndarray) -> np.ndarray:
    return func(block, *args)
