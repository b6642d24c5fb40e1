"""A study's scheduled runs: a folder each in runs/, fits shared in work/, and `latest`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from upath import UPath

from dimred_dask.settings.study import Study
from dimred_dask.storage.manifests import manifest_of
from dimred_dask.storage.paths import LATEST, entries, is_local, locate, remove, write_atomically
from dimred_dask.storage.publishing import holding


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


def _point(pointer: UPath, target: str) -> None:
    """A link; or a file that holds the name, in an object store or if Windows allows no link."""
    if is_local(pointer):
        remove(draft := pointer.with_name(f".{pointer.name}.partial"))
        with suppress(OSError):
            os.symlink(target, draft.path, target_is_directory=True)
            os.replace(draft.path, pointer.path)
            return
        remove(draft)
        remove(pointer)
    write_atomically(pointer, target)
