"""`dimred search`: which method and settings work best, and how sure is that?"""

from dimred_dask.commands.base import Command, Deferred, DeferredFits
from dimred_dask.settings.study import Study

COMMAND = Command(
    "search",
    "compare methods by nested cross-validation; write a report and a model",
    Study,
    DeferredFits("search.run", "run"),
    position=1,
    kind="run",
    forecast=Deferred("search.forecast", "run"),
    redraw=Deferred("search.result", "SearchResult.redraw"),
)
