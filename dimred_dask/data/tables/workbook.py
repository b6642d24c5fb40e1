"""Excel and OpenDocument workbooks."""

import re
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np
from upath import UPath

from dimred_dask.data.files import open_file
from dimred_dask.data.names import find_column
from dimred_dask.data.tables.grid import Grid, rows_of
from dimred_dask.errors import InputError, listing, unknown

EXTENSIONS: tuple[str, ...] = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

MAX_CELLS = 100_000_000

_ROWS_AT_ONCE = 2000
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def workbook_grid(path: UPath, wanted: str | None, *, numeric: bool) -> Grid:
    """Open the wanted sheet, or else the one that holds a table (of numbers, if `numeric`)."""
    from python_calamine import CalamineWorkbook

    with open_file(path) as file:
        _require_compact(path, file)
        file.seek(0)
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


def _require_compact(path: UPath, file: IO[bytes]) -> None:
    """The reader holds every cell up to the farthest one that is filled."""
    if not zipfile.is_zipfile(file):
        return
    archive = zipfile.ZipFile(file)
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        with archive.open(name) as xml:
            declared = re.findall(rb'<dimension ref="[^"]*?([A-Z]+)(\d+)"', xml.read(4096))
            if declared and _n_cells(declared) <= MAX_CELLS:
                continue
            xml.seek(0)
            parts = iter(partial(xml.read, 2**22), b"")
            corners = [_corner(cells) for part in parts if (cells := _FILLED.findall(part))]
        if corners and (count := _n_cells(corners)) > MAX_CELLS:
            raise InputError(
                f"{path} has a sheet that spans {count:,} cells, and the limit is {MAX_CELLS:,}. "
                "Delete any stray cell far from the table, or save the table as CSV."
            )


def _corner(cells: list[tuple[bytes, bytes]]) -> tuple[bytes, bytes]:
    columns, rows = zip(*cells, strict=True)
    return max(set(columns), key=lambda letters: (len(letters), letters)), max(set(rows), key=int)


def _n_cells(cells: list[tuple[bytes, bytes]]) -> int:
    letters, row = _corner(cells)
    return int(row) * sum((code - 64) * 26**at for at, code in enumerate(letters[::-1]))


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
