"""Files about the samples: sample sheets, lists of labels, CLS files and memberships."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dimred_dask.data.files import existing, extension, open_file, reading
from dimred_dask.data.names import as_names, as_text, names_ids, positions_of
from dimred_dask.data.samples.geo import is_series, sample_fields
from dimred_dask.data.tables import r_files, workbook
from dimred_dask.data.tables.columnar import parquet_table
from dimred_dask.data.tables.delimited import text_grid
from dimred_dask.data.tables.grid import Grid, as_table
from dimred_dask.data.tables.numerals import matches
from dimred_dask.data.tables.table import Batch, Table, no_values
from dimred_dask.data.text import filled_lines
from dimred_dask.errors import InputError, listing
from dimred_dask.storage.paths import Location


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of text. A list is one column, which may or may not start with a heading."""

    path: UPath
    columns: dict[str, pa.Array]
    is_list: bool = False
    lines: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    notes: tuple[str, ...] = ()
    repeats: dict[str, str] = field(default_factory=dict)  # a numbered name: the heading it repeats

    def require_unrepeated(self, used: Iterable[str]) -> None:
        """A heading may stand above several columns, unless it has to name one of them."""
        for name in set(used) & set(self.repeats.values()):
            if name.lstrip("-").isdecimal():  # It was chosen by its position.
                continue
            raise InputError(f"{self.path} has two columns called {name!r}. Rename one of them.")

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def fits(self, n_samples: int) -> bool:
        """Whether there is a row for each of this many samples."""
        return self.n_rows == n_samples or (self.is_list and self.n_rows == n_samples + 1)

    def ids(self, name: str) -> np.ndarray:
        """A column as it is compared with the data's ids."""
        return as_names(self.columns[name])

    def id_candidates(self) -> list[str]:
        """The columns that could identify samples: by their heading, or as they hardly repeat."""
        if self.is_list:
            return []
        named = [name for name in self.columns if names_ids(name)]
        varied = [n for n, text in self.columns.items() if len(text.unique()) > 0.7 * len(text)]
        return list(dict.fromkeys([*named, *varied]))


def read_sheet(location: Location, encoding: str | None) -> Sheet:
    """Read a file that describes samples, whatever its format."""
    path = existing(location)
    kind = extension(path)
    with reading(path):
        if kind == ".cls":
            return _cls_sheet(path, encoding)
        if kind == ".npy":
            return _list(path, _npy_labels(path))
        if kind in (".parquet", ".pq"):
            return sheet_of(parquet_table(path))
        if kind in r_files.EXTENSIONS:
            return sheet_of(r_files.r_table(path, r_files.r_object(path, None)))
        if kind in workbook.EXTENSIONS:
            return _from_grid(workbook.workbook_grid(path, None, numeric=False))
        if is_series(path):
            fields, notes = sample_fields(filled_lines(path, encoding))
            return Sheet(path, fields, lines=np.arange(len(fields["geo_accession"])), notes=notes)
        sheet = _from_grid(text_grid(path, encoding, spaces_separate=False))
        if sheet.is_list and _has_columns(sheet.columns["label"]):
            return _from_grid(text_grid(path, encoding))
        return sheet


def _list(path: UPath, labels: pa.Array) -> Sheet:
    return Sheet(path, {"label": labels}, is_list=True)


def _from_grid(grid: Grid) -> Sheet:
    blocks = list(grid.blocks)
    if all((block.lengths == 1).all() for block in blocks):  # Here an empty line means no label.
        cells = pa.chunked_array([block.cells.flatten() for block in blocks], pa.string())
        return _list(grid.path, as_text(cells))
    return sheet_of(as_table(replace(grid, blocks=iter(blocks)), header=True, pad=True))


