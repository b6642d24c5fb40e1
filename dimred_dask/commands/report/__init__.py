"""`dimred report`: draw a folder's report again."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.lookups import Redrawing

COMMAND = Command(
    "report",
    "draw a report again, also that of a stopped run",
    Redrawing,
    Deferred("report.run", "run"),
    position=6,
    is_job=False,
)
