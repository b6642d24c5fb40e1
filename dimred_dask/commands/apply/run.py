"""Label and reduce new samples with a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary, workspace
from dimred_dask.commands.evaluate.scorecard import scorecard, scored_samples, true_labels
from dimred_dask.data.assembly import holds_image_files
from dimred_dask.data.dataset import Dataset, require_unchanged, sample_names
from dimred_dask.data.missing import numeric_codes
from dimred_dask.data.output import check_output, write_predictions
from dimred_dask.data.store import open_for_job
from dimred_dask.errors import InputError
from dimred_dask.model.cohort import Cohort, Handling, prepare_cohort
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import Labelling, label_cohort
from dimred_dask.model.model import Model
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard, sound
from dimred_dask.settings.base import Application, ModelUse
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import used_columns
from dimred_dask.storage.paths import locate


@dataclass(frozen=True)
class Applied:
    out: str
    n_samples: int
    class_counts: dict[str, int]
    notes: list[str]
    scores: dict[str, Any] | None = None  # as in an evaluation's summary, if labels were named
    alarms: list[str] = field(default_factory=list)


def apply_model(settings: Application) -> Applied:
    """Stream the input through the model into the output file."""
    settings = settings.anchored()
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    model, out = load_model(settings.model, trust=settings.trust), locate(settings.out)
    notes: list[str] = []
    # Workers can see the place of the output, and perhaps no other.
    with Temporary(out.parent) as scratch, workspace(scratch):
        data, cohort = read_cohort(model, settings, scratch, notes)
        Z, labelling, scores, guard = cohort.reduced.matrix, None, None, Guard(settings.allow)
        if model._classifier or settings.reject or settings.prevalence:
            labelling = label_cohort(model, cohort, settings.reject, settings.prevalence)
            warn_user(notes, *labelling.notes)
        named = settings.labels is not None or settings.label_column is not None
        if labelling and named and (truth := true_labels(model, data, settings)) is not None:
            try:
                scored = scored_samples(model, data, cohort, truth, guard, notes)
                scores = scorecard(scored, cohort, labelling, "balanced_accuracy")
            except InputError as error:
                warn_user(notes, f"Nothing was scored. {error}")
        batches = _batches(model, data, Z, labelling)
        write_predictions(out, settings.data, batches, n_embedding_columns=Z.shape[1])
    alarms = [*cohort.alarms, *guard.alarms]
    sound(alarms)
    counts = labelling.counts() if labelling else {}
    return Applied(str(out), Z.shape[0], counts, notes, scores, alarms)


def read_cohort(
    model: Model,
    settings: ModelUse,
    scratch: UPath,
    notes: list[str],
    *,
    measures_shift: bool = False,
) -> tuple[Dataset, Cohort]:
    """Read the new samples, and take them through the model's steps."""
    if model.image_shape and not settings.image_shape and holds_image_files(settings.data):
        settings = settings.model_copy(update={"image_shape": "{}x{}".format(*model.image_shape)})
    # The model itself sees to the codes that are numbers.
    words = [code for code in model._missing_values if not numeric_codes([code])]
    settings = settings.model_copy(update={"missing_values": [*settings.missing_values, *words]})
    data = open_for_job(
        settings.data,
        scratch / "data",
        settings,
        known_features=model.feature_names,
        known_roles=model._roles,
        known_network=model._network,
    )
    handling = Handling(settings.rescale, settings.missing, settings.allow, measures_shift)
    cohort = prepare_cohort(model, data, settings.data, handling)
    warn_user(notes, *data.notes, *cohort.notes)
    return data, cohort


def _batches(
    model: Model, data: Dataset, Z: Matrix, labelling: Labelling | None
) -> Iterator[pd.DataFrame]:
    names = _output_names(model, Z.shape[1])
    for start, block in Z.row_blocks():
        rows = np.arange(start, start + len(block))
        columns = {"sample": sample_names(data, rows)} | (
            labelling.columns(rows) if labelling else {}
        )
        free = [f"feature_{name}" if name in columns else name for name in names]
        yield pd.concat([pd.DataFrame(columns), pd.DataFrame(block, columns=free)], axis=1)
    require_unchanged(data)


def _output_names(model: Model, width: int) -> list[str]:
    steps = [step for step in model._steps if not isinstance(step, WithCovariates)]
    added = [n for s in model._steps if isinstance(s, WithCovariates) for n in s.output_names]
    if any(step.mixes for step in steps):
        return [f"component_{number + 1}" for number in range(width - len(added))] + added
    kept, names = used_columns(steps, model.n_features)[: width - len(added)], model.feature_names
    return [f"feature_{i}" if names is None else names[i] for i in kept] + added
