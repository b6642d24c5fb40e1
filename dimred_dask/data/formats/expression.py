"""Gene expression tables that come with a preamble: GEO series matrices and GCT."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_text
from dimred_dask.data.formats.tabular import read_table
from dimred_dask.data.names import as_text
from dimred_dask.data.options import ReadOptions
from dimred_dask.data.tables.columns import OF_FEATURES
from dimred_dask.data.tables.delimited import Text, split_blocks, text_blocks
from dimred_dask.data.tables.grid import Grid, as_table
from dimred_dask.errors import InputError

_TABLE_BEGIN, _TABLE_END = "!series_matrix_table_begin", "!series_matrix_table_end"


def read_series_matrix(request: Request) -> Contents:
    """Read a GEO series. Each `key: value` characteristic becomes a column of the samples."""
    with open_text(request.path) as stream:
        preamble = []
        for line in stream:
            if line.startswith(_TABLE_BEGIN):
                break
            preamble.append(line)
        blocks = _until_end(request, text_blocks(request.path, stream, len(preamble) + 2))
        contents = _genes_in_rows(request, "GEO series matrix", blocks, [])
    lines = csv.reader((line for line in preamble if line.startswith("!Sample_")), delimiter="\t")
    return replace(contents, columns=_sample_fields(lines, contents.values.shape[0]))


def read_gct(request: Request) -> Contents:
    """Read GCT 1.2, or 1.3 with its annotations of genes and samples."""
    with open_text(request.path) as stream:
        version, sizes = stream.readline().split(), stream.readline().split()
        if version[:1] not in (["#1.2"], ["#1.3"]) or len(sizes) < 2:
            raise InputError(
                f"{request.path} is not a GCT file. It needs '#1.2' or '#1.3' on line 1, and the "
                "numbers of genes and samples on line 2."
            )
        n_genes, n_samples, n_gene_fields, n_sample_fields = map(
            int, sizes if sizes[3:] else [*sizes[:2], "1", "0"]
        )
        header = stream.readline()
        columns = _gct_sample_fields(stream, n_sample_fields, n_gene_fields, n_samples)
        blocks = chain([(3, header)], text_blocks(request.path, stream, 4 + n_sample_fields))
        contents = _genes_in_rows(request, "GCT", blocks, range(1, 1 + n_gene_fields))
    if contents.values.shape != (n_samples, n_genes):
        found_samples, found_genes = contents.values.shape
        raise InputError(
            f"{request.path} announces {n_genes:,} genes and {n_samples:,} samples on line 2, but "
            f"holds {found_genes:,} and {found_samples:,}. Fetch it again, or correct that line."
        )
    return replace(contents, columns=columns)


def _genes_in_rows(
    request: Request, format: str, blocks: Iterator[Text], gene_fields: Sequence[int]
) -> Contents:
    grid = Grid(request.path, format, split_blocks(request.path, blocks, "\t"))
    table = replace(as_table(grid, header=True), sure_header=True)
    fields = [table.headings[position] for position in gene_fields]
    options = ReadOptions(
        samples_in="columns",
        id_column=0,
        drop_columns=list(gene_fields),
        decimal=request.options.decimal,
    )
    contents = read_table(table, Request(request.path, options))
    left_out = contents.left_out | dict.fromkeys(fields, OF_FEATURES)
    return replace(contents, left_out=left_out, header=())


def _until_end(request: Request, blocks: Iterator[Text]) -> Iterator[Text]:
    for line, text in blocks:
        table, end, _ = text.partition(_TABLE_END)
        yield line, table
        if end:
            return
    raise InputError(f"{request.path} stops before {_TABLE_END}. Download it again.")


def _sample_fields(lines: Iterator[list[str]], n_samples: int) -> dict[str, pa.Array]:
    """Samples need not list the same characteristics, or list them in the same order."""
    characteristics: dict[str, np.ndarray] = {}
    others: dict[str, list[str]] = {}
    for tag, *cells in lines:
        name = tag.removeprefix("!Sample_")
        for sample, cell in enumerate(cells if name.startswith("characteristics") else ()):
            key, colon, value = cell.partition(":")
            if colon:
                blank = np.full(n_samples, "", dtype=object)
                characteristics.setdefault(key.strip(), blank)[sample] = value
        if len(cells) == n_samples and len(set(cells)) > 1:
            others.setdefault(name, cells)
    fields = characteristics | {n: c for n, c in others.items() if n not in characteristics}
    return {name: as_text(cells) for name, cells in fields.items()}


def _gct_sample_fields(
    stream: IO[str], count: int, n_gene_fields: int, n_samples: int
) -> dict[str, pa.Array]:
    rows = [stream.readline().rstrip("\n").split("\t") for _ in range(count)]
    return {row[0]: as_text(row[1 + n_gene_fields :][:n_samples]) for row in rows}
