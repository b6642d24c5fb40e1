"""File systems without locks, and power cuts."""

import errno
import fcntl
import os

import pytest

from dimred_dask.storage.lock import InUseError, locked
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import published_file


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_killed_jobs_hold_goes_stale(code, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    folder = locate(tmp_path)
    with locked(folder), pytest.raises(InUseError), locked(folder):
        pass
    (left := tmp_path / ".leases" / "of-a-killed-job").write_text("held")
    with pytest.raises(InUseError, match="frees it after"), locked(folder):
        pass
    os.utime(left, (0, 0))
    with locked(folder):
        assert not left.exists()


def test_a_folder_is_synced_once_a_file_has_its_name_there(tmp_path, monkeypatch):
    synced = []

    def record(descriptor):
        synced.append((os.fstat(descriptor).st_ino, (tmp_path / "out.csv").exists()))

    monkeypatch.setattr(os, "fsync", record)
    with published_file(locate(tmp_path / "out.csv")) as draft:
        draft.write_text("a")
    assert (tmp_path.stat().st_ino, True) in synced
