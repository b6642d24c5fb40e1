"""`dimred fit`: one method with one setting, on all samples."""

from dimred_dask.commands.base import Command, Deferred, DeferredFits
from dimred_dask.settings.study import Fitting

COMMAND = Command(
    "fit",
    "fit one method on all samples, and save the model",
    Fitting,
    DeferredFits("fit.run", "run"),
    position=3,
    kind="model",
    forecast=Deferred("fit.run", "forecast"),
)
