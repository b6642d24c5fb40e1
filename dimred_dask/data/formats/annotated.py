"""Matrices that come with tables of their samples and features: AnnData, MuData, loom, GCTX."""

import html
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import existing, open_file, reading
from dimred_dask.data.formats.hierarchies import (
    compressed_values,
    dense_values,
    open_hierarchy,
    read_whole,
    require_loadable,
    sparse_transposed,
)
from dimred_dask.data.limits import require_agreement
from dimred_dask.data.memory import annotation_of, read_object
from dimred_dask.data.names import as_names, as_text, find_column
from dimred_dask.data.tables.numerals import matches
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError, unknown
from dimred_dask.storage.paths import Location

_LOOM_CELLS = ("CellID", "obs_names", "cell_id", "cell_names", "Barcode", "_index")
_LOOM_GENES = ("Accession", "Gene", "var_names", "gene_names", "id")


def read_anndata(request: Request) -> Contents:
    """Read `X`, a layer or `raw`, with `obs` as the columns that describe the samples."""
    path = request.path
    with open_hierarchy(path) as root:
        if is_before_version_0_7(root):
            require_loadable(path, root)
            return replace(
                read_object(read_old_anndata(path), request), layout="AnnData before 0.7"
            )
        return _anndata_contents(root, "", request)


def modalities_of(location: Location) -> list[str]:
    """Those of a MuData file; none of any other."""
    if not str(location).lower().endswith(".h5mu"):
        return []
    with reading(path := existing(location)), open_hierarchy(path) as root:
        return list(root["mod"])


def read_mudata(request: Request) -> Contents:
    """Read one modality, which `--matrix` names as `rna`, or with a layer as `rna/counts`."""
    with open_hierarchy(request.path) as root:
        names = list(root["mod"])
        modality, _, layer = (request.options.matrix or "").partition("/")
        position = find_column(modality or names[0], names, by_position=False)
        if position is None:
            raise InputError(f"{request.path}: {unknown('--matrix', modality, names)}")
        prefix = f"mod/{names[position]}/"
        contents = _anndata_contents(root, prefix, request.with_options(matrix=layer or None))
        shared = read_frame(request.path, root["obs"])
    shared = shared[~shared.index.duplicated()].reindex(contents.sample_ids)
    columns = {str(name): as_text(shared[name]) for name in shared}
    return replace(contents, format="MuData", columns=columns | contents.columns)


def _anndata_contents(root: Any, prefix: str, request: Request) -> Contents:
    layers = {name: f"layers/{name}" for name in root.get(f"{prefix}layers", ())}
    keys = {name: prefix + key for name, key in ({"X": "X", "raw": "raw/X"} | layers).items()}
    key = _chosen(keys, root, request)
    obs = read_frame(request.path, root[f"{prefix}obs"])
    var = read_frame(request.path, root[prefix + ("raw/var" if key == f"{prefix}raw/X" else "var")])
    return Contents(
        "AnnData",
        _anndata_values(request.path, key, root[key], (len(obs), len(var))),
        sample_ids=as_names(obs.index),
        feature_names=as_names(var.index),
        columns={str(name): as_text(obs[name]) for name in obs},
        annotation=annotation_of(var),
        names_heading="var_names",
    )


def is_before_version_0_7(root: Any) -> bool:
    """Then `obs` was one array of records."""
    return hasattr(root["obs"], "dtype")


def read_old_anndata(path: UPath) -> Any:
    import anndata

    with warnings.catch_warnings(), open_file(path) as file:
        warnings.simplefilter("ignore")  # of the old format, and of what it moves
        opened: Any = file  # Its annotation asks for a path, but it hands this to h5py.
        return anndata.read_h5ad(opened)


def read_frame(path: UPath, node: Any) -> pd.DataFrame:
    """Read one of AnnData's tables."""
    import anndata

    require_loadable(path, node)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        return anndata.io.read_elem(node)


def read_loom(request: Request) -> Contents:
    """Read the main matrix or a layer, in which genes are rows."""
    with open_hierarchy(request.path) as root:
        layers = {name: f"layers/{name}" for name in root.get("layers", ())}
        key = _chosen({"matrix": "matrix"} | layers, root, request)
        values = dense_values(request.path, key, root[key]).transposed()
        cells, genes = (_fields(request.path, root[name]) for name in ("col_attrs", "row_attrs"))
        # Before version 3, which added this group, all text is ASCII with XML's entities.
        entity = r"&#\d+;" if "attrs" in root else r"&#?\w+;"
    cells = {name: _unescaped(text, entity) for name, text in cells.items()}
    genes = {name: _unescaped(text, entity) for name, text in genes.items()}
    return _contents_with_names("loom", values, (cells, _LOOM_CELLS), (genes, _LOOM_GENES), request)


def _unescaped(text: pa.Array, entity: str) -> pa.Array:
    if not matches(text, entity).any():
        return text
    cells = [
        re.sub(entity, lambda found: html.unescape(found[0]), cell) for cell in text.to_pylist()
    ]
    return pa.array(cells, pa.string())


def read_gctx(request: Request) -> Contents:
    """Read the Connectivity Map's form of GCT."""
    with open_hierarchy(request.path) as root:
        values = dense_values(request.path, "0/DATA/0/matrix", root["0/DATA/0/matrix"])
        samples, genes = (_fields(request.path, root[f"0/META/{axis}"]) for axis in ("COL", "ROW"))
    return _contents_with_names("GCTX", values, (samples, ("id",)), (genes, ("id",)), request)


def _fields(path: UPath, group: Any) -> dict[str, pa.Array]:
    vectors = {name: node for name, node in group.items() if getattr(node, "ndim", 0) == 1}
    return {name: as_text(read_whole(path, node)) for name, node in vectors.items()}


Axis = tuple[dict[str, pa.Array], Sequence[str]]  # its fields, and those that may name it


def _contents_with_names(
    format: str, values: Values, samples: Axis, features: Axis, request: Request
) -> Contents:
    names = []
    for (fields, usual), length in zip((samples, features), values.shape, strict=True):
        for name, text in fields.items():
            require_agreement(request.path, f"list {name!r}", (len(text),), (length,))
        heading = next((name for name in usual if name in fields), "")
        names.append(as_names(fields.pop(heading)) if heading else None)
    return Contents(
        format,
        values,
        "columns",
        names[0],
        names[1],
        samples[0],
        annotation=features[0],
        names_heading=heading,
    )


def _chosen(keys: dict[str, str], root: Any, request: Request) -> str:
    """The matrix that is asked for, or else the first."""
    names = [name for name, key in keys.items() if key in root]
    wanted = request.options.matrix or next(iter(keys))
    position = find_column(wanted, names, by_position=False)
    if position is None:
        raise InputError(f"{request.path}: {unknown('--matrix', wanted, names)}")
    return keys[names[position]]


def _anndata_values(path: UPath, key: str, node: Any, shape: tuple[int, int]) -> Values:
    is_dense = hasattr(node, "dtype")
    require_agreement(path, f"matrix {key}", node.shape if is_dense else node.attrs["shape"], shape)
    if is_dense:
        return dense_values(path, key, node)
    if node.attrs["encoding-type"] == "csr_matrix":
        return compressed_values(path, key, node, shape)
    return sparse_transposed(compressed_values(path, key, node, shape[::-1]))
