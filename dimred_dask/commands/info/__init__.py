"""`dimred info`: what is read from an input, and how."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.lookups import Description

COMMAND = Command(
    "info",
    "show what is read from an input, and how",
    Description,
    Deferred("info.run", "run"),
    position=9,
    is_job=False,
)
