"""Short names for data and for code, by content."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xxhash

_PACKAGES = ("dimred-dask", "numpy", "scipy", "scikit-learn", "numba", "dask", "zarr")


def digest(*parts: object) -> str:
    """A short name for arrays and plain values."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype != object:
            hasher.update(np.ascontiguousarray(part).tobytes())
        else:  # NumPy would print only the ends of a long array.
            hasher.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:24]


@cache
def versions() -> dict[str, str]:
    """The version of each package that a result is credited to."""
    return {package: version(package) for package in _PACKAGES}


def code_fingerprint() -> str:
    """Changes with those versions, and with our source, which can change within a version."""
    return digest(versions(), _source_fingerprint())


@cache
def _source_fingerprint() -> str:
    """Of the whole package: a list of the parts that a fit can run would fall out of date."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(*(file.read_bytes() for file in files))
