"""Open a Zarr array of ours only if it is whole. Zarr would read a lost chunk as zeros."""

import zipfile
import zlib
from itertools import product
from math import prod

import zarr
from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.storage.paths import file_sizes, zarr_store

# What reading a file that a power cut has emptied or cut short can raise.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, NotImplementedError)


def open_whole(path: UPath) -> zarr.Array:
    """We write every chunk, so each must be there by its key, and of its size if that is known."""
    try:
        array = zarr.open_array(zarr_store(path), mode="r")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, "its zarr.json is missing or unreadable") from error
    sizes = file_sizes(path)
    plain = not (array.compressors or array.filters)
    full = prod(array.chunks) * array.dtype.itemsize
    for index in product(*map(range, array.cdata_shape)):
        size = sizes.get(key := array.metadata.encode_chunk_key(index), 0)
        if size == 0 or (plain and size != full):
            raise _damaged(path, f"it lacks some of its chunks, or parts of them, such as {key}")
    return array


def _damaged(path: UPath, why: str) -> InputError:
    return InputError(f"{path} is damaged: {why}. Copy the whole folder again, or make it anew.")
