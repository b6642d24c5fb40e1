"""Writing what a model predicts."""

import io
import math
import os
import re
import shutil
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from upath import UPath

from dimred_dask.blocks.layout import block_length
from dimred_dask.data.files import open_file
from dimred_dask.data.formats.annotated import is_before_version_0_7, read_frame, read_old_anndata
from dimred_dask.data.formats.hierarchies import open_hierarchy
from dimred_dask.errors import InputError
from dimred_dask.storage.claims import require_inputs_spared, require_no_part
from dimred_dask.storage.paths import Location, is_local, is_sample, locate, zarr_store
from dimred_dask.storage.publishing import published_file

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")

EMBEDDING_KEY = "X_dimred"  # in an AnnData's obsm

Batches = Iterable[pd.DataFrame]


def csv_bytes(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """Write a table as UTF-8 CSV, in which no text can act as a spreadsheet formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _without_formulas(frame.iloc[:, position]))
    safe.columns = pd.Index(_without_formulas(frame.columns.to_series()))
    return safe.to_csv(index=False, header=header, lineterminator="\n").encode()


def read_result_table(file: UPath, *, numbers: str) -> pd.DataFrame:
    """Read what `csv_bytes` wrote. Columns are text, unless `numbers` matches their name."""
    content = io.BytesIO(file.read_bytes())
    names = [_without_apostrophe(name) for name in pd.read_csv(content, nrows=0)]
    floats = [name for name in names if re.fullmatch(numbers, name, re.DOTALL)]
    content.seek(0)
    table = pd.read_csv(
        content,
        header=0,
        names=names,
        dtype={name: float if name in floats else object for name in names},
        keep_default_na=False,
        na_values={name: [""] for name in floats},
    )
    for name in set(names) - set(floats):
        table[name] = table[name].map(
            {text: _without_apostrophe(text) for text in set(table[name])}
        )
    return table.astype(dict.fromkeys(set(names) - set(floats), object))


def check_output(out: Location, data_path: Location, *others: Location, overwrite: bool) -> None:
    """Refuse an output that cannot or must not be written, before any work is done."""
    target = locate(out)
    source = None if is_sample(data_path) else locate(data_path)
    kind = target.suffix.lower()
    if kind not in (*_WRITERS, ".h5ad"):
        raise InputError(f"Cannot write {target}. End --out in .csv, .parquet, .zarr or .h5ad.")
    require_inputs_spared([target], filter(None, [source, *others]), target)
    require_no_part(target)
    if kind == ".h5ad" and (source is None or source.suffix.lower() != ".h5ad"):
        raise InputError(
            f"{target} would be a copy of the input with the results added, but {data_path} is "
            "not an .h5ad file. End --out in .csv, .parquet or .zarr."
        )
    if target.is_dir() and not (kind == ".zarr" and _holds_predictions(target)):
        raise InputError(f"{target} is a folder with other contents. Choose another --out.")
    if target.exists() and not overwrite:
        raise InputError(
            f"{target} exists. Pass --overwrite to replace it, or choose another --out."
        )
    if is_local(target):
        parent = next(folder for folder in target.parents if folder.exists())
        if not (parent.is_dir() and os.access(parent.path, os.W_OK)):
            raise InputError(f"Cannot write into {parent}. Choose another --out.")


def write_predictions(
    out: Location, data_path: Location, batches: Batches, *, n_embedding_columns: int
) -> None:
    """Stream batches to `out`, which appears only when it is whole.

    Each batch has the columns `sample`, any predictions, and then the embedding.
    """
    target = locate(out)
    kind = target.suffix.lower()
    with published_file(target) as draft:
        if kind == ".h5ad":
            _copy_h5ad(locate(data_path), draft)
            _add_to_h5ad(draft, batches, n_embedding_columns)
        else:
            _WRITERS[kind](draft, batches, n_embedding_columns)


def _without_formulas(column: pd.Series) -> pd.Series:
    texts = list(map(str, np.where(column.isna(), "", column.to_numpy(object))))
    safe = {text: _as_text(text) for text in set(texts)}
    return pd.Series([safe[text] for text in texts], column.index, dtype=object)


def _without_apostrophe(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _as_text(text: str) -> str:
    """Put an apostrophe, which spreadsheets take as a mark of text, before a formula."""
    risky = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    # Python's writer does not quote a lone carriage return, which would start a new row.
    return ("'" + text if risky else text).replace("\r\n", "\n").replace("\r", "\n")


def _holds_predictions(folder: UPath) -> bool:
    try:
        return "dimred_predictions" in zarr.open_group(zarr_store(folder), mode="r").attrs
    except (OSError, ValueError):
        return False


def _write_csv(draft: Path, batches: Batches, n_embedding_columns: int) -> None:
    with draft.open("wb") as file:
        for number, batch in enumerate(batches):
            file.write(csv_bytes(batch, header=number == 0))


def _write_parquet(draft: Path, batches: Batches, n_embedding_columns: int) -> None:
    tables = (pa.Table.from_pandas(batch, preserve_index=False) for batch in batches)
    first = next(tables)
    with pq.ParquetWriter(draft, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_zarr(draft: Path, batches: Batches, n_embedding_columns: int) -> None:
    group = zarr.create_group(draft)
    for batch in batches:
        described, embedding = _split(batch, n_embedding_columns)
        shares = described.filter(regex="^probability_")
        parts = {name: described[name] for name in described.columns.difference(shares.columns)}
        parts |= {"probabilities": shares, "embedding": embedding}
        for name, part in parts.items():
            if not part.empty:
                _append(group, name, part)
    group.attrs["dimred_predictions"] = 1


def _append(group: zarr.Group, name: str, part: pd.Series | pd.DataFrame) -> None:
    values = part.to_numpy()
    if values.dtype == object:
        values = values.astype(np.dtypes.StringDType())
    array = group.get(name)
    if not isinstance(array, zarr.Array):
        width = values.shape[1:]
        chunks = (min(block_length(math.prod(width)), 2**16), *width)
        array = group.create_array(name, shape=(0, *width), chunks=chunks, dtype=values.dtype)
        if width:
            array.attrs["columns"] = list(map(str, part.columns))
    array.append(values)


def _copy_h5ad(source: UPath, draft: Path) -> None:
    with open_hierarchy(source) as root:
        if is_before_version_0_7(root):
            return read_old_anndata(source).write_h5ad(draft)
    with open_file(source) as file, draft.open("wb") as copy:
        shutil.copyfileobj(file, copy)


def _add_to_h5ad(draft: Path, batches: Batches, n_embedding_columns: int) -> None:
    import anndata
    import h5py

    # The file may hold nullable strings already, so whoever reads it can read those.
    with (
        h5py.File(draft, "r+") as root,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        obs = read_frame(UPath(draft), root["obs"])
        obsm = root.require_group("obsm")
        obsm.pop(EMBEDDING_KEY, None)
        array = obsm.create_dataset(
            EMBEDDING_KEY, (len(obs), n_embedding_columns), dtype=np.float64
        )
        array.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        parts = []
        done = 0
        for batch in batches:
            described, embedding = _split(batch, n_embedding_columns)
            array[done : done + len(batch)] = embedding.to_numpy()
            parts.append(described.drop(columns="sample"))
            done += len(batch)
        add_to_obs(obs, pd.concat(parts))
        anndata.io.write_elem(root, "obs", obs)


def _split(batch: pd.DataFrame, n_embedding_columns: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    cut = batch.shape[1] - n_embedding_columns
    return batch.iloc[:, :cut], batch.iloc[:, cut:]


_WRITERS: dict[str, Callable[[Path, Batches, int], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".zarr": _write_zarr,
}


def add_to_obs(obs: pd.DataFrame, predictions: pd.DataFrame) -> None:
    """Set an AnnData's columns of predictions."""
    for name, column in predictions.items():
        is_text = not pd.api.types.is_float_dtype(column)
        # HDF5 would take the slash in a class such as C57BL/6J for a subgroup.
        key = f"dimred_{name}".replace("/", "_")
        obs[key] = pd.Categorical(column) if is_text else column.to_numpy()
