"""(A + shift I) X = B for one shift after another, where A is known only by its products.

Each solution is the best within a space that all shifts share. The space grows by the residuals,
divided by the matrix's diagonal (Davidson, 1975), so it is a preconditioned block Krylov space.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dimred_dask.kernels.lanczos import BASIS_BYTES, MAX_PASSES, orthonormal_rows
from dimred_dask.kernels.totals import reciprocal

_LEAST_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Solution:
    values: np.ndarray  # X, (D, width)
    misfits: np.ndarray  # for each column, the least-squares objective that is left
    error: float  # about the share of that which an exact solution would still remove, at most


class ShiftedSystems:
    """The normal equations of ridge regressions, whose targets' sums of squares are `totals`."""

    def __init__(
        self,
        product: Callable[[np.ndarray], np.ndarray],
        diagonal: np.ndarray,
        right: np.ndarray,
        totals: np.ndarray,
    ) -> None:
        self.product = product
        self.diagonal = diagonal
        self.right = np.ascontiguousarray(right.T)
        self.totals = totals
        self.n_passes = 0
        n_features, width = right.shape
        room = max(_LEAST_BLOCKS * width, BASIS_BYTES // (16 * n_features))
        size = min(n_features, room, MAX_PASSES * width)
        self._basis = np.empty((size, n_features))  # Q', with orthonormal rows
        self._images = np.empty((size, n_features))  # Q'A
        self._projected = np.empty((size, size))  # Q'A Q
        self._projected_right = np.empty((size, width))
        self._end = 0

    def solve(self, shift: float, tolerance: float, most_passes: int = MAX_PASSES) -> Solution:
        """Grow the space until the error is below `tolerance`, or all passes so far are so many."""
        while True:
            end = self._end
            system = self._projected[:end, :end] + shift * np.eye(end)
            weights = np.linalg.solve(system, self._projected_right[:end]).T
            values = weights @ self._basis[:end]
            residuals = self.right - weights @ self._images[:end] - shift * values
            steps = residuals / (self.diagonal + shift)
            misfits = np.maximum(self.totals - np.einsum("kj,kj->k", values, self.right), 0)
            error = float((np.einsum("kj,kj->k", steps, residuals) * reciprocal(misfits)).max())
            is_settled = error < tolerance and end > 0
            if is_settled or self.n_passes >= most_passes or not self._grow(steps, weights):
                return Solution(values.T, misfits, error)

    def _grow(self, steps: np.ndarray, weights: np.ndarray) -> bool:
        """False if the steps hold nothing new."""
        size, n_features = self._basis.shape
        if size < n_features and self._end + len(steps) > size:
            self._restart(weights)
        start = self._end
        known = self._basis[:start]
        block = steps * reciprocal(np.linalg.norm(steps, axis=1))[:, None]
        for _ in range(2):
            block = orthonormal_rows(block - block @ known.T @ known, 1.0)[: size - start]
        if not len(block):
            return False
        end = self._end = start + len(block)
        self.n_passes += 1
        self._basis[start:end] = block
        self._images[start:end] = self.product(block.T).T
        self._projected[start:end, :end] = self._images[start:end] @ self._basis[:end].T
        self._projected[:end, start:end] = self._projected[start:end, :end].T
        self._projected_right[start:end] = block @ self.right.T
        return True

    def _restart(self, weights: np.ndarray) -> None:
        """Keep only the span of the present solutions, and of their last change."""
        end = self._end
        last_change = weights * (np.arange(end) >= end - len(weights))
        both = np.vstack([weights, last_change])
        kept = orthonormal_rows(both * reciprocal(np.linalg.norm(both, axis=1))[:, None], 1.0)
        count = self._end = len(kept)
        self._basis[:count] = kept @ self._basis[:end]
        self._images[:count] = kept @ self._images[:end]
        self._projected[:count, :count] = kept @ self._projected[:end, :end] @ kept.T
        self._projected_right[:count] = kept @ self._projected_right[:end]
