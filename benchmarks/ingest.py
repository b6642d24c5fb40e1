"""Reading and ingesting large inputs, beside the plain parsers that they must keep up with."""

import io
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow.csv
import zarr
from scipy import sparse

from benchmarks.measure import Row, Usage, measure
from dimred_dask.blocks.cluster import connect
from dimred_dask.data.reading import read
from dimred_dask.data.store import ingest, open_for_job
from dimred_dask.settings.reading import ReadOptions

_MEMORY = "largest process, MiB"
_LIMIT = 1024


def run(tiny: bool) -> list[Row]:
    """Measure at full size, which needs 7 GB of temporary disk, or at a hundredth of it."""
    shrink = 100 if tiny else 1
    cases = (
        partial(_tall_csv, 2_400_000 // shrink),
        partial(_wide_csv, 60_000 // shrink),
        partial(_sparse_h5ad, 200_000 // shrink),
        partial(_zarr_in_place, 5_000_000 // shrink),
    )
    rows = []
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            rows += case(Path(folder))
    return rows


def write_cells(path: Path, n_cells: int, n_genes: int = 20_000) -> None:
    """Write sparse counts of about 1,000 genes a cell, with five classes in `obs["label"]`."""
    rng = np.random.default_rng(0)
    classes = rng.integers(5, size=n_cells)
    profiles = rng.gamma(0.5, size=n_genes) * rng.lognormal(0, 0.3, size=(5, n_genes))
    cumulative = np.cumsum(profiles / profiles.sum(axis=1, keepdims=True), axis=1)
    obs = pd.DataFrame({"label": pd.Categorical(classes)}, [f"cell{i}" for i in range(n_cells)])
    var = pd.DataFrame(index=[f"gene{j}" for j in range(n_genes)])
    anndata.AnnData(obs=obs, var=var).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for start in range(0, n_cells, 2000):
            draws = [
                np.searchsorted(cumulative[label, :-1], np.sort(rng.random(1100)))
                for label in classes[start : start + 2000]
            ]
            cells, genes = np.repeat(np.arange(len(draws)), 1100), np.concatenate(draws)
            places = (cells.astype(np.int32), genes.astype(np.int32))
            counts = (np.ones(len(genes), np.float32), places)
            block = sparse.csr_matrix(counts, shape=(len(draws), n_genes))
            if start:
                anndata.io.sparse_dataset(file["X"]).append(block)
            else:
                anndata.io.write_elem(file, "X", block, dataset_kwargs={"chunks": (2**18,)})


def _tall_csv(n_rows: int, folder: Path) -> list[Row]:
    path = _write_table(folder / "tall.csv", n_rows, 100)
    bare, _ = _alone(partial(pyarrow.csv.read_csv, path))
    ours, peak = _alone(partial(ingest, path, folder / "store", ReadOptions()))
    work = f"Ingest a CSV of {n_rows:,} x 100 ({path.stat().st_size / 1e9:.2g} GB)"
    detail = f"ours {ours}; pyarrow {bare}"
    return [
        Row(work, "CPU time, ours over pyarrow's", ours.cpu / bare.cpu, at_most=2, detail=detail),
        Row(work, "wall time, ours over pyarrow's", ours.wall / bare.wall, at_most=2),
        Row(work, _MEMORY, peak, at_most=_LIMIT),
    ]


def _wide_csv(n_columns: int, folder: Path) -> list[Row]:
    path = _write_table(folder / "wide.csv", 500, n_columns)
    (theirs, _), (ours, _) = _alone(partial(pd.read_csv, path)), _alone(partial(read, path))
    work, detail = f"Read a CSV of 500 x {n_columns:,}", f"ours {ours}; pandas {theirs}"
    return [
        Row(work, "CPU time, ours over pandas'", ours.cpu / theirs.cpu, at_most=1, detail=detail)
    ]


def _sparse_h5ad(n_cells: int, folder: Path) -> list[Row]:
    path = folder / "cells.h5ad"
    write_cells(path, n_cells)
    usage, peak = _alone(partial(_ingest_on_cluster, path, folder / "store"))
    work = f"Ingest a sparse .h5ad of {n_cells:,} x 20,000 ({path.stat().st_size / 1e9:.2g} GB)"
    return [Row(work, _MEMORY, peak, at_most=_LIMIT, detail=f"two workers, {usage}")]


def _zarr_in_place(n_rows: int, folder: Path) -> list[Row]:
    # Staging reads no chunk, but refuses a store far too small for its shape, so one is written.
    X = zarr.create_array(folder / "X.zarr", shape=(n_rows, 100), chunks=(10_000, 100), dtype="f8")
    X[:10_000] = np.random.default_rng(0).normal(size=(10_000, 100))
    (folder / "labels.txt").write_text("tumour\nnormal\n" * (n_rows // 2))
    usage, peak = _alone(partial(_stage, folder))
    work = f"Open a Zarr array of {n_rows:,} x 100 with its labels"
    return [Row(work, _MEMORY, peak, at_most=_LIMIT, detail=str(usage))]


def _write_table(path: Path, n_rows: int, n_columns: int) -> Path:
    """Repeat a hundredth of the rows: a parser gains nothing from that, and writing is slow."""
    values = np.random.default_rng(0).normal(size=(n_rows // 100, n_columns))
    text = io.StringIO()
    np.savetxt(text, values, fmt="%.5f", delimiter=",")
    rows = "".join(f"{line},c{row % 3}\n" for row, line in enumerate(text.getvalue().split()))
    with path.open("w") as file:
        file.write("".join(f"gene{column}," for column in range(n_columns)) + "label\n")
        file.writelines([rows] * 100)
    return path


def _alone(func: Callable[[], Any]) -> tuple[Usage, float]:
    """Measure in a fresh process, whose memory owes nothing to earlier work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        usage = pool.submit(_measure_only, func).result()
    return usage, max(usage.peak_self, usage.peak_child) / 2**20


def _measure_only(func: Callable[[], Any]) -> Usage:
    return replace(measure(func), result=None)


def _ingest_on_cluster(path: Path, out: Path) -> None:
    with connect(workers=2, memory_limit="1GiB"):
        ingest(path, out, ReadOptions())


def _stage(folder: Path) -> None:
    open_for_job(folder / "X.zarr", folder / "work", ReadOptions(labels=str(folder / "labels.txt")))
