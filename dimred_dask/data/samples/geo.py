"""What a GEO series matrix says of its samples."""

import csv
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import pyarrow as pa
from upath import UPath

from dimred_dask.data.files import open_file
from dimred_dask.data.names import as_text
from dimred_dask.errors import listing

TABLE_BEGIN = "!series_matrix_table_begin"
TABLE_END = "!series_matrix_table_end"


def is_series(path: UPath) -> bool:
    with open_file(path) as file:
        return b"!Series_" in file.read(32).replace(b"\0", b"")


def sample_fields(lines: Iterable[str]) -> tuple[dict[str, pa.Array], tuple[str, ...]]:
    """A column for each `key: value` characteristic, and each other line that varies; and notes.

    Samples need not list the same characteristics, or list them in the same order. A key that a
    sample has twice is numbered, and one that both channels have is marked with its channel.
    """
    preamble = takewhile(lambda line: not line.startswith(TABLE_BEGIN), lines)
    rows = list(csv.reader((x for x in preamble if x.startswith("!Sample_")), delimiter="\t"))
    n_samples = max(map(len, rows), default=1) - 1
    versions: dict[str, dict[tuple[str, int], np.ndarray]] = {}
    others: dict[str, dict[tuple[str, int], np.ndarray]] = {}
    met: Counter[tuple] = Counter()
    for tag, *cells in rows:
        name = tag.removeprefix("!Sample_")
        for sample, cell in enumerate(cells if name.startswith("characteristics") else ()):
            key, colon, value = map(str.strip, cell.partition(":"))
            if colon:
                met[place := (key, name[-3:], sample)] += 1
                blank = np.full(n_samples, "", dtype=object)
                by_sample = versions.setdefault(key, {})
                by_sample.setdefault((name[-3:], met[place]), blank)[sample] = value
        if len(cells) == n_samples and (len(set(cells)) > 1 or name == "geo_accession"):
            by_sample = others.setdefault(name, {})
            by_sample["", len(by_sample) + 1] = np.array(cells, dtype=object)
    columns: dict[str, pa.Array] = {}
    notes = []
    for key, by_sample in (
        versions | {k: v for k, v in others.items() if k not in versions}
    ).items():
        channels = len({channel for channel, _ in by_sample}) > 1
        named = {
            _numbered_key(key, ch if channels else "", number): cells
            for (ch, number), cells in by_sample.items()
        }
        usual = next((name for name in named if len(set(named[name])) > 1), next(iter(named)))
        columns |= {key: as_text(named[usual])}
        if len(named) > 1:
            columns |= {name: as_text(cells) for name, cells in named.items()}
        if len(named) > 1 and key in versions:
            notes.append(f"The series has {key!r} as {listing(named)}. Alone, it means {usual!r}.")
    return columns, tuple(notes)


def _numbered_key(key: str, channel: str, number: int) -> str:
    marks = [channel] if channel and number == 1 else [channel, str(number)]
    return f"{key} ({' '.join(marks).strip()})"
