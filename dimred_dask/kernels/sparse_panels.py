"""Products of a sparse block B with panels of 16 columns.

Numba does not vectorise a loop of fixed length 16 reliably, so a row of a panel is written as one
machine vector. This module imports Numba, and so is itself imported only when it is needed.
"""

from functools import partial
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
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    W: np.ndarray,
    c: np.ndarray,
) -> tuple:
    """With T = diag(weights) (B W + c), return B' T and the sum of T's rows. All is float32."""
    panel = _aligned(len(W))
    T = np.empty((len(indptr) - 1, WIDTH), np.float32)
    # Two loops, so that the cache need hold only one panel: W, and then the product.
    panel.ravel()[:] = W.ravel()
    for i in range(len(T)):
        T[i] = c
        _gather(indices, values, indptr[i], indptr[i + 1], panel, T[i])  # type: ignore[call-arg]
        T[i] *= weights[i]
    panel[:] = 0
    for i in range(len(T)):
        _scatter(indices, values, indptr[i], indptr[i + 1], panel, T[i])  # type: ignore[call-arg]
    return panel, T.astype(np.float64).sum(axis=0)


@compiled
def gather_panel(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, W: np.ndarray
) -> np.ndarray:
    """B W. All is float32."""
    panel = _aligned(len(W))
    panel.ravel()[:] = W.ravel()
    T = np.zeros((len(indptr) - 1, WIDTH), np.float32)
    for i in range(len(T)):
        _gather(indices, values, indptr[i], indptr[i + 1], panel, T[i])  # type: ignore[call-arg]
    return T


@compiled
def spread_panel(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, T: np.ndarray, n_columns: int
) -> np.ndarray:
    """B' T. All is float32."""
    panel = _aligned(n_columns)
    panel[:] = 0
    for i in range(len(T)):
        _scatter(indices, values, indptr[i], indptr[i + 1], panel, T[i])  # type: ignore[call-arg]
    return panel


@compiled
def _aligned(n_rows: int) -> np.ndarray:
    """An empty panel, each of whose rows is one line of the cache."""
    room = np.empty((n_rows + 1) * WIDTH, np.float32)
    skipped = (WIDTH - np.int64(room.ctypes.data) // 4 % WIDTH) % WIDTH
    return room[skipped : skipped + n_rows * WIDTH].reshape(n_rows, WIDTH)


# Numba calls these with their arguments' types. x is the sparse row between `start` and `stop`.
@intrinsic
def _gather(typing: Any, indices: Any, values: Any, start: Any, stop: Any, W: Any, t: Any) -> tuple:
    """t += x W."""
    return types.void(indices, values, start, stop, W, t), partial(_generate, gathers=True)


@intrinsic
def _scatter(
    typing: Any, indices: Any, values: Any, start: Any, stop: Any, P: Any, t: Any
) -> tuple:
    """P += x' t."""
    return types.void(indices, values, start, stop, P, t), partial(_generate, gathers=False)


def _generate(context: Any, builder: Any, signature: Any, args: Any, *, gathers: bool) -> Any:
    vector = ir.VectorType(ir.FloatType(), WIDTH)
    lanes = ir.VectorType(ir.IntType(32), WIDTH)
    indices, values, panel, t = (
        context.make_array(signature.args[n])(context, builder, args[n]).data for n in (0, 1, 4, 5)
    )
    start, stop = (context.cast(builder, args[n], signature.args[n], types.intp) for n in (2, 3))
    panel, t = (builder.bitcast(array, vector.as_pointer()) for array in (panel, t))
    held = cgutils.alloca_once_value(builder, builder.load(t, align=4))
    fused = ["contract"]
    step = context.get_constant(types.intp, 1)
    with cgutils.for_range_slice(builder, start, stop, step) as (at, _):
        value, column = (builder.load(builder.gep(array, [at])) for array in (values, indices))
        one = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
        spread = builder.shuffle_vector(one, one, lanes(None))
        row = builder.gep(panel, [column])
        source, target = (row, held) if gathers else (held, row)
        term = builder.fmul(spread, builder.load(source, align=4), flags=fused)
        total = builder.fadd(builder.load(target, align=4), term, flags=fused)
        builder.store(total, target, align=4)
    builder.store(builder.load(held), t, align=4)
    return context.get_dummy_value()
