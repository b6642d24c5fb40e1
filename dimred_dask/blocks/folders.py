"""The folders we write (dataset stores, models, runs), on disk or in an object store.

Each holds a manifest, `dimred.json`, with its kind, its format version and whether it is complete.
Zarr reads an absent chunk as zeros, so only the manifest, finished last, shows that a folder is
whole.
"""

import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from upath import UPath

from dimred_dask import __version__
from dimred_dask.errors import InputError

MANIFEST = "dimred.json"
FORMATS = {"dataset": 1, "model": 1, "run": 1, "replication": 1}

Location = str | os.PathLike[str] | UPath


def locate(location: Location) -> UPath:
    """Return an absolute path, which means the same in every process, or a URL as it is."""
    path = UPath(location)
    return UPath(Path(path.path).expanduser().absolute()) if is_local(path) else path


def is_local(path: UPath) -> bool:
    """Whether the path is on a mounted file system."""
    return path.protocol in ("", "file", "local")


def write_atomically(path: UPath, content: bytes | memoryview | str) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    data: Any = content.encode() if isinstance(content, str) else content
    if not is_local(path):
        path.write_bytes(data)  # An object appears only once its upload is complete.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    partial.write_bytes(data)
    os.replace(partial.path, path.path)


def remove(path: UPath) -> None:
    """Delete a file or a whole folder, if it is there."""
    with suppress(FileNotFoundError):
        path.fs.rm(path.path, recursive=True)


def manifest_of(folder: UPath) -> dict[str, Any] | None:
    """Return the folder's manifest, or None if it is not one of ours."""
    if not (folder / MANIFEST).is_file():
        return None
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError:
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("kind") in FORMATS else None


def claim(folder: UPath, kind: str) -> None:
    """Make `folder` ours to write, unless it holds anything but an earlier folder of this kind.

    A new folder is marked unfinished. An earlier one keeps its manifest: call `mark` before
    changing what that manifest describes.
    """
    require_claimable(folder, kind)
    if manifest_of(folder) is not None:
        return
    try:
        mark(folder, kind, complete=False)
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"Cannot write to {folder}: {error}. Choose another --out.") from error


def require_claimable(folder: UPath, kind: str) -> None:
    """Refuse what `claim` would, without writing."""
    manifest = manifest_of(folder)
    if manifest is not None and manifest["kind"] == kind:
        _check_format(folder, manifest)
    elif folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a new or empty folder.")
    elif folder.is_dir() and any(True for _ in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty and is not a dimred {kind} folder, so nothing was written. "
            "Give --out a new or empty folder."
        )


def mark(folder: UPath, kind: str, *, complete: bool, **fields: Any) -> None:
    """Write the folder's manifest."""
    manifest = {"kind": kind, "format": FORMATS[kind], "complete": complete}
    manifest |= {"written_by": f"dimred-dask {__version__}", **fields}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1))


def require(folder: UPath, kind: str) -> dict[str, Any]:
    """Return the manifest of a complete folder of this kind, or say why it cannot be opened."""
    manifest = manifest_of(folder)
    if manifest is None or manifest["kind"] != kind:
        problem = f"is not a dimred {kind} folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Check the path.")
    _check_format(folder, manifest)
    if not manifest.get("complete"):
        raise InputError(
            f"The {kind} in {folder} is unfinished: the command that wrote it was interrupted or "
            "is still running. Run that command again."
        )
    return manifest


def _check_format(folder: UPath, manifest: dict[str, Any]) -> None:
    known = FORMATS[manifest["kind"]]
    if manifest.get("format") not in range(1, known + 1):
        raise InputError(
            f"{folder} has format version {manifest.get('format')}, and this release reads up to "
            f"{known}. Upgrade dimred-dask."
        )
