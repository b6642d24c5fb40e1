"""Streaming any input into a dataset store, from which every worker can read."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
import zarr
from numpy.typing import DTypeLike
from upath import UPath
from zarr.codecs import BloscCodec

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.blocks.folders import Location, claim, is_local, locate, mark, remove
from dimred_dask.blocks.layout import chunk_shape, suits_passes
from dimred_dask.blocks.sources import Block
from dimred_dask.data.assembly import Names, as_dataset, is_sample, open_input
from dimred_dask.data.contents import Request
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.files import existing, holds
from dimred_dask.data.formats.arrays import read_zarr
from dimred_dask.data.formats.registry import reader_for
from dimred_dask.data.formats.stored import KIND, MATRIX, PARTS, finish_store, read_store
from dimred_dask.data.options import ReadOptions
from dimred_dask.data.spill import in_threads
from dimred_dask.data.values import Values, Window, entries_per_block
from dimred_dask.errors import InputError
from dimred_dask.progress import report_progress

Job = Callable[[], None]

_LZ4 = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
_CHUNKS_PER_SLOT = 8


def ingest(
    path: Location, out: Location, options: ReadOptions, *, known_features: Names | None = None
) -> Dataset:
    """Write an input to the store `out`, in place of any earlier one, and open it."""
    folder = locate(out)
    source = None if is_sample(path) else existing(path)
    for given in (source, options.labels, options.memberships):
        if given is not None and holds(folder, locate(given)):
            raise InputError(f"Writing to {folder} would replace {given}. Choose another --out.")
    is_new = not folder.exists()
    claim(folder, KIND)
    try:
        contents = open_input(path, options, known_features)
    except InputError:
        if is_new:
            remove(folder)
        raise
    mark(folder, KIND, complete=False)
    for part in PARTS:
        remove(folder / part)
    # A store in an object store suggests workers that do not share this machine's files.
    reachable = source is not None and (is_local(folder) or not is_local(source))
    _run(_write_jobs(contents.values, folder / MATRIX), reachable and contents.values.portable)
    finish_store(folder, contents)
    return _open_store(folder)


def stage(
    path: Location, folder: Location, options: ReadOptions, *, known_features: Names | None = None
) -> Dataset:
    """Open an input so that any worker can reach it: where it is, or else ingested to `folder`."""
    return _in_place(path, options) or ingest(path, folder, options, known_features=known_features)


def _in_place(path: Location, options: ReadOptions) -> Dataset | None:
    if is_sample(path):
        return None
    source = existing(path)
    if not source.is_dir() or reader_for(source) not in (read_store, read_zarr):
        return None
    contents = open_input(source, options)
    X = contents.values.stored
    if X is None or (
        isinstance(X, zarr.Array) and not suits_passes(contents.values.shape, X.chunks)
    ):
        return None
    return as_dataset(contents, X)


def _open_store(folder: UPath) -> Dataset:
    contents = read_store(Request(folder, ReadOptions()))
    return as_dataset(contents, contents.values.stored)


def _write_jobs(values: Values, path: UPath) -> list[Job]:
    """Create the arrays, and one job for each chunk: two writers of a chunk would lose data."""
    if values.indptr is None:
        codec = None if values.dtype.kind == "f" else _LZ4
        array = _create(path, values.shape, chunk_shape(values.shape), values.dtype, codec)
        return [partial(_write_window, values, array, window) for window in values.windows()]
    indptr, length = values.indptr, entries_per_block()
    n_entries, chunks = int(indptr[-1]), (max(1, min(length, int(indptr[-1]))),)
    zarr.create_group(str(path))
    _create(path / "indptr", indptr.shape, (min(len(indptr), 2**16),), np.int64, _LZ4)[:] = indptr
    data = _create(path / "data", (n_entries,), chunks, values.dtype, _LZ4)
    indices = _create(path / "indices", (n_entries,), chunks, np.int32, _LZ4)
    jobs: list[Job] = []
    for start in range(0, n_entries, length):
        entries = slice(start, min(start + length, n_entries))
        first = int(np.searchsorted(indptr, start, side="right")) - 1
        rows = slice(first, int(np.searchsorted(indptr, entries.stop)))
        fetch = partial(values.fetch, rows, slice(0, values.shape[1]))
        jobs.append(partial(_write_entries, fetch, int(indptr[first]), data, indices, entries))
    return jobs


def _create(
    path: UPath,
    shape: tuple[int, ...],
    chunks: tuple[int, ...],
    dtype: DTypeLike,
    codec: BloscCodec | None,
) -> zarr.Array:
    # Writing every chunk spares Zarr a comparison of each one with the fill value.
    return zarr.create_array(
        str(path),
        shape=shape,
        chunks=chunks,
        dtype=np.dtype(dtype),
        compressors=codec,
        config={"write_empty_chunks": True},
    )


def _write_window(values: Values, array: zarr.Array, window: Window) -> None:
    array[window] = values.read(*window)


def _write_entries(
    fetch: Callable[[], Block], offset: int, data: zarr.Array, indices: zarr.Array, entries: slice
) -> None:
    block, within = fetch(), slice(entries.start - offset, entries.stop - offset)
    data[entries] = block.data[within]
    indices[entries] = block.indices[within]


def _run(jobs: list[Job], portable: bool) -> None:
    """Run jobs on the cluster if they can travel, or else in threads; in rounds, for progress."""
    on_cluster = portable and current_client() is not None and len(jobs) > 1
    step = _CHUNKS_PER_SLOT * max(task_slots(), 2)
    for start in range(0, len(jobs), step):
        some = jobs[start : start + step]
        if on_cluster:
            run_jobs(some, here=False)
        else:
            list(in_threads(operator.call, some))
        report_progress("reading the data", start + len(some), len(jobs))
