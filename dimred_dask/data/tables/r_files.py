"""R's own files, `.rds` and `.RData`: the data frame or matrix that one holds."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from upath import UPath

from dimred_dask.data.files import extension, open_file
from dimred_dask.data.names import as_names, find_column
from dimred_dask.data.tables.columnar import frame_table
from dimred_dask.data.tables.table import Table
from dimred_dask.errors import InputError, listing, unknown

EXTENSIONS = (".rds", ".rda", ".rdata")


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    values: sparse.csc_array
    names: list[np.ndarray | None]  # of its rows, and of its columns


def r_object(path: UPath, wanted: str | None) -> pd.DataFrame | np.ndarray | SparseMatrix:
    """Of several, in a workspace or a list, the one that is named."""
    import rdata

    with open_file(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each class that it has no counterpart for
        content = (rdata.read_rds if extension(path) == ".rds" else rdata.read_rda)(file)
    objects = content if isinstance(content, dict) else {path.stem: content}
    found = {str(name): _as_matrix(value) for name, value in objects.items()}
    matrices = {name: matrix for name, matrix in found.items() if matrix is not None}
    names = list(matrices)
    if not matrices:
        raise InputError(
            f"{path} holds no data frame or matrix of R. From a Seurat or Bioconductor object, "
            "save the matrix with saveRDS, as of assay(x) or exprs(x), and its sheet likewise."
        )
    if wanted is None and len(names) > 1:
        raise InputError(f"{path} holds {listing(names)}. Choose one with --matrix.")
    position = 0 if wanted is None else find_column(wanted, names, by_position=False)
    if position is None:
        raise InputError(f"{path}: {unknown('--matrix', str(wanted), names)}")
    return matrices[names[position]]


def r_table(path: UPath, frame: Any) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{path} holds no data frame of R. Save the sheet as one.")
    return replace(frame_table(path, frame), format="R")


def _as_matrix(value: Any) -> pd.DataFrame | np.ndarray | SparseMatrix | None:
    if isinstance(value, pd.DataFrame):
        is_numbered = pd.api.types.is_integer_dtype(value.index)
        return value.reset_index(drop=True) if is_numbered else value
    if "dgCMatrix" in np.atleast_1d(getattr(value, "class", "")):
        values = sparse.csc_array((value.x, value.i, value.p), shape=tuple(value.Dim))
        values.check_format()
        names = value.Dimnames.values() if isinstance(value.Dimnames, dict) else value.Dimnames
        return SparseMatrix(values, [None if side is None else as_names(side) for side in names])
    if getattr(value, "ndim", 0) != 2 or value.dtype.kind not in "biuf":
        return None
    if isinstance(value, np.ndarray):
        return np.ma.filled(value.astype(float), np.nan)
    return value.to_pandas().rename_axis(index=None)  # It has dimnames, so it is xarray's.
