"""Where the work runs."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dimred_dask.errors import InputError
from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag


class Cluster(Settings):
    """Where the work runs."""

    _flag_group = "where to run"

    scheduler: Annotated[str | None, Flag("ADDRESS")] = Field(
        default=None,
        description="A Dask scheduler's address; by default DASK_SCHEDULER_ADDRESS, or else a "
        "local "
        "cluster if the job needs one.",
    )
    workers: int | None = Field(
        default=None, ge=1, le=1024, description="Local worker processes; by default one a core."
    )
    memory_limit: Annotated[str | None, Flag("SIZE")] = Field(
        default=None, description="The memory of each local worker, such as 2GiB."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scheduler and (self.workers or self.memory_limit):
            raise InputError("--workers and --memory-limit size a local cluster: drop --scheduler.")
        if self.memory_limit is not None:
            from dimred_dask.blocks.cluster import parse_memory_limit

            parse_memory_limit(self.memory_limit)
        return self
