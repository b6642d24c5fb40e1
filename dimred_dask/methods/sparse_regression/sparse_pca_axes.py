"""The steps of `sparse_pca_solver` on a model of the data, with no pass over it.

With V the leading axes and T = X V, the weighted scatter S is modelled as V S_k V' + diag(psi),
where S_k = T' diag(1 / a) T and psi is each feature's weighted variance outside V. Likewise
W = B V' + diag(d). With p = psi + alpha / b, a step solves

    (V S_k V' + diag(p + beta / f)) B q = V S_k q + beta (1 / f - 1 / sigma) B_old q

by Woodbury's identity, and sets d = psi / (p + beta / |d|). This is our own approximation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.sparse_regression.sparse_pca_solver import (
    DELTA,
    SolverStep,
    singular_weights,
)


@dataclass(frozen=True, eq=False)
class Modelled:
    """Centred data as its leading axes, and the sums of squares that lie outside them."""

    axes: np.ndarray  # V, (D, k)
    scores: np.ndarray  # T, (n, k)
    row_rests: np.ndarray  # (n,)
    column_rests: np.ndarray  # (D,)
    floor: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.scores), len(self.axes)

    def of_columns(self, columns: np.ndarray | slice, floor: float) -> "Modelled":
        """The same model of some of the features, with orthonormal axes again."""
        axes, triangle = np.linalg.qr(self.axes[columns])
        rests = self.column_rests[columns]
        share = rests.sum() * reciprocal(self.column_rests.sum())
        return Modelled(axes, self.scores @ triangle.T, share * self.row_rests, rests, floor)

    def largest_useful_alpha(self) -> float:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.scores, self.scores) + self.row_rests)
        S, psi = self._scatter(reciprocal(lengths))
        return float(np.hypot(np.linalg.norm(self.axes @ S, axis=1), psi).max())

    def steps(self, alpha: float, beta: float) -> Iterator[SolverStep]:
        V = self.axes
        identity = np.eye(self.axes.shape[1])
        B = np.zeros_like(V)
        Q = identity
        d = np.zeros(len(V))
        b = np.ones(len(V))
        sigma = f = np.ones(len(Q))
        a = self._residual_norms(B, d)
        sizes = np.ones(len(V))
        singular = np.zeros(0)
        while True:
            S, psi = self._scatter(1 / a)
            p = psi + alpha / b
            right = V @ (S @ Q) + B @ Q * (beta * (1 / f - 1 / sigma))
            for level in np.unique(f):
                inverse = 1 / (p + beta / level)[:, None]
                plain = inverse * right[:, f == level]
                system = identity + S @ weighted_scatter(V, inverse[:, 0])
                right[:, f == level] = plain - inverse * (
                    V @ np.linalg.solve(system, S @ (V.T @ plain))
                )
            B = right @ Q.T
            d = psi / (p + beta / sizes)
            row_norms = np.hypot(np.linalg.norm(B, axis=1), d)
            b = np.hypot(row_norms, DELTA)
            sizes = np.hypot(d, DELTA)
            a = self._residual_norms(B, d)
            if beta > 0:
                singular, Q, sigma, f = singular_weights(B.T @ B)
            yield SolverStep(row_norms, np.concatenate([singular, d]), a.sum())

    def _scatter(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """S_k and psi."""
        typical = weights @ self.row_rests * reciprocal(self.row_rests.sum())
        return weighted_scatter(self.scores, weights), typical * self.column_rests

    def _residual_norms(self, B: np.ndarray, d: np.ndarray) -> np.ndarray:
        inside = self.scores - self.scores @ (self.axes.T @ B)
        left = self.column_rests @ (1 - d) ** 2 * reciprocal(self.column_rests.sum())
        return np.sqrt(
            np.einsum("ij,ij->i", inside, inside) + left * self.row_rests + self.floor**2
        )
