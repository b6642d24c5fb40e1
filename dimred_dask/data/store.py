"""Streaming any input into a dataset store, from which every worker can read."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import zarr
from numpy.typing import DTypeLike
from upath import UPath
from zarr.codecs import BloscCodec

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.blocks.layout import (
    SURELY_EXACT_SIDE,
    chunk_shape,
    is_small,
    most_small_bytes,
    suits_passes,
)
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.standby import scale_out
from dimred_dask.data.assembly import NOTHING_KNOWN, Known, as_dataset, file_of, open_input
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.formats.arrays import read_zarr
from dimred_dask.data.formats.registry import reader_for
from dimred_dask.data.formats.stored import KIND, MATRIX, finish_store, read_store
from dimred_dask.data.memory import Given
from dimred_dask.data.samples.headings import (
    are_dates,
    is_technical,
    names_specimens,
    names_subjects,
)
from dimred_dask.data.spill import in_threads
from dimred_dask.data.values import Values, Window, entries_per_block
from dimred_dask.progress import report_progress
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.storage.claims import require_inputs_spared
from dimred_dask.storage.editions import Edition
from dimred_dask.storage.paths import Location, is_local, locate, remove, zarr_store
from dimred_dask.storage.publishing import holding

ChunkWrite = Callable[[], None]

EMBEDDINGS = "embeddings"  # beside a job's copy of its data
_LZ4 = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
_CHUNKS_PER_SLOT = 8


def ingest(source: Location | Given, out: Location, options: ReadOptions) -> Dataset:
    """Write an input to the store `out`, in place of any earlier one, and open it."""
    path = locate(out)
    file = file_of(source)
    inputs = [given for given in (file, options.labels, options.memberships) if given]
    inputs += [assay.data for assay in options.assays.values()]
    require_inputs_spared([path], inputs, path)
    return _write_store(partial(open_input, source, options), file, path)


def open_for_job(
    source: Location | Given,
    folder: Location,
    options: ReadOptions,
    known: Known = NOTHING_KNOWN,
) -> Dataset:
    """Open an input for a job: in memory, where it is, or else ingested to `folder`.

    A small file stays in memory if there is no cluster yet. An object in memory is always
    ingested, so that a study file can name it.
    """
    folder = locate(folder)
    file = file_of(source)
    in_place = file is not None and reader_for(file) in (read_store, read_zarr)
    edition = Edition.of(file) if file is not None and in_place else None
    contents = open_input(source, options, known, folder.parent / EMBEDDINGS)
    X = contents.values.stored
    small = _is_small(contents.values)
    if not small:
        scale_out()
    is_file = not isinstance(source, Given) or source.is_file
    suits = not isinstance(X, zarr.Array) or suits_passes(contents.values.shape, X.chunks)
    fits_here = small and current_client() is None
    if in_place and X is not None and suits and not (is_file and fits_here):
        data = as_dataset(contents, X)
        return replace(data, origin=replace(data.origin, edition=edition))
    if not (is_file and fits_here):
        require_inputs_spared([folder], filter(None, [file, options.labels]), folder)
        remove(folder)  # Nobody needs the last copy, and the disk may not hold two.
        X = _write_store(partial(_without_unused_columns, contents), file, folder).X
    if fits_here:
        X = contents.values.read()
    if edition is not None:
        edition.confirm()
    return as_dataset(contents, X)


def _is_small(values: Values) -> bool:
    """Sparse data that is too big for a square matrix is never made dense, so its entries count."""
    stays_sparse = values.indptr is not None and min(values.shape) > SURELY_EXACT_SIDE
    return is_small(*values.shape) or (stays_sparse and values.nbytes <= most_small_bytes())


def _without_unused_columns(contents: Contents) -> Contents:
    """Only what a job reads is copied: the rest may be patients' names and histories."""
    columns = {}
    for name, text in contents.columns.items():
        has_repeats = len(text.unique()) < len(text)
        could_group = (names_subjects(name) or names_specimens(name)) and has_repeats
        holds_dates = are_dates([value for value in text[:20].to_pylist() if value])
        has_role = name in contents.roles.values()
        if has_role or could_group or is_technical(name, holds_dates=holds_dates):
            columns[name] = text
    return replace(contents, columns=columns)


def _write_store(opened: Callable[[], Contents], file: UPath | None, path: UPath) -> Dataset:
    with holding(path, KIND) as folder:
        contents = opened()
        if not _is_small(contents.values):
            scale_out()
        # A store in an object store suggests workers that do not share this machine's files.
        reachable = file is not None and (is_local(path) or not is_local(file))
        with folder.publishing() as draft:
            jobs = _write_jobs(contents.values, draft.path / MATRIX)
            _run(jobs, reachable and contents.values.portable)
            finish_store(draft, contents)
    return _open_store(path)


def _open_store(folder: UPath) -> Dataset:
    contents = read_store(Request(folder, ReadOptions()))
    return as_dataset(contents, contents.values.stored)


def _write_jobs(values: Values, path: UPath) -> list[ChunkWrite]:
    """Create the arrays, and one job for each chunk: two writers of a chunk would lose data."""
    if values.indptr is None:
        codec = None if values.dtype.kind == "f" else _LZ4
        array = _create(path, values.shape, chunk_shape(values.shape), values.dtype, codec)
        return [partial(_write_window, values, array, window) for window in values.windows()]
    indptr = values.indptr
    length = entries_per_block()
    n_entries = int(indptr[-1])
    chunks = (max(1, min(length, int(indptr[-1]))),)
    zarr.create_group(zarr_store(path))
    _create(path / "indptr", indptr.shape, (min(len(indptr), 2**16),), np.int64, _LZ4)[:] = indptr
    data = _create(path / "data", (n_entries,), chunks, values.dtype, _LZ4)
    indices = _create(path / "indices", (n_entries,), chunks, np.int32, _LZ4)
    jobs: list[ChunkWrite] = []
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
        zarr_store(path),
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
    block = fetch()
    within = slice(entries.start - offset, entries.stop - offset)
    data[entries] = block.data[within]
    indices[entries] = block.indices[within]


def _run(jobs: list[ChunkWrite], portable: bool) -> None:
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
