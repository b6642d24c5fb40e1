"""Where intermediate arrays go. Every worker must see the place."""

import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import dask
from upath import UPath

from dimred_dask.blocks.standby import after_cluster
from dimred_dask.storage.paths import locate, remove

_workspace: ContextVar[UPath | None] = ContextVar("workspace", default=None)


@contextmanager
def workspace(folder: UPath) -> Iterator[None]:
    """Keep intermediate arrays in `folder`, and let iterations resume from what it holds.

    The caller owns the folder alone, and names it after the data and rows that it is for.
    """
    remove(folder / "temporary")  # what a killed process left
    token = _workspace.set(folder)
    try:
        yield
    finally:
        _workspace.reset(token)


def checkpoint_folder(key: str) -> UPath | None:
    """A folder that outlives this process; None outside a workspace."""
    folder = _workspace.get()
    return None if folder is None else folder / "checkpoints" / key


class Temporary:
    """A fresh folder, deleted once the process that made it holds no reference to this object.

    By default it lies in the workspace, or else under Dask's `temporary-directory` setting. As a
    context manager it gives its path, and is deleted on leaving.
    """

    def __init__(self, parent: UPath | None = None) -> None:
        if parent is None and (folder := _workspace.get()) is not None:
            parent = folder / "temporary"
        if parent is None:
            parent = locate(dask.config.get("temporary-directory", None) or tempfile.gettempdir())
        self.path = parent / f".dimred-{uuid.uuid4().hex[:12]}"
        self._delete = weakref.finalize(self, remove, self.path)

    def __enter__(self) -> UPath:
        return self.path

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._delete()
            return
        # Tasks that had started write on until their workers stop.
        with suppress(OSError):
            self._delete()
        after_cluster(partial(remove, self.path))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # A worker's copy owns nothing.
