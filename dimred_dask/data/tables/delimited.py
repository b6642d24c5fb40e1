"""Delimited text, cut into blocks of whole rows and split into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dimred_dask.blocks.layout import block_bytes
from dimred_dask.data.files import open_text
from dimred_dask.data.spill import in_threads
from dimred_dask.data.tables.grid import Grid, Rows, rows_of
from dimred_dask.errors import InputError

MAX_LINE_LENGTH = 64 * 2**20

# A comma comes after tab and semicolon because beside those it may be a decimal mark.
_SEPARATORS = "\t;,|"
_SPACES = " "
_SAMPLED_LINES = 200
_LINES_IN_A_CELL = 100

Text = tuple[int, str]  # the number of the first line, and whole lines


def text_grid(path: UPath, *, spaces_separate: bool = True) -> Grid:
    """Open a delimited file, whichever separator it uses."""
    blocks = _file_blocks(path)
    first = next(blocks, (1, ""))
    if "\0" in first[1]:
        line = first[1].count("\n", 0, first[1].index("\0")) + 1
        raise InputError(
            f"{path}, line {line} holds a NUL character, so it is not plain text. Save it as "
            "UTF-8 text, or give it the extension of its real format."
        )
    separator = _separator(first[1], spaces_separate)
    rows = split_blocks(path, chain([first], blocks), separator)
    return Grid(path, "delimited text", rows, separator=separator)


def text_blocks(path: UPath, stream: IO[str], line: int = 1) -> Iterator[Text]:
    """Read the rest of a stream in blocks that end where a row does."""
    while text := stream.read(max(block_bytes() // 2, 2**12)):
        ending = stream.readline(MAX_LINE_LENGTH)
        if len(ending) == MAX_LINE_LENGTH:
            raise InputError(
                f"{path} has a line of over {MAX_LINE_LENGTH:,} characters, which is the limit. "
                "Write the table the other way round, or as .npy, .h5ad or Zarr."
            )
        text += ending
        if '"' in text and text.count('"') % 2:
            text += _rest_of_quoted_cell(stream)
        yield line, text.removesuffix("\n")
        line += text.count("\n")


def split_blocks(path: UPath, blocks: Iterator[Text], separator: str | None) -> Iterator[Rows]:
    """Split blocks into cells. Without a separator, each line is one cell."""
    return in_threads(partial(_split, path, separator or "\0"), blocks)


def _file_blocks(path: UPath) -> Iterator[Text]:
    with open_text(path) as stream:
        yield from text_blocks(path, stream)


def _rest_of_quoted_cell(stream: IO[str]) -> str:
    rest = ""
    for _ in range(_LINES_IN_A_CELL):
        rest += stream.readline(MAX_LINE_LENGTH)
        if rest.count('"') % 2:
            break
    return rest


def _separator(text: str, spaces_separate: bool) -> str | None:
    """The separator that cuts the most lines into the same number of cells."""
    lines = re.sub(r'"[^"]*"', "x", text).split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
    lines = [line for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    if 2 * sum(best in line for line in lines) > len(lines):
        return best
    spaced = sum(len(line.split(maxsplit=1)) > 1 for line in lines)
    return _SPACES if spaces_separate and 2 * spaced > len(lines) else None


def _split(path: UPath, separator: str, block: Text) -> Rows:
    """Arrow splits a block at once, unless a quoted cell hides a separator, line end or quote."""
    first, text = block
    whole = pa.array([text])
    if '"' in text:
        hidden = re.escape(separator) if separator != "\0" else ""
        whole = pc.replace_substring_regex(whole, f'"([^"\\n{hidden}]*)"', r"\1")
        if '""' in text or pc.match_substring(whole, '"')[0].as_py():
            return _split_quoted(path, separator, first, text)
    lines = pc.split_pattern(whole, "\n").flatten()
    if separator == _SPACES:
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        cells = pc.split_pattern(lines, separator)
    return Rows(cells, np.arange(first, first + len(lines)))


def _split_quoted(path: UPath, separator: str, first: int, text: str) -> Rows:
    unpadded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    stream = io.StringIO(unpadded + "\n")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], [first]
    try:
        for row in reader:
            rows.append(row)
            starts.append(first + reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {starts[-1]} has a quote that is not closed where its cell ends. "
            "Close the quote or remove it."
        ) from error
    return rows_of(rows, np.array(starts[:-1]))
