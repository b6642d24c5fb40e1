"""`--preprocess auto`: which steps a data set's values call for. Labels play no part."""

from dataclasses import dataclass, field

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.survey import Survey
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.steps.preprocessing.pictures import FOR_PICTURES
from dimred_dask.steps.preprocessing.scopes import BALANCE, scoped
from dimred_dask.steps.preprocessing.thinning import THIN, Thin
from dimred_dask.steps.samples import Samples

AUTO = "auto"
LEAST_READS = 15  # of a gene over all training samples, as in edgeR's filterByExpr
COUNTS = "read counts"
INTENSITIES = "raw intensities"

# Columns of a narrower table have units of their own, and their pooled values mean nothing.
MANY_FEATURES = 100
_SAMPLED_VALUES = 2**20
_SAMPLED_ROWS = 20
_MOST_TYPICAL_READS = 10**5  # Larger whole numbers are a spectrometer's.
_AT_A_BOUND = 0.02  # of the values; only a scanner's floor or ceiling gathers so many
_WHOLE_ESTIMATES = 0.25  # Genes whose reads all map to them alone get whole estimated counts.


@dataclass(frozen=True)
class Reading:
    """The steps that `auto` stands for, and why."""

    steps: list[str]
    kind: str = ""  # COUNTS or INTENSITIES, if the values are either
    n_features: int | None = None  # that grids may count on, if some will be dropped
    missing_share: float = 0.0
    shares_a_unit: bool = True  # whether the features' variances can be compared
    parts: dict[str, "Reading"] = field(default_factory=dict)  # of each of several matrices

    @property
    def notes(self) -> list[str]:
        notes = [f"{name}: {note}" for name, part in self.parts.items() for note in part.notes]
        if self.kind:
            notes.append(
                f"The values look like {self.kind}, so they are prepared by "
                f"{', '.join(self.steps)}. --preprocess overrides that."
            )
        if self.missing_share:
            notes.append(
                f"{100 * self.missing_share:.3g}% of the values are missing. Each is imputed by "
                "its feature's mean in the training samples, inside each fold."
            )
        return notes


def reading_of(
    samples: Samples, rows: np.ndarray, data: Dataset, values: Survey, depth: int | None = None
) -> Reading:
    """Judge by some of `rows`, evenly spaced. Given a `depth`, counts are thinned to it."""
    matrix = samples.matrix
    missing_share = values.n_missing / (matrix.shape[0] * matrix.shape[1])
    impute = ["impute"] if values.n_missing else []
    if data.image_shape is not None:
        return Reading([*impute, "unit_rows"], missing_share=missing_share)
    kind = ""
    if data.origin.holds_counts and values.low >= 0:
        kind = COUNTS
    elif matrix.shape[1] >= MANY_FEATURES:
        kind = kind_of(sampled_values(matrix, rows))
    if kind == COUNTS and values.low >= 0:
        thin = [] if depth is None else [f"{THIN}:{depth}"]
        steps = [*impute, *thin, "drop_rare", "log_cpm", "standardize"]
        return Reading(steps, COUNTS, _n_surely_kept(samples.take(rows), depth), missing_share)
    if kind:  # The mean of raw intensities would be that of the few largest.
        return Reading(["asinh", *impute, "standardize"], INTENSITIES, None, missing_share)
    is_wide = matrix.shape[1] >= MANY_FEATURES
    return Reading([*impute, "standardize"], missing_share=missing_share, shares_a_unit=is_wide)


def joined_reading(parts: dict[str, Reading]) -> Reading:
    """Each matrix gets its own steps. Then a sample that lacks one gets that one's mean."""
    steps = []
    for name, part in parts.items():
        assay_steps = [step for step in part.steps if step not in ("impute", "standardize")]
        if assay_steps[:1] not in ([], ["asinh"]):  # These need every value, in later samples too.
            assay_steps.insert(0, "impute")
        steps += [scoped(step, name) for step in assay_steps]
    n_features = sum(part.n_features or 0 for part in parts.values())
    steps += ["impute", "standardize", BALANCE]
    return Reading(steps, n_features=n_features, shares_a_unit=False, parts=parts)


def kind_of(values: np.ndarray) -> str:
    """COUNTS, INTENSITIES, or "" for any other values, such as logs."""
    positive = values[values > 0]
    if not len(positive):
        return ""
    is_whole = np.array_equal(values, np.round(values))
    if not _long_tailed(values):
        # Shallow cells have too few reads for a tail. Genotypes end at 2.
        is_sparse = values.min() == 0 and len(positive) < len(values) / 2
        falls_away = np.mean(positive == 1) > 0.3 and positive.max() > 5
        return COUNTS if is_whole and is_sparse and falls_away else ""
    if values.min() < 0 or np.median(positive) > _MOST_TYPICAL_READS:
        return INTENSITIES
    if is_whole:
        at_the_floor = values.min() > 1 and np.mean(values == values.min()) > _AT_A_BOUND
        at_the_ceiling = np.mean(values == values.max()) > _AT_A_BOUND
        return INTENSITIES if at_the_floor or at_the_ceiling else COUNTS
    small = positive[positive < 1000]  # Larger ones may have been rounded.
    if values.min() == 0 and len(small) and np.mean(small % 1 == 0) > _WHOLE_ESTIMATES:
        return COUNTS
    return INTENSITIES


def _n_surely_kept(train: Samples, depth: int | None) -> int:
    """A fold keeps at least the genes that the whole has far more reads of than it needs."""
    counts = train.matrix.then(GAPS_AS_ZERO)
    if depth is not None:
        counts = Thin(depth).apply(train.with_matrix(counts))
    reads = train.shape[0] * column_moments(counts).mean
    return max(1, int(np.count_nonzero(reads > 4 * LEAST_READS - 1e-6)))


def sampled_values(matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """The finite values of a few of these rows, from the first to the last."""
    count = max(_SAMPLED_ROWS, _SAMPLED_VALUES // matrix.shape[1])
    values = matrix.take(evenly_spaced(rows, count)).collect()
    return values[np.isfinite(values)]


def is_automatic(steps: list[str] | None) -> bool:
    return steps is None or AUTO in steps


def expanded(steps: list[str] | None, reading: Reading) -> list[str]:
    """Spell out any `auto`, for which None stands too."""
    if steps is None:
        return reading.steps
    if AUTO not in steps:
        return steps
    at = steps.index(AUTO)
    first = [step for step in steps[:at] if step not in FOR_PICTURES]
    later = [step for step in steps[at + 1 :] if step not in FOR_PICTURES]
    automatic = [step for step in reading.steps if step not in first]
    for_pictures = [step for step in steps if step in FOR_PICTURES]
    return with_picture_steps(followed_by([*first, *automatic], later), for_pictures)


def with_picture_steps(steps: list[str], for_pictures: list[str]) -> list[str]:
    """They come as soon as every pixel has a value."""
    at = 1 if steps[:1] == ["impute"] else 0
    return [*steps[:at], *for_pictures, *steps[at:]]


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
