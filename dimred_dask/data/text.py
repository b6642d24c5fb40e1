"""A text file as blocks of whole lines."""

from collections.abc import Iterator
from typing import IO

from upath import UPath

from dimred_dask.blocks.layout import block_bytes
from dimred_dask.data import limits
from dimred_dask.data.files import open_file
from dimred_dask.errors import InputError

MAX_LINE_LENGTH = 64 * 2**20

_LINES_IN_A_CELL = 100
_NO_CONTENT = " \t\n,;|"

Text = tuple[int, str]  # the number of the first line, and whole lines


def text_blocks(path: UPath, encoding: str | None) -> Iterator[Text]:
    """Read blocks that end where a row does. Text is UTF-8 unless `encoding` says otherwise."""
    line = 1
    n_empty = 0
    with open_file(path, "r", encoding=encoding or "utf-8") as stream:
        while text := stream.read(max(block_bytes() // 2, 2**12)):
            text = _to_the_end_of_its_row(path, stream, text)
            n_lines = text.count("\n")
            if n_lines > 0.6 * len(text) or not text.strip(_NO_CONTENT):
                n_empty += max(n_lines, len(text) // 64)
            if n_empty > limits.MAX_EMPTY_LINES:
                raise InputError(
                    f"{path} has over {limits.MAX_EMPTY_LINES:,} empty lines, which is the limit. "
                    "Remove them."
                )
            yield line, (text.removeprefix("\ufeff") if line == 1 else text).removesuffix("\n")
            line += n_lines


def filled_lines(path: UPath, encoding: str | None) -> Iterator[str]:
    """Each line that is not empty."""
    for _, text in text_blocks(path, encoding):
        yield from filter(str.strip, filter(None, text.split("\n")))


def _to_the_end_of_its_row(path: UPath, stream: IO[str], text: str) -> str:
    in_quotes = '"' in text and text.count('"') % 2
    for _ in range(_LINES_IN_A_CELL):
        room = MAX_LINE_LENGTH - (len(text) - 1 - text.rfind("\n"))
        ending = stream.readline(max(room, 0) + 1)
        if len(ending.removesuffix("\n")) > room:
            raise InputError(
                f"{path} has a line of over {MAX_LINE_LENGTH:,} characters, which is the limit. "
                "Write the table the other way round, or as .npy, .h5ad or Zarr."
            )
        text += ending
        if not (in_quotes := in_quotes ^ (ending.count('"') % 2)):
            break
    return text
