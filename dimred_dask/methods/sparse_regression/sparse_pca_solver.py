"""The reweighted solver of SPCA and CSPCA, for centred X:

    minimise  sum_i |x_i - x_i W| + alpha sum_j |row j of W| + beta (sum of singular values of W).

Each norm is smoothed to a_i, b_j or sigma_k, and each step minimises a quadratic upper bound, so
the objective never rises. With S = X' diag(1 / a) X, and for each right singular vector q of W,

    (S + diag(alpha / b) + (beta / f) I) v = S q + beta (1 / f - 1 / sigma) W q

gives the new W q. f is sigma rounded down to a power of 4, so that directions share systems. The
published update, which adds beta (W W')^(-1/2) to the matrix, freezes W near its start.

`cspca` in `tests/dense/scores.py` has the plain form.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Protocol

import numpy as np

from dimred_dask.blocks.layout import COLUMNS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import BlockState
from dimred_dask.kernels.eigen import Spectrum, descending
from dimred_dask.kernels.moments import weighted_gram, weighted_scatter
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.progress import report_progress

DELTA = 1e-4
HISTORY = "objective,change"

_SAFE_MULTIPLIER = 0.5  # at which a residual is still below its smoothing
_LIGHT_MULTIPLIER = 1e-3
_FLOAT32_PENALTY = 1e10  # Beyond it, squares of W or of the weights may leave float32's range.


@dataclass(frozen=True, eq=False)
class SolverStep:
    row_norms: np.ndarray  # of W
    singular_values: np.ndarray
    loss: float  # the sum of the smoothed residual norms


class Problem(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def floor(self) -> float:
        """Smooths a row's residual norm: DELTA times the RMS row length."""

    def largest_useful_alpha(self) -> float:
        """The alpha from which on SPCA's W is 0."""

    def steps(self, alpha: float, beta: float) -> Iterator[SolverStep]: ...


@dataclass(frozen=True, eq=False)
class Exact:
    X: Matrix
    floor: float
    scores: np.ndarray | None  # wide data only: T with T T' = X X'
    whitened: "Whitened | None" = None  # what the passes read in place of a wide X

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def largest_useful_alpha(self) -> float:
        if (T := self.scores) is None:
            return float(np.linalg.norm(self.X.reduce_rows(_direction_scatter), axis=1).max())
        directions = T * reciprocal(np.linalg.norm(T, axis=1))[:, None]
        return float(self.X.map(COLUMNS, partial(_lifted_norms, directions)).max())

    def steps(self, alpha: float, beta: float) -> Iterator[SolverStep]:
        return (_tall_steps if self.scores is None else _wide_steps)(self, alpha, beta)

    def representative(self, alpha: float, beta: float) -> tuple[float, float]:
        """Penalties with the same solution, up to the smoothing, and equal for all that have it.

        The loss is an exact penalty. While no row's multiplier for X W = X reaches 1, wide data is
        rebuilt without error, and W depends on beta / alpha alone. The multipliers are
        pinv(X)' G, where the penalties' gradient G has a norm of at most alpha sqrt(D) + beta.
        """
        if self.scores is None:
            return alpha, beta
        ratio = float(f"{beta / alpha:.12g}")
        multiplier_per_alpha = float(self._leverage * (np.sqrt(self.shape[1]) + ratio))
        if alpha * multiplier_per_alpha > _SAFE_MULTIPLIER:
            return alpha, beta
        light = _LIGHT_MULTIPLIER / multiplier_per_alpha
        return light, light * ratio

    @cached_property
    def _leverage(self) -> float:
        """The longest column of pinv(X)."""
        T = self.scores
        assert T is not None
        return float(np.linalg.norm(T / np.einsum("ij,ij->j", T, T), axis=1).max())


@dataclass(frozen=True, eq=False)
class Whitened:
    """Z = F X, in float32. Its rows are orthonormal or 0, so X's condition costs no precision."""

    F: np.ndarray  # (n, n), invertible
    Z: Matrix

    @classmethod
    def of(cls, X: np.ndarray, gram: Spectrum) -> "Whitened":
        """`gram` has the non-null eigenpairs of X X'."""
        rank = len(gram.values)
        null_vectors = np.linalg.qr(gram.vectors, mode="complete")[0][:, rank:]
        F = np.hstack([gram.vectors / np.sqrt(gram.values), null_vectors]).T
        Z = np.zeros(X.shape, np.float32)
        Z[:rank] = F[:rank] @ X
        return cls(F, replace(Matrix.holding(Z), dtype=np.float32))


