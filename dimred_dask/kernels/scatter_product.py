"""X'X V for centred X, by one pass and without X'X.

Sparse X is B diag(f) + 1 o', so with T = B diag(f) V + 1 o'V the product is diag(f) B'T + o 1'T.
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
from dimred_dask.blocks.sparse_form import sparse_form

_FARTHEST_ORIGIN = 30  # in typical row lengths; implicit centring cancels digits by this factor
_SINGLE_RANGE = (1e-20, 1e20)  # of sums of squares, well within float32's


class ScatterProduct:
    """Call it with V. `trace` is that of X'X. A copy of data in memory is kept, in float32."""

    def __init__(self, centred: Matrix, trace: float, *, single: bool = True) -> None:
        self.centred, self.form = centred, sparse_form(centred)
        self.rows = replace(self.form.base if self.form else centred, dtype=np.float32)
        origin = centred.shape[0] * np.sum(self.form.offsets**2) if self.form else 0
        self.single = (
            single
            and origin <= _FARTHEST_ORIGIN**2 * trace
            and _SINGLE_RANGE[0] < trace < _SINGLE_RANGE[1]
            and (centred.by_rows or centred.in_memory)
        )

    def __call__(self, V: np.ndarray) -> np.ndarray:
        if not self.single:
            return transposed_times(self.centred, times(self.centred, V).collect())
        if self.form is None:
            return self._over_blocks(partial(_dense_product, V.astype(np.float32)))
        factors, offsets = self.form.factors[:, None], self.form.offsets
        panels = _panels(factors * V), _panels((offsets @ V)[None])[:, 0]
        products, sums = self._over_blocks(partial(_sparse_product, *panels))
        width = V.shape[1]
        return factors * np.hstack(products)[:, :width] + np.outer(offsets, sums.ravel()[:width])

    def _over_blocks(self, func: Callable[[Block], Any]) -> Any:
        if self.rows.in_memory:
            return add_jobs([partial(func, block) for block in self._blocks], here=True)
        return self.rows.reduce(ROWS, func, keep_sparse=self.form is not None)

    @cached_property
    def _blocks(self) -> list[Block]:
        return self.rows.reduce(ROWS, _listed, keep_sparse=self.form is not None)


def _listed(block: Block) -> list[Block]:
    return [block]


def _dense_product(V: np.ndarray, block: np.ndarray) -> np.ndarray:
    return ((block @ V).T @ block).T.astype(np.float64)


def _panels(columns: np.ndarray) -> np.ndarray:
    """(n, width) as (panels, n, 16), padded with zeros."""
    from dimred_dask.kernels.sparse_panels import WIDTH

    padded = np.pad(columns.astype(np.float32), [(0, 0), (0, -columns.shape[1] % WIDTH)])
    return np.ascontiguousarray(padded.reshape(len(columns), -1, WIDTH).swapaxes(0, 1))


def _sparse_product(W: np.ndarray, c: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    from dimred_dask.kernels.sparse_panels import scatter_panel

    entries = block.indptr, block.indices, block.data
    products, sums = zip(
        *(scatter_panel(*entries, *p) for p in zip(W, c, strict=True)), strict=True
    )
    return np.array(products, np.float64), np.array(sums)
