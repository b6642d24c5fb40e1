"""From rows of text cells to a table: titles above it, its header, empty and ragged rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dimred_dask.data.names import as_names, names_ids
from dimred_dask.data.tables.numerals import looks_numeric
from dimred_dask.data.tables.table import Cells, Table, check_width, no_values
from dimred_dask.errors import InputError

_HEAD_ROWS = 1000
_MOST_FOOTNOTES = 50
_HEAD_CELLS = 200_000
_MIN_HEAD_ROWS = 6
_FOOTNOTE = re.compile(
    r"(?i)[*\N{DAGGER}\N{DOUBLE DAGGER}\N{SECTION SIGN}#]+ ?\D"
    r"|(notes?|footnotes?|sources?|abbreviations?|legend) ?[:.]|(\S+ ){4}"
)


@dataclass(frozen=True, eq=False)
class TextRows:
    """Rows of any length, each with its line number."""

    cells: pa.ListArray
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, part: slice) -> "TextRows":
        return TextRows(self.cells[part], self.lines[part])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.cells.offsets.to_numpy())

    def row(self, position: int) -> pa.Array:
        """One row's cells, trimmed."""
        return pc.utf8_trim_whitespace(self.cells[position].values)

    def filled(self) -> "TextRows":
        """Leave out the rows in which every cell is empty."""
        if _is_filled(pc.list_element(self.cells, 0)).all():
            return self
        keep = _is_filled(pc.binary_join(self.cells, ""))
        return TextRows(self.cells.filter(keep), self.lines[keep])


@dataclass(frozen=True, eq=False)
class Grid:
    """A file's rows before any of them is understood."""

    path: UPath
    format: str
    blocks: Iterator[TextRows]
    unit: str = "line"
    decimal: str | None = None
    separator: str | None = None
    notes: tuple[str, ...] = ()


def rows_of(cells: list[list[str]], lines: np.ndarray) -> TextRows:
    """Gather rows from a parser that gives lists."""
    return TextRows(pa.array([row or [""] for row in cells], pa.list_(pa.string())), lines)


def as_table(grid: Grid, *, header: bool, pad: bool = False) -> Table:
    """Find the table in a grid. With `pad`, a row may stop short of the last columns."""
    blocks = (block.filled() for block in grid.blocks)
    start = _first_rows(grid.path, blocks)
    top = start[: _head_length(start.lengths)]
    top = top[: len(top) - _n_footnotes(top)]
    first = _header_of_sheet(top) if pad else None
    if first is None:
        first = _first_of_table(top, header)
    notes = [_skipped_note(grid, top[:first])] if first else []
    below = top[first + header :]
    if not len(below):
        raise no_values(grid.path)
    names = _names(top.row(first), below) if header else None
    width = len(names) if names else int(top.lengths[first])
    needed = 0 if pad else _extent(pa.array(names) if names else top.row(first))
    # Some writers strip each line, and so the tabs before empty last cells. Then none ends in one.
    stripped = grid.separator == "\t" and width > 2 and not _ends_empty(below)
    least = min(needed, 2) if stripped else needed
    short_rows: list[int] = []

    footnotes: list[str] = []

    def batches() -> Iterator[Cells]:
        for rows in _above_footnotes(chain([start[first + header :]], blocks), footnotes):
            short_rows.extend(rows.lines[rows.lengths < needed])
            yield _rectangle(grid, width, least, rows)

    return Table(
        grid.path,
        grid.format,
        names,
        width,
        _rectangle(grid, width, least, below),
        batches(),
        unit=grid.unit,
        decimal=grid.decimal,
        separator=grid.separator,
        notes=(*grid.notes, *notes),
        short_rows=short_rows,
        footnotes=footnotes,
    )


def _first_rows(path: UPath, blocks: Iterator[TextRows]) -> TextRows:
    taken: list[TextRows] = []
    for block in blocks:
        check_width(path, int(block.lengths.max(initial=0)))
        taken.append(block)
        lengths = np.concatenate([rows.lengths for rows in taken])
        if _head_length(lengths) < len(lengths):
            break
    if not sum(map(len, taken)):
        raise no_values(path)
    return _joined(taken)


def _header_of_sheet(top: TextRows) -> int | None:
    """The headers that would pass for a title or a comment, where no number shows otherwise."""
    lengths = top.lengths
    if len(top) > 2 and (lengths[1:] == lengths[0] + 1).all() and not _is_comment(top.row(0)):
        # R names no column of row names. The next row is no header if its cells recur.
        rows = top.cells[1:].to_pylist()
        if any(cell and cell in below for cell, *below in list(zip(*rows, strict=True))[1:]):
            return 0
    return _commented_header(top)


def _commented_header(top: TextRows) -> int | None:
    """It may start with #, as `#SampleID` must, unless a plain one follows."""
    n_comments = next((at for at in range(len(top)) if not _is_comment(top.row(at))), None)
    if not n_comments or names_ids(top.row(n_comments)[0].as_py()):
        return None
    for position in reversed(range(n_comments)):
        row = top.row(position)
        heading = row[0].as_py().lstrip("# ")
        is_id = names_ids(heading) or heading.upper() in ("FID", "IID")
        if is_id and _extent(row) >= _extent(top.row(n_comments)):
            return position
    return None


