"""`apply --gallery`: read the enrolled samples, and name new ones after them."""

from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.commands.common.new_samples import read_cohort
from dimred_dask.commands.common.scorecard import true_labels
from dimred_dask.data.assembly import holds_image_files
from dimred_dask.data.dataset import require_unchanged, sample_names
from dimred_dask.data.memory import Given
from dimred_dask.errors import InputError
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.model import Model
from dimred_dask.model.recognition import Recognition, recognised
from dimred_dask.settings.model_use import Application


def named_after_gallery(
    model: Model, cohort: Cohort, settings: Application, scratch: UPath, notes: list[str]
) -> tuple[Recognition, list[str]]:
    """With the alarms about the gallery. It is read as the data is, but has its own labels."""
    path = str(settings.gallery)
    given = Given(path)
    gallery_settings = settings.model_copy(
        update={"data": path, "labels": None, "where": [], "classes": []}
    )
    data, gallery = read_cohort(model, given, gallery_settings, scratch / "gallery", notes)
    names = sample_names(data, np.arange(data.X.shape[0]))
    labels = true_labels(model, data, gallery_settings, given) if model.classes else data.labels
    if labels is None and holds_image_files(path):
        labels = np.array([PurePosixPath(name).stem for name in names], dtype=object)
    if labels is None:
        raise InputError(
            f"The gallery {path} has no labels. Give it a column named as in training, or put "
            "each person's pictures in a subfolder."
        )
    enrolled = pd.Series(labels, names, dtype=object)
    recognition = recognised(model, cohort, gallery, enrolled, settings.threshold)
    require_unchanged(data)
    return recognition, [
        alarm.replace("Warning:", "Warning: in the gallery,") for alarm in gallery.alarms
    ]
