"""One pass over a table, which sends its numbers to a spill and keeps its text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_dask.data.names import folded
from dimred_dask.data.spill import in_threads, spill_rows
from dimred_dask.data.tables.columns import EMPTY, TEXT, ColumnPlan
from dimred_dask.data.tables.numerals import NotANumberError, looks_numeric
from dimred_dask.data.tables.table import Batch, Table, no_values
from dimred_dask.data.values import Values, values_of
from dimred_dask.errors import InputError

_SUMMARY_NAMES = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True, eq=False)
class Parsed:
    """A whole table, the way round that the file has it."""

    values: Values
    text_columns: dict[int, pa.Array]
    text_rows: dict[str, pa.Array]  # such as the labels of a table with samples in columns
    last_line: int


@dataclass(frozen=True, eq=False)
class _Part:
    numbers: np.ndarray
    text_columns: dict[int, pa.Array]
    text_rows: dict[str, pa.Array]
    last_line: int


def parse(table: Table, plan: ColumnPlan, row_names: list[str]) -> Parsed:
    """Read every row. Those whose id is one of `row_names`, in any case, are kept as text."""
    sought = pa.array([name.lower() for name in row_names], pa.string())
    columns: dict[int, list[pa.Array]] = {}
    rows: dict[str, pa.Array] = {}
    last_lines = []

    def blocks() -> Iterator[np.ndarray]:
        for part in in_threads(partial(_parse_batch, table, plan, sought), table.batches):
            for position, text in part.text_columns.items():
                columns.setdefault(position, []).append(text)
            rows.update(part.text_rows)
            last_lines.append(part.last_line)
            yield part.numbers

    values = values_of(spill_rows(blocks(), len(plan.numeric)))
    if not values.shape[0]:
        raise no_values(table.path)
    text = {position: pa.concat_arrays(parts) for position, parts in columns.items()}
    _refuse_summary_row(table, text, last_lines[-1])
    return Parsed(values, text, rows, last_lines[-1])


def _parse_batch(table: Table, plan: ColumnPlan, sought: pa.Array, batch: Batch) -> _Part:
    last_line = int(batch.lines[-1])
    text_rows = {}
    if plan.ids is not None and len(sought):
        ids = batch.text(np.array([plan.ids]))
        is_text = pc.is_in(pc.utf8_lower(ids), sought).to_numpy(zero_copy_only=False)
        for row in np.flatnonzero(is_text):
            text_rows[ids[row].as_py()] = batch.take(np.array([row])).text(plan.numeric)
        if text_rows:
            batch = batch.take(np.flatnonzero(~is_text))
    kept = {*plan.described, *plan.left_out, plan.ids} - {None}
    text = {at: batch.text(np.array([at])) for at in kept if at is not None}
    for position, reason in plan.left_out.items():
        if reason == EMPTY or (
            reason == TEXT and not (plan.sideways or position in table.not_measured)
        ):
            _refuse_late_numbers(table, batch, position, text[position])
    return _Part(_numbers(table, plan, batch), text, text_rows, last_line)


def _numbers(table: Table, plan: ColumnPlan, batch: Batch) -> np.ndarray:
    try:
        return batch.numbers(plan.numeric, plan.decimal).reshape(-1, len(plan.numeric))
    except NotANumberError as error:
        row, column = divmod(error.position, len(plan.numeric))
        position = plan.numeric[column]
        raise InputError(
            f"{table.path}, {table.unit} {batch.lines[row]}, column {table.headings[position]!r}: "
            f"{error.advice(plan.decimal)}. A row of units or totals must be deleted; a column "
            f"that is not a feature can be left out with --drop-columns {_flag(table, position)}."
        ) from None


def _refuse_late_numbers(table: Table, batch: Batch, position: int, cells: pa.Array) -> None:
    """A column that was left out for its first rows must not turn out to hold measurements."""
    numbers = looks_numeric(cells)
    if numbers.any():
        row = int(numbers.argmax())
        raise InputError(
            f"{table.path}, {table.unit} {batch.lines[row]}, column {table.headings[position]!r}: "
            f"the number {cells[row].as_py()} stands below rows without any. Correct the column, "
            f"or leave it out with --drop-columns {_flag(table, position)}."
        )


def _refuse_summary_row(table: Table, text: dict[int, pa.Array], line: int) -> None:
    for cells in text.values():
        last = cells[-1].as_py()
        if (
            folded(last).rstrip(":") in _SUMMARY_NAMES
            and pc.index(cells, last).as_py() == len(cells) - 1
        ):
            raise InputError(
                f"{table.path}, {table.unit} {line} is called {last!r}, so it looks like a summary "
                "of the rows above. Delete it, or rename it if it is data."
            )


def _flag(table: Table, position: int) -> str:
    return repr(table.names[position]) if table.names and table.names[position] else str(position)
