"""The validated settings of a replication."""

from typing import Annotated, Literal

from pydantic import Field

from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag, OutFolder, Word


class Replication(Settings):
    """Run one paper's experiments."""

    paper: Annotated[
        Literal["rssdaie", "dagda", "sflfda", "ispca", "lowrank"], Word, Flag(positional=True)
    ] = Field(description="The method whose paper is replicated.")
    data_dir: OutFolder = Field(description="The folder of data files. A missing one is skipped.")
    out: OutFolder = Field(description="The folder for the report and the tables.")
    full: bool = Field(default=False, description="Run the whole grids, which can take days.")

    def _inputs(self) -> list[str]:
        return [self.data_dir]

    @property
    def data(self) -> str:
        """The input, by the name that every job's settings give it."""
        return self.data_dir
