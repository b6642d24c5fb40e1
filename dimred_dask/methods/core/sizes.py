"""The size of a problem: what grids are fitted to, and what time and memory are estimated from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from dimred_dask.blocks.cluster import machine_memory, task_memory
from dimred_dask.blocks.layout import SURELY_EXACT_SIDE
from dimred_dask.blocks.sparse_form import DENSEST
from dimred_dask.kernels.cost import ENTRIES, FLOPS, sweep_seconds

# Square matrices alive at once: in the solver (with LAPACK's workspace), and in one task of a pass.
_SOLVER_SQUARES = 8
_TASK_SQUARES = 5
_PANEL_ENTRIES = 4e8  # a second, of a sparse product with 16 columns
_LEAST_SLOW_SIDE = 500
_SLOW_SECONDS = 0.8
_SPARSE_PRICE = 6  # of a stored entry, in dense ones


@dataclass(frozen=True)
class Cost:
    """Rough seconds on one core: once for a fold, and for each solve in it."""

    shared: float
    each: float
    common: float = 0.0  # once for all methods that are given the same input

    @property
    def total(self) -> float:
        return self.shared + self.each + self.common


@dataclass(frozen=True)
class Size:
    """The shape of a training set."""

    n_samples: int
    n_features: int
    n_classes: int = 1
    density: float = 1.0  # of large data that stays sparse
    approximate: bool = False  # whether its neighbours are sought approximately

    def with_features(self, n_features: int) -> Self:
        """A few features of sparse data are held dense, as are any mixtures."""
        stays_sparse = n_features > self.density * self.n_features
        return replace(self, n_features=n_features, density=self.density if stays_sparse else 1.0)

    @property
    def short(self) -> int:
        return min(self.n_samples, self.n_features)

    @property
    def is_large_and_sparse(self) -> bool:
        """Whether products with it cost far less than a dense copy or a square matrix would."""
        return self.density <= DENSEST and self.short > SURELY_EXACT_SIDE

    @property
    def is_wide_and_slow(self) -> bool:
        """Whether its Gram matrix is affordable, but a few solves with that are felt."""
        is_wide = self.n_features > self.n_samples > _LEAST_SLOW_SIDE
        return is_wide and self.product + self.eigen > _SLOW_SECONDS

    @property
    def shares_exact_axes(self) -> bool:
        """Whether methods that could do without its slow Gram matrix still gain by sharing it."""
        return self.is_wide_and_slow and self.short <= SURELY_EXACT_SIDE

    @property
    def rank(self) -> int:
        return max(1, min(self.n_samples - 1, self.n_features))

    @property
    def scan(self) -> float:
        """Seconds to touch every value once."""
        share = min(1.0, _SPARSE_PRICE * self.density)
        return share * self.n_samples * self.n_features / ENTRIES + 1e-4

    def times(self, width: int) -> float:
        """Seconds for a pass that multiplies by so many columns."""
        share = min(1.0, _SPARSE_PRICE * self.density)
        return self.scan + 2 * width * share * self.n_samples * self.n_features / FLOPS

    @property
    def axes(self) -> float:
        """Seconds for the leading axes, by Lanczos passes."""
        return self.krylov(25, 16) if self.density <= DENSEST else self.krylov(10, 64)

    def krylov(self, n_passes: int, width: int) -> float:
        """Seconds for so many products with the scatter, and for keeping their basis orthogonal."""
        values = self.n_samples * self.n_features
        one_pass = self.times(width)
        if self.density <= DENSEST:
            one_pass = self.density * values * math.ceil(width / 16) / _PANEL_ENTRIES
        basis = min(n_passes, 30) * width
        return n_passes * (one_pass + 6 * self.n_features * basis * width / FLOPS + 2e-3)

    @property
    def product(self) -> float:
        """Seconds for the scatter or Gram matrix."""
        return self.n_samples * self.n_features * self.short / FLOPS + self.scan

    @property
    def eigen(self) -> float:
        """Seconds to decompose that matrix."""
        return 5 * self.short**3 / FLOPS + 8e-8 * self.short**2 + 1e-4

    def after_principal(self, each: float) -> Cost:
        """Of solves that start from the principal axes. Slow ones are worth sharing widely."""
        principal = self.product + self.eigen
        return Cost(0, each, principal) if self.is_wide_and_slow else Cost(principal, each)

    @property
    def sweep(self) -> float:
        """Seconds for the neighbour lists."""
        if self.n_samples < self.n_features:
            return self.product + 20 * self.n_samples**2 / ENTRIES
        if self.approximate:
            return self.n_samples * (2e-5 + 4e-7 * self.n_features)
        return sweep_seconds(self.n_samples, self.n_features) + 4e-6 * self.n_samples

    @property
    def solver_bytes(self) -> int:
        return _SOLVER_SQUARES * 8 * self.short**2

    def dimensions(self, wanted: Iterable[int], limit: int | None = None) -> list[int]:
        """The wanted numbers of components, cut to what the data can give."""
        limit = min(self.rank, limit or self.rank)
        return sorted({max(1, min(d, limit)) for d in wanted})


def lack_of_room(size: Size, *, streamed: bool) -> str:
    """Why the exact routes, which all need a square matrix, cannot take this data; or nothing."""
    if size.short <= SURELY_EXACT_SIDE:
        return ""
    needs = [(size.solver_bytes, machine_memory(), "this process")]
    if streamed:
        needs.append((_TASK_SQUARES * 8 * size.short**2, task_memory(), "each worker"))
    for needed, available, who in needs:
        if needed > available:
            return (
                f"{size.n_samples:,} samples by {size.n_features:,} features is too big in both "
                f"directions: solving with {size.short:,} x {size.short:,} matrices needs about "
                f"{needed / 2**30:,.1f} GiB in {who}, which has {available / 2**30:,.1f} GiB. "
                "Let the solver be iterative if the method has one, select features first with "
                "--preprocess top_variance:2000,standardize, or give it more memory."
            )
    return ""
