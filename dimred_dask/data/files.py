"""Opening the user's files, wherever they are kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import fsspec
from upath import UPath

from dimred_dask.errors import InputError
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


def open_text(path: UPath) -> IO[str]:
    """Open UTF-8 text, with or without a byte-order mark."""
    return open_file(path, "r", encoding="utf-8-sig")


@contextmanager
def reading(path: Location) -> Iterator[None]:
    """Turn a parser's complaint about a file into a message that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'), or give it the "
            "extension of its real format."
        ) from error
    except ImportError as error:
        raise InputError(f"Cannot read {path}: {error}. Install dimred-dask[all].") from error
    except Exception as error:  # Parsers of damaged files raise errors of every type.
        raise InputError(
            f"Cannot read {path}: {str(error).rstrip('.') or type(error).__name__}. Check that it "
            "can be opened, is complete, and is in the format that its name says."
        ) from error
