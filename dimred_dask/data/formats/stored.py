"""The layout of our dataset store, for reading it and for writing all but its numbers."""

import io
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from upath import UPath

from dimred_dask.blocks.sources import SparseZarr
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.formats.hierarchies import CSR_PARTS
from dimred_dask.data.images.networks import Network
from dimred_dask.data.values import values_of
from dimred_dask.storage.arrays import open_whole
from dimred_dask.storage.publishing import Draft, Published, read_published

KIND = "dataset"
MATRIX = "X"
_IDS = "sample_ids.parquet"
_COLUMNS = "samples.parquet"
_FEATURES = "features.parquet"
_MEMBERSHIPS = "memberships.parquet"
_ANNOTATION = "annotation:"  # begins the features' other columns, of which one may be called name


def read_store(request: Request) -> Contents:
    """Open a finished store. Its numbers stay in Zarr."""
    return read_published(request.path, KIND, partial(_contents, request))


def _contents(request: Request, folder: Published) -> Contents:
    manifest = folder.manifest
    tables = {name: _read_columns(folder / name) for name in manifest["tables"]}
    shares = tables.get(_MEMBERSHIPS)
    return Contents(
        "dataset store",
        values_of(_open_matrix(folder / MATRIX, manifest)),
        request.options.samples_in or "rows",  # The option may be left over from the ingest.
        sample_ids=_names(tables.get(_IDS)),
        feature_names=_names(tables.get(_FEATURES)),
        annotation={
            key.removeprefix(_ANNOTATION): text
            for key, text in tables.get(_FEATURES, {}).items()
            if key.startswith(_ANNOTATION)
        },
        columns=tables.get(_COLUMNS, {}),
        roles=manifest["roles"],
        left_out=manifest["left_out"],
        memberships=np.column_stack(list(shares.values())) if shares else None,
        membership_classes=tuple(shares) if shares else None,
        image_shape=tuple(manifest["image_shape"]) if manifest["image_shape"] else None,
        image_order=manifest["image_order"],
        notes=tuple(manifest["notes"]),
        checked=True,
        holds_counts=manifest.get("holds_counts", False),
        missing_values=tuple(manifest.get("missing_values", ())),
        assays=manifest.get("assays", {}),
        subset=manifest.get("subset", {}),
        network=Network(**manifest["network"]) if manifest.get("network") else None,
    )


def finish_store(draft: Draft, contents: Contents) -> None:
    """Write what is known about samples and features, and the manifest's fields."""
    tables: dict[str, dict[str, Any]] = {_COLUMNS: contents.columns}
    for name, names in ((_IDS, contents.sample_ids), (_FEATURES, contents.feature_names)):
        tables[name] = {} if names is None else {"name": pa.array(names, pa.string())}
    if contents.feature_names is not None:
        tables[_FEATURES] |= {_ANNOTATION + key: text for key, text in contents.annotation.items()}
    if contents.memberships is not None and contents.membership_classes is not None:
        shares = zip(contents.membership_classes, contents.memberships.T, strict=True)
        tables[_MEMBERSHIPS] = dict(shares)
    tables = {name: columns for name, columns in tables.items() if columns}
    for name, columns in tables.items():
        with (draft.path / name).open("wb") as file:
            pq.write_table(pa.table(columns), file)
    draft.fields.update(
        shape=contents.values.shape,
        sparse=contents.values.indptr is not None,
        tables=list(tables),
        roles=contents.roles,
        left_out=contents.left_out,
        image_shape=contents.image_shape,
        image_order=contents.image_order,
        notes=contents.notes,
        holds_counts=contents.holds_counts,
        missing_values=contents.missing_values,
        assays=contents.assays,
        subset=contents.subset,
        network=contents.network and asdict(contents.network),
    )


def _open_matrix(path: UPath, manifest: dict[str, Any]) -> zarr.Array | SparseZarr:
    if not manifest["sparse"]:
        return open_whole(path)
    data, indices, indptr = (open_whole(path / part) for part in CSR_PARTS)
    return SparseZarr(data, indices, indptr, tuple(manifest["shape"]))


def _read_columns(path: UPath) -> dict[str, pa.Array]:
    table = pq.ParquetFile(io.BytesIO(path.read_bytes())).read()
    return {name: table[name].combine_chunks() for name in table.column_names}


def _names(columns: dict[str, pa.Array] | None) -> np.ndarray | None:
    return None if columns is None else columns["name"].to_numpy(zero_copy_only=False)
