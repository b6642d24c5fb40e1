"""The same ridge regressions by products with the data, with no square matrix.

Only the leverages are estimated. Random signs are regressed beside the targets, and what is left of
them estimates the sum of 1 - leverage over all rows (Girard, 1989). A row of weight s then has
1 - leverage = 1 / (1 + s t), with the t that gives that sum. Penalties are tried from the largest
down, until the leave-one-out error stops falling.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import materialize, transposed_times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.packing import packed
from dimred_dask.kernels.lanczos import MAX_PASSES
from dimred_dask.kernels.scatter_product import ScatterProduct
from dimred_dask.kernels.shifted_systems import ShiftedSystems, Solution
from dimred_dask.kernels.totals import weighted_column_squares
from dimred_dask.methods.linear.ridge_exact import Responses, RidgeFit
from dimred_dask.progress import report_progress

_PANEL = 16  # columns, which cost no more than fewer would
_LEAST_PROBES = 4
_ROUGH = 1e-4  # a `Solution.error` that serves to compare penalties
_FINE = 1e-6
_NO_FALL = 1 - 5e-4
_LAST_PASSES = 15  # are kept for the chosen penalty


@dataclass(frozen=True, eq=False)
class KrylovRidges:
    fits: list[RidgeFit]
    n_passes: int
    error: float  # the largest


@dataclass(frozen=True, eq=False)
class _Problem:
    """What the ridges share. Targets and probes are rows times the roots of their weights."""

    X: Matrix
    shares: np.ndarray
    targets: np.ndarray
    right: np.ndarray  # X' diag(shares)^(1/2) [targets, probes]
    totals: np.ndarray
    diagonal: np.ndarray
    penalties: np.ndarray


def krylov_ridges(
    X: Matrix, y: np.ndarray, responses: Responses, weights: np.ndarray
) -> KrylovRidges:
    """X is centred on its weighted mean, and `weights` has a row for each ridge."""
    shares = responses.shares(y)
    roots = np.sqrt(shares)[:, None]
    targets = responses.targets(y)
    n_probes = _LEAST_PROBES + -(targets.shape[1] - 1 + _LEAST_PROBES) % _PANEL
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(y), n_probes))
    both = np.hstack([targets, probes - roots * (roots.T @ probes)])
    right = transposed_times(X, roots * both)
    totals = (both**2).sum(axis=0)
    diagonal = weighted_column_squares(X, shares)
    problem = _Problem(X, shares, targets, right, totals, diagonal, responses.penalties)
    fits: list[RidgeFit] = []
    n_passes = 0
    error = 0.0
    for number, w in enumerate(weights):
        report_progress("ridge regressions", number, len(weights))
        ridge = _Ridge(problem, w)
        fit, solution = ridge.best(responses.least_penalty([fit.penalty for fit in fits]))
        fits.append(fit)
        n_passes += ridge.systems.n_passes
        error = max(error, solution.error)
    report_progress("ridge regressions", len(weights), len(weights))
    return KrylovRidges(fits, n_passes, error)


class _Ridge:
    """The regression on the features times `w`. If most of those are 0, the rest are copied out."""

    def __init__(self, problem: _Problem, w: np.ndarray) -> None:
        self.problem = problem
        X = problem.X
        self.used = np.arange(len(w))
        if 2 * np.count_nonzero(w) < len(w):
            self.used = np.flatnonzero(w)
            X = packed(materialize(X.take(columns=self.used)))
        self.w = w[self.used, None]
        n_rows = X.shape[0]
        diagonal = problem.diagonal[self.used]
        self.product = ScatterProduct(X, n_rows * diagonal.sum(), problem.shares)
        diagonal = self.w[:, 0] ** 2 * diagonal
        self.unit = diagonal.sum() / n_rows
        right = self.w * problem.right[self.used]
        # A bound method would be a reference cycle, and hold the rows past their task's end.
        times = partial(_weighted_product, self.product, self.w)
        self.systems = ShiftedSystems(times, diagonal, right, problem.totals)

    def best(self, least_penalty: float) -> tuple[RidgeFit, Solution]:
        least = np.inf
        penalties = self.problem.penalties
        for penalty in penalties[penalties >= least_penalty][::-1]:
            solution = self.systems.solve(penalty * self.unit, _ROUGH, MAX_PASSES - _LAST_PASSES)
            error, offset = self._left_out(solution)
            if error > _NO_FALL * least:
                break
            least = error
            chosen = float(penalty), offset
        penalty, offset = chosen
        solution = self.systems.solve(penalty * self.unit, _FINE)
        n_responses = self.problem.targets.shape[1]
        coefficients = np.zeros((self.problem.X.shape[1], n_responses))
        coefficients[self.used] = self.w * solution.values[:, :n_responses]
        return RidgeFit(coefficients, offset, penalty), solution

    def _left_out(self, solution: Solution) -> tuple[float, np.ndarray]:
        """The leave-one-out error, and the weighted mean of those outputs."""
        shares = self.problem.shares
        targets = self.problem.targets
        roots = np.sqrt(shares)
        n_responses = targets.shape[1]
        fitted = roots[:, None] * self.product.scores(self.w * solution.values[:, :n_responses])
        freedom = _freedom_of_rows(shares, solution.misfits[n_responses:].mean())
        residuals = (targets - fitted) / freedom[:, None]
        return float(np.vdot(residuals, residuals)), roots @ (targets - residuals)


def _weighted_product(product: ScatterProduct, w: np.ndarray, V: np.ndarray) -> np.ndarray:
    return w * product(w * V)


def _freedom_of_rows(shares: np.ndarray, total: float) -> np.ndarray:
    """Each row's 1 - leverage, given their sum. Newton's steps rise steadily to the root."""
    levels, counts = np.unique(shares, return_counts=True)
    t = 0.0
    for _ in range(100):
        freedom = 1 / (1 + t * levels)
        excess = counts @ freedom - total
        if excess < 1e-9 * total:
            break
        t += excess / (counts @ (levels * freedom**2))
    return 1 / (1 + t * shares)
