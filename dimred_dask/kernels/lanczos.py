"""Block Lanczos (Golub and Underwood, 1977), for a scatter matrix A known only by its products.

After each product, Q is an orthonormal basis of the start block and its images so far, and

    A Q = Q H + V G E',      H = Q'A Q,

where V is the next block and E' picks the last block's entries. So the residual of anything that is
solved within Q is known from G, at no further pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dimred_dask.kernels.eigen import Spectrum, descending
from dimred_dask.progress import report_progress

MAX_PASSES = 60
BASIS_BYTES = 2**28
_LEAST_BLOCKS = 4
_NOISE = 1e-6  # of a block's length: what is left of it below this is rounding in float32
_MISSING = 5e-4
_GAIN = 1e-3
_RESIDUAL = 0.1


@dataclass(frozen=True, eq=False)
class Krylov:
    basis: np.ndarray  # Q', (m, D)
    projected: np.ndarray  # H
    coupling: np.ndarray  # G
    n_passes: int

    def residuals(self, solutions: np.ndarray) -> np.ndarray:
        """For each column s, the length of the part of A Q s that lies outside Q."""
        return np.linalg.norm(self.coupling @ solutions[-self.coupling.shape[1] :], axis=0)


@dataclass(frozen=True, eq=False)
class Axes:
    """Leading eigenpairs. No value exceeds the true one, and one lies within its residual."""

    spectrum: Spectrum
    n_passes: int
    missing: float  # the estimated share that they lack of the true values' sum
    residual: float  # the largest, over its value
    converged: bool


def lanczos(
    product: Callable[[np.ndarray], np.ndarray], start: np.ndarray, least: int = 0
) -> Iterator[Krylov]:
    """Grow the space from the columns of `start`, until the passes or the basis reach their limit.

    The limits leave room for `least` directions. A block that loses rank is filled at random.
    """
    n_features = len(start)
    rng = np.random.default_rng(0)
    block = orthonormal_rows(start.T, np.linalg.norm(start))
    width = len(block)
    n_blocks = np.clip(BASIS_BYTES // (8 * n_features * width), _LEAST_BLOCKS, MAX_PASSES)
    size = min(n_features, width * max(n_blocks, -(-least // width)))
    Q = np.empty((size, n_features))
    H = np.empty((size, size))
    end = 0
    n_passes = 0
    while len(block) and end + len(block) <= size:
        first = end
        end = end + len(block)
        n_passes = n_passes + 1
        Q[first:end] = block
        known = Q[:end]
        image = product(block.T).T
        weights = image @ known.T
        H[first:end, :end] = weights
        H[:end, first:end] = weights.T
        rest = image - weights @ known
        block = orthonormal_rows(rest, np.linalg.norm(image))[: n_features - end]
        if n_lost := min(width, n_features - end) - len(block):
            fresh = rng.standard_normal((n_lost, n_features)) / np.sqrt(n_features)
            block = np.vstack([block, fresh - fresh @ known.T @ known])
        block = orthonormal_rows(block - block @ known.T @ known, 1.0)
        report_progress("Lanczos passes (it may settle sooner)", n_passes, -(-size // width))
        yield Krylov(known, H[:end, :end], block @ rest.T, n_passes)


def leading_axes(
    product: Callable[[np.ndarray], np.ndarray],
    n_features: int,
    count: int,
    width: int,
    trace: float,
    cut: float,
) -> Axes:
    """The `count` leading eigenpairs, from a seeded block of `width` columns.

    With g the last pass's relative gain in their sum, and q that gain over the one before, the
    share still missing is about g q / (1 - q). A value repeated over `width` times can be missed.
    Values below `cut` times the largest count as 0.
    """
    start = np.random.default_rng(0).standard_normal((n_features, min(width, n_features)))
    total = 0.0
    gain = 0.0
    for space in lanczos(product, start, least=6 * count):
        if len(space.basis) < min(count, n_features) - width:
            continue  # It cannot hold them yet.
        spectrum = descending(space.projected)
        values = spectrum.values[:count]
        vectors = spectrum.vectors[:, :count]
        last = gain
        gain = 1 - total / values.sum()
        total = values.sum()
        missing = _missing(gain, last, total / trace) if len(space.basis) < n_features else 0.0
        real = values > cut * values[0]
        residual = float((space.residuals(vectors[:, real]) / values[real]).max())
        whole = len(values) == min(count, n_features)
        settled = missing < _MISSING and (gain < _GAIN or not missing) and residual < _RESIDUAL
        if converged := whole and settled:
            break
    axes = Spectrum(values, space.basis.T @ vectors)
    return Axes(axes, space.n_passes, missing, residual, bool(converged))


def _missing(gain: float, last: float, share: float) -> float:
    """The gains still to come, as a geometric series; at most all the variance that is left."""
    if min(gain, 1 - share) < _NOISE:
        return 0.0
    series = gain**2 / (last - gain) if gain < last else np.inf
    return float(min(series, 1 - share))


def orthonormal_rows(rows: np.ndarray, scale: float | np.floating) -> np.ndarray:
    """Orthonormal rows with the same span, less the directions that are only rounding."""
    spectrum = descending(rows @ rows.T)
    kept = spectrum.values > (_NOISE * scale) ** 2
    rows = (spectrum.vectors[:, kept] / np.sqrt(spectrum.values[kept])).T @ rows
    # The products above square the condition number, and a second round mends that.
    return np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows
