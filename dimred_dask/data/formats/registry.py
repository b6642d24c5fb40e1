"""Which reader an input needs."""

import re
from collections.abc import Callable

from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import extension, open_file
from dimred_dask.data.formats import (
    annotated,
    arrays,
    expression,
    folders,
    images,
    microbiome,
    stored,
    tabular,
    tenx,
    variables,
)
from dimred_dask.data.formats.unread import refuse_by_name, refuse_by_start
from dimred_dask.data.samples.geo import is_series
from dimred_dask.data.tables import r_files, workbook
from dimred_dask.storage.manifests import MANIFEST

Reader = Callable[[Request], Contents]

_BY_EXTENSION: dict[str, Reader] = {
    ".arff": tabular.read_arff,
    ".biom": microbiome.read_biom,
    ".gct": expression.read_gct,
    ".gctx": annotated.read_gctx,
    ".h5": tenx.read_tenx_hdf5,
    ".h5ad": annotated.read_anndata,
    ".h5mu": annotated.read_mudata,
    ".loom": annotated.read_loom,
    ".mat": variables.read_matlab,
    ".mtx": tenx.read_tenx,
    ".npy": arrays.read_npy,
    ".npz": variables.read_npz,
    ".parquet": tabular.read_parquet,
    ".pq": tabular.read_parquet,
    ".qza": microbiome.read_artifact,
    ".zip": folders.read_folder,
    **dict.fromkeys(workbook.EXTENSIONS, tabular.read_workbook),
    **dict.fromkeys(r_files.EXTENSIONS, tabular.read_r),
    **dict.fromkeys(images.EXTENSIONS, images.read_image),
}
_LIBSVM = re.compile(
    rb"(#.*\n)*[-+]?\d[\d.e+-]*([ \t]+qid:\d+)?([ \t]+\d+:[-+.\d][\d.eE+-]*){2,}\s"
)
_GIF_PNG_OR_JPEG = (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff")


def reader_for(path: UPath) -> Reader:
    """Choose by what a folder holds, or by a file's extension, or by its start."""
    if path.is_dir():
        return _folder_reader(path)
    kind = extension(path)
    if kind in _BY_EXTENSION:
        return _BY_EXTENSION[kind]
    refuse_by_name(path)
    with open_file(path) as file:
        start = file.read(1024)
    refuse_by_start(path, start)
    if _LIBSVM.match(start):
        return arrays.read_libsvm
    if start.startswith(_GIF_PNG_OR_JPEG):
        return images.read_image
    return expression.read_series_matrix if is_series(path) else tabular.read_delimited


def _folder_reader(folder: UPath) -> Reader:
    if (folder / MANIFEST).exists():
        return stored.read_store
    if any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return annotated.read_anndata if (folder / "obs").exists() else arrays.read_zarr
    return folders.read_folder
