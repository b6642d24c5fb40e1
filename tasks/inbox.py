"""A folder into which files of new samples arrive."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from pydantic import Field
from upath import UPath

from dimred_dask.data.files import existing
from dimred_dask.errors import InputError
from dimred_dask.jobs.settings import Application, ModelUse, PathText
from dimred_dask.storage.lock import locked
from dimred_dask.storage.paths import is_local, locate
from dimred_tasks.series import followed

_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload")


class Inbox(ModelUse):
    """Label each new file in a folder with a saved model."""

    data: PathText = Field(description="The folder into which files arrive.")
    model: PathText = Field(description="A model's folder, a run folder, or a study's `latest`.")
    out: PathText = Field(description="The folder of results: NAME.labels.csv for each file NAME.")
    settle_seconds: float = Field(
        default=60,
        ge=0,
        description="A file changed more recently may still be being copied, and has to wait.",
    )


def checked_folder(inbox: Inbox) -> UPath:
    folder = existing(inbox.data)
    if not folder.is_dir():
        raise InputError(f"The inbox {folder} is not a folder. Use `dimred apply` for one file.")
    if locate(inbox.out) == folder:
        raise InputError(f"Results in {folder} would pass for new files. Choose another --out.")
    return folder


@contextmanager
def held_arrivals(inbox: Inbox) -> Iterator[list[Application]]:
    """The jobs, which no other run takes up meanwhile."""
    checked_folder(inbox)
    if is_local(out := locate(inbox.out)):
        out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        yield arrivals(inbox)


def arrivals(inbox: Inbox) -> list[Application]:
    """A job for each file that has no result yet, or has changed since its result."""
    # Followed once, so that one model labels them all even if a search ends meanwhile.
    shared = inbox.model_dump(exclude={"settle_seconds"}) | {"model": followed(locate(inbox.model))}
    settled = datetime.now(UTC) - timedelta(seconds=inbox.settle_seconds)
    jobs = []
    for file in sorted(filter(_is_input, checked_folder(inbox).iterdir())):
        result, changed = locate(inbox.out) / f"{file.name}.labels.csv", _modified(file)
        if changed <= settled and (not result.exists() or _modified(result) < changed):
            own = {"data": file, "out": result, "overwrite": True}
            jobs.append(Application.model_validate(shared | own))
    return jobs


def _is_input(path: UPath) -> bool:
    hidden = path.name.startswith((".", "~$"))
    return path.is_file() and not hidden and path.suffix.lower() not in _UNFINISHED


def _modified(path: UPath) -> datetime:
    return path.fs.modified(path.path)
