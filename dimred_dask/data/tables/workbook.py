"""Excel and OpenDocument workbooks."""

from typing import Any

import numpy as np
from upath import UPath

from dimred_dask.data.files import open_file
from dimred_dask.data.names import find_column
from dimred_dask.data.tables.grid import Grid, rows_of
from dimred_dask.errors import InputError, listing, unknown

EXTENSIONS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_ROWS_AT_ONCE = 2000


def workbook_grid(path: UPath, wanted: str | None, *, numeric: bool) -> Grid:
    """Open the wanted sheet, or else the one that holds a table (of numbers, if `numeric`)."""
    from python_calamine import CalamineWorkbook

    with open_file(path) as file:
        book = CalamineWorkbook.from_filelike(file)
    names = book.sheet_names
    if wanted is not None:
        position = find_column(wanted, names)
        if position is None:
            raise InputError(f"{path}: {unknown('sheet', wanted, names)}")
        names = [names[position]]
    sheets = {name: book.get_sheet_by_name(name) for name in names}
    name = _sheet_with_table(path, sheets, numeric)
    rows = _without_left_margin(sheets[name].to_python(skip_empty_area=False))
    fractions = any(type(cell) is float and not cell.is_integer() for row in rows for cell in row)
    blocks = (
        rows_of([list(map(_text, row)) for row in part], start + 1 + np.arange(len(part)))
        for start in range(0, len(rows), _ROWS_AT_ONCE)
        for part in [rows[start : start + _ROWS_AT_ONCE]]
    )
    notes = (f"{path.name}: read the sheet {name!r} of {listing(names)}.",) if names[1:] else ()
    return Grid(path, "workbook", blocks, "row", "." if fractions else None, notes=notes)


def _sheet_with_table(path: UPath, sheets: dict[str, Any], numeric: bool) -> str:
    tables = [name for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1]
    if numeric and len(tables) > 1:
        tables = [name for name in tables if _holds_numbers(sheets[name])] or tables
        if len(tables) > 1:
            raise InputError(
                f"{path} has tables in the sheets {listing(tables)}. Choose one with --matrix."
            )
    return tables[0] if tables else max(sheets, key=lambda name: sheets[name].height)


def _holds_numbers(sheet: Any) -> bool:
    rows = [row for row in sheet.to_python(nrows=50) if any(row)]
    return 2 * sum(any(type(cell) in (int, float) for cell in row) for row in rows) >= len(rows)


def _without_left_margin(rows: list[list[Any]]) -> list[list[Any]]:
    columns = enumerate(zip(*rows, strict=True))
    margin = next((at for at, cells in columns if any(cell != "" for cell in cells)), 0)
    return [row[margin:] for row in rows] if margin else rows


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if type(cell) is float else str(cell)
