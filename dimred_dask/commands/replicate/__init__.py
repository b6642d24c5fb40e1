"""`dimred replicate`: the five papers' experiments, on the search engine."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.replication import Replication

COMMAND = Command(
    "replicate",
    "run a paper's experiments; write a report and tables",
    Replication,
    Deferred("replicate.run", "run"),
    position=11,
    kind="replication",
    redraw=Deferred("replicate.result", "ReplicationResult.redraw"),
)
