"""Opening the user's files, wherever they are kept."""

import errno
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import fsspec
from upath import UPath

from dimred_dask.errors import InputError, NoSpaceError
from dimred_dask.storage.outages import OutageError, is_fault_of_machine, outages
from dimred_dask.storage.paths import Location, is_local, locate

_COMPRESSED = (".gz", ".bz2", ".xz")


def existing(location: Location) -> UPath:
    """Return the path of an input, or say that there is nothing to read."""
    with reading(location):
        path = locate(location)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if path.is_file() and is_local(path) and path.stat().st_size == 0:
            raise InputError(f"{path} is empty: it holds no values. Export it again.")
    return path


def extension(path: UPath) -> str:
    """The ending that names the format: `.csv` for `DATA.CSV.gz`."""
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix in _COMPRESSED else suffix


def open_file(path: UPath, mode: str = "rb", **options: Any) -> IO[Any]:
    """Open a file for reading, decompressing it if its name says so."""
    compression = fsspec.utils.infer_compression(path.name)
    if path.suffix.lower() not in _COMPRESSED:
        compression = None
    return path.fs.open(path.path, mode, compression=compression, **options)


def files_below(folder: UPath) -> tuple[list[str], list[str]]:
    """The files in a folder and its subfolders, in natural order: 2 comes before 10.

    Hidden files, and the shadow copies in a zip from macOS, are not the user's. The second list
    has the links that were not followed, as they lead to a folder that is listed already.
    """
    names = []
    repeats = []
    seen = set()
    pending = [(folder, "")]
    links: list[tuple[UPath, str]] = []
    while pending or links:
        current, prefix = (pending or links).pop()
        if (place := current.resolve() if is_local(current) else current) in seen:
            repeats.append(prefix.rstrip("/"))
            continue
        seen.add(place)
        for entry in current.iterdir():
            if entry.name.startswith((".", "__MACOSX")):
                continue
            if not entry.is_dir():
                names.append(prefix + entry.name)
            elif not (is_local(entry) and folder.resolve().is_relative_to(entry.resolve())):
                linked = is_local(entry) and entry.is_symlink()
                (links if linked else pending).append((entry, f"{prefix}{entry.name}/"))
            else:
                repeats.append(prefix + entry.name)
    return in_file_order(names), repeats


def in_file_order(names: Iterable[str]) -> list[str]:
    def key(name: str) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", name.lower())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)], name

    return sorted(names, key=key)


@contextmanager
def reading(path: Location) -> Iterator[None]:
    """Turn a parser's complaint about a file into a message that names the file."""
    try:
        with outages():
            yield
    except (InputError, MemoryError, OutageError, NoSpaceError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not {error.encoding.upper()} text. Save it as UTF-8 (in Excel, 'CSV "
            "UTF-8'), or name its encoding: --encoding cp1252 for Excel's plain CSV on Windows, or "
            "--encoding utf-16 for its Unicode text. That option holds for the sample sheet too."
        ) from error
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}. Check --encoding.") from error
    except ImportError as error:
        raise InputError(f"Cannot read {path}: {error}. Install dimred-dask[all].") from error
    except Exception as error:  # Parsers of damaged files raise errors of every type.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise NoSpaceError(
                f"{tempfile.gettempdir()} has no room for a working copy of {path}. Free some, or "
                "set TMPDIR to a larger disk"
            ) from error
        if is_fault_of_machine(error):
            raise OutageError(f"The storage of {path} failed ({error})") from error
        raise InputError(
            f"Cannot read {path}: {str(error).rstrip('.') or type(error).__name__}. Check that it "
            "can be opened, is complete, and is in the format that its name says."
        ) from error
