"""Label and reduce new samples with a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary, workspace
from dimred_dask.data.assembly import holds_image_files
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.output import check_output, write_predictions
from dimred_dask.data.store import open_for_job
from dimred_dask.errors import InputError
from dimred_dask.jobs.scorecard import scorecard, true_labels
from dimred_dask.jobs.settings import Application, ModelUse
from dimred_dask.model.cohort import Cohort, Handling, prepare_cohort
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import Labelling, label_cohort
from dimred_dask.model.model import Extent, Model
from dimred_dask.progress import warn_user
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.features import used_columns
from dimred_dask.storage.paths import locate

_FAR = 2  # times the distance from the centre to the farthest training sample


@dataclass(frozen=True)
class Applied:
    out: str
    n_samples: int
    class_counts: dict[str, int]
    notes: list[str]
    scores: dict[str, Any] | None = None  # as in an evaluation's summary, if labels were named


def apply_model(settings: Application) -> Applied:
    """Stream the input through the model into the output file."""
    settings = settings.anchored()
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    model, out = load_model(settings.model, trust=settings.trust), locate(settings.out)
    notes: list[str] = []
    # Workers can see the place of the output, and perhaps no other.
    with Temporary(out.parent) as scratch, workspace(scratch):
        data, cohort = read_cohort(model, settings, scratch, notes)
        Z, labelling, scores = cohort.reduced.matrix, None, None
        if model._classifier or settings.reject:
            labelling = label_cohort(model, cohort.unmixed, cohort.reduced, settings.reject)
        named = settings.labels is not None or settings.label_column is not None
        if labelling and named and (truth := true_labels(model, data, settings)) is not None:
            try:
                scores = scorecard(
                    model, data, cohort, labelling, truth, "balanced_accuracy", notes
                )
            except InputError as error:
                warn_user(notes, f"Nothing was scored. {error}")
        batches = _batches(model, data, Z, labelling)
        write_predictions(out, settings.data, batches, n_embedding_columns=Z.shape[1])
    return Applied(str(out), Z.shape[0], labelling.counts() if labelling else {}, notes, scores)


def read_cohort(
    model: Model, settings: ModelUse, scratch: UPath, notes: list[str]
) -> tuple[Dataset, Cohort]:
    """Read the new samples, and take them through the model's steps."""
    if model.image_shape and not settings.image_shape and holds_image_files(settings.data):
        settings = settings.model_copy(update={"image_shape": "{}x{}".format(*model.image_shape)})
    data = open_for_job(
        settings.data,
        scratch / "data",
        settings,
        known_features=model.feature_names,
        known_roles=model._roles,
        known_network=model._network,
    )
    handling = Handling(settings.rescale, settings.missing, settings.reject)
    cohort = prepare_cohort(model, data, settings.data, handling)
    warn_user(notes, *data.notes, *cohort.notes)
    if n_far := cohort.reduced.matrix.reduce_rows(partial(_count_far, model._extent)):
        warn_user(
            notes,
            f"{n_far:,} of {data.X.shape[0]:,} samples lie far outside the training range, so "
            "their results mean little. Check that they have the same scale, such as log values.",
        )
    return data, cohort


def _count_far(extent: Extent, block: np.ndarray) -> int:
    distances = np.linalg.norm(block - extent.centre, axis=1)
    return int(np.count_nonzero(distances > _FAR * extent.radius))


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


def _output_names(model: Model, width: int) -> list[str]:
    steps = [step for step in model._steps if not isinstance(step, WithCovariates)]
    added = [n for s in model._steps if isinstance(s, WithCovariates) for n in s.output_names]
    if any(step.mixes for step in steps):
        return [f"component_{number + 1}" for number in range(width - len(added))] + added
    kept, names = used_columns(steps, model.n_features)[: width - len(added)], model.feature_names
    return [f"feature_{i}" if names is None else names[i] for i in kept] + added