def _has_columns(lines: pa.Array) -> bool:
    """Whether spaces part ids from labels. Labels such as `B cell` repeat as whole lines."""
    rows = [line.split() for line in lines[:1000].to_pylist() if line]
    if len(rows) < 2 or len(rows[1]) < 2:
        return False
    if len(rows[0]) > 1 and names_ids(rows[0][0].strip('"')) and rows[0][0] != rows[1][0]:
        return True
    n_distinct = [len(set(column)) for column in zip(*rows[1:], strict=False)]
    has_ids = len(rows) - 1 in n_distinct
    return has_ids and any(1 < count < len(rows) - 1 for count in n_distinct)


def sheet_of(table: Table) -> Sheet:
    batches = [
        batch.take(np.flatnonzero(~_are_remarks(batch, table.width))) for batch in table.batches
    ]
    batches = [batch for batch in batches if len(batch.lines)]
    if not batches:
        raise no_values(table.path)
    columns: dict[str, pa.Array] = {}
    repeats = {}
    n_seen: Counter[str] = Counter()
    for position, heading in enumerate(table.headings):
        text = pa.concat_arrays([batch.text(np.array([position])) for batch in batches])
        name = heading
        n_seen[heading] += 1
        # A number may be a cell of a sheet that has no header.
        is_cell = heading.lstrip("-").isdecimal()
        if heading in columns and (is_cell or not columns[heading].equals(text)):
            name = f"{heading} ({n_seen[heading]})"
            repeats[name] = heading
        if (table.names and table.names[position]) or pc.any(pc.not_equal(text, "")).as_py():
            columns[name] = text
    lines = np.concatenate([batch.lines for batch in batches])
    return Sheet(table.path, columns, lines=lines, notes=table.notes, repeats=repeats)


def _are_remarks(batch: Batch, width: int) -> np.ndarray:
    """Comments below the header, and QIIME's row of types."""
    first = batch.text(np.array([0]))
    remarks = matches(first, r"^#\D")
    for row in np.flatnonzero(remarks & ~matches(first, "(?i)^#q2:")):
        rest = batch.take(np.array([row])).text(np.arange(width))[1:]
        remarks[row] = not any(rest.to_pylist())
    return remarks


def _npy_labels(path: UPath) -> pa.Array:
    with open_file(path) as file:
        labels = np.load(file).squeeze()
    if labels.ndim != 1:
        raise InputError(f"{path} has shape {labels.shape}. Save one label for each sample.")
    return as_text(labels)


def _cls_sheet(path: UPath, encoding: str | None) -> Sheet:
    """GSEA's format: the counts, the class names, then each sample's class by name or number."""
    lines = [line.strip() for line in filled_lines(path, encoding)]
    if len(lines) < 3 or not lines[0].split()[0].isdecimal() or not lines[1].startswith("#"):
        raise InputError(
            f"{path} is not a categorical CLS file. It needs the counts on line 1, '#' and the "
            "class names on line 2, and the samples' classes on line 3."
        )
    classes = lines[1][1:].split()
    codes = " ".join(lines[2:]).split()
    seen = list(dict.fromkeys(codes))
    if len(codes) != int(lines[0].split()[0]) or len(seen) > len(classes):
        raise InputError(
            f"{path} announces {lines[0].split()[0]} samples of the classes {listing(classes)}, "
            f"but lists {len(codes)} with the labels {listing(seen)}. Make them agree."
        )
    by_name = positions_of(seen, classes)
    numbers = [str(n) for n in range(len(classes))]
    names = dict(zip(seen, classes, strict=False))
    notes: tuple[str, ...] = ()
    if (by_name >= 0).all():
        names = {code: classes[at] for code, at in zip(seen, by_name, strict=True)}
    elif seen != numbers[: len(seen)]:
        rule = "by their order of appearance, as GSEA does."
        if set(seen) <= set(numbers):
            names = dict(zip(numbers, classes, strict=True))
            rule = (
                "by number, as GenePattern does; GSEA would give the first name to the first met."
            )
        reading = ", ".join(f"{code} is {names[code]}" for code in seen)
        notes = (f"{path.name}: its codes were named {rule} So {reading}. Check that.",)
    return replace(_list(path, pa.array([names[code] for code in codes])), notes=notes)
