"""The low-rank score: smoothness on the graph of a low-rank self-representation."""

from functools import partial
from typing import Any

import numpy as np

from dimred_dask.blocks.derived import materialize, times
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.moments import cross_product
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.base import Grid, Selector
from dimred_dask.methods.laplacian import smoothness
from dimred_dask.methods.leading import leading
from dimred_dask.methods.low_rank_graph import graph_energy, sampled_energy
from dimred_dask.methods.low_rank_solver import HISTORY, LowRank, solve_low_rank
from dimred_dask.methods.results import Scores, iteration_details
from dimred_dask.methods.row_space import row_space
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.stages import column_spread
from dimred_dask.methods.training import TrainingSet, stage

_AUTO_WEIGHTS = [1.6 / 2**halvings for halvings in range(10)]
_ITERATIVE_RANK, _SAMPLED_ROWS = 50, 500


class LowRankScore(Selector):
    """Keep the features that vary least on the graph of a low-rank representation.

    Splits the uncentred data into a low-rank part and a few outlying rows. With Z the projector on
    that part's column space, C holds |Z_ij| / |row i of Z| where this is at least
    theta / sqrt(n). A feature f scores sum_ij C_ij (f_i - f_j)^2 / 2 over its centred sum of
    squares; `scores_` holds the negative. Source: Xie, Yang, Luo and Liang, whose formulas we
    rebuilt from their prose and from Vidal and Favaro (2014).

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
    error_weight : float or "auto", default "auto"
        The price of an outlying row; larger gives a higher rank. "auto" is the first of 1.6, 0.8,
        0.4, ... whose rank is at most half the number of rows.
    theta : float, default 1
    max_iter : int, default 500
    tol : float, default 1e-7
    n_sampled_rows : int, optional
        Estimate the scores from this many rows against all. Exact scores are quadratic in rows.
    random_state : int, default 0
        The seed of that sample.
    solver : {"auto", "exact", "iterative"}, default "auto"
        As for `PCA`. "iterative" takes the leading 50 singular vectors for the low-rank part, and
        by default samples 500 rows. It has no `error_weight` and no history.

    Attributes
    ----------
    rank_, error_weight_
    n_iter_, converged_, history_
        `history_` has the fields rank and residual.
    """

    _citation = "Xie, Yang, Luo and Liang, unsupervised feature selection by low-rank score"
    _measures_scale = True
    _if_flat = "Lower error_weight or theta."

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        error_weight: float | str = "auto",
        theta: float = 1.0,
        max_iter: int = 500,
        tol: float = 1e-7,
        n_sampled_rows: int | None = None,
        random_state: int | None = 0,
        solver: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.error_weight = error_weight
        self.theta = theta
        self.max_iter = max_iter
        self.tol = tol
        self.n_sampled_rows = n_sampled_rows
        self.random_state = random_state
        self.solver = solver

    def _score(self, data: TrainingSet) -> Scores:
        n_rows, spread = data.shape[0], column_spread(data)
        count = self.n_sampled_rows or (_SAMPLED_ROWS if self._iterates else n_rows)
        sample = at_most(np.arange(n_rows), count, np.random.default_rng(self.random_state))
        X, threshold = data.matrix.minus(spread.mean), self.theta / np.sqrt(n_rows)
        if self._iterates:
            U = _leading_rows(data, min(_ITERATIVE_RANK, max(1, n_rows // 2)))
            details = {"rank": U.shape[1]}
            energy, squares, n_links = sampled_energy(X, U, sample, threshold)
        else:
            if len(sample) == n_rows:
                seconds = 2 * tile_seconds(n_rows, min(data.shape))
                announce_quadratic(
                    "The exact low-rank score", n_rows, seconds, "See n_sampled_rows."
                )
            solution, details = self._represented(data)
            energy, squares, n_links = graph_energy(X, solution.U, sample, threshold)
        if n_links == 0:
            weight = f"error_weight={details['error_weight']:g} " if not self._iterates else ""
            raise InputError(
                f"With {weight}(rank {details['rank']}, n_samples = {n_rows}) "
                f"and theta={self.theta:g}, no two samples are linked. Lower error_weight or theta."
            )
        notes: tuple[str, ...] = ()
        if len(sample) < n_rows:
            # Rows far from the mean dominate the sum, so correct for how many the sample drew.
            drawn = squares * n_rows / len(sample) * reciprocal(spread.within)
            energy = energy * n_rows / len(sample) / ((1 + drawn) / 2)
            notes = (f"The scores are estimated from {len(sample):,} of {n_rows:,} rows.",)
            error = float(np.median(np.abs(drawn[spread.within > 0] - 1)))
            how = f"{notes[0]} Those misjudge the median feature's variance by {error:.0%}."
            data.cache.note("rows", how, n_rows=len(sample), variance_error=error)
        return Scores(-smoothness(energy / 2, spread.within), details, notes)

    def _represented(self, data: TrainingSet) -> tuple[LowRank, dict[str, Any]]:
        for weight in _AUTO_WEIGHTS if self.error_weight == "auto" else [self.error_weight]:
            solution = _low_rank(data, float(weight), self.max_iter, self.tol)
            if solution.U.shape[1] <= data.shape[0] / 2:
                break
        details = iteration_details(solution.history, HISTORY, solution.converged)
        return solution, details | {"rank": solution.U.shape[1], "error_weight": weight}

    @property
    def _suits_iteration(self) -> bool:
        return self.error_weight == "auto"

    def _iterative_cost(self, size: Size) -> Cost:
        return Cost(size.axes, size.times(self.n_sampled_rows or _SAMPLED_ROWS) + size.scan)

    def _cost(self, size: Size) -> Cost:
        square = size.with_features(size.short)
        one_round = size.eigen + 4 * square.product + 3 * square.scan
        share = min(1, (self.n_sampled_rows or size.n_samples) / size.n_samples)
        scoring = 2 * share * tile_seconds(size.n_samples, size.short) + 3 * size.product
        return Cost(size.product + size.eigen, 100 * one_round + scoring)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        sampled: Grid = {"n_sampled_rows": [2000]} if size.n_samples > 20_000 else {}
        return super()._quick_grid(size) | sampled

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return cls._quick_grid(size) | {"error_weight": [0.1, 0.2, 0.4, 0.8, 1.6, 3.2]}


@stage
def _leading_rows(data: TrainingSet, rank: int) -> np.ndarray:
    """The uncentred data's leading left singular vectors. The solver's U is close to such a set."""
    found = leading(data, rank, centre=False)
    rank = len(found.values)
    data.cache.note("model", f"The rank was fixed at {rank}, with no outlying rows.", rank=rank)
    return times(data.matrix, found.vectors / np.sqrt(found.values)).collect()


@stage
def _normalised(data: TrainingSet) -> tuple[Matrix, np.ndarray]:
    """The rows scaled to unit RMS length, and their X'X."""
    rows = row_space(data).rows
    cross = cross_product(rows)
    if not cross.any():
        raise InputError("Every value is 0, so there is nothing to represent.")
    scale = np.sqrt(rows.shape[0] / cross.trace())
    rows = rows.then(Entrywise(partial(np.multiply, scale)))
    return materialize(rows) if is_small(*rows.shape) else rows, cross * scale**2


@stage
def _low_rank(data: TrainingSet, weight: float, max_iter: int, tol: float) -> LowRank:
    return solve_low_rank(*_normalised(data), weight, max_iter, tol)
