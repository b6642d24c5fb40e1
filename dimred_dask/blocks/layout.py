"""How a matrix is cut into blocks.

That follows from shapes alone, never from the cluster, so sums are formed in the same order on any
number of workers.
"""

import dask
import numpy as np

from dimred_dask.blocks.sources import Index

ROWS = 0
COLUMNS = 1
TILE = 2**16  # values of a large block that are worked on at once, so as to stay in the cache

# A block may grow to this many times the usual size, to match a chunk or to keep BLAS busy.
_STRETCH = 8
SURELY_EXACT_SIDE = 2048  # whose squares take 256 MiB
_SPARSE_COLUMNS = 2048


def block_bytes() -> int:
    """The usual size of a float64 block; the Dask setting `dimred.block-bytes` overrides it."""
    return int(dask.config.get("dimred.block-bytes", 8 * 2**20))


def is_tall(shape: tuple[int, ...]) -> bool:
    """Whether data of this shape is reduced over row blocks; if not, over column blocks."""
    return shape[0] >= shape[1]


def most_small_bytes() -> int:
    return _STRETCH * block_bytes()


def is_small(n_rows: int, n_columns: int) -> bool:
    """Whether a result of this shape is held in memory wherever its source lives."""
    return 8 * n_rows * n_columns <= most_small_bytes()


def block_length(width: int) -> int:
    """How many lines of `width` values make a block."""
    usual = block_bytes() / (8 * max(width, 1))
    # Merging a width x width product costs more than forming it from a much shorter block.
    return max(1, int(min(max(usual, width), _STRETCH * usual)))


def sparse_block_length(width: int, stored_width: int, density: float) -> int:
    """How many sparse lines make a block, by the entries that are read for them.

    A block's result has a few values for each column, so more columns call for more entries.
    """
    entries = block_bytes() / 32 * max(1, width / _SPARSE_COLUMNS)
    return max(1, int(entries / max(stored_width * density, 1)))


def chunk_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """The Zarr chunks that suit our passes: whole rows if tall, whole columns if wide."""
    n_rows, n_columns = shape
    if is_tall(shape):
        return max(1, min(n_rows, block_length(n_columns))), max(1, n_columns)
    return max(1, n_rows), min(n_columns, block_length(n_rows))


def suits_passes(shape: tuple[int, int], chunks: tuple[int, ...]) -> bool:
    """Whether passes over an array chunked like this would read each chunk once."""
    axis = ROWS if is_tall(shape) else COLUMNS
    return min(chunks[axis], shape[axis]) <= _STRETCH * block_length(shape[1 - axis])


def block_edges(
    index: Index, chunk_edges: np.ndarray | None, width: int, length: int | None = None
) -> np.ndarray:
    """Cut the positions of `index` into blocks, at chunk boundaries where they are near enough."""
    size = len(index)
    length = length or block_length(width)
    if chunk_edges is None or size <= length:
        return np.array([*range(0, max(size, 1), length), size])
    if isinstance(index, range):
        cuts = np.unique(np.clip(chunk_edges - index.start, 0, size))
    else:
        cuts = np.flatnonzero(np.diff(np.searchsorted(chunk_edges, index, side="right"))) + 1
    cuts = np.append(cuts, size)
    edges = [0]
    longest = _STRETCH * length
    if len(chunk_edges) == 1:  # With no chunk to match, a block is not stretched twice.
        longest = max(length, most_small_bytes() // (8 * max(width, 1)))
    while edges[-1] < size:
        start = edges[-1]
        following = np.searchsorted(cuts, start, side="right")
        last_within = np.searchsorted(cuts, start + length, side="right") - 1
        stop = cuts[max(following, last_within)]
        edges.append(stop if stop - start <= longest else start + length)
    return np.array(edges)