def solve(
    problem: Problem, alpha: float, beta: float, max_iter: int, tol: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return W's row norms, the history, and whether the norms settled."""
    n_rows, n_columns = problem.shape
    previous = np.zeros(n_columns)
    history = []
    for step in problem.steps(alpha, beta):
        penalty = alpha * _excess(step.row_norms) + beta * _excess(step.singular_values)
        # Stop on the scores: at small penalties the objective is flat long before they settle.
        change = np.linalg.norm(step.row_norms - previous) / np.linalg.norm(step.row_norms)
        history.append([step.loss - n_rows * problem.floor + penalty, change])
        previous = step.row_norms
        report_progress("sparse PCA steps", len(history), max_iter)
        if change < tol or len(history) == max_iter:
            break
    return previous, np.array(history), bool(change < tol)


def _tall_steps(problem: Exact, alpha: float, beta: float) -> Iterator[SolverStep]:
    """One pass over row blocks a step."""
    n_columns = problem.X.shape[1]
    W = np.zeros((n_columns, n_columns))
    Q = np.eye(n_columns)
    b = sigma = f = np.ones(n_columns)
    singular = np.zeros(0)
    S, _ = problem.X.reduce_rows(partial(_reweighted_scatter, W, problem.floor))
    while True:
        system = descending(S + np.diag(alpha / b))
        values = np.maximum(system.values, (alpha / b).min())  # rounding can push them lower
        if beta > 0:
            right = system.vectors.T @ (S @ Q + W @ Q * (beta * (1 / f - 1 / sigma)))
            W = system.vectors @ (right / (values[:, None] + beta / f)) @ Q.T
            singular, Q, sigma, f = singular_weights(W.T @ W)
        else:
            W = system.vectors @ (system.vectors.T @ S / values[:, None])
        row_norms = np.linalg.norm(W, axis=1)
        b = np.hypot(row_norms, DELTA)
        S, loss = problem.X.reduce_rows(partial(_reweighted_scatter, W, problem.floor))
        yield SolverStep(row_norms, singular, loss)


def _reweighted_scatter(W: np.ndarray, floor: float, X: np.ndarray) -> tuple[np.ndarray, float]:
    a = _smooth_norms(X - X @ W, floor)
    return weighted_scatter(X, 1 / a), a.sum()


def _wide_steps(problem: Exact, alpha: float, beta: float) -> Iterator[SolverStep]:
    """Two passes over column blocks a step. W = B V' with V orthonormal, and only B' is kept.

    Each n x n system (X diag(p) X' + diag(a)) C = T - X H may be multiplied by F on both sides.
    """
    assert problem.scores is not None
    X = problem.X
    T = problem.scores
    n_rows, rank = T.shape
    a = _smooth_norms(T, problem.floor)
    F = None
    if problem.whitened is not None and max(1 / alpha, alpha, beta) < _FLOAT32_PENALTY:
        X = problem.whitened.Z
        F = problem.whitened.F
        T = F @ T
    real = X.dtype
    state = BlockState(X, COLUMNS, rank)
    rotation = np.eye(rank)
    b = np.ones(X.shape[1])
    singular = np.zeros(0)
    sigma = f = np.ones(rank)
    while True:
        # Singular values come in order, so the directions that share an f are consecutive.
        starts = [0, *(np.flatnonzero(np.diff(f)) + 1), rank]
        groups = [(slice(i, j), real(beta / f[i])) for i, j in pairwise(starts)]
        ridge: np.ndarray = (alpha / b).astype(real)
        if beta > 0:
            pull = (rotation * (beta * (1 / f - 1 / sigma))).T
            grams, XH = state.advance(partial(_gather, groups, pull.astype(real)), ridge)
        else:
            grams = [X.reduce_columns(weighted_gram, 1 / ridge)]
            XH = np.zeros((n_rows, rank))
        weights = np.diag(a) if F is None else weighted_gram(F, a)
        solved = [
            np.linalg.solve(gram + weights, T[:, part] - XH[:, part])
            for gram, (part, _) in zip(grams, groups, strict=True)
        ]
        C = np.hstack(solved)
        if beta > 0:
            norms, cross = state.advance(partial(_lift, groups, C.astype(real)), ridge)
            singular, rotation, sigma, f = singular_weights(cross.astype(np.float64))
            T = T @ rotation
            row_norms = np.concatenate(norms).astype(np.float64)
        else:
            row_norms = X.map(COLUMNS, partial(_lifted_norms, C.astype(real))) * b / alpha
        a = _smooth_norms(a[:, None] * (C if F is None else F.T @ C), problem.floor)
        b = np.hypot(row_norms, DELTA)
        yield SolverStep(row_norms, singular, a.sum())


def _gather(
    groups: list, pull: np.ndarray, X: np.ndarray, Bt: np.ndarray, ridge: np.ndarray
) -> tuple:
    """Replace B' by H', the part of the new B' that the old one gives; sum X diag(p) X' and X H."""
    Ht = pull @ Bt
    grams = np.empty((len(groups), len(X), len(X)))
    for number, (part, shift) in enumerate(groups):
        p = 1 / (ridge + shift)
        Ht[part] *= p
        grams[number] = weighted_gram(X, p)
    return Ht, (grams, X @ Ht.T)


def _lift(groups: list, C: np.ndarray, X: np.ndarray, Ht: np.ndarray, ridge: np.ndarray) -> tuple:
    """B = H + diag(p) X' C, with its row norms and B'B."""
    Bt = C.T @ X
    for part, shift in groups:
        Bt[part] *= 1 / (ridge + shift)
    Bt += Ht
    return Bt, ([np.sqrt(np.einsum("ij,ij->j", Bt, Bt))], Bt @ Bt.T)


def singular_weights(cross: np.ndarray) -> tuple[np.ndarray, ...]:
    """From W'W: W's singular values and right vectors, sigma and f."""
    spectrum = descending(cross)
    singular = np.sqrt(np.maximum(spectrum.values, 0))
    sigma = np.hypot(singular, DELTA)
    return singular, spectrum.vectors, sigma, DELTA * 4 ** np.floor(np.log2(sigma / DELTA) / 2)


def _direction_scatter(X: np.ndarray) -> np.ndarray:
    return weighted_scatter(X, reciprocal(np.linalg.norm(X, axis=1)))


def _lifted_norms(right: np.ndarray, X: np.ndarray) -> np.ndarray:
    lifted = right.T @ X
    return np.sqrt(np.einsum("ij,ij->j", lifted, lifted))


def _smooth_norms(rows: np.ndarray, floor: float) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows) + floor**2)


def _excess(norms: np.ndarray) -> float:
    return (np.hypot(norms, DELTA) - DELTA).sum()
