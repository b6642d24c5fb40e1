"""Delimited text, split into cells."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from dimred_dask.data.spill import in_threads
from dimred_dask.data.tables.grid import Grid, TextRows
from dimred_dask.data.text import Text, text_blocks
from dimred_dask.errors import InputError

# A comma comes after tab and semicolon because beside those it may be a decimal mark.
_SEPARATORS = "\t;,|"
_SPACES = " "
_SAMPLED_LINES = 200
# Unicode keeps these for a program's inner use, so no text holds them.
_HIDDEN_SEPARATOR = "\ufdd0"
_HIDDEN_LINE_END = "\ufdd1"


def text_grid(path: UPath, encoding: str | None, *, spaces_separate: bool = True) -> Grid:
    """Open a delimited file, whichever separator it uses."""
    blocks = text_blocks(path, encoding)
    first = next(blocks, (1, ""))
    if "\0" in first[1]:
        line = first[1].count("\n", 0, first[1].index("\0")) + 1
        raise InputError(
            f"{path}, line {line} holds a NUL character, so it is not plain text. If it is "
            "UTF-16, pass --encoding utf-16-le. Or give it the extension of its real format."
        )
    separator = _separator(first[1], spaces_separate)
    rows = split_blocks(path, chain([first], blocks), separator)
    return Grid(path, "delimited text", rows, separator=separator)


def split_blocks(path: UPath, blocks: Iterator[Text], separator: str | None) -> Iterator[TextRows]:
    """Split blocks into cells. Without a separator, each line is one cell."""
    return in_threads(partial(_split, path, separator or "\0"), blocks)


def _separator(text: str, spaces_separate: bool) -> str | None:
    """The separator that cuts the most lines into the same number of cells."""
    lines = re.sub(r'"[^"]*"', "x", text).split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
    lines = [line for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    if best not in "".join(lines[:1]) and all("\t" in line for line in lines):
        return "\t"  # Rows of uneven length, with lists in their cells.
    if 2 * sum(best in line for line in lines) > len(lines):
        return best
    spaced = sum(len(line.split(maxsplit=1)) > 1 for line in lines)
    return _SPACES if spaces_separate and 2 * spaced > len(lines) else None


def _split(path: UPath, separator: str, block: Text) -> TextRows:
    """Arrow splits a block at once. Its own CSV reader needs rows of one length, and few cells."""
    first, text = block
    text = _unquoted(path, separator, first, text) if '"' in text else text
    lines = pc.split_pattern(pa.array([text]), "\n").flatten()
    if separator == _SPACES:
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        cells = pc.split_pattern(lines, separator)
    numbers = np.arange(first, first + len(lines))
    if _HIDDEN_SEPARATOR in text or _HIDDEN_LINE_END in text:
        shown = pc.replace_substring(cells.flatten(), _HIDDEN_SEPARATOR, separator)
        shown = pc.replace_substring(shown, _HIDDEN_LINE_END, "\n")
        cells = pa.ListArray.from_arrays(cells.offsets, shown)
        numbers[1:] += np.cumsum(pc.count_substring(lines, _HIDDEN_LINE_END))[:-1]
    return TextRows(cells, numbers)


def _unquoted(path: UPath, separator: str, first: int, text: str) -> str:
    """Take the quotes off cells, and hide the separators and line ends that they held."""
    edge = r"\s" if separator == _SPACES else re.escape(separator) + r"\n"
    opening = rf'"(?<![^{edge} ]")'
    parts = re.split(rf'{opening}([^"]*+(?:""[^"]*+)*+)"(?= *(?:[{edge}]|\Z))', text)
    if '"' in "".join(parts[::2]):
        unclosed = re.compile(rf'(?:^|[{edge}]) *"[^"{edge}]*+(?!")')
        for at in range(0, len(parts), 2):
            if found := unclosed.search(parts[at]):
                before = "".join(parts[:at]) + parts[at][: found.end()]
                raise InputError(
                    f"{path}, line {first + before.count(chr(10))} has a quote that is not closed "
                    "where its cell ends. Close the quote or remove it."
                )
    if len(parts) > 1:
        inside = "\r".join(parts[1::2]).replace('""', '"').replace("\n", _HIDDEN_LINE_END)
        parts[1::2] = inside.replace(separator, _HIDDEN_SEPARATOR).split("\r")
        if separator == _SPACES:  # An empty cell must still take its place.
            parts[1::2] = [cell or _HIDDEN_SEPARATOR for cell in parts[1::2]]
    return "".join(parts)
