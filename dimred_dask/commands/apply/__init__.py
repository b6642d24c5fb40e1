"""`dimred apply`: label and reduce new samples with a saved model."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.model_use import Application

COMMAND = Command(
    "apply",
    "label and reduce new samples with a saved model",
    Application,
    Deferred("apply.run", "run"),
    position=4,
    is_quick=True,
)
