"""Ridge LDA without a square matrix, and without truncation.

With Sb = M M' and St the covariance, the directions lie in the span of (St + g I)^-1 M. For every g
that lies in one Krylov space, grown from M, so one basis serves a whole grid of ridges.
"""

from collections.abc import Iterator

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import Pencil, Spectrum
from dimred_dask.kernels.lanczos import Krylov, lanczos
from dimred_dask.kernels.scatter_product import ScatterProduct
from dimred_dask.methods.core.leading import (
    centred_view,
    class_offsets,
    mean_variance,
    scatter_trace,
)
from dimred_dask.methods.core.training import TrainingSet, stage

_PROBES = 32
_TOLERANCE = 1e-4  # of |(St + g I) W - M| over |M|


def fisher_directions(data: TrainingSet, reg: float, width: int) -> Spectrum:
    """Solve within the first space that is large enough for this `reg`, whatever others need."""
    if reg == 0:
        raise InputError("reg=0 needs the exact solver. Raise reg, or set solver='exact'.")
    n_rows = data.shape[0]
    offsets = class_offsets(data)
    trace = scatter_trace(data)
    if not offsets.any():
        raise InputError("All classes have the same mean, so no direction separates them.")
    ridge = reg * n_rows * mean_variance(data) * max(1 - np.sum(offsets**2) / trace, 1e-12)
    for space in _spaces(data):
        between = offsets @ space.basis.T
        residual = 0.0 if reg == np.inf else _residual(space, between.T, ridge)
        if residual < _TOLERANCE:
            break
    _note(data, space, residual)
    within = (space.projected - between.T @ between) / n_rows
    span = Spectrum(np.full(len(within), trace / n_rows / len(within)), np.eye(len(within)))
    pencil = Pencil.of(between / np.sqrt(n_rows), within, span, factored=True)
    typical = pencil.denominator.mean()
    solution = pencil.solve(ridge / n_rows / typical if typical else np.inf, width)
    return Spectrum(solution.values, space.basis.T @ solution.vectors)


def shrunk_solutions(data: TrainingSet, right: np.ndarray, ridge: float) -> np.ndarray:
    """(Sw + ridge I)^-1 right, for columns among the class means' differences. Sw is a sum."""
    offsets = class_offsets(data)
    for space in _spaces(data):
        between = offsets @ space.basis.T
        system = space.projected - between.T @ between + ridge * np.eye(len(space.basis))
        solutions = np.linalg.solve(system, space.basis @ right)
        residual = float(np.linalg.norm(space.residuals(solutions)) / np.linalg.norm(right))
        if residual < _TOLERANCE:
            break
    _note(data, space, residual)
    return space.basis.T @ solutions


def within_squares(data: TrainingSet) -> float:
    """The sum of the squares of Sw's entries, from its products with random signs (Hutchinson)."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (data.shape[1], _PROBES))
    offsets = class_offsets(data)
    images = ScatterProduct(centred_view(data), scatter_trace(data))(signs)
    images -= offsets.T @ (offsets @ signs)
    return float(np.vdot(images, images) / _PROBES)


def _residual(space: Krylov, right: np.ndarray, ridge: float) -> float:
    solutions = np.linalg.solve(space.projected + ridge * np.eye(len(right)), right)
    return float(np.linalg.norm(space.residuals(solutions)) / np.linalg.norm(right))


def _note(data: TrainingSet, space: Krylov, residual: float) -> None:
    data.cache.note(
        "solve",
        f"It was solved in {space.n_passes} Lanczos passes, to a residual of {residual:.2g}.",
        n_passes=space.n_passes,
        residual=residual,
        converged=residual < _TOLERANCE,
    )


def _spaces(data: TrainingSet) -> Iterator[Krylov]:
    """The spaces that earlier ridges grew, and then more."""
    grown, growing = _growth(data)
    yield from list(grown)
    for space in growing:
        grown.append(space)
        yield space


@stage
def _growth(data: TrainingSet) -> tuple[list[Krylov], Iterator[Krylov]]:
    product = ScatterProduct(centred_view(data), scatter_trace(data))
    return [], lanczos(product, class_offsets(data).T)
