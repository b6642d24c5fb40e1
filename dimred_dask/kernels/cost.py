"""Rough running times on one core, for planning and for warning before a long step."""

import logging
from timeit import repeat

import numpy as np
from threadpoolctl import threadpool_limits

from dimred_dask.progress import duration

logger = logging.getLogger(__name__)

FLOPS = 3e10  # a matrix product in float64
ENTRIES = 3e8  # one NumPy operation on each entry of an array
_LONG_SECONDS = 30


def pace() -> float:
    """How many times as long as these estimates this machine takes, by a brief trial."""
    square = np.ones((400, 400))
    values = np.ones(2**22)
    with threadpool_limits(1):
        product = min(repeat(lambda: square @ square.copy(), number=1, repeat=5))
    scan = min(repeat(lambda: values + 1, number=1, repeat=5))
    return float(np.sqrt(product * FLOPS / len(square) ** 3 * scan * ENTRIES / len(values)))


def sweep_seconds(n_rows: float, n_columns: float) -> float:
    """A neighbour sweep over all pairs of rows."""
    return n_rows**2 * (n_columns / (2 * FLOPS) + 4e-10)


def tile_seconds(n_rows: float, n_columns: float) -> float:
    """A dense weight for every pair of rows, and a product with the data."""
    return n_rows**2 * (3 * n_columns / FLOPS + 2 / ENTRIES)


def announce_quadratic(step: str, n_rows: int, seconds: float, way_out: str = "") -> None:
    """Log the cost of a step that compares all pairs of rows, if it is long."""
    if seconds >= _LONG_SECONDS:
        logger.warning(
            f"{step} compares all pairs of {n_rows:,} rows: about {duration(seconds)} on one "
            f"core, shared among the workers. {way_out}".strip()
        )
