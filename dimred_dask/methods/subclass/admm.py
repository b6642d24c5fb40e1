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
from dimred_dask.kernels.moments import weighted_gram
from dimred_dask.progress import report_progress

HISTORY = "objective,residual,change"

_FIRST_BETA = 0.1
_GROWTH = 1.01
_MAX_BETA = 1e5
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
    return Iterate(np.zeros_like(P), P, np.ones(len(P)), _FIRST_BETA, sums, carry, nothing, nothing)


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
    history = _longer_history(problem, now, W, np.vdot(W, problem.S @ W), totals)
    return Iterate(W, P, _smooth_norms(W), _next_beta(beta), XtM, XtY, W.T @ XtXW, history)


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
    """Two passes, and an n x n system: W = diag(h) X' a."""
    beta = now.beta
    limit = problem.lambda2
    N = now.carry
    system = 2 * problem.S @ N + beta * N + problem.lambda1 * np.eye(len(N))
    a = np.linalg.solve(system, beta * now.sums)
    XW = N @ a
    # T was written with the penalty before this one; at the start it is 0, and any will do.
    earlier = min(_FIRST_BETA * _GROWTH ** (len(now.history) - 1), _MAX_BETA)
    P = _nearest_orthonormal(
        np.vstack(state.inspect(partial(_pull_block, XW, earlier, beta, limit)))
    )
    # W comes with the second pass, so that no pass gathers two arrays with a row for each column.
    parts, MP, N, totals = state.advance(partial(_wide_block, a, XW, beta, limit), P, now.h)
    W = np.vstack(parts)
    history = _longer_history(problem, now, W, np.vdot(XW, problem.S @ XW), totals)
    return Iterate(W, P, _smooth_norms(W), _next_beta(beta), MP, N, XW.T @ XW, history)


def _pull_block(
    XW: np.ndarray, earlier: float, beta: float, limit: float, X: np.ndarray, T: np.ndarray
) -> list[np.ndarray]:
    """This block's rows of M' X W."""
    M = _target(X.ravel(), T.ravel(), earlier, beta, limit).reshape(X.shape)
    return [(XW.T @ M).T]


def _wide_block(
    a: np.ndarray,
    XW: np.ndarray,
    beta: float,
    limit: float,
    X: np.ndarray,
    T: np.ndarray,
    P: np.ndarray,
    h: np.ndarray,
) -> tuple:
    W = h[:, None] * (a.T @ X).T
    flat = X.ravel()
    totals = _update(flat, (XW @ P.T).ravel(), T.ravel(), beta, limit)
    M = _target(flat, T.ravel(), beta, _next_beta(beta), limit).reshape(X.shape)
    return T, ([W], M @ P, weighted_gram(X, _smooth_norms(W)), totals)


@compiled
def _clip(value: float, limit: float) -> float:
    # Comparisons vectorise; min and max, which must pass on a NaN, do not.
    above = value if value > -limit else -limit
    return above if above < limit else limit


@compiled
def _update(X: np.ndarray, fit: np.ndarray, T: np.ndarray, beta: float, limit: float) -> np.ndarray:
    """Overwrite T with its next value and `fit` with Y. Return |Y - old Y|^2 and sum |T - Y|."""
    moved = clipped = 0.0
    for i in range(len(X)):
        old = _clip(T[i], limit)
        value = old + beta * (X[i] - fit[i])
        new = _clip(value, limit)
        T[i] = value
        fit[i] = new
        moved += (new - old) ** 2
        clipped += abs(value - new)
    return np.array([moved, clipped])


@compiled
def _target(
    X: np.ndarray, T: np.ndarray, written_with: float, beta: float, limit: float
) -> np.ndarray:
    """M = X - E + Y / beta."""
    M = np.empty_like(X)
    to_error = 1 / written_with
    to_multiplier = 1 / beta
    for i in range(len(X)):
        Y = _clip(T[i], limit)
        M[i] = X[i] - (T[i] - Y) * to_error + Y * to_multiplier
    return M


def _longer_history(
    problem: Problem, now: Iterate, W: np.ndarray, trace: float, totals: np.ndarray
) -> np.ndarray:
    moved, clipped = totals
    penalty = problem.lambda1 * np.linalg.norm(W, axis=1).sum()
    objective = trace + penalty + problem.lambda2 * clipped / now.beta
    residual = np.sqrt(moved / problem.square.trace()) / now.beta
    change = np.linalg.norm(W - now.W) / np.linalg.norm(W)
    return np.vstack([now.history, [objective, residual, change]])


def _next_beta(beta: float) -> float:
    return min(_GROWTH * beta, _MAX_BETA)


def _smooth_norms(W: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", W, W) + np.finfo(float).eps)


def _nearest_orthonormal(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
