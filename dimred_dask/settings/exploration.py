"""The validated settings of an exploration."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from dimred_dask.errors import InputError, unknown
from dimred_dask.settings.fields import OutFolder, as_list, as_word
from dimred_dask.settings.job import Job
from dimred_dask.settings.reading import Column
from dimred_dask.settings.study import Steps


def _unsupervised(names: list[str]) -> list[str]:
    from dimred_dask.methods.catalogue import METHODS

    names = [as_word(name) for name in names]
    known = [name for name, method in METHODS.items() if not method._supervised]
    for name in names:
        if name in METHODS and name not in known:
            raise InputError(f"{name} learns from labels, which explore does not use. Try search.")
        if name not in known:
            raise unknown("method", name, known)
    return names


class Exploration(Job):
    """Look for clusters, and compare the methods that need no labels."""

    out: OutFolder = Field(description="The folder for the report, the tables and the model.")
    methods: Annotated[list[str], BeforeValidator(as_list), AfterValidator(_unsupervised)] = Field(
        default=[], description="Unsupervised methods; by default eight. Two controls are added."
    )
    preprocess: Steps = Field(default=["auto"], description="Steps in order; or auto, or none.")
    batch_column: Column | None = Field(
        default=None, description="The column of batches, for correct_batches."
    )
    n_features: int = Field(default=50, ge=1, description="How many features a selector keeps.")
    min_clusters: int = Field(default=2, ge=2, description="Take no fewer, if so many pass.")
    max_clusters: int = Field(default=20, ge=2, le=200, description="The most that are tried.")
    max_samples: int = Field(
        default=2000, ge=20, le=10_000, description="All is learnt from a sample of this many."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seeds that sample, and the halves.")

    def _wants_labels(self) -> bool:
        return False

    def _other_roles(self) -> dict[str, Column]:
        return {} if self.batch_column is None else {"batch": self.batch_column}
