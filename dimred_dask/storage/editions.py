"""Notice when data that a job reads in place is replaced under it."""

from dataclasses import dataclass
from typing import Self

from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import manifest_of

# What local disks and the object stores say of a file, and change when it is written.
_SIGNS = ("size", "mtime", "ino", "ETag", "etag", "generation")


@dataclass(frozen=True)
class Edition:
    """A store or a Zarr array, as it was before the job read any of it."""

    path: UPath
    stamp: str

    @classmethod
    def of(cls, path: UPath) -> Self:
        return cls(path, _stamp(path))

    def confirm(self) -> None:
        """If this returns, all that was read until now came from this edition."""
        if _stamp(self.path) != self.stamp:
            raise InputError(
                f"{self.path} was changed while this job read it, so the job stopped, and kept "
                "nothing that it computed since. Run it again once the data is at rest."
            )


def _stamp(path: UPath) -> str:
    """Our own stores name each edition, and change their manifest before their numbers."""
    manifest = manifest_of(path)
    if manifest is not None and "edition" in manifest:
        return manifest["edition"]
    files = path.fs.find(path.path, detail=True)
    return digest([(name, [files[name].get(sign) for sign in _SIGNS]) for name in sorted(files)])
