"""A folder into which files of new samples arrive."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from upath import UPath

from dimred_dask.data.files import existing
from dimred_dask.errors import InputError
from dimred_dask.settings.model_use import Application, Inbox
from dimred_dask.storage.lock import locked
from dimred_dask.storage.paths import followed, is_local, locate, write_atomically

_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload")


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
    model = followed(locate(inbox.model))
    shared = inbox.model_dump(exclude={"settle_seconds"}) | {"model": model}
    settled = datetime.now(UTC) - timedelta(seconds=inbox.settle_seconds)
    jobs = []
    for file in sorted(filter(_is_input, checked_folder(inbox).iterdir())):
        result = locate(inbox.out) / f"{file.name}.labels.csv"
        if _modified(file) <= settled and not _is_labelled(file, result):
            for_file = {"data": file, "out": result, "overwrite": True}
            jobs.append(Application.model_validate(shared | for_file))
    return jobs


@contextmanager
def remembered(job: Application) -> Iterator[None]:
    """If all goes well, note which version of the file was labelled."""
    stamp = _stamp(locate(job.data))
    yield
    write_atomically(_stamp_file(locate(job.out)), stamp)


def _is_labelled(file: UPath, result: UPath) -> bool:
    """A corrected file may be older than its result, since `cp -p` and `rsync -a` keep its time."""
    if not result.exists():
        return False
    if _stamp_file(result).exists():
        return _stamp_file(result).read_bytes() == _stamp(file)
    return _modified(result) >= _modified(file)  # Release 0.1 left no stamps.


def _stamp(file: UPath) -> bytes:
    return f"{file.stat().st_size} {_modified(file).isoformat()}".encode()


def _stamp_file(result: UPath) -> UPath:
    return result.with_name(f".{result.name}.from")


def _is_input(path: UPath) -> bool:
    hidden = path.name.startswith((".", "~$"))
    return path.is_file() and not hidden and path.suffix.lower() not in _UNFINISHED


def _modified(path: UPath) -> datetime:
    return path.fs.modified(path.path)
