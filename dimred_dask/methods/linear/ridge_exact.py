"""Ridge regressions with exact leave-one-out errors, from one eigendecomposition each."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.eigen import resolved_in_float32, significant
from dimred_dask.kernels.moments import weighted_scatter
from dimred_dask.progress import report_progress

_VALUES_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Responses:
    """What is regressed: the classes' indicators, with each class at its prior weight."""

    n_rows: int
    centres: np.ndarray  # the weighted mean of each response
    class_sizes: np.ndarray

    # Times the rows' mean squared length.
    penalties: ClassVar[np.ndarray] = np.logspace(-3, 1, 9)

    def shares(self, y: np.ndarray) -> np.ndarray:
        """Each row's weight. Over all rows they sum to 1."""
        return (self.centres / self.class_sizes)[y]

    def targets(self, y: np.ndarray) -> np.ndarray:
        """Centred, and each row times the root of its weight."""
        return (self._values(y) - self.centres) * np.sqrt(self.shares(y))[:, None]

    def least_penalty(self, earlier: list[float]) -> float:
        """Of a ridge, given those that the less sharp ones took."""
        return 0.0

    def _values(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(len(self.centres))


class OneResponse(Responses):
    """A continuous outcome. Spectra and other nearly exact data need the small penalties."""

    penalties = np.logspace(-5, 1.5, 14)

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(len(y), y.mean(keepdims=True), np.array([len(y)]))

    def shares(self, y: np.ndarray) -> np.ndarray:
        return np.full(len(y), 1 / self.n_rows)

    def least_penalty(self, earlier: list[float]) -> float:
        """Weights have seen the outcome, so a sharper ridge's own choice would fit noise."""
        return max(earlier, default=0.0)

    def _values(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]


@dataclass(frozen=True, eq=False)
class RidgeFit:
    coefficients: np.ndarray  # (D, c)
    offset: np.ndarray  # (c,) the weighted mean of the leave-one-out outputs
    penalty: float


def tall_ridges(
    X: Matrix, y: np.ndarray, responses: Responses, covariances: np.ndarray, weights: np.ndarray
) -> list[RidgeFit]:
    """One pass for the scatter, and one for each ridge's leave-one-out errors."""
    scatter = X.reduce_rows(weighted_scatter, responses.shares(y))
    fits: list[RidgeFit] = []
    for w in weights:
        report_progress("ridge regressions", len(fits), len(weights))
        spectrum = significant(w[:, None] * scatter * w)
        values = spectrum.values
        axes = w[:, None] * spectrum.vectors / np.sqrt(values)
        loadings = axes.T @ covariances.T
        left_out = partial(_left_out_of_block, axes, values, loadings, responses)
        penalty, offset = _best_penalty(
            responses, [fit.penalty for fit in fits], *X.reduce_rows(left_out, y)
        )
        kept = _kept_shares(values, penalty, responses)
        fits.append(RidgeFit(axes @ (kept[:, None] * loadings), offset, penalty))
    report_progress("ridge regressions", len(weights), len(weights))
    return fits


def wide_ridges(
    X: Matrix,
    y: np.ndarray,
    responses: Responses,
    weights: np.ndarray,
    *,
    single: bool,
    roughly: bool,
) -> list[RidgeFit]:
    """One pass for the Gram matrices, and one to lift the solutions.

    If `single`, they are summed in float32. If `roughly`, those that are well conditioned are
    decomposed in it.
    """
    roots = np.sqrt(responses.shares(y))[:, None]
    duals: list[np.ndarray] = []
    chosen: list[tuple[np.ndarray, float]] = []
    summed = replace(X, dtype=np.float32) if single else X
    for gram in summed.reduce_columns(_grams, weights.T):
        report_progress("ridge regressions", len(duals), len(weights))
        weighted = gram * roots
        weighted *= roots.T
        spectrum = resolved_in_float32(weighted, roots[:, 0]) if roughly else None
        spectrum = spectrum or significant(weighted)
        U = spectrum.vectors
        values = spectrum.values
        loadings = U.T @ responses.targets(y)
        penalty, offset = _best_penalty(
            responses, [p for _, p in chosen], *_left_out(U, values, loadings, responses, y)
        )
        duals.append(
            roots * U @ ((_kept_shares(values, penalty, responses) / values)[:, None] * loadings)
        )
        chosen.append((offset, penalty))
    report_progress("ridge regressions", len(weights), len(weights))
    lifted = np.hsplit(transposed_times(X, np.hstack(duals)), len(weights))
    parts = zip(weights, lifted, chosen, strict=True)
    return [RidgeFit(w[:, None] ** 2 * coefficients, *choice) for w, coefficients, choice in parts]


def _grams(block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    grams = []
    for w in weights.T.astype(block.dtype):
        weighted = block if w.all() else block.compress(w > 0, axis=1)
        if (w != 1).any():
            weighted = weighted * w[w > 0]
        grams.append(weighted @ weighted.T)
    return tuple(grams)


def _kept_shares(
    values: np.ndarray, penalty: np.ndarray | float, responses: Responses
) -> np.ndarray:
    """The share of each principal direction that a ridge keeps."""
    return values / (values + penalty * values.sum() / responses.n_rows)


def _left_out_of_block(
    axes: np.ndarray,
    values: np.ndarray,
    loadings: np.ndarray,
    responses: Responses,
    block: np.ndarray,
    y: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    U = np.sqrt(responses.shares(y))[:, None] * (block @ axes)
    return _left_out(U, values, loadings, responses, y)


def _left_out(
    U: np.ndarray, values: np.ndarray, loadings: np.ndarray, responses: Responses, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each penalty, these rows' part of the leave-one-out error and of the mean output.

    U holds their left singular vectors. Leaving a row out divides its residual by 1 - leverage.
    """
    targets = responses.targets(y)
    shares = responses.shares(y)
    kept = _kept_shares(values, responses.penalties[:, None], responses)
    freedom = 1 - kept @ (U**2).T - shares
    errors = []
    offsets = []
    step = max(1, _VALUES_AT_ONCE // targets.size)
    for some in (slice(start, start + step) for start in range(0, len(kept), step)):
        residuals = (targets - U @ (kept[some, :, None] * loadings)) / freedom[some, :, None]
        errors.append(np.einsum("pik,pik->p", residuals, residuals))
        offsets.append(np.sqrt(shares) @ (targets - residuals))
    return np.concatenate(errors), np.concatenate(offsets)


def _best_penalty(
    responses: Responses, earlier: list[float], errors: np.ndarray, offsets: np.ndarray
) -> tuple[float, np.ndarray]:
    best = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))[-1]
    best = max(best, responses.penalties.searchsorted(responses.least_penalty(earlier)))
    return float(responses.penalties[best]), offsets[best]
