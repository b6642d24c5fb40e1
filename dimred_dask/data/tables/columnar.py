"""Tables whose columns have types: Parquet, DataFrames and ARFF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from dimred_dask.blocks.layout import block_length
from dimred_dask.data.files import open_file
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.tables.numerals import NotANumberError, to_numbers
from dimred_dask.data.tables.table import Table, check_width, no_values
from dimred_dask.data.text import filled_lines

_HEAD_CELLS = 200_000
_ARFF_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+("[^"]*"|'[^']*'|[^\s{]+)\s*(\w*)(.*)""")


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
    with open_file(path) as file:
        schema = pq.read_schema(file)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    positions = tuple(
        at
        for at, field in enumerate(schema)
        if field.name in index and pa.types.is_integer(field.type)
    )
    return replace(_table(path, "Parquet", _parquet_batches(path)), not_measured=positions)


def frame_table(name: UPath, frame: pd.DataFrame) -> Table:
    """Open a DataFrame. Its index stands first, unless it only counts the rows."""
    names = [str(heading) for heading in frame.columns]
    columns = [column for _, column in frame.items()]
    if indexed := not frame.index.equals(pd.RangeIndex(len(frame))):
        names.insert(0, str(frame.index.name or ""))
        columns.insert(0, frame.index.to_flat_index().to_series())
    if frame.index.nlevels > 1:  # A level such as `patient` describes the samples.
        levels = [name for name in frame.index.names if name is not None and str(name) not in names]
        names += map(str, levels)
        columns += [frame.index.get_level_values(name).to_series().astype(str) for name in levels]
    described = range(indexed + frame.shape[1], len(names))
    is_number = [isinstance(c.dtype, np.dtype) and c.dtype.kind in "iuf" for c in columns]
    arrays = [
        pa.array(column.to_numpy(), from_pandas=True) if plain else as_text(column)
        for column, plain in zip(columns, is_number, strict=True)
    ]
    whole = pa.record_batch(arrays, names=names)
    length = block_length(len(names))
    batches = (whole.slice(start, length) for start in range(0, len(whole), length))
    not_measured = (0, *described) if indexed else ()
    return replace(_table(name, "DataFrame", batches), not_measured=not_measured)


def arff_table(path: UPath, encoding: str | None) -> tuple[Table, str | None]:
    """Open an ARFF file, and name its class: by Weka's rule, a nominal last attribute."""
    import arff

    content = arff.load(map(_plain_arff, filled_lines(path, encoding)), return_type=arff.DENSE_GEN)
    names, kinds = zip(*content["attributes"], strict=True)
    types = [pa.float64() if kind in ("NUMERIC", "REAL") else pa.string() for kind in kinds]

    def batches() -> Iterator[pa.RecordBatch]:
        while rows := list(islice(content["data"], block_length(len(names)))):
            arrays = [pa.array(c, t) for c, t in zip(zip(*rows, strict=True), types, strict=True)]
            yield pa.record_batch(arrays, names=names)

    words = tuple(at for at, kind in enumerate(kinds) if kind == "STRING")
    table = replace(_table(path, "ARFF", batches()), not_measured=words)
    return table, table.headings[-1] if isinstance(kinds[-1], list) else None


def _plain_arff(line: str) -> str:
    """Weka allows more than the library does: dates, ranges, and any spacing or relation's name."""
    if "@" not in line[:40]:
        return line
    if found := _ARFF_ATTRIBUTE.match(line):
        kinds = {"date": "string", "integer": "real", "": found[3].rpartition("}")[0] + "}"}
        return f"@attribute {found[1]} {kinds.get(found[2].lower(), found[2])}"
    return "@relation data" if line.strip().lower().startswith("@relation") else line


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
