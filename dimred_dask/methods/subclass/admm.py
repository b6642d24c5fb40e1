"""The ADMM solver of RSSDAIE and RSLDA, for centred X:

    minimise   tr(W' S W) + lambda1 sum_k |row k of W| + lambda2 sum |E|
    subject to X = X W P' + E  and  P'P = I.

With multiplier Y, penalty beta and M = X - E + Y / beta, one iteration is

    W = solve(2 S + lambda1 diag(1 / h) + beta X'X,  beta X' M P),   h = row norms of W
    P = U V'  from the thin SVD of M' X W
    T = Y + beta (X - X W P'),   Y = clip(T, lambda2),   E = (T - Y) / beta.

T is the only n x D state: it gives both Y and E.

`admm` in `tests/dense/subclass.py` has the plain form.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from dimred_dask.blocks.derived import times
from dimred_dask.blocks.layout import COLUMNS, ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import BlockState
from dimred_dask.errors import InputError
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.eigen import descending
from dimred_dask.progress import report_progress

HISTORY = "objective,residual,change"

_FIRST_BETA = 0.1
_GROWTH = 1.01
_MAX_BETA = 1e5
_POLAR_ROUNDS = 3
# Shares of a Gram matrix's largest eigenvalue:
_WELL_RESOLVED = 1e-6
_RESOLVED = 1e-10
_AS_GOOD_AS_FLOAT32 = 1e-13  # whose own rounding has moved such a direction far more
_TILE_VALUES = 2**16  # rows of a block are worked through in pieces that stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class Problem:
    """On wide data the two square matrices are n x n: X X', and L with S = X' L X."""

    X: Matrix
    square: np.ndarray  # X'X
    S: np.ndarray
    lambda1: float
    lambda2: float


@dataclass(frozen=True, eq=False)
class Iterate:
    """Everything but T that the next iteration needs, and so a checkpoint."""

    W: np.ndarray
    P: np.ndarray
    h: np.ndarray
    beta: float
    sums: np.ndarray  # tall: X'M; wide: M P
    carry: np.ndarray  # tall: X'Y; wide: X diag(h) X'
    spread: np.ndarray  # W' X'X W
    history: np.ndarray
    has_errors: bool = False  # whether E was ever other than 0


def solve(problem: Problem, P: np.ndarray, max_iter: int, tol: float) -> tuple[Iterate, bool]:
    """Iterate from the directions P, or from a checkpoint. Also say whether it converged.

    W and P are defined up to a shared rotation; they are returned ordered by projected variance.
    """
    X = problem.X
    square = problem.square
    key = ("admm", square, problem.S, problem.lambda1, problem.lambda2, P, max_iter, tol)
    axis, step = (ROWS, _tall_step) if X.tall else (COLUMNS, _wide_step)
    with BlockState(X, axis, min(X.shape), key=key) as state:
        now = state.restore(Iterate) or _start(problem, P)
        while len(now.history) < max_iter and not _converged(now, tol):
            now = step(problem, state, now)
            state.commit(now)
            report_progress("ADMM iterations", len(now.history), max_iter)
    rotation = descending(now.spread).vectors
    return replace(now, W=now.W @ rotation, P=now.P @ rotation), _converged(now, tol)


def _start(problem: Problem, P: np.ndarray) -> Iterate:
    X = problem.X
    square = problem.square
    sums, carry = (square, np.zeros_like(square)) if X.tall else (times(X, P).read(), square)
    nothing = np.empty((0, 3))
    return Iterate(
        np.zeros(P.shape, X.dtype), P, np.ones(len(P)), _FIRST_BETA, sums, carry, nothing, nothing
    )


def _converged(now: Iterate, tol: float) -> bool:
    # The residual alone is no test: it is tiny after two iterations, while W still moves.
    return len(now.history) > 0 and now.history[-1, 1:].max() < tol


def _tall_step(problem: Problem, state: BlockState, now: Iterate) -> Iterate:
    """One pass. M enters only through X'M, which follows from X'Y."""
    square = problem.square
    beta = now.beta
    system = 2 * problem.S + np.diag(problem.lambda1 / now.h) + beta * square
    try:
        W = cho_solve(cho_factor(system, check_finite=False), beta * now.sums @ now.P)
    except LinAlgError as error:
        raise InputError(
            f"lambda1={problem.lambda1:g} is lost in rounding beside collinear features of this "
            "scale. Standardise the data, or raise lambda1."
        ) from error
    P = _nearest_orthonormal(now.sums.T @ W)
    XtY, totals = state.advance(partial(_tall_block, W, P, beta, problem.lambda2))
    XtXW = square @ W
    XtM = XtXW @ P.T + (XtY - now.carry) / beta + XtY / _next_beta(beta)
    norms = _row_norms(W)
    history = _longer_history(problem, now, W, norms, np.vdot(W, problem.S @ W), totals)
    return Iterate(
        W,
        P,
        _smoothed(norms),
        _next_beta(beta),
        XtM,
        XtY,
        W.T @ XtXW,
        history,
        now.has_errors or totals[1] > 0,
    )


def _tall_block(
    W: np.ndarray, P: np.ndarray, beta: float, limit: float, X: np.ndarray, T: np.ndarray
) -> tuple:
    XtY = np.zeros((len(W), len(W)))
    totals = np.zeros(2)
    length = max(_TILE_VALUES // len(W), 2 * len(W))
    for start in range(0, len(X), length):
        rows = np.ascontiguousarray(X[start : start + length])
        Y = (rows @ W) @ P.T
        totals += _update(rows.ravel(), Y.ravel(), T[start : start + length].ravel(), beta, limit)
        XtY += rows.T @ Y
    return T, (XtY, totals)


def _wide_step(problem: Problem, state: BlockState, now: Iterate) -> Iterate:
    """Two passes, and an n x n system: W = diag(h) X' a. The passes are in X's precision."""
    real = problem.X.dtype
    beta = now.beta
    N = now.carry
    system = 2 * problem.S @ N + beta * N
    system.flat[:: len(N) + 1] += problem.lambda1
    a = np.linalg.solve(system, beta * now.sums)
    XW = N @ a
    # T was written with the penalty before this one; at the start it is 0, and any will do.
    earlier = min(_FIRST_BETA * _GROWTH ** (len(now.history) - 1), _MAX_BETA)
    betas = real(earlier), real(beta), real(_next_beta(beta))
    limit = real(problem.lambda2)
    scores = XW.astype(real, copy=False)
    pulls = state.inspect(partial(_pull_block, scores, *betas[:2], limit))
    P = _nearest_orthonormal(_stacked(pulls))
    # W comes with the second pass, so that no pass gathers two arrays with a row for each column.
    second = partial(_wide_block, a.astype(real, copy=False), scores, *betas[1:], limit)
    parts, MP, N, totals = state.advance(second, P, now.h.astype(real, copy=False))
    W = _stacked([W for W, _ in parts])
    norms = _stacked([norms for _, norms in parts]).astype(np.float64)
    history = _longer_history(problem, now, W, norms, np.vdot(XW, problem.S @ XW), totals)
    return Iterate(
        W,
        P,
        _smoothed(norms),
        _next_beta(beta),
        MP,
        N,
        XW.T @ XW,
        history,
        now.has_errors or totals[1] > 0,
    )


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _pull_block(
    XW: np.ndarray, earlier: float, beta: float, limit: float, X: np.ndarray, T: np.ndarray
) -> list[np.ndarray]:
    """This block's rows of M' X W."""
    M = _target(X.ravel(), T.ravel(), earlier, beta, limit).reshape(X.shape)
    return [M.T @ XW]


def _wide_block(
    a: np.ndarray,
    XW: np.ndarray,
    beta: float,
    following: float,
    limit: float,
    X: np.ndarray,
    T: np.ndarray,
    P: np.ndarray,
    h: np.ndarray,
) -> tuple:
    W = X.T @ a
    W *= h[:, None]
    norms = _row_norms(W)
    flat = X.ravel()
    work = XW @ P.T
    totals = _update(flat, work.ravel(), T.ravel(), beta, limit)
    MP = _target(flat, T.ravel(), beta, following, limit).reshape(X.shape) @ P
    np.multiply(X, np.sqrt(_smoothed(norms)), out=work)
    N = work @ work.T
    return T, (
        [(W, norms)],
        MP.astype(np.float64, copy=False),
        N.astype(np.float64, copy=False),
        totals,
    )


@compiled
def _clip(value: float, limit: float) -> float:
    # Comparisons vectorise; min and max, which must pass on a NaN, do not.
    above = value if value > -limit else -limit
    return above if above < limit else limit


@compiled
def _update(X: np.ndarray, fit: np.ndarray, T: np.ndarray, beta: float, limit: float) -> np.ndarray:
    """Overwrite T with its next value and `fit` with Y. Return |Y - old Y|^2 and sum |T - Y|."""
    moved = clipped = X.dtype.type(0)
    for i in range(len(X)):
        old = _clip(T[i], limit)
        value = old + beta * (X[i] - fit[i])
        new = _clip(value, limit)
        T[i] = value
        fit[i] = new
        moved += (new - old) * (new - old)
        clipped += abs(value - new)
    return np.array([moved, clipped], np.float64)


@compiled
def _target(
    X: np.ndarray, T: np.ndarray, written_with: float, beta: float, limit: float
) -> np.ndarray:
    """M = X - E + Y / beta."""
    M = np.empty_like(X)
    to_error = X.dtype.type(1 / written_with)
    to_multiplier = X.dtype.type(1 / beta)
    for i in range(len(X)):
        Y = _clip(T[i], limit)
        M[i] = X[i] - (T[i] - Y) * to_error + Y * to_multiplier
    return M


def _longer_history(
    problem: Problem,
    now: Iterate,
    W: np.ndarray,
    norms: np.ndarray,
    trace: float,
    totals: np.ndarray,
) -> np.ndarray:
    moved, clipped = totals
    penalty = problem.lambda1 * norms.sum()
    objective = trace + penalty + problem.lambda2 * clipped / now.beta
    residual = np.sqrt(moved / problem.square.trace()) / now.beta
    change = np.linalg.norm(W - now.W) / np.linalg.norm(norms)
    return np.vstack([now.history, [objective, residual, change]])


def _next_beta(beta: float) -> float:
    return min(_GROWTH * beta, _MAX_BETA)


def _row_norms(W: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", W, W))


def _smoothed(norms: np.ndarray) -> np.ndarray:
    return np.sqrt(norms * norms + sys.float_info.epsilon)


def _nearest_orthonormal(matrix: np.ndarray) -> np.ndarray:
    """The polar factor; of a long matrix, from its small Gram matrix.

    That cannot resolve small singular values, so a round only raises them, and keeps the vectors.
    """
    polar = matrix
    enough = _AS_GOOD_AS_FLOAT32 if matrix.dtype == np.float32 else _WELL_RESOLVED
    for _ in range(_POLAR_ROUNDS if len(matrix) > 2 * matrix.shape[1] else 0):
        double = polar.astype(np.float64, copy=False)
        values, vectors = np.linalg.eigh(double.T @ double)
        if not values[-1] > 0:
            break
        if values[0] > enough * values[-1]:
            root = vectors / np.sqrt(values) @ vectors.T
            factor = polar if values[0] > _WELL_RESOLVED * values[-1] else double
            return (factor @ root.astype(factor.dtype, copy=False)).astype(matrix.dtype, copy=False)
        raised = np.maximum(values, _RESOLVED * values[-1])
        polar = double @ (vectors / np.sqrt(raised) @ vectors.T)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
