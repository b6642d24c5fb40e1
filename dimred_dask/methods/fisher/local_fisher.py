"""The local Fisher scatters of LFDA and SFL-FDA, over l labelled rows with soft labels U.

With s_i a row's distance to its k-th neighbour, n_m the class sizes and entrywise products:

    A = exp(-d2 / (s_i s_j)),   P = U U',   Q = U diag(1 / n_m) U'
    Sw = scatter(A Q),          Sb = scatter((1 - P + A P) / l - A Q)

where scatter(H) sums H_ij (x_i - x_j)(x_i - x_j)' over pairs. A is formed one tile at a time.

Where that may be approximate, a large class is dealt at random into hands, and only pairs within a
hand are summed. Scaled up, that is an unbiased estimate, in linear time.

`pair_scatters` in `tests/dense/fisher.py` has the plain form.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.execution import add
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.kernels.neighbor_lists import Lists
from dimred_dask.kernels.pairs import Tile, pair_jobs, squared_distances
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.stages import centred, class_moments
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.subclass.subclasses import class_views

Groups = Sequence[tuple[np.ndarray, Callable]]  # rows, and the sums for a tile of their pairs

_HAND = 1024
_SMALL = 32  # rows, up to which classes are summed in bundles
_BUNDLE = 256


def local_scales(lists: Lists, n_neighbors: int) -> np.ndarray:
    """The distance to the k-th neighbour; to the farthest if there are fewer, and 0 if none."""
    distances = lists.distances[:, :n_neighbors]
    return np.sqrt(np.where(np.isfinite(distances), distances, 0).max(axis=1))


def local_fisher_scatters(data: TrainingSet, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Sw / l and Sb / l."""
    n_rows = data.shape[0]
    inverse = reciprocal(scales)
    moments = class_moments(data)
    if data.memberships is None:
        within, near = _crisp_sums(data, inverse)
        sizes = np.bincount(data.y)
        sums = sizes[:, None] * (moments.means - moments.mean)
        overlap = sizes[data.y]
    else:
        U = data.memberships
        sizes = data.memberships.sum(axis=0)
        tile = partial(_soft_tile, sizes)
        within, near = _pair_sums(
            data, "The fuzzy affinity", [(np.arange(n_rows), tile)], inverse, U
        )
        sums = transposed_times(centred(data), U).T
        overlap = U @ sizes
    alike = centred(data).reduce_rows(weighted_scatter, overlap) - sums.T @ sums  # scatter(P)
    between = moments.total + (near - alike) / n_rows - within
    return within / n_rows, between / n_rows


def _crisp_sums(data: TrainingSet, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With one class a row, only pairs inside a class count."""
    classes = rows_by_class(data.y)
    large = [(rows, partial(_crisp_tile, len(rows))) for rows in classes if len(rows) > _SMALL]
    small = [rows for rows in classes if len(rows) <= _SMALL]
    sums = None
    if large:
        sums = _pair_sums(data, "The affinity in the largest class", large, inverse)
    if small:
        # A (D, D) sum for each of them would cost far more than its few pairs do.
        count = _BUNDLE // max(map(len, small))
        starts = range(0, len(small), count)
        bundles = [np.sort(np.concatenate(small[start : start + count])) for start in starts]
        jobs = [
            partial(_bundle_sums, data.matrix.take(rows), data.y[rows], inverse[rows])
            for rows in bundles
        ]
        sums = add(sums, data.matrix.add_up(jobs))
    assert sums is not None
    return sums


def _bundle_sums(view: Matrix, y: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some whole classes. Each is moved to the origin, so that their distances do no harm."""
    _, firsts, codes, sizes = np.unique(
        y, return_index=True, return_inverse=True, return_counts=True
    )
    rows = view.read()
    tile = Tile(rows - rows[firsts[codes]], 0, (inverse,))
    affinity = _affinity(tile, tile) * (codes[:, None] == codes)
    return _tile_scatter(tile, tile, affinity / sizes[codes]), _tile_scatter(tile, tile, affinity)


def _pair_sums(
    data: TrainingSet, name: str, groups: Groups, *aligned: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """scatter(A Q) and scatter(A P), over the pairs within each group of rows."""
    largest = max(len(rows) for rows, _ in groups)
    if not (data.approximate and largest > 2 * _HAND):
        seconds = sum(tile_seconds(len(rows), data.shape[1]) for rows, _ in groups)
        announce_quadratic(name, largest, seconds)
        return _sum_over(data.matrix, groups, aligned)
    # Two independent deals measure the error of their mean.
    first, second = (_sum_over(data.matrix, _dealt(groups, seed), aligned) for seed in (0, 1))
    total = np.linalg.norm(first[0] + second[0])
    error = float(np.linalg.norm(first[0] - second[0]) / total) if total else 0.0
    how = f"Affinities were summed over sampled pairs, with an error of about {error:.1%}."
    data.cache.note("affinities", how, pairs_a_row=2 * _HAND, error=error)
    return (first[0] + second[0]) / 2, (first[1] + second[1]) / 2


def _sum_over(matrix: Matrix, groups: Groups, aligned: tuple) -> tuple[np.ndarray, np.ndarray]:
    views = class_views(matrix, [rows for rows, _ in groups])
    jobs = [
        job
        for (rows, tile), view in zip(groups, views, strict=True)
        for job in pair_jobs(view, tile, *(values[rows] for values in aligned))
    ]
    return matrix.add_up(jobs)


def _dealt(groups: Groups, seed: int) -> Groups:
    rng = np.random.default_rng(seed)
    dealt = []
    for rows, tile in groups:
        hands = np.array_split(rng.permutation(rows), max(1, len(rows) // _HAND))
        n_pairs = sum(len(hand) * (len(hand) - 1) for hand in hands)
        scaled = partial(_scaled_tile, tile, len(rows) * (len(rows) - 1) / max(n_pairs, 1))
        dealt += [(np.sort(hand), scaled) for hand in hands]
    return dealt


def _scaled_tile(tile: Callable, factor: float, a: Tile, b: Tile) -> tuple[np.ndarray, ...]:
    return tuple(factor * scatter for scatter in tile(a, b))


def _crisp_tile(size: int, a: Tile, b: Tile) -> tuple[np.ndarray, np.ndarray]:
    scatter = _tile_scatter(a, b, _affinity(a, b))
    return scatter / size, scatter


def _soft_tile(sizes: np.ndarray, a: Tile, b: Tile) -> tuple[np.ndarray, np.ndarray]:
    A = _affinity(a, b)
    U_a = a.aligned[1]
    U_b = b.aligned[1]
    return _tile_scatter(a, b, A * (U_a / sizes @ U_b.T)), _tile_scatter(a, b, A * (U_a @ U_b.T))


def _affinity(a: Tile, b: Tile) -> np.ndarray:
    inverse = np.outer(a.aligned[0], b.aligned[0])
    affinity = np.exp(-squared_distances(a.rows, b.rows) * inverse) * (inverse > 0)
    if a is b:
        np.fill_diagonal(affinity, 0)
    return affinity


def _tile_scatter(a: Tile, b: Tile, weights: np.ndarray) -> np.ndarray:
    """scatter(weights) over the tile's pairs, each once."""
    centre = a.rows.mean(axis=0)
    A = a.rows - centre
    B = b.rows - centre
    half = A.T @ (weights.sum(axis=1)[:, None] * A - weights @ B)
    if a is not b:
        half += B.T @ (weights.sum(axis=0)[:, None] * B - weights.T @ A)
    return (half + half.T) / 2
