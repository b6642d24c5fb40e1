"""The augmented Lagrangian solver of the low-rank score, for a tall X of unit RMS row length:

    minimise  rank(A) + lam sum_i |row i of E|   subject to  X = A + E.

The problem is not convex, so this schedule is part of the definition. One round is

    M = X - E + Y / mu;   A = M with the singular values below sqrt(2 / mu) removed
    Q = X - A + Y / mu;   E = Q with each row shortened by lam / mu;   Y = mu (Q - E).

Q is the only state: it gives both E and Y. While E is 0, M and Q have the singular vectors of X, so
those rounds need only its singular values. On most data they are the greater part.

`low_rank_basis` in `tests/dense/scores.py` has the plain form.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import BlockState
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.eigen import descending
from dimred_dask.progress import report_progress

HISTORY = "rank,residual"

_GROWTH = 1.1
_MAX_MU = 1e10
_RESOLVED_RESIDUAL = 1e-4  # The eigenvalues of X'X are too rough to give a smaller one.


@dataclass(frozen=True, eq=False)
class LowRank:
    """The solution as Z = U U', the projector on the column space of A."""

    U: Matrix  # (n, rank)
    history: np.ndarray
    converged: bool


@dataclass(frozen=True, eq=False)
class _Round:
    written_with: float  # the mu of the round that wrote Q
    mu: float
    cross: np.ndarray  # M'M
    history: np.ndarray


def solve_low_rank(X: Matrix, cross: np.ndarray, lam: float, max_iter: int, tol: float) -> LowRank:
    """Run one pass a round until |X - A - E| < tol |X|. `cross` is X'X."""
    with BlockState(X, ROWS, X.shape[1], key=("low rank", cross, lam, max_iter, tol)) as state:
        now = state.restore(_Round) or _head_start(X, state, cross, lam, max_iter, tol)
        while True:
            spectrum = descending(now.cross)
            rank = max(1, int(np.count_nonzero(spectrum.values > 2 / now.mu)))
            V = spectrum.vectors[:, :rank]
            following = _next_mu(now.mu)
            step = partial(_round, V, lam, now.written_with, now.mu, following)
            misfit, next_cross = state.advance(step)
            residual = np.sqrt(misfit / cross.trace())
            history = np.vstack([now.history, [rank, residual]])
            report_progress("low-rank rounds", len(history), max_iter)
            if residual < tol or len(history) >= max_iter:
                break
            now = _Round(now.mu, following, next_cross, history)
            state.commit(now)
        state.undo()  # U belongs to the M that the last round started from
        basis = V / np.sqrt(spectrum.values[:rank])
        left = state.derive(rank, partial(_left_vectors, basis, lam, now.written_with, now.mu))
    return LowRank(left, history, residual < tol)


def _head_start(
    X: Matrix, state: BlockState, cross: np.ndarray, lam: float, max_iter: int, tol: float
) -> _Round:
    """Skip, in two passes, to the first round that shortens a row or may be the last."""
    spectrum = descending(cross)
    V = spectrum.vectors
    squares = np.maximum(spectrum.values, 0)
    mus = [2.5 / squares[0]]
    in_M = [np.ones(len(V))]  # for each round, multiples of X's singular values
    in_Q = []
    history: list[list[float]] = []
    while len(history) + 1 < max_iter:
        squares_of_M = squares * in_M[-1] ** 2
        is_kept = squares_of_M > 2 / mus[-1]
        is_kept[squares_of_M.argmax()] = True
        residual = np.sqrt(squares @ (1 - in_M[-1] * is_kept) ** 2 / cross.trace())
        if residual < max(tol, _RESOLVED_RESIDUAL):
            break
        history.append([float(is_kept.sum()), residual])
        in_Q.append(in_M[-1] * ~is_kept)
        mus.append(_next_mu(mus[-1]))
        in_M.append(1 + in_Q[-1] * mus[-2] / mus[-1])
    count = 0
    if history:
        limits = lam / np.array(mus[:-1])
        n_shortened = X.reduce_rows(partial(_n_longer, V, np.array(in_Q) / limits[:, None]))
        count = int(np.count_nonzero(np.cumsum(n_shortened) == 0))
    if count == 0:
        return _Round(mus[0], mus[0], cross, np.empty((0, 2)))
    state.advance(partial(_mapped, V * in_Q[count - 1] @ V.T))
    cross_of_M = V * (squares * in_M[count] ** 2) @ V.T
    now = _Round(mus[count - 1], mus[count], cross_of_M, np.array(history[:count]))
    state.commit(now)
    return now


def _n_longer(V: np.ndarray, multiples: np.ndarray, X: np.ndarray) -> np.ndarray:
    """For each row of `multiples`, how many rows of X V diag(that) are longer than 1."""
    squares = (X @ V) ** 2
    return np.array([np.count_nonzero(squares @ of_round**2 > 1) for of_round in multiples])


def _mapped(right: np.ndarray, X: np.ndarray, _: np.ndarray) -> tuple:
    return X @ right, None


def _next_mu(mu: float) -> float:
    return min(_GROWTH * mu, _MAX_MU)


def _round(
    V: np.ndarray,
    lam: float,
    written_with: float,
    mu: float,
    following: float,
    X: np.ndarray,
    Q: np.ndarray,
) -> tuple:
    X = np.ascontiguousarray(X)
    M, E = _split(X, Q, lam, written_with, mu)
    gap = M - (M @ V) @ V.T  # M - A
    Q = gap + E
    next_M, next_E = _split(X, Q, lam, mu, following)
    return Q, (_misfit(X, M, gap, next_E), next_M.T @ next_M)


def _left_vectors(
    basis: np.ndarray, lam: float, written_with: float, mu: float, X: np.ndarray, Q: np.ndarray
) -> np.ndarray:
    return _split(np.ascontiguousarray(X), Q, lam, written_with, mu)[0] @ basis


@compiled
def _split(X: np.ndarray, Q: np.ndarray, lam: float, written_with: float, mu: float) -> tuple:
    """Return M and E."""
    M = np.empty_like(X)
    E = np.empty_like(X)
    for i in range(len(X)):
        x = X[i]
        q = Q[i]
        m = M[i]
        e = E[i]
        square = 0.0
        for j in range(len(q)):
            square += q[j] * q[j]
        kept = max(0.0, 1 - lam / (written_with * np.sqrt(square)))
        shift = (1 - kept) * written_with / mu - kept
        for j in range(len(q)):
            e[j] = kept * q[j]
            m[j] = x[j] + shift * q[j]
    return M, E


@compiled
def _misfit(X: np.ndarray, M: np.ndarray, gap: np.ndarray, E: np.ndarray) -> float:
    """|X - A - E|^2, with A = M - gap."""
    total = 0.0
    for i in range(len(X)):
        x = X[i]
        m = M[i]
        g = gap[i]
        e = E[i]
        for j in range(len(x)):
            total += (x[j] - m[j] + g[j] - e[j]) ** 2
    return total
