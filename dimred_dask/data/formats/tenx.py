"""The output of 10x's Cell Ranger: MatrixMarket with its lists, and HDF5."""

import csv
import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse
from upath import UPath

from dimred_dask.blocks.layout import block_bytes
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import extension, open_file
from dimred_dask.data.formats.hierarchies import compressed_values, open_hierarchy, read_whole
from dimred_dask.data.limits import MAX_EMPTY_LINES, require_agreement
from dimred_dask.data.names import as_names, as_text, find_column
from dimred_dask.data.spill import BLOCKS_PER_PIECE, spill_entries
from dimred_dask.data.text import filled_lines
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError, listing, unknown

_MAX_HEADER_BYTES = 2**20
_LISTS = {"barcodes": "barcodes", "features": "features|genes"}
_FEATURE_FIELDS = ("symbol", "feature_types")


def read_tenx_hdf5(request: Request) -> Contents:
    """Its genes by cells in CSC are our cells by genes in CSR. Version 2 has a group a genome."""
    path = request.path
    with open_hierarchy(path) as root:
        groups = [name for name in root if f"{name}/barcodes" in root]
        if not groups:
            raise InputError(
                f"{path} is HDF5, but not a matrix from Cell Ranger. If it is AnnData, MATLAB, "
                "loom or GCTX data, give it the extension .h5ad, .mat, .loom or .gctx."
            )
        key = groups[0] if len(groups) == 1 else _genome(request, groups)
        node = root[key]
        parts = ("features/id", "features/name", "features/feature_type")
        parts = parts if "features" in node else ("genes", "gene_names")  # type: ignore[assignment]
        cells = as_names(read_whole(path, node["barcodes"]))
        genes, *others = (as_text(read_whole(path, node[part])) for part in parts if part in node)
        if "shape" in node:
            require_agreement(path, "matrix", node["shape"][:2], (len(genes), len(cells)))
        values = compressed_values(path, key, node, (len(cells), len(genes)))
    annotation = dict(zip(_FEATURE_FIELDS, others, strict=False))
    return Contents(
        "10x HDF5",
        values,
        "columns",
        cells,
        as_names(genes),
        annotation=annotation,
        names_heading="id",
        holds_counts=values.dtype.kind in "iu",
    )


def tenx_matrices(folder: UPath, names: list[str]) -> list[UPath]:
    """The MatrixMarket files among a folder's: its own, or else those of its subfolders."""
    found = [
        name for name in names if ".mtx" in name.lower() and extension(folder / name) == ".mtx"
    ]
    return [folder / name for name in [name for name in found if "/" not in name] or found]


def read_tenx(request: Request, matrices: list[UPath] | None = None) -> Contents:
    """Read one `matrix.mtx` with the lists beside it."""
    matrix, *more = matrices or [request.path]
    if more:
        names = listing(file.path.removeprefix(f"{request.path.path}/") for file in (matrix, *more))
        raise InputError(f"{request.path} holds the matrices {names}. Give the path of one.")
    cells = as_names(_list_beside(matrix, "barcodes", request)[0])
    genes, *others = _list_beside(matrix, "features", request)
    values = _matrix_market(matrix, len(cells), len(genes))
    annotation = dict(zip(_FEATURE_FIELDS, others, strict=False))
    return Contents(
        "10x MatrixMarket",
        values,
        "columns",
        cells,
        as_names(genes),
        annotation=annotation,
        names_heading="id",
        holds_counts=values.dtype.kind in "iu",
    )


def _genome(request: Request, genomes: list[str]) -> str:
    position = find_column(wanted := request.options.matrix or "", genomes, by_position=False)
    if position is None and not wanted:
        raise InputError(
            f"{request.path} has the genomes {listing(genomes)}. Give one as --matrix."
        )
    if position is None:
        raise InputError(f"{request.path}: {unknown('--matrix', wanted, genomes)}")
    return genomes[position]


def _list_beside(matrix: UPath, kind: str, request: Request) -> list[pa.Array]:
    """The columns of the list with the matrix's prefix. GEO's samples may share one of features."""
    pattern = re.compile(rf"(?i)(.*)({_LISTS[kind]})(.*)\.(tsv|txt)(\.gz)?")
    files = {
        file: found for file in matrix.parent.iterdir() if (found := pattern.fullmatch(file.name))
    }
    prefix, _, suffix = re.split(r"(?i)\.mtx", matrix.name)[0].rpartition("matrix")
    matching = [file for file, found in files.items() if (found[1], found[3]) == (prefix, suffix)]
    alone = sum(extension(file) == ".mtx" for file in matrix.parent.iterdir()) == 1
    shared = len({found.group(1, 3) for found in files.values()}) == 1
    if not matching and not (shared and (alone or kind == "features")):
        raise InputError(
            f"{matrix} needs {prefix}{kind}.tsv.gz beside it. Copy the whole 10x folder."
        )
    lines = filled_lines(
        min(matching or files, key=lambda file: file.name), request.options.encoding
    )
    return [as_text(column) for column in zip_longest(*csv.reader(lines, delimiter="\t"))]


def _matrix_market(path: UPath, n_cells: int, n_genes: int) -> Values:
    with open_file(path) as file:
        lines = file.read(_MAX_HEADER_BYTES).splitlines(keepends=True)
    banner = lines[0].decode().lower().split()
    at = next(at for at, line in enumerate(lines) if line.strip() and not line.startswith(b"%"))
    n_rows, n_columns, *n_entries = map(int, lines[at].split())
    if (n_rows, n_columns) != (n_genes, n_cells) or banner[2::2] != ["coordinate", "general"]:
        raise InputError(
            f"{path} holds a {n_rows:,} x {n_columns:,} matrix ({' '.join(banner[2:])}), but the "
            f"lists beside it call for a general coordinate matrix of {n_genes:,} features x "
            f"{n_cells:,} barcodes. Take all three files from the same run."
        )
    dtype = np.dtype(np.int32 if banner[3] == "integer" else np.float64)
    separator = "\t" if b"\t" in b"".join(lines[at + 1 : at + 2]) else " "
    entries = _entries(path, at + 1, separator, (n_cells, n_genes), dtype, n_entries[0])
    return spill_entries(entries, (n_cells, n_genes), dtype)


def _entries(
    path: UPath,
    skipped: int,
    separator: str,
    shape: tuple[int, int],
    dtype: np.dtype,
    announced: int,
) -> Iterator[sparse.coo_array]:
    """SciPy's reader holds every entry at once, so Arrow streams them."""
    types = {"gene": pa.int32(), "cell": pa.int32(), "value": pa.from_numpy_dtype(dtype)}
    size = BLOCKS_PER_PIECE * block_bytes()  # A line is about as long as a number.
    count = n_bytes = 0
    with open_file(path) as file:
        for _ in range(skipped):
            file.readline()
        while count <= announced and (text := file.read(size) + file.readline(size)):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(column_names=list(types)),
                pyarrow.csv.ParseOptions(delimiter=separator),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
            )
            genes, cells, numbers = (column.to_numpy() for column in table.columns)
            count = count + len(table)
            n_bytes = n_bytes + len(text)
            if n_bytes > 64 * count + MAX_EMPTY_LINES:
                raise InputError(f"{path} is mostly empty lines. Remove them.")
            yield sparse.coo_array((numbers, (cells - 1, genes - 1)), shape)
    if count != announced:
        raise InputError(f"{path} has {count:,} of its {announced:,} entries. Download it again.")
