"""Read new samples for a saved model."""

from upath import UPath

from dimred_dask.data.assembly import holds_image_files
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.memory import Given, is_path
from dimred_dask.data.missing import numeric_codes
from dimred_dask.data.store import open_for_job
from dimred_dask.model.chain import known_input
from dimred_dask.model.cohort import Cohort, Handling, prepare_cohort
from dimred_dask.model.model import Model
from dimred_dask.progress import warn_user
from dimred_dask.settings.model_use import ModelUse


def read_cohort(
    model: Model,
    given: Given,
    settings: ModelUse,
    scratch: UPath,
    notes: list[str],
    *,
    measures_shift: bool = False,
) -> tuple[Dataset, Cohort]:
    """Read the new samples, and take them through the model's steps."""
    needs_shape = model.image_shape and not settings.image_shape and is_path(given.data)
    if needs_shape and holds_image_files(str(given.data)):
        settings = settings.model_copy(
            update={"image_shape": "x".join(map(str, model.image_shape or ()))}
        )
    # The model itself sees to the codes that are numbers.
    words = [code for code in model._missing_values if not numeric_codes([code])]
    settings = settings.model_copy(update={"missing_values": [*settings.missing_values, *words]})
    data = open_for_job(given, scratch / "data", settings, known_input(model))
    handling = Handling(
        settings.rescale, settings.missing, settings.allow, measures_shift, settings.score_by
    )
    cohort = prepare_cohort(model, data, given.name, handling)
    warn_user(notes, *data.notes, *cohort.notes)
    return data, cohort
