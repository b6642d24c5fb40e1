"""Which reader an input needs."""

from collections.abc import Callable

from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import extension, open_file
from dimred_dask.data.formats import (
    arrays,
    expression,
    images,
    single_cell,
    stored,
    tabular,
    variables,
)
from dimred_dask.data.tables import workbook
from dimred_dask.errors import InputError
from dimred_dask.storage.manifests import MANIFEST

Reader = Callable[[Request], Contents]

_BY_EXTENSION: dict[str, Reader] = {
    ".arff": tabular.read_arff,
    ".gct": expression.read_gct,
    ".h5": single_cell.read_tenx_hdf5,
    ".h5ad": single_cell.read_anndata,
    ".mat": variables.read_matlab,
    ".mtx": single_cell.read_tenx,
    ".npy": arrays.read_npy,
    ".npz": variables.read_npz,
    ".parquet": tabular.read_parquet,
    ".pq": tabular.read_parquet,
    **dict.fromkeys(workbook.EXTENSIONS, tabular.read_workbook),
    **dict.fromkeys(images.EXTENSIONS, images.read_images),
}
_ADVICE = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "Unpack it first"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "Write it from R as CSV or .h5ad"),
    **dict.fromkeys((".pkl", ".pickle", ".json", ".loom"), "Save it as CSV, Parquet or .h5ad"),
    ".cls": "Give it as --labels, beside the GCT file",
}


def reader_for(path: UPath) -> Reader:
    """Choose by what a folder holds, or by a file's extension. Any other file is text."""
    if path.is_dir():
        return _folder_reader(path)
    kind = extension(path)
    if kind in _ADVICE:
        raise InputError(f"{path}: a {kind} file cannot be read as data. {_ADVICE[kind]}.")
    if kind in _BY_EXTENSION:
        return _BY_EXTENSION[kind]
    with open_file(path) as file:
        is_series = b"!Series_" in file.read(16)
    return expression.read_series_matrix if is_series else tabular.read_delimited


def _folder_reader(folder: UPath) -> Reader:
    if (folder / MANIFEST).exists():
        return stored.read_store
    if any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return single_cell.read_anndata if (folder / "obs").exists() else arrays.read_zarr
    return single_cell.read_tenx if single_cell.tenx_matrices(folder) else images.read_images
