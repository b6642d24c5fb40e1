"""The features behind single predictions: for `--explain`, and for the samples that were wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.common.scorecard import Scored
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.errors import InputError
from dimred_dask.model.coefficients import as_reported, not_linear, trained_classes
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.contributions import Contributions, training_centre
from dimred_dask.model.model import Model
from dimred_dask.report.digest import MOST_TABLE_ROWS
from dimred_dask.steps.samples import Samples

_REASONS = 3


def explanations(model: Model, cohort: Cohort, found: Any, count: int | None) -> pd.DataFrame:
    """Contributions to the formula's score; or with over two classes, to the predicted one's."""
    if count is None:
        return pd.DataFrame()
    contributions = (
        None if model._shift.profile is None else Contributions.of(model, training_centre(model))
    )
    if contributions is None:
        raise InputError(
            f"{not_linear(model)}, or is of an earlier release, so --explain has no contributions "
            "to show. Search again with --classifiers linear."
        )
    if cohort.groups is not None:
        raise InputError("--explain is for single samples. Give --score-by sample too.")
    to_scores = as_reported(model, np.eye(contributions.weights.shape[1])).T
    which = np.zeros(len(cohort.usable), dtype=int)
    if len(to_scores) > 1:
        which = pd.Index(trained_classes(model)).get_indexer(found.predictions.labels)
    names, sizes, _ = contributions.largest(cohort.unmixed, to_scores[which], count)
    columns = {}
    for place in range(names.shape[1]):
        columns[f"reason_{place + 1}"] = np.where(cohort.usable, names[:, place], "")
        columns[f"contribution_{place + 1}"] = np.where(cohort.usable, sizes[:, place], np.nan)
    return pd.DataFrame(columns)


def reasons_in_cohort(
    model: Model, data: Dataset, cohort: Cohort, scored: Scored, predicted: np.ndarray
) -> dict[str, str]:
    if model._shift.profile is None or cohort.groups is not None:
        return {}
    unmixed = replace(cohort.unmixed, target=scored.samples.target).take(scored.rows)
    return wrong_because(model, training_centre(model), unmixed, predicted, data, scored.rows)


def wrong_because(
    model: Model,
    centre: np.ndarray,
    unmixed: Samples,
    predicted: np.ndarray,
    data: Dataset,
    rows: np.ndarray,
) -> dict[str, str]:
    """By sample: what most favoured the wrong class. `rows` are those of `unmixed` in the data."""
    wrong = np.flatnonzero((predicted != unmixed.y) & (predicted >= 0))[:MOST_TABLE_ROWS]
    are_pictures = data.image_shape is not None or data.origin.network is not None
    contributions = None if are_pictures or not len(wrong) else Contributions.of(model, centre)
    if contributions is None:
        return {}
    each = np.eye(len(model.classes))
    mixes = each[predicted[wrong]] - each[unmixed.y[wrong]]
    found = contributions.largest(unmixed.take(wrong), mixes, _REASONS, signed=True)
    return {
        str(sample): ", ".join(
            f"{'high' if distance > 0 else 'low'} {name}"
            for name, size, distance in zip(*terms, strict=True)
            if size > 0
        )
        for sample, *terms in zip(sample_names(data, rows[wrong]), *found, strict=True)
    }
