"""`dimred compare`: methods by data set from several runs, with ranks and tests."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.lookups import Comparison

COMMAND = Command(
    "compare",
    "table several runs: methods by data set, with tests",
    Comparison,
    Deferred("compare.run", "run"),
    position=7,
    kind="comparison",
    is_job=False,
    redraw=Deferred("compare.result", "ComparisonResult.redraw"),
)
