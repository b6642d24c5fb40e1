"""Give samples the batches and covariates that a job names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dimred_dask.commands.common.outcome import training_target
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.missing import require_no_codes
from dimred_dask.errors import InputError
from dimred_dask.settings.job import Job
from dimred_dask.settings.outcome import EVENT
from dimred_dask.settings.reading import COVARIATE, NONE
from dimred_dask.settings.study import Training
from dimred_dask.steps.covariates import checked_covariate
from dimred_dask.steps.preprocessing.batches import CORRECT_BATCHES
from dimred_dask.steps.preprocessing.pictures import FOR_PICTURES, pixel_grid_for
from dimred_dask.steps.samples import Samples


def named_columns(data: Dataset, settings: Job) -> dict[str, str]:
    """By role, the file's own spelling of the columns that a model will look for in new data."""
    roles = data.origin.roles
    return {
        r: roles[r]
        for r in ("label", EVENT, *settings._other_roles())
        if r in roles and r != "test"
    }


def covariate_names(data: Dataset, settings: Job) -> list[str]:
    return [n for role, n in named_columns(data, settings).items() if role.startswith(COVARIATE)]


def samples_of(data: Dataset, settings: Job) -> Samples:
    samples = Samples.of(
        data, training_target(data, settings) if isinstance(settings, Training) else None
    )
    names = named_columns(data, settings)
    columns = dict(samples.columns)
    if "batch" in names:
        columns["batch"] = data.columns[names["batch"]]
    for number, name in enumerate(covariate_names(data, settings)):
        if name in (names.get("label"), names.get(EVENT)):
            raise InputError(f"The covariate {name!r} is the label. Leave it out of --covariates.")
        values = checked_covariate(name, data.columns[name])
        if values.dtype != object and NONE not in data.origin.missing_values:
            require_no_codes(values[:, None], f"The covariate {name!r}")
        columns[f"{COVARIATE}{number}"] = values
    return replace(samples, columns=columns)


def require_known_inputs(samples: Samples, steps: list[str]) -> None:
    """Refuse to correct batches that nobody named, or to treat as pictures what are none."""
    for step in (step for step in steps if step in FOR_PICTURES):
        pixel_grid_for(samples, step)
    if CORRECT_BATCHES in steps and "batch" not in samples.columns:
        raise InputError(f"{CORRECT_BATCHES} needs to know the batches. Give --batch-column.")


def batch_notes(samples: Samples, steps: list[str]) -> list[str]:
    """Say where correction will erase the classes, and so lower the score."""
    if CORRECT_BATCHES not in steps or not samples.has_classes or len(samples.classes.names) < 2:
        return []
    known = samples.target.known
    classes = pd.Series(samples.y[known]).groupby(samples.columns["batch"][known]).nunique()
    if not (n_pure := np.count_nonzero(classes == 1)):
        return []
    return [
        f"{n_pure:,} of {len(classes):,} batches hold one class. Correction cannot tell such a "
        "batch's effect from its class's, and removes both."
    ]
