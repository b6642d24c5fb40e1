"""One writer to a folder at a time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from upath import UPath

from dimred_dask.blocks.folders import is_local, remove
from dimred_dask.errors import InputError

_NAME = ".lock"
_RENEW_SECONDS, _STALE_SECONDS = 10, 60


@contextmanager
def locked(folder: UPath) -> Iterator[None]:
    """Hold the folder, or refuse at once. A killed holder does not keep it."""
    with (_file_lock if is_local(folder) else _lease)(folder):
        yield


def _in_use(folder: UPath, hint: str = "") -> InputError:
    return InputError(f"Another run is using {folder}. Wait for it, or choose another --out.{hint}")


@contextmanager
def _file_lock(folder: UPath) -> Iterator[None]:
    lock = FileLock((folder / _NAME).path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise _in_use(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(folder: UPath) -> Iterator[None]:
    """An object store has no locks, so the holder keeps rewriting a file with the time."""
    path, released = folder / _NAME, threading.Event()
    path.fs.invalidate_cache()
    with suppress(FileNotFoundError):
        if time.time() - float(path.read_bytes()) > _STALE_SECONDS:
            remove(path)
    try:
        path.fs.pipe_file(path.path, str(time.time()).encode(), mode="create")
    except FileExistsError:
        raise _in_use(folder, f" A killed run frees it after {_STALE_SECONDS} seconds.") from None

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            with suppress(OSError):
                path.write_bytes(str(time.time()).encode())

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        remove(path)
