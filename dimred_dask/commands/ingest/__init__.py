"""`dimred ingest`: convert an input to a dataset store."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.job import Ingestion

COMMAND = Command(
    "ingest",
    "convert an input to a Zarr dataset store",
    Ingestion,
    Deferred("ingest.run", "run"),
    position=8,
    kind="dataset",
)
