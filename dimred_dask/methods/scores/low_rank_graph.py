"""Each feature's energy on the graph C of a low-rank representation, tile by tile.

`lowrank` in `tests/dense/scores.py` has the plain form.
"""

from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import COLUMNS, ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.sparse_form import sparse_form
from dimred_dask.kernels.compiled import compiled
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.pairs import row_bands
from dimred_dask.kernels.scatter_product import panels_of
from dimred_dask.kernels.totals import reciprocal

_TILE = 512


def graph_energy(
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


def sampled_energy(
    X: Matrix, U: np.ndarray, sample: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """The same for a small sample, in one pass over row blocks. Sparse data stays sparse."""
    if not X.by_rows:
        return graph_energy(X, Matrix.holding(U), sample, threshold)
    form = sparse_form(X)
    rows = form.base if form else X  # Differences between rows need no centring.
    parts = rows.take(sample).blocks(keep_sparse=form is not None)
    # Every worker holds these rows, for all the folds that share the pass.
    A = sparse.vstack(parts, format="csr") if form else np.vstack(parts, dtype=np.float32)
    of_block = partial(_block_energy, A, U[sample], sample, threshold)
    energy, n_links = rows.reduce(ROWS, of_block, U, range(len(U)), keep_sparse=form is not None)
    drawn = column_moments(X.take(sample))
    return energy, drawn.within + drawn.count * drawn.mean**2, n_links


def _block_energy(
    A: Block,
    left: np.ndarray,
    self_links: np.ndarray,
    threshold: float,
    B: Block,
    right: np.ndarray,
    positions: range,
) -> tuple[np.ndarray, int]:
    if sparse.issparse(B):
        links = _links(left, right, self_links - positions.start, threshold)
        return _sparse_energy(links, A, B), int(links.any())
    energy = np.zeros(A.shape[1])
    n_links = 0
    for rows in (
        slice(start, start + _TILE // 4) for start in range(0, len(self_links), _TILE // 4)
    ):
        links = _links(left[rows], right, self_links[rows] - positions.start, threshold)
        energy += _tile_energy(links, A[rows].astype(np.float64), B)
        n_links += int(links.any())
    return energy, n_links


def _as_it_is(view: Matrix) -> Matrix:
    return view


def _for_tasks(U: Matrix, X: Matrix, rows: slice | np.ndarray) -> Matrix:
    """Rows of U, cut loose from the rest if they have to travel to a worker."""
    return materialize(U.take(rows)) if U.in_memory and not X.is_read_here else U.take(rows)


def _band_energy(
    X_i: Matrix, U_i: Matrix, self_links: np.ndarray, X_j: Matrix, U_j: Matrix, threshold: float
) -> tuple[np.ndarray, np.ndarray, int]:
    A = X_i.read()
    left = U_i.read()
    B = X_j.read()
    right = U_j.read()
    energy = np.zeros(A.shape[1])
    n_links = 0
    for i in range(0, len(A), _TILE):
        for j in range(0, len(B), _TILE):
            rows = slice(i, i + _TILE)
            columns = slice(j, j + _TILE)
            links = _links(left[rows], right[columns], self_links[rows] - j, threshold)
            energy += _tile_energy(links, A[rows], B[columns])
            n_links += int(links.any())
    return energy, np.einsum("ij,ij->j", A, A), n_links


def _wide_energy(links: np.ndarray, sample: np.ndarray, block: np.ndarray) -> np.ndarray:
    A = block[sample]
    return np.column_stack([_tile_energy(links, A, block), np.einsum("ij,ij->j", A, A)])


def _tile_energy(links: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    crossed = np.einsum("ij,ij->j", A, links @ B)
    return links.sum(axis=1) @ A**2 + links.sum(axis=0) @ B**2 - 2 * crossed


def _sparse_energy(links: np.ndarray, A: Block, B: Block) -> np.ndarray:
    """The same, with the one costly product in float32."""
    from dimred_dask.kernels.sparse_panels import WIDTH, spread_panel

    entries = B.indptr, B.indices, B.data.astype(np.float32)
    crossed = np.zeros(A.shape[1])
    for number, panel in enumerate(panels_of(links.T.astype(np.float32))):
        linked = spread_panel(*entries, panel, B.shape[1])
        rows = A[number * WIDTH : (number + 1) * WIDTH].tocoo()
        crossed += np.bincount(rows.col, rows.data * linked[rows.col, rows.row], len(crossed))
    return links.sum(axis=1) @ A.power(2) + links.sum(axis=0) @ B.power(2) - 2 * crossed


def _links(
    left: np.ndarray, right: np.ndarray, self_links: np.ndarray, threshold: float
) -> np.ndarray:
    """A tile of C. Row i's link to itself, in column `self_links[i]`, is 0."""
    norms = np.linalg.norm(left, axis=1)
    links = (left * reciprocal(np.where(norms > 1e-12, norms, 0))[:, None]) @ right.T
    _threshold(links.ravel(), max(threshold, 1e-9))  # with Z = I, rounding alone must link nothing
    inside = (self_links >= 0) & (self_links < len(right))
    links[inside, self_links[inside]] = 0
    return links


@compiled
def _threshold(values: np.ndarray, threshold: float) -> None:
    for i in range(len(values)):
        size = abs(values[i])
        values[i] = size if size >= threshold else 0.0
