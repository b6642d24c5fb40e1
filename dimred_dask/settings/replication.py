"""The validated settings of a replication."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from dimred_dask.settings.base import PathText, WithPaths, Word


class Replication(WithPaths):
    """Run one paper's experiments."""

    model_config = ConfigDict(extra="forbid")

    paper: Annotated[Literal["rssdaie", "dagda", "sflfda", "ispca", "lowrank"], Word] = Field(
        description="The method whose paper is replicated."
    )
    data_dir: PathText = Field(description="The folder of data files. A missing one is skipped.")
    out: PathText = Field(description="The folder for the report and the tables.")
    full: bool = Field(default=False, description="Run the whole grids, which can take days.")

    @property
    def data(self) -> str:
        """The input, by the name that every job's settings give it."""
        return self.data_dir
