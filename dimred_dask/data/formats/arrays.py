"""Bare arrays: `.npy`, Zarr, LIBSVM, and the data sets that come with scikit-learn."""

import shutil
import tempfile
import weakref
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import zarr
from scipy import sparse
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_file, reading
from dimred_dask.data.formats.hierarchies import require_loadable, sparse_transposed
from dimred_dask.data.limits import require_indexable
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.spill import read_mapped
from dimred_dask.data.values import Values, values_of
from dimred_dask.errors import InputError, unknown
from dimred_dask.storage.paths import SAMPLE_PREFIX, is_local, locate, zarr_store

SAMPLES = ("breast_cancer", "digits", "iris", "wine")


class _Npy:
    """A `.npy` file, in which each image of a stack is read as a row."""

    def __init__(self, path: UPath) -> None:
        self.path = path
        array = self._mapped()
        self.shape = array.shape
        self.dtype = array.dtype

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        rows, columns = window
        if len(self.shape) == 2:
            return read_mapped(self._mapped, window)
        images = read_mapped(self._mapped, rows)
        return images.reshape(len(images), -1)[:, columns]

    def _mapped(self) -> np.ndarray:
        with reading(self.path):
            return np.load(self.path.path, mmap_mode="r")


def read_npy(request: Request) -> Contents:
    """Read a matrix, or a stack of images."""
    path = request.path
    if is_local(path) and path.suffix.lower() == ".npy":
        contents = array_contents("NumPy .npy", _Npy(path), request)
        return replace(contents, values=replace(contents.values, portable=True))
    with ExitStack() as stack:
        copy = locate(stack.enter_context(tempfile.TemporaryDirectory())) / path.name
        with open_file(path) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        array = _Npy(copy)
        weakref.finalize(array, stack.pop_all().close)
    return array_contents("NumPy .npy", array, request)


def read_zarr(request: Request) -> Contents:
    """Open a 2-D Zarr array where it is."""
    array = zarr.open_array(zarr_store(request.path), mode="r")
    require_loadable(request.path, array)
    return array_contents("Zarr array", array, request)


def read_libsvm(request: Request) -> Contents:
    """Read a label and `index:value` pairs on each line. Indices count from 1 unless one is 0."""
    from sklearn.datasets import load_svmlight_file

    with open_file(request.path) as file:
        X, y = load_svmlight_file(file)
    return replace(array_contents("LIBSVM", X, request), columns={"label": as_text(y)})


def read_sample(request: Request) -> Contents:
    """Load one of scikit-learn's bundled sets of real data."""
    from sklearn import datasets

    name = request.path.name.removeprefix(SAMPLE_PREFIX).lower()
    if name not in SAMPLES:
        raise unknown("sample data set", name, SAMPLES)
    bundle = getattr(datasets, f"load_{name}")()
    return Contents(
        "sample data set",
        values_of(bundle.data),
        feature_names=as_names(bundle.feature_names),
        columns={"label": as_text(bundle.target_names[bundle.target])},
        image_shape=bundle.images.shape[1:] if "images" in bundle else None,
    )


def array_contents(format: str, array: Any, request: Request, usually_in: str = "rows") -> Contents:
    """Check an array without names, and turn it as the user asks."""
    shape = array.shape
    image_shape = None
    stack = len(shape) == 3 and isinstance(array, np.ndarray | _Npy) and "MATLAB" not in format
    if (len(shape) != 2 and not stack) or array.dtype.kind not in "biuf":
        raise InputError(
            f"{request.path} holds an array of shape {shape} and type {array.dtype}. Save a 2-D "
            "array of real numbers, with a row for each sample."
        )
    if sparse.issparse(array):  # Its empty rows and columns take no room until it is indexed.
        require_indexable(request.path, shape)
    if stack:
        image_shape = shape[1:]
        shape = (shape[0], shape[1] * shape[2])
        array = array.reshape(shape) if isinstance(array, np.ndarray) else array
    values = array if isinstance(array, Values) else replace(values_of(array), shape=shape)
    samples_in = "rows" if stack else request.options.samples_in or usually_in
    if samples_in == "columns":
        values = values.transposed() if values.indptr is None else sparse_transposed(values)
    return Contents(format, values, samples_in, image_shape=image_shape)
