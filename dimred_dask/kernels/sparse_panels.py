"""B' (B W + c) for a sparse block B and a panel W of 16 columns, in one reading of B.

Numba does not vectorise a loop of fixed length 16 reliably, so a row of a panel is written as one
machine vector. This module imports Numba, and so is itself imported only when it is needed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dimred_dask.kernels.compiled import compiled

WIDTH = 16


@compiled
def scatter_panel(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, W: np.ndarray, c: np.ndarray
) -> tuple:
    """With T = B W + c, return B' T and the sum of T's rows. Arrays are contiguous float32."""
    product, sums, t = np.zeros_like(W), np.zeros(WIDTH), np.empty_like(c)
    for i in range(len(indptr) - 1):
        _add_row(indices, values, indptr[i], indptr[i + 1], W, c, t, product)  # type: ignore[call-arg]
        for k in range(WIDTH):
            sums[k] += t[k]
    return product, sums


@intrinsic
def _add_row(  # Numba passes the arguments' types.
    typing: Any, indices: Any, values: Any, start: Any, stop: Any, W: Any, c: Any, t: Any, out: Any
) -> tuple:
    """For the sparse row x between `start` and `stop`: t = x W + c, and then out += x' t."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)

        def data(number: int) -> Any:
            return context.make_array(signature.args[number])(context, builder, args[number]).data

        def position(number: int) -> Any:
            return context.cast(builder, args[number], signature.args[number], types.intp)

        def entry(at: Any, panel: Any) -> tuple:
            """The entry's value in every lane, and its column's row of a panel."""
            value, column = (builder.load(builder.gep(data(n), [at])) for n in (1, 0))
            one = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(one, one, lanes(None)), builder.gep(panel, [column])

        def add_product(place: Any, a: Any, b: Any) -> None:
            fused = {"flags": ["contract"]}
            total = builder.fadd(builder.load(place, align=4), builder.fmul(a, b, **fused), **fused)
            builder.store(total, place, align=4)

        W, c, t, out = (builder.bitcast(data(n), vector.as_pointer()) for n in range(4, 8))
        ends = position(2), position(3), context.get_constant(types.intp, 1)
        total = cgutils.alloca_once_value(builder, builder.load(c, align=4))
        with cgutils.for_range_slice(builder, *ends) as (at, _):
            value, row = entry(at, W)
            add_product(total, value, builder.load(row, align=4))
        builder.store(scores := builder.load(total), t, align=4)
        with cgutils.for_range_slice(builder, *ends) as (at, _):
            value, row = entry(at, out)
            add_product(row, value, scores)
        return context.get_dummy_value()

    return types.void(indices, values, start, stop, W, c, t, out), generate
