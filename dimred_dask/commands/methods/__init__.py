"""`dimred methods`: list the methods and classifiers."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.lookups import MethodNames

COMMAND = Command(
    "methods",
    "list the methods with their parameters and grids",
    MethodNames,
    Deferred("methods.run", "run"),
    position=10,
    is_job=False,
)
