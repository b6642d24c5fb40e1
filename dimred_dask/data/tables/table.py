"""A table from any format: named columns, and rows that arrive in batches."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dimred_dask.data.tables.numerals import to_numbers
from dimred_dask.errors import InputError

MAX_COLUMNS = 2_000_000
MAX_HEADING_LENGTH = 100_000


class Batch(Protocol):
    """Some rows of a table. Columns are asked for by position, in increasing order."""

    @property
    def lines(self) -> np.ndarray:
        """The number by which the user can find each row."""

    def take(self, rows: np.ndarray) -> Self: ...

    def text(self, columns: np.ndarray) -> pa.Array:
        """The trimmed cells of these columns, row after row."""

    def numbers(self, columns: np.ndarray, mark: str | None) -> np.ndarray:
        """The same cells as numbers, or `NotANumberError`."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A batch of text. One flat array serves all columns, so width costs nothing extra."""

    flat: pa.Array
    width: int
    lines: np.ndarray

    def take(self, rows: np.ndarray) -> "Cells":
        cells = (rows[:, None] * self.width + np.arange(self.width)).ravel()
        return Cells(self.flat.take(cells), self.width, self.lines[rows])

    def text(self, columns: np.ndarray) -> pa.Array:
        cells = (np.arange(len(self.lines))[:, None] * self.width + columns).ravel()
        return pc.utf8_trim_whitespace(self.flat.take(cells))

    def numbers(self, columns: np.ndarray, mark: str | None) -> np.ndarray:
        wanted = np.zeros((len(self.lines), self.width), dtype=bool)
        wanted[:, columns] = True
        cells = self.flat if len(columns) == self.width else self.flat.filter(wanted.ravel())
        return to_numbers(cells, mark)


@dataclass(frozen=True)
class Layout:
    """Its samples are the columns of one measure, or else all that it does not name."""

    name: str
    signature: tuple[str, ...]  # The first names the features.
    annotation: tuple[str, ...] = ()  # further columns about features, which may hold numbers
    own_measures: tuple[str, ...] = ()  # of a file that is one sample; the first is the default
    measures: tuple[str, ...] = ()  # headings in which {} stands for a sample; likewise
    flags: tuple[str, ...] = ()  # columns in which + marks a row that is no true feature
    counts: tuple[str, ...] = ()  # the measures that count reads; "" if it has only one, unnamed
    zero_is_missing: bool = False  # in the other measures
    missing: tuple[str, ...] = ()  # the words that it writes for a missing value
    no_sample: str = ""  # matches what stands for {} in a total, or in another measure
    samples_after: str = ""  # the heading of the last column that is no sample
    unlisted_features: float | None = None  # the value of one that a sample's file leaves out
    names_samples: bool = True  # whether its headings do
    samples_in: str = "columns"  # if rows, then the signature and annotation describe samples


@dataclass(frozen=True, eq=False)
class Table:
    """An open table. `batches` can be read once, and begins with the rows of `head`."""

    path: UPath
    format: str
    names: list[str] | None  # None without a header
    width: int
    head: Batch  # the first rows, from which the columns are judged
    batches: Iterator[Batch]
    unit: str = "line"  # what a batch's `lines` count
    decimal: str | None = None  # the mark, where the format fixes it
    separator: str | None = None
    sure_header: bool = False  # whether the format rules out that the names are a row of data
    notes: tuple[str, ...] = ()
    not_measured: tuple[int, ...] = ()  # columns that the format marks as an index, text or dates
    layout: Layout | None = None  # if it is known without a header
    short_rows: list[int] = field(default_factory=list)  # lines that were padded, once read
    footnotes: list[str] = field(default_factory=list)  # remarks below it, once read

    def __post_init__(self) -> None:
        check_width(self.path, self.width)
        if max(map(len, self.names or [""])) > MAX_HEADING_LENGTH:
            raise InputError(
                f"{self.path} has a heading of over {MAX_HEADING_LENGTH:,} characters, which is "
                "the "
                "limit. Check its separator and its quotes."
            )

    @property
    def headings(self) -> list[str]:
        """What each column is called in messages and in `dimred info`."""
        names = self.names or [""] * self.width
        return [name or f"column {position}" for position, name in enumerate(names)]


def check_width(path: UPath, width: int) -> None:
    """Refuse a table whose single rows would strain memory."""
    if width > MAX_COLUMNS:
        raise InputError(
            f"{path} has {width:,} columns, and a table may have {MAX_COLUMNS:,}. Write it the "
            "other way round, or as .npy, .h5ad or Zarr."
        )


def no_values(path: UPath) -> InputError:
    """The refusal of a file without a single number."""
    return InputError(f"{path} holds no values. Check that the export finished.")