def _above_footnotes(blocks: Iterator[TextRows], footnotes: list[str]) -> Iterator[TextRows]:
    """The rows of the table. Any remarks below it are added to `footnotes`."""
    blocks = filter(len, blocks)
    last = next(blocks)
    for rows in blocks:
        if len(rows) == _n_remarks(rows):
            last = _joined([last, rows])
        else:
            yield last
            last = rows
    end = len(last) - _n_footnotes(last)
    footnotes += [last.row(at)[0].as_py() for at in range(end, len(last))]
    yield last[:end]


def _n_remarks(rows: TextRows) -> int:
    """How many of the last rows have nothing but a first cell, which is not a number."""
    count = 0
    while count < min(len(rows), _MOST_FOOTNOTES):
        row = rows.row(len(rows) - 1 - count)
        if _extent(row) > 1 or looks_numeric(row[:1]).any():
            break
        count += 1
    return count


def _n_footnotes(rows: TextRows) -> int:
    """Those from the first that is marked, is a sentence, or is words below an empty line."""
    n_remarks = _n_remarks(rows)
    if n_remarks in (len(rows), _MOST_FOOTNOTES):
        return 0
    for at in range(len(rows) - n_remarks, len(rows)):
        text = rows.row(at)[0].as_py()
        is_apart = rows.lines[at] > rows.lines[at - 1] + 1
        if _FOOTNOTE.match(text) or (is_apart and " " in text):
            return len(rows) - at
    return 0


def _joined(parts: list[TextRows]) -> TextRows:
    cells = pa.concat_arrays([rows.cells for rows in parts])
    return TextRows(cells, np.concatenate([rows.lines for rows in parts]))


def _head_length(lengths: np.ndarray) -> int:
    affordable = int(np.searchsorted(np.cumsum(lengths), _HEAD_CELLS))
    return min(_HEAD_ROWS, max(affordable, _MIN_HEAD_ROWS))


def _first_of_table(top: TextRows, header: bool) -> int:
    """Skip titles, comments and export details: they are narrower than the rows below them."""
    lower = top[len(top) // 2 :]
    filled = _is_filled(lower.cells.flatten())
    starts = np.cumsum(lower.lengths) - lower.lengths
    places = np.arange(len(filled)) - np.repeat(starts, lower.lengths) + 1
    extent = int(np.median(np.maximum.reduceat(places * filled, starts)) + 0.5)
    n_filled = np.median(np.add.reduceat(filled.astype(int), starts))
    for position, (row, following) in enumerate(pairwise(map(top.row, range(len(top))))):
        if header and _is_filled(row).sum() >= n_filled / 2 and _is_header(row, following, extent):
            return position
        if not header and (_is_data(row) or (_extent(row) >= extent and not _is_comment(row))):
            return position
    return 0 if header else len(top) - 1


def _is_header(row: pa.Array, following: pa.Array, extent: int) -> bool:
    # R leaves the column of row names out of the header.
    if _is_data(following) and _extent(row) >= extent - 1 and len(row) >= len(following) - 1:
        return True
    # A row that groups the columns, with merged cells, has gaps where the true header has none.
    groups = not _is_filled(row)[1:extent].all() and _is_filled(following)[:extent].all()
    return _extent(row) >= extent and not (groups or _is_comment(row))


def _names(row: pa.Array, below: TextRows) -> list[str]:
    names = as_names(row).tolist()
    longer = below.lengths == len(names) + 1
    if longer.all() and any(_extent(below.row(at)) > len(names) for at in range(len(below))):
        return ["", *names]
    return names


def _rectangle(grid: Grid, width: int, needed: int, rows: TextRows) -> Cells:
    """Give every row `width` cells, if that only adds or removes empty ones."""
    lengths = rows.lengths
    if (lengths == width).all():
        return Cells(rows.cells.flatten(), width, rows.lines)
    surplus = pc.binary_join(pc.list_slice(rows.cells, width, max(lengths.max(), width + 1)), "")
    wrong = _is_filled(surplus) | (lengths < needed)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"{grid.path}, {grid.unit} {rows.lines[at]} (starting {rows.row(at)[0].as_py()[:40]!r})"
            f": the table has {width:,} columns, but this row has {lengths[at]:,}. Complete or "
            "delete the row, and put quotes around any cell that contains the separator."
        )
    fixed = pc.list_slice(rows.cells, 0, width, return_fixed_size_list=True)
    return Cells(fixed.flatten().fill_null(""), width, rows.lines)


def _ends_empty(rows: TextRows) -> bool:
    last = rows.cells.values.take(rows.cells.offsets.to_numpy()[1:] - 1)
    return not _is_filled(last).all()


def _skipped_note(grid: Grid, skipped: TextRows) -> str:
    text = " ".join(skipped.row(0)[:5].to_pylist()).strip()[:60]
    return (
        f"{grid.path.name}: skipped what stands above the table, up to {grid.unit} "
        f"{skipped.lines[-1]} ({text!r})."
    )


def _is_comment(row: pa.Array) -> bool:
    return row[0].as_py().startswith("#")


def _is_data(row: pa.Array) -> bool:
    return not _is_comment(row) and bool(looks_numeric(row).any())


def _is_filled(cells: pa.Array) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy(zero_copy_only=False)


def _extent(row: pa.Array) -> int:
    """The number of cells up to the last one that is filled."""
    return int(np.flatnonzero(_is_filled(row)).max(initial=-1)) + 1
