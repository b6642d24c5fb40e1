"""Print text as text: a user's names are never read as markup or as terminal codes."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dimred_dask.report.digest import (
    Alarm,
    Digest,
    Link,
    Paragraph,
    ResultTable,
    Verbatim,
    Verdict,
    filled_columns,
)

OUT = Console(highlight=False)
ERR = Console(stderr=True, highlight=False)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, style: str = "", console: Console = OUT) -> None:
    console.print(_text(text), style=style, soft_wrap=True)


def say_table(rows: list[dict[str, str]], *, header: bool = True) -> None:
    """Print rows of text, leaving out empty columns. Only the last column wraps."""
    columns = filled_columns(rows)
    table = Table(
        box=box.SIMPLE_HEAD if header else None, show_header=header, pad_edge=False, show_edge=False
    )
    for name in columns:
        table.add_column(_text(name), no_wrap=name != columns[-1], overflow="fold")
    for row in rows:
        table.add_row(*(_text(row[name]) for name in columns))
    OUT.print(table)


def _text(text: str) -> Text:
    return Text(_CONTROL.sub(" ", text))


def say_digest(digest: Digest) -> None:
    width = max((len(block.label) for block in digest if isinstance(block, Link)), default=0) + 1
    for block in digest:
        match block:
            case Alarm(text):
                say(f"\n{text}", style="bold red")
            case Verdict(sentences):
                say("\n" + "\n".join(sentences) + "\n", style="bold")
            case Paragraph(text, is_heading):
                say(f"\n{text}" if is_heading else text, style="bold" if is_heading else "")
            case Verbatim(text):
                print(text)
            case Link(label, path):
                say(f"{label + ':':{width}} {path}")
            case ResultTable():
                _say_result_table(block)


def _say_result_table(table: ResultTable) -> None:
    if not table.rows or table.in_terminal == ():
        return
    columns = table.in_terminal or list(table.rows[0])
    rows = [{name: row[name] for name in columns} for row in table.rows]
    if table.is_wide:
        _say_in_parts(rows)
    else:
        say_table(rows, header=table.has_header)


def _say_in_parts(rows: list[dict[str, str]]) -> None:
    """Print as many columns at a time as the terminal holds, each part with the first column."""
    first, *others = rows[0]
    widths = [max(len(name), *(len(row[name]) for row in rows)) + 3 for name in rows[0]]
    count = max(1, (OUT.width + 3 - widths[0]) // max(widths[1:]))
    for start in range(0, len(others), count):
        names = [first, *others[start : start + count]]
        say_table([{name: row[name] for name in names} for row in rows])
        say("")
