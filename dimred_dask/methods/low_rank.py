"""The low-rank score: smoothness on the graph of a low-rank self-representation."""

from functools import partial

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import COLUMNS, is_small
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.moments import cross_product
from dimred_dask.kernels.pairs import row_bands
from dimred_dask.kernels.sampling import at_most
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.base import Grid, Selector
from dimred_dask.methods.laplacian import smoothness
from dimred_dask.methods.low_rank_solver import HISTORY, LowRank, solve_low_rank
from dimred_dask.methods.results import Scores, iteration_details
from dimred_dask.methods.row_space import row_space
from dimred_dask.methods.sizes import Cost, Size
from dimred_dask.methods.stages import column_spread
from dimred_dask.methods.training import TrainingSet, stage

_AUTO_WEIGHTS = [1.6 / 2**halvings for halvings in range(10)]
_TILE = 512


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
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.error_weight = error_weight
        self.theta = theta
        self.max_iter = max_iter
        self.tol = tol
        self.n_sampled_rows = n_sampled_rows
        self.random_state = random_state

    def _score(self, data: TrainingSet) -> Scores:
        n_rows, spread = data.shape[0], column_spread(data)
        rng = np.random.default_rng(self.random_state)
        sample = at_most(np.arange(n_rows), self.n_sampled_rows or n_rows, rng)
        if len(sample) == n_rows:
            seconds = 2 * tile_seconds(n_rows, min(data.shape))
            announce_quadratic("The exact low-rank score", n_rows, seconds, "See n_sampled_rows.")
        for weight in _AUTO_WEIGHTS if self.error_weight == "auto" else [self.error_weight]:
            solution = _low_rank(data, float(weight), self.max_iter, self.tol)
            if solution.U.shape[1] <= n_rows / 2:
                break
        X = data.matrix.minus(spread.mean)
        energy, squares, n_links = _graph_energy(
            X, solution.U, sample, self.theta / np.sqrt(n_rows)
        )
        if n_links == 0:
            raise InputError(
                f"With error_weight={weight:g} (rank {solution.U.shape[1]}, n_samples = {n_rows}) "
                f"and theta={self.theta:g}, no two samples are linked. Lower error_weight or theta."
            )
        notes: tuple[str, ...] = ()
        if len(sample) < n_rows:
            # Rows far from the mean dominate the sum, so correct for how many the sample drew.
            drawn = squares * n_rows / len(sample) * reciprocal(spread.within)
            energy = energy * n_rows / len(sample) / ((1 + drawn) / 2)
            notes = (f"The scores are estimated from {len(sample):,} of {n_rows:,} rows.",)
        details = iteration_details(solution.history, HISTORY, solution.converged)
        details |= {"rank": solution.U.shape[1], "error_weight": weight}
        return Scores(-smoothness(energy / 2, spread.within), details, notes)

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


def _graph_energy(
    X: Matrix, U: Matrix, sample: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Sum C_ij (f_i - f_j)^2 over i in the sample and all j, for each feature f.

    Also return the sample's sums of squares, and a count that is 0 only if nothing is linked.
    """
    if not X.tall:
        links = _links(U.read()[sample], U.read(), sample, threshold)
        energy, squares = X.map(COLUMNS, partial(_wide_energy, links, sample)).T
        return energy, squares, int(links.any())
    bands = row_bands(X)
    jobs = []
    for run in np.array_split(sample, -(-len(sample) // (bands[0].stop - bands[0].start))):
        # A sample is scattered over all chunks, so it is gathered once; a run of rows is not.
        gather = materialize if len(sample) < X.shape[0] else _as_it_is
        left = gather(X.take(run)), gather(_for_tasks(U, X, run))
        for band in bands:
            right = X.take(band), _for_tasks(U, X, band)
            jobs.append(partial(_band_energy, *left, run - band.start, *right, threshold))
    energy, squares, n_links = X.add_up(jobs)
    return energy, squares / len(bands), n_links


def _as_it_is(view: Matrix) -> Matrix:
    return view


def _for_tasks(U: Matrix, X: Matrix, rows: slice | np.ndarray) -> Matrix:
    """Rows of U, cut loose from the rest if they have to travel to a worker."""
    return materialize(U.take(rows)) if U.in_memory and not X.in_memory else U.take(rows)


def _band_energy(
    X_i: Matrix, U_i: Matrix, own: np.ndarray, X_j: Matrix, U_j: Matrix, threshold: float
) -> tuple[np.ndarray, np.ndarray, int]:
    A, left, B, right = X_i.read(), U_i.read(), X_j.read(), U_j.read()
    energy, n_links = np.zeros(A.shape[1]), 0
    for i in range(0, len(A), _TILE):
        for j in range(0, len(B), _TILE):
            rows, columns = slice(i, i + _TILE), slice(j, j + _TILE)
            links = _links(left[rows], right[columns], own[rows] - j, threshold)
            energy += _tile_energy(links, A[rows], B[columns])
            n_links += int(links.any())
    return energy, np.einsum("ij,ij->j", A, A), n_links


def _wide_energy(links: np.ndarray, sample: np.ndarray, block: np.ndarray) -> np.ndarray:
    A = block[sample]
    return np.column_stack([_tile_energy(links, A, block), np.einsum("ij,ij->j", A, A)])


def _tile_energy(links: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    crossed = np.einsum("ij,ij->j", A, links @ B)
    return links.sum(axis=1) @ A**2 + links.sum(axis=0) @ B**2 - 2 * crossed


def _links(left: np.ndarray, right: np.ndarray, own: np.ndarray, threshold: float) -> np.ndarray:
    """A tile of C. Row i's link to itself, in column `own[i]` if that is in the tile, is 0."""
    norms = np.linalg.norm(left, axis=1)
    links = (left * reciprocal(np.where(norms > 1e-12, norms, 0))[:, None]) @ right.T
    _threshold(links.ravel(), max(threshold, 1e-9))  # with Z = I, rounding alone must link nothing
    inside = (own >= 0) & (own < len(right))
    links[inside, own[inside]] = 0
    return links


@compiled
def _threshold(values: np.ndarray, threshold: float) -> None:
    for i in range(len(values)):
        size = abs(values[i])
        values[i] = size if size >= threshold else 0.0
