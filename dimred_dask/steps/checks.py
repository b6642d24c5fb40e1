"""What a data set's values must be like for its preprocessing steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.survey import Survey, place_of_bad_value, survey
from dimred_dask.errors import InputError
from dimred_dask.steps.preprocessing import LOGS
from dimred_dask.steps.samples import Samples

# Whole numbers beyond a byte's range, in this many features, are most likely read counts.
_COUNTS_ABOVE, _COUNTS_FEATURES = 255, 100
_LARGEST = 1e100  # sums of squares stay finite


def surveyed(
    samples: Samples, data: Dataset, chains: Sequence[Sequence[str]], name: str
) -> tuple[Samples, Survey]:
    """Check every value for each chain of steps, and give the samples their fingerprint."""
    values = survey(samples.matrix)
    for steps in dict.fromkeys(map(tuple, chains)):
        require_usable(values, samples.matrix, data, steps, name)
    return replace(samples, fingerprint=values.fingerprint), values


def require_usable(
    values: Survey, matrix: Matrix, data: Dataset, steps: Sequence[str], name: str
) -> None:
    """Refuse values that these preprocessing steps cannot turn into finite numbers."""
    imputed = [step for step in steps if step not in ("log1p", "asinh")][:1] == ["impute"]
    if np.isinf([values.low, values.high]).any() and values.low <= values.high:
        place = place_of_bad_value(matrix, data, allow_missing=True)
        raise InputError(f"{name} holds an infinite value {place}. Correct it, or leave it empty.")
    if values.n_missing and not imputed:
        fix = ",".join(["impute", *(step for step in steps if step != "impute")])
        raise InputError(
            f"{name} has {values.n_missing:,} missing value(s), the first "
            f"{place_of_bad_value(matrix, data, allow_missing=False)}. Fill them in, or train with "
            f"--preprocess {fix}."
        )
    if max(-values.low, values.high) > _LARGEST:
        raise InputError(f"{name} holds values beyond {_LARGEST:g} in size. Rescale them.")
    for step in steps:
        if step in LOGS and values.low < 0:
            raise InputError(
                f"{step} is for counts and intensities, but {name} holds negative values, down to "
                f"{values.low:g}. If it is on a log scale already, leave {step} out."
            )


def raw_count_notes(values: Survey, data: Dataset, steps: Sequence[str]) -> list[str]:
    counts = values.whole_numbers and values.low >= 0 and data.X.shape[1] >= _COUNTS_FEATURES
    large = values.high > _COUNTS_ABOVE or data.origin.format in ("10x_mtx", "h5ad")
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
