"""Ridge regressions with exact leave-one-out errors, from one eigendecomposition each."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import significant
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.methods.core.sizes import Size
from dimred_dask.progress import report_progress

_SLOW_SECONDS = 0.3
PENALTIES = np.logspace(-3, 1, 9)  # times the rows' mean squared length


@dataclass(frozen=True, eq=False)
class WeightedClasses:
    counts: np.ndarray
    priors: np.ndarray

    def shares(self, y: np.ndarray) -> np.ndarray:
        """Each row's weight. Over all rows they sum to 1."""
        return (self.priors / self.counts)[y]

    def targets(self, y: np.ndarray) -> np.ndarray:
        """Centred indicators, each row times the root of its weight."""
        indicators = y[:, None] == np.arange(len(self.counts))
        return (indicators - self.priors) * np.sqrt(self.shares(y))[:, None]


@dataclass(frozen=True, eq=False)
class RidgeFit:
    coefficients: np.ndarray  # (D, c)
    offset: np.ndarray  # (c,) the weighted mean of the leave-one-out outputs
    penalty: float


def tall_ridges(
    X: Matrix, y: np.ndarray, classes: WeightedClasses, means: np.ndarray, weights: np.ndarray
) -> list[RidgeFit]:
    """One pass for the scatter, and one for each ridge's leave-one-out errors."""
    scatter = X.reduce_rows(weighted_scatter, classes.shares(y))
    fits: list[RidgeFit] = []
    for w in weights:
        report_progress("ridge regressions", len(fits), len(weights))
        spectrum = significant(w[:, None] * scatter * w)
        values = spectrum.values
        axes = w[:, None] * spectrum.vectors / np.sqrt(values)
        loadings = axes.T @ means.T * classes.priors
        left_out = partial(_left_out_of_block, axes, values, loadings, classes)
        penalty, offset = _best_penalty(*X.reduce_rows(left_out, y))
        kept = _kept_shares(values, penalty, classes)
        fits.append(RidgeFit(axes @ (kept[:, None] * loadings), offset, penalty))
    report_progress("ridge regressions", len(weights), len(weights))
    return fits


def wide_ridges(
    X: Matrix, y: np.ndarray, classes: WeightedClasses, means: np.ndarray, weights: np.ndarray
) -> list[RidgeFit]:
    """One pass for the Gram matrices, and one to lift the solutions."""
    roots = np.sqrt(classes.shares(y))[:, None]
    duals: list[np.ndarray] = []
    chosen = []
    is_slow = Size(*X.shape).product > _SLOW_SECONDS
    for gram in X.reduce_columns(partial(_grams, is_slow), weights.T):
        report_progress("ridge regressions", len(duals), len(weights))
        gram *= roots
        gram *= roots.T
        spectrum = significant(gram)
        U = spectrum.vectors
        values = spectrum.values
        loadings = U.T @ classes.targets(y)
        penalty, offset = _best_penalty(*_left_out(U, values, loadings, classes, y))
        duals.append(
            roots * U @ ((_kept_shares(values, penalty, classes) / values)[:, None] * loadings)
        )
        chosen.append((offset, penalty))
    report_progress("ridge regressions", len(weights), len(weights))
    lifted = np.hsplit(transposed_times(X, np.hstack(duals)), len(weights))
    parts = zip(weights, lifted, chosen, strict=True)
    return [RidgeFit(w[:, None] ** 2 * coefficients, *choice) for w, coefficients, choice in parts]


def _grams(single: bool, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least penalty is far above float32's rounding, if its range holds the squares."""
    dtype = np.float32 if single and 1e-10 < np.abs(block[0]).max() < 1e10 else np.float64
    block = block.astype(dtype, copy=False)
    grams = np.empty((weights.shape[1], len(block), len(block)))
    for gram, w in zip(grams, weights.T.astype(dtype), strict=True):
        used = slice(None) if w.all() else np.flatnonzero(w)
        weighted = block[:, used] * w[used]
        gram[:] = weighted @ weighted.T
    return grams


def _kept_shares(values: np.ndarray, penalty: float, classes: WeightedClasses) -> np.ndarray:
    """The share of each principal direction that a ridge keeps."""
    return values / (values + penalty * values.sum() / classes.counts.sum())


def _left_out_of_block(
    axes: np.ndarray,
    values: np.ndarray,
    loadings: np.ndarray,
    classes: WeightedClasses,
    block: np.ndarray,
    y: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    U = np.sqrt(classes.shares(y))[:, None] * (block @ axes)
    return _left_out(U, values, loadings, classes, y)


def _left_out(
    U: np.ndarray, values: np.ndarray, loadings: np.ndarray, classes: WeightedClasses, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each penalty, these rows' part of the leave-one-out error and of the mean output.

    U holds their left singular vectors. Leaving a row out divides its residual by 1 - leverage.
    """
    targets = classes.targets(y)
    shares = classes.shares(y)
    squares = U**2
    errors = []
    offsets = []
    for penalty in PENALTIES:
        kept = _kept_shares(values, penalty, classes)
        leverage = squares @ kept + shares
        residuals = (targets - U @ (kept[:, None] * loadings)) / (1 - leverage)[:, None]
        errors.append(np.vdot(residuals, residuals))
        offsets.append(np.sqrt(shares) @ (targets - residuals))
    return np.array(errors), np.array(offsets)


def _best_penalty(errors: np.ndarray, offsets: np.ndarray) -> tuple[float, np.ndarray]:
    best = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))[-1]
    return float(PENALTIES[best]), offsets[best]
