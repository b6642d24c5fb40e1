"""How large an input may claim to be. A small file can declare, or unpack to, anything."""

from upath import UPath

from dimred_dask.errors import InputError

MAX_SAMPLES = 1_000_000_000
MAX_FEATURES = 50_000_000
MAX_EMPTY_LINES = 20_000_000

# Deflate reaches about 1,000 on zeros.
_MAX_EXPANSION = 5000
_HARMLESS_BYTES = 2**28
_BYTES_A_FEATURE = 200  # for its statistics, even if it is empty


def require_plausible(path: UPath, n_bytes: int) -> None:
    """Refuse a file or folder that is far too small to hold the bytes that it declares."""
    if _is_implausible(path, n_bytes):
        size = path.fs.du(path.path)
        raise InputError(
            f"{path} declares {n_bytes / 2**30:,.1f} GiB of data, but takes only {size:,} bytes. "
            f"The limit is {_MAX_EXPANSION:,} times its size. Check that it was written in full; "
            "if it is mostly zeros, save it as a sparse matrix."
        )


def require_shape(path: UPath, shape: tuple[int, int]) -> None:
    """Refuse more samples or features than can be named and indexed."""
    if shape[0] > MAX_SAMPLES or shape[1] > MAX_FEATURES:
        raise InputError(
            f"{path} declares {shape[0]:,} samples and {shape[1]:,} features. The limits are "
            f"{MAX_SAMPLES:,} and {MAX_FEATURES:,}. Check the file, and --samples-in."
        )


def require_indexable(path: UPath, shape: tuple[int, int]) -> None:
    """Refuse a sparse matrix whose declared sides alone would fill memory."""
    require_shape(path, shape)
    if path.exists():
        n_bytes = 8 * int(shape[0]) + _BYTES_A_FEATURE * int(shape[1])
        if _is_implausible(path, n_bytes):
            raise InputError(
                f"{path} declares {shape[0]:,} samples and {shape[1]:,} features, which would take "
                f"{n_bytes / 2**30:,.1f} GiB to work on. The limit is {_MAX_EXPANSION:,} times the "
                "file's size. Number its features without gaps, or hash them to fewer."
            )


def _is_implausible(path: UPath, n_bytes: int) -> bool:
    return n_bytes > _HARMLESS_BYTES and n_bytes > _MAX_EXPANSION * path.fs.du(path.path)


def require_agreement(path: UPath, part: str, found: tuple, described: tuple) -> None:
    """Refuse a file whose matrix has another size than its names call for."""
    if tuple(found) != tuple(described):
        sizes = (" x ".join(f"{int(n):,}" for n in shape) for shape in (found, described))
        raise InputError(
            "{}: its {} has the size {}, but its other parts call for {}. Write the file "
            "again.".format(path, part, *sizes)
        )
