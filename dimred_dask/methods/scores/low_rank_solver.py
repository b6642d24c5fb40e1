"""The augmented Lagrangian solver of the low-rank score, for a tall X of unit RMS row length:

    minimise  rank(A) + lam sum_i |row i of E|   subject to  X = A + E.

The problem is not convex, so this schedule is part of the definition. One round is

    M = X - E + Y / mu;   A = M with the singular values below sqrt(2 / mu) removed
    Q = X - A + Y / mu;   E = Q with each row shortened by lam / mu;   Y = mu (Q - E).

Q is the only state: it gives both E and Y.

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
    mu = 2.5 / descending(cross).values[0]
    with BlockState(X, ROWS, X.shape[1], key=("low rank", cross, lam, max_iter, tol)) as state:
        now = state.restore(_Round) or _Round(mu, mu, cross, np.empty((0, 2)))
        while True:
            spectrum = descending(now.cross)
            rank = max(1, int(np.count_nonzero(spectrum.values > 2 / now.mu)))
            V = spectrum.vectors[:, :rank]
            following = min(_GROWTH * now.mu, _MAX_MU)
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
