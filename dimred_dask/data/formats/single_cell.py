"""Single-cell data: AnnData as `.h5ad` or Zarr, and the output of 10x's Cell Ranger."""

import csv
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import sparse
from upath import UPath

from dimred_dask.blocks.layout import block_bytes
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import extension, open_file, open_text
from dimred_dask.data.formats.hierarchies import (
    compressed_values,
    dense_values,
    open_hierarchy,
    sparse_transposed,
)
from dimred_dask.data.names import as_names, as_text, find_column
from dimred_dask.data.spill import BLOCKS_PER_PIECE, spill_entries
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError, listing, unknown


def read_anndata(request: Request) -> Contents:
    """Read `X`, a layer or `raw`, with `obs` as the columns that describe the samples."""
    path = request.path
    with open_hierarchy(path) as root:
        key = _matrix_key(root, request)
        obs = read_frame(root["obs"])
        var = read_frame(root["raw/var" if key == "raw/X" else "var"])
        values = _anndata_values(path, key, root[key], (len(obs), len(var)))
    return Contents(
        "AnnData",
        values,
        sample_ids=as_names(obs.index),
        feature_names=as_names(var.index),
        columns={str(name): as_text(obs[name]) for name in obs},
    )


def read_frame(node: Any) -> pd.DataFrame:
    """Read one of AnnData's tables, in its present layout or an older one."""
    import anndata

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        return anndata.io.read_elem(node)


def read_tenx_hdf5(request: Request) -> Contents:
    """Read Cell Ranger's `.h5`. Its genes by cells in CSC are our cells by genes in CSR."""
    with open_hierarchy(request.path) as root:
        if "matrix/barcodes" not in root:
            raise InputError(
                f"{request.path} is HDF5, but not a matrix from Cell Ranger 3 or later. If it is "
                "AnnData or MATLAB data, give it the extension .h5ad or .mat."
            )
        cells, genes = as_names(root["matrix/barcodes"][:]), as_names(root["matrix/features/id"][:])
        values = compressed_values(request.path, "matrix", root["matrix"], (len(cells), len(genes)))
    return Contents("10x HDF5", values, "columns", cells, genes)


def tenx_matrices(folder: UPath) -> list[UPath]:
    """The MatrixMarket files in a folder."""
    return sorted(file for file in folder.iterdir() if extension(file) == ".mtx")


def read_tenx(request: Request) -> Contents:
    """Read a 10x folder, or one `matrix.mtx` with the lists that share its prefix."""
    matrices = tenx_matrices(request.path) if request.path.is_dir() else [request.path]
    if len(matrices) > 1:
        names = listing(file.name for file in matrices)
        raise InputError(f"{request.path} holds the matrices {names}. Give the path of one.")
    cells = _first_column(matrices[0], ("barcodes",))
    genes = _first_column(matrices[0], ("features", "genes"))
    values = _matrix_market(matrices[0], len(cells), len(genes))
    return Contents("10x MatrixMarket", values, "columns", cells, genes)


def _matrix_key(root: Any, request: Request) -> str:
    keys = {"X": "X", "raw": "raw/X"} | {name: f"layers/{name}" for name in root.get("layers", ())}
    names = [name for name, key in keys.items() if key in root]
    wanted = request.options.matrix or "X"
    position = find_column(wanted, names, by_position=False)
    if position is None:
        raise InputError(f"{request.path}: {unknown('--matrix', wanted, names)}")
    return keys[names[position]]


def _anndata_values(path: UPath, key: str, node: Any, shape: tuple[int, int]) -> Values:
    if hasattr(node, "dtype"):
        return dense_values(path, key, node)
    if node.attrs["encoding-type"] == "csr_matrix":
        return compressed_values(path, key, node, shape)
    return sparse_transposed(compressed_values(path, key, node, shape[::-1]))


def _first_column(matrix: UPath, stems: tuple[str, ...]) -> np.ndarray:
    prefix = matrix.name.rpartition("matrix")[0]
    names = [f"{prefix}{stem}.tsv{ending}" for stem in stems for ending in (".gz", "")]
    file = next((file for file in map(matrix.with_name, names) if file.exists()), None)
    if file is None:
        raise InputError(f"{matrix} needs {names[0]} beside it. Copy the whole 10x folder.")
    with open_text(file) as stream:
        return as_names([row[0] for row in csv.reader(stream, delimiter="\t") if row])


def _matrix_market(path: UPath, n_cells: int, n_genes: int) -> Values:
    with open_text(path) as stream:
        banner = stream.readline().lower().split()
        skipped, sizes = next((n, line) for n, line in enumerate(stream, 2) if line[0] != "%")
    n_rows, n_columns, *n_entries = map(int, sizes.split())
    if (n_rows, n_columns) != (n_genes, n_cells) or banner[2::2] != ["coordinate", "general"]:
        raise InputError(
            f"{path} holds a {n_rows:,} x {n_columns:,} matrix ({' '.join(banner[2:])}), but the "
            f"lists beside it call for a general coordinate matrix of {n_genes:,} features x "
            f"{n_cells:,} barcodes. Take all three files from the same run."
        )
    dtype = np.dtype(np.int32 if banner[3] == "integer" else np.float64)
    entries = _entries(path, skipped, (n_cells, n_genes), dtype, n_entries[0])
    return spill_entries(entries, (n_cells, n_genes), dtype)


def _entries(
    path: UPath, skipped: int, shape: tuple[int, int], dtype: np.dtype, announced: int
) -> Iterator[sparse.coo_array]:
    """SciPy's reader holds every entry at once, so Arrow streams them."""
    types = {"gene": pa.int32(), "cell": pa.int32(), "value": pa.from_numpy_dtype(dtype)}
    size = BLOCKS_PER_PIECE * block_bytes()  # A line is about as long as a number.
    layout = pyarrow.csv.ReadOptions(column_names=list(types))
    count = 0
    with open_file(path) as file:
        for _ in range(skipped):
            file.readline()
        while text := file.read(size) + file.readline():
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                layout,
                pyarrow.csv.ParseOptions(delimiter=" "),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
            )
            genes, cells, numbers = (column.to_numpy() for column in table.columns)
            count += len(table)
            yield sparse.coo_array((numbers, (cells - 1, genes - 1)), shape)
    if count != announced:
        raise InputError(f"{path} has {count:,} of its {announced:,} entries. Download it again.")
