"""X'X V for centred X, by one pass and without X'X.

X is B diag(f) + 1 o', so with T = B diag(f) V + 1 o'V the product is diag(f) B'T + o 1'T.
Blocks are multiplied in float32 where that loses nothing that matters, and summed in float64.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dimred_dask.blocks.derived import times, transposed_times
from dimred_dask.blocks.execution import add_jobs
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.sparse_form import ShiftedForm, shifted_form, sparse_form

_FARTHEST_ORIGIN = 30  # in typical row lengths; implicit centring cancels digits by this factor
_CACHED_VALUES = 2**21  # of a dense block, which its second product finds in the cache
_SINGLE_RANGE = (1e-20, 1e20)  # of sums of squares, well within float32's


class ScatterProduct:
    """Call it with V. `trace` is that of X'X. Data in memory is held in float32.

    With `weights` for the rows, the product is X' diag(weights) X V.
    """

    def __init__(
        self,
        centred: Matrix,
        trace: float,
        weights: np.ndarray | None = None,
        *,
        single: bool = True,
    ) -> None:
        self.centred = centred
        self.weights = np.ones(centred.shape[0]) if weights is None else weights
        self.is_sparse = sparse_form(centred) is not None
        self.form = shifted_form(centred)
        near = centred.shape[0] * np.sum(self.form.offsets**2) <= _FARTHEST_ORIGIN**2 * trace
        if not (self.is_sparse or (near and _is_single(self.form.base))):
            self.form = ShiftedForm(centred, ())
            near = True
        self.rows = replace(self.form.base, dtype=np.float32)
        self.single = (
            single
            and near
            and _SINGLE_RANGE[0] < trace < _SINGLE_RANGE[1]
            and (centred.by_rows or centred.in_memory)
        )

    def __call__(self, V: np.ndarray) -> np.ndarray:
        if not self.single:
            return transposed_times(self.centred, self.weights[:, None] * self.scores(V))
        factors = self.form.factors[:, None]
        offsets = self.form.offsets
        W = (factors * V).astype(np.float32, order="C")
        c = (offsets @ V).astype(np.float32)
        if self.is_sparse:
            func = partial(_sparse_product, panels_of(W), panels_of(c[None])[:, 0])
        else:
            func = partial(_dense_product, W, c)
        products, sums = self._pass(func, self.weights.astype(np.float32))
        if self.is_sparse:
            products = np.concatenate(products, axis=1)[:, : len(c)]
            sums = sums.ravel()[: len(c)]
        return factors * products + np.outer(offsets, sums)

    def scores(self, V: np.ndarray) -> np.ndarray:
        """X V, to the same precision."""
        if not self.single:
            return times(self.centred, V).collect()
        W = (self.form.factors[:, None] * V).astype(np.float32, order="C")
        func = (
            partial(_sparse_scores, panels_of(W)) if self.is_sparse else partial(_dense_scores, W)
        )
        return np.concatenate(self._pass(func))[:, : V.shape[1]] + self.form.offsets @ V

    def _pass(self, func: Callable, *aligned: np.ndarray) -> Any:
        if not self.rows.in_memory or (self.is_sparse and _is_single(self.rows)):
            return self.rows.reduce(ROWS, func, *aligned, keep_sparse=self.is_sparse)
        ends = np.cumsum([block.shape[0] for block in self._blocks])[:-1]
        parts = zip(self._blocks, *(np.split(values, ends) for values in aligned), strict=True)
        return add_jobs([partial(func, *part) for part in parts], here=True)

    @cached_property
    def _blocks(self) -> list[Block]:
        return self.rows.blocks(keep_sparse=self.is_sparse)


def _is_single(matrix: Matrix) -> bool:
    """Whether its blocks are float32 as they stand in memory."""
    as_held = matrix.in_memory and not matrix.steps
    return as_held and matrix.source.read(range(1), range(1)).dtype == np.float32


def _dense_product(
    W: np.ndarray, c: np.ndarray, block: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    product = np.zeros(W.shape, np.float32)
    sums = np.zeros(len(c))
    n_parts = -(-block.size // _CACHED_VALUES)
    for part, shares in zip(
        np.array_split(block, n_parts), np.array_split(weights, n_parts), strict=True
    ):
        T = (part @ W + c) * shares[:, None]
        product += part.T @ T
        sums += T.sum(axis=0, dtype=np.float64)
    return product.astype(np.float64), sums


def panels_of(columns: np.ndarray) -> np.ndarray:
    """(n, width) as (panels, n, 16), padded with zeros."""
    from dimred_dask.kernels.sparse_panels import WIDTH

    padded = np.pad(columns, [(0, 0), (0, -columns.shape[1] % WIDTH)])
    return np.ascontiguousarray(padded.reshape(len(columns), -1, WIDTH).swapaxes(0, 1))


def _sparse_product(
    W: np.ndarray, c: np.ndarray, block: Block, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from dimred_dask.kernels.sparse_panels import scatter_panel

    entries = block.indptr, block.indices, block.data, weights
    products, sums = zip(
        *(scatter_panel(*entries, *p) for p in zip(W, c, strict=True)), strict=True
    )
    return np.array(products, np.float64), np.array(sums)


def _dense_scores(W: np.ndarray, block: np.ndarray) -> list[np.ndarray]:
    return [block @ W]


def _sparse_scores(W: np.ndarray, block: Block) -> list[np.ndarray]:
    from dimred_dask.kernels.sparse_panels import gather_panel

    return [np.hstack([gather_panel(block.indptr, block.indices, block.data, part) for part in W])]
