"""`dimred export`: a linear model as a workbook, as R or as plain Python."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.model_use import Export

COMMAND = Command(
    "export",
    "write a model as a workbook, as R or as plain Python",
    Export,
    Deferred("export.run", "run"),
    position=5,
    is_job=False,
)
