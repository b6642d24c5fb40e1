"""The low-rank score: smoothness on the graph of a low-rank self-representation."""

from functools import partial
from typing import Any

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.moments import cross_product
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.base import Grid, Selector
from dimred_dask.methods.core.leading import leading, scores_on
from dimred_dask.methods.core.results import Scores, iteration_details
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import column_spread
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.scores.laplacian import smoothness
from dimred_dask.methods.scores.low_rank_graph import graph_energy, sampled_energy
from dimred_dask.methods.scores.low_rank_solver import HISTORY, LowRank, solve_low_rank
from dimred_dask.methods.scores.row_space import row_space

_AUTO_WEIGHTS = [1.6 / 2**halvings for halvings in range(10)]
_ITERATIVE_RANK = 50
_SAMPLED_ROWS = 500


class LowRankScore(Selector):
    """Keep the features that vary least on the graph of a low-rank representation.

    Splits the n uncentred rows into a low-rank part and a few outliers. With Z the projector on
    that part's column space, C holds |Z_ij| / |row i of Z| where this is at least theta / sqrt(n).
    A feature f scores sum_ij C_ij (f_i - f_j)^2 / 2 over its centred sum of squares. Our copy of
    the paper has lost its formulas, which we rebuilt from its prose and from Vidal and Favaro.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    error_weight : float or "auto", default "auto"
        The price of an outlying row; larger gives a higher rank. "auto" is the first of 1.6, 0.8,
        0.4, ... whose rank is at most half the number of rows.
    theta : float, default 1
        The threshold for a link.
    max_iter : int, default 500
        The most rounds of the solver.
    tol : float, default 1e-7
        Stop once the two parts miss the data by less than this share.
    n_sampled_rows : int, optional
        Estimate the scores from this many rows against all. Exact scores are quadratic in rows.
    random_state : int, default 0
        The seed of that sample.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" takes 50 singular vectors for the low-rank part, by default samples 500 rows,
        and has no `error_weight` or history. "auto" is exact if there is memory for that.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The negated scores, so that larger is better; -inf for a constant feature.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    rank_ : int
        Of the low-rank part.
    error_weight_ : float
        The one that was used.
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's rank and residual.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Xie, Yang, Luo and Liang. Unsupervised feature selection by low-rank score. We have no venue or
    year.

    Vidal and Favaro (2014). Low rank subspace clustering (LRSC). Pattern Recognition Letters 43.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import LowRankScore
    >>> X = scale(load_wine().data)
    >>> selector = LowRankScore(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [1, 11, 12]
    >>> selector.rank_
    13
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
        n_rows = data.shape[0]
        spread = column_spread(data)
        count = self.n_sampled_rows or (_SAMPLED_ROWS if self._iterates else n_rows)
        sample = at_most(np.arange(n_rows), count, np.random.default_rng(self.random_state))
        X = data.matrix.minus(spread.mean)
        threshold = self.theta / np.sqrt(n_rows)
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

    @classmethod
    def _prefilter(cls, size: Size) -> str | None:
        """Each round of the solver is cubic in the shorter side."""
        return "top_variance:250" if size.short > 250 else None

    @classmethod
    def _shortcuts(cls, size: Size, *, standardized: bool, exact: bool) -> Grid:
        if size.n_samples > 1000 and not exact:
            return {"tol": [1e-2], "n_sampled_rows": [500]}
        return {"tol": [1e-2]}


@stage
def _leading_rows(data: TrainingSet, rank: int) -> np.ndarray:
    """The uncentred data's leading left singular vectors. The solver's U is close to such a set."""
    found = leading(data, rank, centre=False)
    rank = len(found.values)
    data.cache.note("model", f"The rank was fixed at {rank}, with no outlying rows.", rank=rank)
    directions = found.vectors / np.sqrt(found.values)
    return scores_on(data, directions).collect() + column_spread(data).mean @ directions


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
