"""Tables whose columns have types: Parquet and ARFF."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from dimred_dask.blocks.layout import block_length
from dimred_dask.data.files import open_file, open_text
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.tables.numerals import NotANumberError, to_numbers
from dimred_dask.data.tables.table import Table, check_width, no_values
from dimred_dask.errors import InputError

_HEAD_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Columns:
    """A batch of typed columns."""

    batch: pa.RecordBatch
    lines: np.ndarray

    def take(self, rows: np.ndarray) -> "Columns":
        return Columns(self.batch.take(rows), self.lines[rows])

    def text(self, columns: np.ndarray) -> pa.Array:
        parts = [_as_text(self.batch.column(int(position))) for position in columns]
        by_row = np.arange(len(columns) * len(self.lines)).reshape(-1, len(self.lines)).T
        return pa.chunked_array(parts, pa.string()).combine_chunks().take(by_row.ravel())

    def numbers(self, columns: np.ndarray, mark: str | None) -> np.ndarray:
        block = np.empty((len(columns), len(self.lines)))
        for at, position in enumerate(columns):
            try:
                block[at] = _as_numbers(self.batch.column(int(position)), mark)
            except NotANumberError as error:
                raise NotANumberError(error.position * len(columns) + at, error.text) from None
        return block.T.ravel()


def parquet_table(path: UPath) -> Table:
    """Open a Parquet file."""
    return _table(path, "Parquet", _parquet_batches(path))


def frame_table(name: UPath, frame: pd.DataFrame) -> Table:
    """Open a DataFrame. Its index stands first, unless it only counts the rows."""
    names = [str(heading) for heading in frame.columns]
    columns = [column for _, column in frame.items()]
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        names.insert(0, str(frame.index.name or ""))
        columns.insert(0, frame.index.to_flat_index().to_series())
    is_number = [isinstance(c.dtype, np.dtype) and c.dtype.kind in "iuf" for c in columns]
    arrays = [
        pa.array(column.to_numpy(), from_pandas=True) if plain else as_text(column)
        for column, plain in zip(columns, is_number, strict=True)
    ]
    whole, length = pa.record_batch(arrays, names=names), block_length(len(names))
    batches = (whole.slice(start, length) for start in range(0, len(whole), length))
    return _table(name, "DataFrame", batches)


def arff_table(path: UPath) -> tuple[Table, str | None]:
    """Open an ARFF file, and name its class: by Weka's rule, a nominal last attribute."""
    from scipy.io import arff

    with open_text(path) as stream:
        try:
            records, attributes = arff.loadarff(stream)
        except NotImplementedError as error:
            raise InputError(f"{path} has string attributes. Save it from Weka as CSV.") from error
    names = [name.strip("'\"") for name in attributes.names()]
    arrays = [pa.array(records[name], from_pandas=True) for name in attributes.names()]
    table = _table(path, "ARFF", iter([pa.record_batch(arrays, names=names)]))
    return table, names[-1] if attributes.types()[-1] == "nominal" else None


def _parquet_batches(path: UPath) -> Iterator[pa.RecordBatch]:
    with open_file(path) as file:
        parquet = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        check_width(path, parquet.metadata.num_columns)
        yield from parquet.iter_batches(block_length(parquet.metadata.num_columns))


def _table(path: UPath, format: str, batches: Iterator[pa.RecordBatch]) -> Table:
    numbered = _numbered(batches)
    first = next(numbered, None)
    if first is None:
        raise no_values(path)
    names = as_names(first.batch.schema.names).tolist()
    head = first.take(np.arange(min(len(first.lines), max(2, _HEAD_CELLS // len(names)))))
    rows = chain([first], numbered)
    return Table(path, format, names, len(names), head, rows, "row", ".", sure_header=True)


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Columns]:
    done = 0
    for batch in filter(len, batches):
        yield Columns(batch, done + 1 + np.arange(len(batch)))
        done += len(batch)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.repeat(str(column.type), len(column))
    return as_text(column)


def _as_numbers(column: pa.Array, mark: str | None) -> np.ndarray:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        numbers = column.to_numpy(zero_copy_only=False)
        if not np.isinf(numbers).any():
            return numbers
    return to_numbers(_as_text(column), mark)
