"""Files on a disk or in an object store. A path is literal: no character in it is a pattern."""

import errno
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from upath import UPath

from dimred_dask.errors import InputError

Location = str | os.PathLike[str] | UPath

OBJECT_STORES = ("s3://", "gs://", "gcs://", "az://", "abfs://")
SAMPLE_PREFIX = "sample:"
LATEST = "latest"  # in a schedule's folder, it names the last run that succeeded

_REQUESTS_AT_ONCE = 16
_COMPRESSED = (".gz", ".zip", ".bz2", ".xz")
# What a file manager, a backup tool or NFS drops into any folder.
_LITTER = {".ds_store", "thumbs.db", "desktop.ini", ".directory", "@eadir", "lost+found"}
_LITTER_PREFIXES = ("._", ".nfs", ".ipynb_checkpoints", ".snapshot", ".trash")


def locate(location: Location) -> UPath:
    """Return an absolute path, which means the same in every process, or a URL as it is."""
    if isinstance(location, str) and location.startswith(OBJECT_STORES) and "::" in location:
        raise InputError(f"Zarr and fsspec would split {location} at '::'. Use another name.")
    path = UPath(location)
    return UPath(Path(path.path).expanduser().absolute()) if is_local(path) else path


def followed(path: UPath) -> UPath:
    """The run for which `latest`, or its schedule's folder, stands just now; or else the path.

    Where `latest` cannot be a link, it is a file that holds the run's name.
    """
    pointer = path if path.name == LATEST else path / LATEST
    if not (pointer.exists() and (pointer.parent / "runs").is_dir()):
        return path
    if pointer.is_file():
        return pointer.parent / pointer.read_text().strip()
    return pointer.parent / "runs" / pointer.resolve().name if pointer.is_symlink() else pointer


def last_part(path: str) -> str:
    """The name of the file or folder, by which a person knows it."""
    return path.rstrip("/").rpartition("/")[2]


def data_stem(path: str) -> str:
    """The name of an input without its extension, as `wbc.v2` is of `wbc.v2.csv.gz`."""
    name = last_part(path).removeprefix("sample:")
    if name.lower().endswith(_COMPRESSED) and name.count(".") > 1:
        name = name.rpartition(".")[0]
    return name.rpartition(".")[0] or name


def is_local(path: UPath) -> bool:
    """Whether the path is on a mounted file system."""
    return path.protocol in ("", "file", "local")


def is_litter(name: str) -> bool:
    """Whether an operating system, and not a person, made the file of this name."""
    return name.lower() in _LITTER or name.lower().startswith(_LITTER_PREFIXES)


def holds(folder: UPath, path: UPath) -> bool:
    """Whether `path` is `folder` or lies inside it, by whatever link either is reached."""
    if is_local(folder) != is_local(path):
        return False
    if not is_local(path):
        return f"{str(path).rstrip('/')}/".startswith(f"{str(folder).rstrip('/')}/")
    path = path.resolve()
    return folder.exists() and any(p.exists() and p.samefile(folder) for p in (path, *path.parents))


def entries(folder: UPath) -> list[UPath]:
    """What a folder holds just now, by name; nothing if it is absent."""
    folder.fs.invalidate_cache(folder.path)
    try:
        return sorted(folder.iterdir(), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []


def file_sizes(folder: UPath) -> dict[str, int]:
    """The bytes in each file under a folder, by its path from there."""
    folder.fs.invalidate_cache(folder.path)
    prefix = len(folder.fs._strip_protocol(folder.path).rstrip("/")) + 1
    found = folder.fs.find(folder.path, detail=True)
    return {name[prefix:]: details["size"] for name, details in found.items()}


def write_atomically(path: UPath, content: bytes | memoryview | str) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    data: Any = content.encode() if isinstance(content, str) else content
    if not is_local(path):
        path.write_bytes(data)  # An object appears only once its upload is complete.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        partial.write_bytes(data)
        os.replace(partial.path, path.path)
    except BaseException:
        remove(partial)
        raise


def remove(path: UPath) -> None:
    """Delete a file or a whole folder, if it is there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not is_local(path):
            # fsspec's `rm` would read `model[1]` as a pattern, and delete `model1`.
            path.fs.invalidate_cache(path.path)
            _each(path.fs.rm_file, path.fs.find(path.path))
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path.path)
        else:
            os.unlink(path.path)


def copy_objects(source: UPath, target: UPath) -> None:
    """Copy a file or a folder within an object store."""
    names = source.fs.find(source.path)
    _each(source.fs.cp_file, names, [target.path + name[len(source.path) :] for name in names])


def flush(path: UPath) -> None:
    """Wait until a local file, or all in a folder, would outlast a power cut."""
    if not is_local(path):
        return
    root = Path(path.path)
    for file in [root] if root.is_file() else filter(Path.is_file, root.rglob("*")):
        if file.is_symlink() or not os.access(file, os.W_OK):  # as a user's own file may be
            continue
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())
    if root.is_dir():
        for folder, _, _ in os.walk(root):
            flush_entries(folder)


def flush_entries(folder: str) -> None:
    """Wait until a local folder's list of names would outlast a power cut, as after a rename."""
    if not hasattr(os, "O_DIRECTORY"):  # Windows cannot open a folder.
        return
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Nor can every mount sync one.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES, errno.EBADF):
            raise


def zarr_store(path: UPath) -> Any:
    """The path as Zarr takes it. Given text, Zarr would read `::` as a chain of file systems."""
    return Path(path.path) if is_local(path) else str(path)


def _each(request: Any, *arguments: list[str]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, *arguments))


def is_sample(location: Location) -> bool:
    """Whether this names bundled data, not a file."""
    return str(location).startswith(SAMPLE_PREFIX)
