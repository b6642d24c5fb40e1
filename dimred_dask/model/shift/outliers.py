"""Single samples that a model cannot label: empty ones, constant ones, and far ones."""

from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.blocks.derived import times_vector
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.kernels.finite import IS_GAP
from dimred_dask.kernels.totals import reciprocal, row_norms, row_totals
from dimred_dask.model.chain import Extent, FittedChain
from dimred_dask.model.shift.profile import FeatureRanges, Profile, Usual
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.preprocessing.automatic import MANY_FEATURES
from dimred_dask.steps.preprocessing.value_checks import LOGS_BELOW

_FAR = 3  # times as far as the farthest training sample
_LEAST_FOR_CONSTANT = 4  # features
_SURELY_ENOUGH = 20


def are_constant(model: FittedChain, needed: Matrix) -> np.ndarray:
    """Rows of one value, such as a sample with no reads; unless training had such rows."""
    least = _SURELY_ENOUGH if model._shift.usual is None else _LEAST_FOR_CONSTANT
    is_usual = model._shift.usual is not None and model._shift.usual.constant_share > 0
    if needed.shape[1] < least or (is_usual and needed.shape[1] < MANY_FEATURES):
        return np.zeros(needed.shape[0], dtype=bool)
    if (
        model._shift.usual is not None and model._shift.usual.constant_share > 0.5
    ):  # Rounding hides the spread.
        return np.zeros(needed.shape[0], dtype=bool)
    return _are_constant(needed)


def are_mostly_missing(model: FittedChain, losses: np.ndarray) -> np.ndarray:
    greatest = 0.0 if model._shift.usual is None else model._shift.usual.greatest_loss
    return (losses > (1 + greatest) / 2) | (losses > 1 - 1e-9)


def has_large_counts(model: FittedChain) -> bool:
    """Whether a sample like those of training would hold values that no log reaches."""
    return (
        model._shift.profile is not None and model._shift.profile.raw_means.max() > 2 * LOGS_BELOW
    )


def look_logged(needed: Matrix) -> np.ndarray:
    """Rows of fractions, all of them small."""
    n_fractions, n_large = row_totals(needed, _fractions_and_large_values).T
    return (n_fractions > 0) & (n_large == 0)


def are_far(
    model: FittedChain,
    prepared: Matrix,
    reduced: Matrix,
    watched: tuple[FeatureRanges, Matrix, np.ndarray] | None,
) -> np.ndarray:
    """Far once reduced, or in the features that weigh most, or in the typical feature."""
    far = reduced.map(ROWS, partial(_beyond, model._extent))
    if model._shift.usual is not None and model._shift.usual.reach:
        far |= weighted_distances(model, prepared) > _FAR * model._shift.usual.reach
    if watched is not None and watched[1].shape[1] >= _SURELY_ENOUGH:
        ranges, values, present = watched
        far |= values.map(ROWS, partial(_typically_beyond, ranges, present))
    return far


def missing_weights(used: Matrix, profile: Profile) -> np.ndarray:
    """For each row of the features in use, the share of the model's weight on its empty cells."""
    return times_vector(used.then(IS_GAP), profile.weights)


def weighted_distances(model: FittedChain, prepared: Matrix) -> np.ndarray:
    """The root of each row's mean squared z-score, with the features weighted as the model does."""
    profile = model._shift.profile
    assert profile is not None
    alive = used_columns(model._steps[: profile.level], model.n_features)
    places = alive.searchsorted(used_columns(model._steps, model.n_features))
    order = np.argsort(places)
    places = places[order]
    weights = profile.weights[order]
    factors = np.sqrt(weights) * reciprocal(profile.deviations[places])
    used = prepared if len(places) == len(alive) else prepared.take(columns=places)
    return row_norms(used.minus(profile.means[places], factors))


def _are_constant(matrix: Matrix) -> np.ndarray:
    counts, sums, squares = row_totals(matrix, _counts_sums_and_squares).T
    return counts * squares - sums**2 <= 1e-12 * counts * squares


def _counts_sums_and_squares(block: Block) -> np.ndarray:
    if sparse.issparse(block):
        parts = np.isnan(block.data), np.nan_to_num(block.data)
        gaps, values = (
            sparse.csr_array((part, block.indices, block.indptr), block.shape) for part in parts
        )
    else:
        gaps = np.isnan(block)
        values = np.where(gaps, 0, block)
    counts = block.shape[1] - gaps.sum(axis=1)
    return np.column_stack([counts, values.sum(axis=1), (values * values).sum(axis=1)])


def _fractions_and_large_values(block: Block) -> np.ndarray:
    if sparse.issparse(block):
        parts = block.data % 1 > 0, block.data > LOGS_BELOW
        marks = [
            sparse.csr_array((part, block.indices, block.indptr), block.shape) for part in parts
        ]
    else:
        marks = [block % 1 > 0, block > LOGS_BELOW]
    return np.column_stack([mark.sum(axis=1) for mark in marks])


def _beyond(extent: Extent, block: np.ndarray) -> np.ndarray:
    return np.linalg.norm(block - extent.centre, axis=1) > _FAR * (extent.radius or np.inf)


def _typically_beyond(ranges: FeatureRanges, present: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.median(ranges.gaps(block, present), axis=1) > max(1.0, 2 * ranges.limits[0]) + 0.5


def usual_samples(
    model: FittedChain, raw: Matrix, needed: Matrix, prepared: Matrix, n_samples: int
) -> Usual:
    """Learn, from some training samples, what single ones are like."""
    assert model._shift.profile is not None
    used = used_columns(model._steps, model.n_features)
    losses = missing_weights(raw.take(columns=used), model._shift.profile)
    return Usual(
        n_samples=n_samples,
        constant_share=float(_are_constant(needed).mean()),
        typical_loss=float(np.median(losses)),
        greatest_loss=float(losses.max()),
        reach=float(weighted_distances(model, prepared).max()),
    )
