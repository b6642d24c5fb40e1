"""Files of named arrays: MATLAB's `.mat` and NumPy's `.npz`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dimred_dask.blocks.cluster import machine_memory
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_file
from dimred_dask.data.formats.arrays import array_contents
from dimred_dask.data.formats.hierarchies import (
    compressed_values,
    dense_values,
    open_hierarchy,
    require_loadable,
    sparse_transposed,
)
from dimred_dask.data.limits import require_indexable
from dimred_dask.data.names import as_names, as_text, find_column, folded
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError, listing, unknown

_MATRIX_NAMES = ("x", "fea", "data")
_LABEL_NAMES = ("y", "gnd", "label", "labels", "class", "target")


def read_matlab(request: Request) -> Contents:
    """Read any version of `.mat`. MATLAB flattens an image column by column."""
    import scipy.io

    with open_file(request.path) as file:
        is_hdf5 = scipy.io.matlab.matfile_version(file)[0] == 2
        variables = _hdf5_variables(request) if is_hdf5 else scipy.io.loadmat(file, spmatrix=False)
    contents = _from_variables("MATLAB v7.3" if is_hdf5 else "MATLAB v5", variables, request)
    return contents if contents.image_shape else replace(contents, image_order="F")


def read_npz(request: Request) -> Contents:
    """Read the arrays of `numpy.savez`, or the matrix of `scipy.sparse.save_npz`."""
    with open_file(request.path) as file:
        archive = np.load(file)
        n_bytes = sum(entry.file_size for entry in archive.zip.infolist())
        if n_bytes > machine_memory() / 2:
            raise InputError(
                f"{request.path} unpacks to {n_bytes / 2**30:,.1f} GiB, over half of this "
                "machine's memory. Save the matrix as .npy or Zarr, which are read in parts."
            )
        if "format" in archive and "shape" in archive:
            require_indexable(request.path, archive["shape"])
            file.seek(0)
            return array_contents("SciPy .npz", sparse.load_npz(file), request)
        return _from_variables("NumPy .npz", dict(archive), request)


def _from_variables(format: str, variables: dict[str, Any], request: Request) -> Contents:
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    name = _matrix_name(variables, request)
    matrix = variables.pop(name)
    vectors = {n: v for n, value in variables.items() if (v := _vector(value)) is not None}
    label = _first_named(list(vectors), _LABEL_NAMES)
    if request.options.label_column is not None:
        position = find_column(request.options.label_column, list(vectors), by_position=False)
        label = None if position is None else list(vectors)[position]
    turned = label is not None and matrix.shape[0] != len(vectors[label]) == matrix.shape[1]
    contents = array_contents(format, matrix, request, "columns" if turned else "rows")
    n_samples, n_features = contents.values.shape
    if label is not None and len(vectors[label]) != n_samples:
        raise InputError(
            f"{request.path} has {len(vectors[label]):,} labels in {label!r}, but {n_samples:,} "
            f"samples in {name!r}. Save one label for each sample, or check --samples-in."
        )
    columns = {n: as_text(vector) for n, vector in vectors.items() if len(vector) == n_samples}
    names = vectors.get("feature_names", ())
    unused = [n for n in variables if n not in columns and n != "feature_names"]
    return replace(
        contents,
        feature_names=as_names(names) if len(names) == n_features else None,
        columns=columns,
        roles={"label": label} if label else {},
        left_out=dict.fromkeys(unused, "is neither the matrix nor one value for each sample"),
    )


def _matrix_name(variables: dict[str, Any], request: Request) -> str:
    numeric = [n for n, v in variables.items() if v.dtype.kind in "biufc" and len(v.shape) > 1]
    wanted = request.options.matrix
    if wanted is not None:
        position = find_column(wanted, numeric, by_position=False)
        if position is None:
            raise InputError(f"{request.path}: {unknown('--matrix', wanted, numeric)}")
        return numeric[position]
    matrices = [name for name in numeric if min(variables[name].shape) > 1]
    usual = _first_named(numeric, _MATRIX_NAMES)
    if usual is None and len(matrices) != 1:
        raise InputError(
            f"{request.path} has {len(matrices)} matrices among its variables "
            f"({listing(variables)}). Choose one with --matrix, or save the data as X."
        )
    return usual or matrices[0]


def _first_named(names: list[str], usual: tuple[str, ...]) -> str | None:
    return next((name for key in usual for name in names if folded(name) == key), None)


def _vector(value: Any) -> np.ndarray | None:
    """Flatten a row or a column. MATLAB wraps each item of a cell array in an array."""
    if not isinstance(value, np.ndarray) or value.size not in value.shape or value.dtype.names:
        return None
    if value.dtype != object:
        return value.ravel() if value.dtype.kind != "c" else None
    return np.array(["".join(map(str, np.ravel(item))) for item in value.ravel()], dtype=object)


def _hdf5_variables(request: Request) -> dict[str, Any]:
    """HDF5 shows MATLAB's arrays transposed. Vectors are read now, matrices when needed."""
    variables: dict[str, Any] = {}
    with open_hierarchy(request.path) as root:
        for name, node in root.items():
            if "MATLAB_sparse" in node.attrs:
                shape = (len(node["jc"]) - 1, int(node.attrs["MATLAB_sparse"]))
                require_indexable(request.path, shape[::-1])
                parts = ("data", "ir", "jc")
                stored = compressed_values(request.path, name, node, shape, parts)
                variables[name] = sparse_transposed(stored)
            elif getattr(node, "ndim", None) == 2:
                variables[name] = _hdf5_array(request, root, name)
    return variables


def _hdf5_array(request: Request, root: Any, name: str) -> np.ndarray | Values:
    require_loadable(request.path, node := root[name])
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array([_characters(row) for row in node[:].T])
    if node.attrs.get("MATLAB_class") == b"cell":
        return np.array([_cell(root[item]) for item in node[:].ravel()])
    return node[:].T if 1 in node.shape else dense_values(request.path, name, node).transposed()


def _cell(node: Any) -> str:
    if node.attrs.get("MATLAB_empty") or not hasattr(node, "dtype"):
        return ""
    is_text = node.attrs.get("MATLAB_class") == b"char"
    return _characters(node[:]) if is_text else str(node[(0,) * node.ndim])


def _characters(codes: np.ndarray) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le")
