"""One writer to a folder at a time."""

import errno
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.storage.paths import entries, is_local, remove

_FILE, _LEASES = LOCK_NAMES = ".lock", ".leases"
_RENEW_SECONDS = 10
_STALE_SECONDS = 60


class InUseError(InputError):
    """Another process holds the folder."""


@contextmanager
def locked(folder: UPath) -> Iterator[Callable[[], None]]:
    """Hold the folder, or refuse at once. A killed holder does not keep it.

    This gives a function that raises if the hold has been lost, to call before replacing anything.
    """
    lock = _file_lock(folder) if is_local(folder) else None
    if lock is None:
        with _lease(folder) as confirm:
            yield confirm
        return
    try:
        yield lambda: None
    finally:
        lock.release()


def _in_use(folder: UPath, hint: str = "") -> InUseError:
    return InUseError(f"Another run is using {folder}. Wait for it, or choose another --out.{hint}")


def _file_lock(folder: UPath) -> FileLock | None:
    """Take the system's lock; None where there is none, as on some Lustre and NFS mounts."""
    # The library's own way round that is a marker, which a job killed on another host would leave.
    lock = FileLock((folder / _FILE).path, timeout=0, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise _in_use(folder) from None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            return None
        raise
    return lock


@contextmanager
def _lease(folder: UPath) -> Iterator[Callable[[], None]]:
    lease = _Lease(folder)
    released = threading.Event()

    def keep() -> None:
        while not released.wait(_RENEW_SECONDS):
            with suppress(Exception):  # An outage passes, and a loss is raised before publishing.
                lease.renew()

    keeper = threading.Thread(target=keep, daemon=True)
    try:
        lease.take()
        keeper.start()
        yield lease.renew
    finally:
        released.set()
        if keeper.is_alive():
            keeper.join()
        with suppress(Exception):  # In an outage it is left to go stale.
            remove(lease.file)


class _Lease:
    """For storage that has no locks. Only some stores can create a file exclusively.

    So each writer first writes a file of its own, and then looks for others'. Of two writers, at
    least one sees the other. Ages are read off the store's clock, on which all hosts agree.
    """

    def __init__(self, folder: UPath) -> None:
        self.folder = folder
        self.file = folder / _LEASES / uuid.uuid4().hex
        self.renewed = 0.0
        self.lost = False
        self.guard = threading.Lock()

    def take(self) -> None:
        self._write()
        others = [file for file in entries(self.file.parent) if file.name != self.file.name]
        for file in others:
            with suppress(FileNotFoundError):
                age = self.file.fs.modified(self.file.path) - file.fs.modified(file.path)
                self.lost |= age.total_seconds() <= _STALE_SECONDS
        if self.lost:
            raise _in_use(self.folder, f" A killed run frees it after {_STALE_SECONDS} seconds.")
        for file in others:
            remove(file)

    def renew(self) -> None:
        with self.guard:
            if not self.lost and time.time() - self.renewed < _STALE_SECONDS / 2:
                previous = self.renewed
                self._write()
                if time.time() - previous < _STALE_SECONDS / 2:
                    return
            # It may have looked stale. Whoever took over then has deleted our file.
            self.lost |= self.file.name not in [file.name for file in entries(self.file.parent)]
            if self.lost:
                raise _in_use(self.folder, " It took over while this one could not be heard.")
            self.take()

    def _write(self) -> None:
        started = time.time()
        if is_local(self.file):
            self.file.parent.mkdir(exist_ok=True)
        self.file.write_bytes(b"held")
        self.renewed = started
