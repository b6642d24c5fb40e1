"""Label and reduce new samples with a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary, workspace
from dimred_dask.data.assembly import holds_image_files
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.output import check_output, write_predictions
from dimred_dask.data.store import stage
from dimred_dask.jobs.settings import Application
from dimred_dask.model.files import load_model
from dimred_dask.model.model import Extent, Model, aligned, classified, reduced
from dimred_dask.progress import warn_user
from dimred_dask.steps.features import output_columns
from dimred_dask.steps.protocol import Predictions
from dimred_dask.storage.paths import locate

_FAR = 2  # times the distance from the centre to the farthest training sample


@dataclass(frozen=True)
class Applied:
    out: str
    n_samples: int
    class_counts: dict[str, int]
    notes: list[str]


def apply_model(settings: Application) -> Applied:
    """Stream the input through the model into the output file."""
    settings = settings.anchored()
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    model, out = load_model(settings.model, trust=settings.trust), locate(settings.out)
    if model.image_shape and not settings.image_shape and holds_image_files(settings.data):
        settings = settings.model_copy(update={"image_shape": "{}x{}".format(*model.image_shape)})
    # Workers can see the place of the output, and perhaps no other.
    with Temporary(out.parent) as scratch, workspace(scratch):
        data = stage(settings.data, scratch / "data", settings, known_features=model.feature_names)
        rows, remarks = aligned(model, data, settings.data)
        rows = reduced(model, rows)
        Z = rows.matrix
        predictions = None if model._classifier is None else classified(model, rows)
        n_far = Z.reduce_rows(partial(_count_far, model._extent))
        batches = _batches(model, data, Z, predictions)
        write_predictions(out, settings.data, batches, n_embedding_columns=Z.shape[1])
    notes: list[str] = []
    warn_user(notes, *data.notes, *remarks)
    if n_far:
        warn_user(
            notes,
            f"{n_far:,} of {Z.shape[0]:,} samples lie far outside the training range, so their "
            "results mean little. Check that they have the same scale, such as log values.",
        )
    counts = [] if predictions is None else np.bincount(predictions.labels).tolist()
    by_class = {name: count for name, count in zip(model.classes, counts, strict=False) if count}
    return Applied(str(out), Z.shape[0], by_class, notes)


def _count_far(extent: Extent, block: np.ndarray) -> int:
    distances = np.linalg.norm(block - extent.centre, axis=1)
    return int(np.count_nonzero(distances > _FAR * extent.radius))


def _batches(
    model: Model, data: Dataset, Z: Matrix, predictions: Predictions | None
) -> Iterator[pd.DataFrame]:
    classes, names = np.array(model.classes, dtype=object), _output_names(model, Z.shape[1])
    for start, block in Z.row_blocks():
        rows = np.arange(start, start + len(block))
        columns = {"sample": sample_names(data, rows)}
        if predictions is not None:
            codes, probabilities = predictions.labels, predictions.probabilities
            columns["predicted"] = classes[codes[rows]]
            if probabilities is not None:
                columns |= {
                    f"probability_{c}": p
                    for c, p in zip(classes, probabilities[rows].T, strict=True)
                }
        free = [f"feature_{name}" if name in columns else name for name in names]
        yield pd.concat([pd.DataFrame(columns), pd.DataFrame(block, columns=free)], axis=1)


def _output_names(model: Model, width: int) -> list[str]:
    if (kept := output_columns(model._steps, model.n_features)) is None:
        return [f"component_{number}" for number in range(1, width + 1)]
    return [f"feature_{i}" if model.feature_names is None else model.feature_names[i] for i in kept]
