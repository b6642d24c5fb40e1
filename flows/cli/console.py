"""Print text as text: a user's names are never read as markup or as terminal codes."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

OUT, ERR = Console(highlight=False), Console(stderr=True, highlight=False)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, style: str = "", console: Console = OUT) -> None:
    console.print(_text(text), style=style, soft_wrap=True)


def say_table(rows: list[dict[str, str]], *, header: bool = True) -> None:
    """Print rows of text, leaving out empty columns. Only the last column wraps."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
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
