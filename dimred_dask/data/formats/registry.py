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
    stored,
    tabular,
    tenx,
    variables,
)
from dimred_dask.data.samples.geo import is_series
from dimred_dask.data.tables import workbook
from dimred_dask.errors import InputError
from dimred_dask.storage.manifests import MANIFEST

Reader = Callable[[Request], Contents]

_BY_EXTENSION: dict[str, Reader] = {
    ".arff": tabular.read_arff,
    ".gct": expression.read_gct,
    ".gctx": annotated.read_gctx,
    ".h5": tenx.read_tenx_hdf5,
    ".h5ad": annotated.read_anndata,
    ".loom": annotated.read_loom,
    ".mat": variables.read_matlab,
    ".mtx": tenx.read_tenx,
    ".npy": arrays.read_npy,
    ".npz": variables.read_npz,
    ".parquet": tabular.read_parquet,
    ".pq": tabular.read_parquet,
    ".zip": folders.read_folder,
    **dict.fromkeys(workbook.EXTENSIONS, tabular.read_workbook),
    **dict.fromkeys(images.EXTENSIONS, images.read_image),
}
_ADVICE = {
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "Unpack it first"),
    **dict.fromkeys((".rds", ".rda", ".rdata", ".h5seurat"), "Write it from R as CSV or .h5ad"),
    **dict.fromkeys((".pkl", ".pickle", ".json"), "Save it as CSV, Parquet or .h5ad"),
    **dict.fromkeys((".cel", ".idat"), "Summarise the arrays first, or use GEO's series matrix"),
    **dict.fromkeys(
        (".bam", ".sam", ".cram", ".fastq", ".fq"), "Count the reads of each gene first"
    ),
    ".cls": "Give it as --labels, beside the GCT file",
}
# By how a file starts, whatever its name.
_NOT_READ = {
    rb"(\xef\xbb\xbf)?\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) ?=": (
        "in GEO's SOFT format. Download the study's series matrix from its GEO page instead"
    ),
    rb"\0\0[\x08-\x0e][\x01-\x04]\0": (
        "in the IDX format of MNIST. Convert it to .npy, for instance with the package idx2numpy"
    ),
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
    if kind in _ADVICE:
        raise InputError(f"{path}: a {kind} file cannot be read as data. {_ADVICE[kind]}.")
    if kind in _BY_EXTENSION:
        return _BY_EXTENSION[kind]
    with open_file(path) as file:
        start = file.read(1024)
    for pattern, advice in _NOT_READ.items():
        if re.match(pattern, start):
            raise InputError(f"{path} cannot be read: it is {advice}.")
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
