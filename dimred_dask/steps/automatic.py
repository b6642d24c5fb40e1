"""`--preprocess auto`: which steps a data set's values call for. Labels play no part."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced

AUTO = "auto"
LEAST_READS = 15  # of a gene over all training samples, as in edgeR's filterByExpr

# Columns of a narrower table have units of their own, and their pooled values mean nothing.
MANY_FEATURES = 100
_SAMPLED_VALUES, _SAMPLED_ROWS = 2**20, 20
_SINGLE_READS = 0.03  # of the positive values, which are exactly 1 in read counts


@dataclass(frozen=True)
class Reading:
    """The steps that `auto` stands for, and why, if that is worth a note."""

    steps: list[str]
    reason: str = ""
    n_features: int | None = None  # that grids may count on, if some will be dropped

    @property
    def notes(self) -> list[str]:
        done = f"so they are prepared by {', '.join(self.steps)}. --preprocess overrides that."
        return [f"The values look like {self.reason}, {done}"] if self.reason else []


def plain_steps(images: bool) -> list[str]:
    return ["unit_rows"] if images else ["standardize"]


def reading_of(matrix: Matrix, rows: np.ndarray, *, images: bool) -> Reading:
    """Judge by some of `rows`, evenly spaced."""
    plain = Reading(plain_steps(images))
    if images or matrix.shape[1] < MANY_FEATURES:
        return plain
    values = sampled_values(matrix, rows)
    if not _long_tailed(values):
        return plain
    whole = values.min() == 0 and np.array_equal(values, np.round(values))
    if whole and np.mean(values[values > 0] == 1) > _SINGLE_READS:
        # A fold keeps at least the genes that the whole has far more reads of than it needs.
        reads = len(rows) * column_moments(matrix.take(rows).then(GAPS_AS_ZERO)).mean
        sure = max(1, int(np.count_nonzero(reads > 4 * LEAST_READS - 1e-6)))
        return Reading(["drop_rare", "log_cpm", "standardize"], "read counts", sure)
    return Reading(["asinh", "standardize"], "raw intensities")


def sampled_values(matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """The finite values of a few of these rows, from the first to the last."""
    count = max(_SAMPLED_ROWS, _SAMPLED_VALUES // matrix.shape[1])
    values = matrix.take(evenly_spaced(rows, count)).collect()
    return values[np.isfinite(values)]


def expanded(steps: list[str], reading: Reading) -> list[str]:
    """Spell out any `auto`."""
    if AUTO not in steps:
        return steps
    at = steps.index(AUTO)
    return followed_by([*steps[:at], *reading.steps], steps[at + 1 :])


def followed_by(steps: list[str], later: list[str]) -> list[str]:
    """Add steps at the end; but those that need the variances come before they are equal."""
    early = [step for step in later if step.startswith(("top_variance", "correct_batches"))]
    at = steps.index("standardize") if "standardize" in steps else len(steps)
    return [*steps[:at], *early, *steps[at:], *(step for step in later if step not in early)]


def _long_tailed(values: np.ndarray) -> bool:
    """Whether the values stretch far upward, as neither logs nor pixels do."""
    positive = values[values > 0]
    if not len(positive) or values.max() == 255:
        return False
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    skewed = high - middle >= 5 * (middle - low) and (low >= 0 or high > 100)
    typical, large = np.quantile(positive, [0.5, 0.99])
    return bool(skewed and large > 4 * typical)
