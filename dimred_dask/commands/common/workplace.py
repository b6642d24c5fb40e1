"""A job's hold on its folder, and its data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from upath import UPath

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.memory import Given
from dimred_dask.data.store import open_for_job
from dimred_dask.progress import warn_user
from dimred_dask.settings.job import Job
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import Folder, holding


@dataclass(frozen=True, eq=False)
class Workplace:
    """Where a job writes, and the notes that it has made so far."""

    folder: Folder
    notes: list[str] = field(default_factory=list)

    @property
    def work(self) -> UPath:
        return self.folder.path / WORK

    @property
    def scratch(self) -> UPath:
        return self.work / "scratch"

    def note(self, *notes: str) -> None:
        warn_user(self.notes, *notes)

    def read(self, given: Given, settings: Job) -> Dataset:
        data = open_for_job(given, self.work / "data", settings)
        self.note(*data.notes)
        return data


@contextmanager
def workplace(out: str, kind: str, inputs: Sequence[str] = ()) -> Iterator[Workplace]:
    """Claim and lock a result's folder."""
    with holding(locate(out), kind, inputs) as folder:
        yield Workplace(folder)
