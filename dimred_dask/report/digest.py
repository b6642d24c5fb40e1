"""A result in brief, as blocks that a page, a terminal, a notebook and Prefect each lay out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from upath import UPath

Rows = list[dict[str, str]]

MOST_TABLE_ROWS = 500


@dataclass(frozen=True)
class Alarm:
    """What a reader must know before trusting the result."""

    text: str


@dataclass(frozen=True)
class Verdict:
    sentences: Sequence[str]


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_heading: bool = False


@dataclass(frozen=True)
class Note:
    """A terminal leaves it out, since it showed the note while the job ran."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """Text for another program to read, which must not be wrapped."""

    text: str


@dataclass(frozen=True)
class ResultTable:
    key: str  # names it in Prefect
    rows: Rows
    in_terminal: Sequence[str] | None = None  # the columns that a terminal shows, if not all
    has_header: bool = True
    is_wide: bool = False  # so that a terminal shows a few columns at a time


@dataclass(frozen=True)
class Illustration:
    title: str
    draw: Callable[[], Any]  # gives a `Picture` or None, and is called only where one can be shown


@dataclass(frozen=True)
class Link:
    label: str
    path: UPath


DigestBlock = Alarm | Verdict | Paragraph | Note | Verbatim | ResultTable | Illustration | Link
Digest = list[DigestBlock]

REPORT = "report.html"


def filled_columns(rows: Rows) -> list[str]:
    return [name for name in rows[0] if any(row[name] != "" for row in rows)]
