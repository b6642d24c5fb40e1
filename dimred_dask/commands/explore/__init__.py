"""`dimred explore`: clusters, and the methods that need no labels."""

from dimred_dask.commands.base import Command, Deferred, DeferredFits
from dimred_dask.settings.exploration import Exploration

COMMAND = Command(
    "explore",
    "without labels: find clusters, and compare selectors",
    Exploration,
    DeferredFits("explore.run", "run"),
    position=2,
    kind="exploration",
    forecast=Deferred("explore.run", "forecast"),
    redraw=Deferred("explore.result", "ExplorationResult.redraw"),
)
