"""The settings of the commands that only look, and so need no cluster."""

from typing import Annotated

from pydantic import Field

from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag, OutFolder, PathText, Word
from dimred_dask.settings.job import Job


class Description(Job):
    """Show what is read from an input, and how."""

    as_json: Annotated[bool, Flag(name="json")] = Field(default=False, description="Print JSON.")


class MethodNames(Settings):
    """List the methods."""

    names: Annotated[list[str], Flag("NAME", positional=True)] = Field(
        default=[], description="Show just these."
    )


class Redrawing(Settings):
    """Draw a report again."""

    run: Annotated[PathText, Flag(positional=True)] = Field(
        description="A folder that holds a report."
    )


class Comparison(Settings):
    """Table several runs."""

    runs: Annotated[list[PathText], Flag("RUN", positional=True)] = Field(
        min_length=1, description="Folders that search wrote."
    )
    out: OutFolder = Field(description="The folder for the tables.")
    against: Annotated[str | None, Word, Flag("METHOD")] = Field(
        default=None, description="Test each other method against this one, and no other pair."
    )
