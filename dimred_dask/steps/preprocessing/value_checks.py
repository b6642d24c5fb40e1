"""What a data set's values must be like for its preprocessing steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.missing import require_no_codes
from dimred_dask.data.survey import Survey, place_of_bad_value, survey
from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.settings.reading import NONE
from dimred_dask.steps.preprocessing.automatic import MANY_FEATURES
from dimred_dask.steps.preprocessing.scopes import steps_on
from dimred_dask.steps.preprocessing.thinning import THIN
from dimred_dask.steps.preprocessing.transforms import LOGS
from dimred_dask.steps.samples import Samples

_COUNTS_ABOVE = 255  # Larger whole numbers, in many features, are most likely read counts.
LOGS_BELOW = 25  # log2 of 30 million reads
_JUDGED_ROWS = 20
_JUDGED_VALUES = 2**21
_LARGEST = 1e100  # sums of squares stay finite


def surveyed(samples: Samples, data: Dataset, name: str) -> tuple[Samples, Survey]:
    """Refuse values that no step could use, and give the samples their fingerprint."""
    values = survey(samples.matrix)
    require_usable(values, samples.matrix, data, ["impute"], name)
    require_no_hidden_gaps(samples.matrix, data, name)
    return replace(samples, fingerprint=values.fingerprint, edition=data.origin.edition), values


def require_no_hidden_gaps(matrix: Matrix, data: Dataset, name: str) -> None:
    """Ask about any code such as -999 among some evenly spaced samples."""
    if NONE in data.origin.missing_values or data.image_shape is not None:
        return
    count = max(_JUDGED_ROWS, _JUDGED_VALUES // matrix.shape[1])
    require_no_codes(matrix.take(evenly_spaced(np.arange(matrix.shape[0]), count)).collect(), name)


def require_usable(
    values: Survey, matrix: Matrix, data: Dataset, steps: Sequence[str], name: str
) -> None:
    """Refuse values that these preprocessing steps cannot turn into finite numbers."""
    steps = steps_on("", steps)
    imputed = [step for step in steps if step not in ("log1p", "asinh")][:1] == ["impute"]
    if np.isinf([values.low, values.high]).any() and values.low <= values.high:
        place = place_of_bad_value(matrix, data, allow_missing=True)
        raise InputError(f"{name} holds an infinite value {place}. Correct it, or leave it empty.")
    if values.n_missing and not imputed:
        fix = ",".join(["impute", *(step for step in steps if step != "impute")])
        raise InputError(
            f"{name} has {values.n_missing:,} missing value(s), the first "
            f"{place_of_bad_value(matrix, data, allow_missing=False)}. Fill them in, or train with "
            f"--preprocess {fix}, or auto."
        )
    if max(-values.low, values.high) > _LARGEST:
        raise InputError(f"{name} holds values beyond {_LARGEST:g} in size. Rescale them.")
    for step in steps:
        if step.startswith((*LOGS, THIN)) and values.low < 0:
            raise InputError(
                f"{step} is for counts and intensities, but {name} holds negative values, down to "
                f"{values.low:g}. If it is on a log scale already, leave {step} out."
            )


def logged_value_notes(values: Survey, n_features: int, steps: Sequence[str]) -> list[str]:
    """Warn where a step that is meant for counts gets what look like logs."""
    for_counts = ["log_cpm", "drop_rare"]
    # A narrow table may hold small amounts, of which a log is sensible.
    if n_features >= MANY_FEATURES:
        for_counts.append("log1p")
    step = next((step for step in steps if step in for_counts), None)
    if step is None or values.whole_numbers or not 1 < values.high < LOGS_BELOW:
        return []
    return [
        f"The values look like log values (fractions up to {values.high:.1f}), but {step} is for "
        "counts, so the results may mean little. Give the counts, or train without that step."
    ]


def scale_notes(values: Survey, data: Dataset, steps: Sequence[str]) -> list[str]:
    """Warn of logs that will be logged again, and of counts that will not be logged."""
    if data.origin.assays:
        return []
    if notes := logged_value_notes(values, data.X.shape[1], steps):
        return notes
    counts = values.whole_numbers and values.low >= 0 and data.X.shape[1] >= MANY_FEATURES
    large = values.high > _COUNTS_ABOVE or data.origin.format in (
        "10x MatrixMarket",
        "10x HDF5",
        "AnnData",
    )
    if (
        not (counts and large)
        or data.image_shape
        or any(step in (*LOGS, "asinh") for step in steps)
    ):
        return []
    return [
        f"The values look like raw counts (whole numbers up to {values.high:,.0f}), and no log "
        "step is set. Consider --preprocess auto."
    ]
