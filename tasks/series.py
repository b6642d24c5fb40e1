"""A study's scheduled runs: a folder each in runs/, fits shared in work/, and `latest`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from upath import UPath

from dimred_dask.jobs.study import Study
from dimred_dask.storage.manifests import manifest_of
from dimred_dask.storage.paths import entries, is_local, locate, remove, write_atomically
from dimred_dask.storage.publishing import holding

LATEST = "latest"


@contextmanager
def next_run(study: Study) -> Iterator[Study]:
    """Lock the study's folder and give the settings of a new run, which success makes `latest`."""
    with holding(folder := locate(study.out), "run"):
        run = f"runs/{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
        work = study.work or str(folder / "work")
        try:
            yield study.model_copy(update={"out": str(folder / run), "work": work})
        finally:
            for earlier in entries(folder / "runs"):
                # Each run stages its own copy of the data, and a stopped one leaves nothing else.
                manifest = manifest_of(earlier)
                remove(earlier if manifest and not manifest["complete"] else earlier / "work")
        _point(folder / LATEST, run)


def followed(path: UPath) -> UPath:
    """The run folder that `latest` names just now; any other path as it is."""
    if is_local(path):
        return path.resolve()
    is_pointer = path.name == LATEST and path.is_file()
    return path.parent / path.read_text().strip() if is_pointer else path


def _point(pointer: UPath, target: str) -> None:
    """A link on a disk. An object store has none, so there it is a file that holds the name."""
    if not is_local(pointer):
        write_atomically(pointer, target)
        return
    draft = pointer.with_name(f".{pointer.name}.partial").path
    if os.path.lexists(draft):
        os.unlink(draft)
    os.symlink(target, draft)
    os.replace(draft, pointer.path)
