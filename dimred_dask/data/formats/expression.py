"""Gene expression tables that come with a preamble: GEO series matrices and GCT."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.formats.tabular import read_table
from dimred_dask.data.names import as_text
from dimred_dask.data.samples.geo import TABLE_BEGIN, TABLE_END, sample_fields
from dimred_dask.data.tables.delimited import split_blocks
from dimred_dask.data.tables.grid import Grid, as_table
from dimred_dask.data.tables.table import Layout
from dimred_dask.data.text import Text, text_blocks
from dimred_dask.errors import InputError
from dimred_dask.settings.reading import ReadOptions


def read_series_matrix(request: Request) -> Contents:
    """Read a GEO series. Each `key: value` characteristic becomes a column of the samples."""
    blocks = text_blocks(request.path, request.options.encoding)
    preamble: list[str] = []
    for line, text in blocks:
        before, begins, after = text.partition(TABLE_BEGIN)
        preamble += filter(None, before.split("\n"))
        if begins:
            blocks = chain([(line + before.count("\n"), after)], blocks)
            break
    table = _until_end(request, blocks)
    contents = _genes_in_rows(request, "GEO series matrix", table, [])
    columns, notes = sample_fields(preamble)
    columns = {
        name: text for name, text in columns.items() if len(text) == contents.values.shape[0]
    }
    return replace(contents.noting(*notes), columns=columns)


def read_gct(request: Request) -> Contents:
    """Read GCT 1.2, or 1.3 with its annotations of genes and samples."""
    top, blocks = _first_lines(text_blocks(request.path, request.options.encoding), 3)
    version, sizes = (line.split() for line in top[:2])
    if version[:1] not in (["#1.2"], ["#1.3"]) or len(sizes) < 2:
        raise InputError(
            f"{request.path} is not a GCT file. It needs '#1.2' or '#1.3' on line 1, and the "
            "numbers of genes and samples on line 2."
        )
    n_genes, n_samples, n_gene_fields, n_sample_fields = map(
        int, sizes if sizes[3:] else [*sizes[:2], "1", "0"]
    )
    lines, blocks = _first_lines(blocks, min(n_sample_fields, 10_000))
    rows = (line.split("\t") for line in lines)
    columns = {row[0]: as_text(row[1 + n_gene_fields :][:n_samples]) for row in rows}
    contents = _genes_in_rows(
        request, "GCT", chain([(3, top[2])], blocks), range(1, 1 + n_gene_fields)
    )
    found_samples, found_genes = contents.values.shape
    if (found_samples, found_genes) != (n_samples, n_genes):
        raise InputError(
            f"{request.path} announces {n_genes:,} genes and {n_samples:,} samples on line 2, but "
            f"holds {found_genes:,} and {found_samples:,}. Fetch it again, or correct that line."
        )
    padded = {name: [*text.to_pylist(), *[""] * n_samples] for name, text in columns.items()}
    return replace(contents, columns={n: as_text(c[:n_samples]) for n, c in padded.items()})


def _first_lines(blocks: Iterator[Text], count: int) -> tuple[list[str], Iterator[Text]]:
    """So many lines, padded with empty ones, and the blocks that follow them."""
    lines: list[str] = []
    while len(lines) < count:
        number, text = next(blocks, (0, ""))
        wanted = count - len(lines)
        lines += (parts := text.split("\n", wanted))[:wanted]
        blocks = chain([(number + wanted, parts[-1])], blocks) if len(parts) > wanted else blocks
    return lines, blocks


def _genes_in_rows(
    request: Request, format: str, blocks: Iterator[Text], gene_fields: Sequence[int]
) -> Contents:
    grid = Grid(request.path, format, split_blocks(request.path, blocks, "\t"), separator="\t")
    table = as_table(grid, header=True)
    layout = Layout(format, ("", *table.headings[1 : 1 + len(gene_fields)]))
    options = ReadOptions(samples_in="columns", id_column=0, decimal=request.options.decimal)
    contents = read_table(replace(table, layout=layout), Request(request.path, options))
    return replace(contents, header=())


def _until_end(request: Request, blocks: Iterator[Text]) -> Iterator[Text]:
    n_lines = 0
    for line, text in blocks:
        table, end, _ = text.partition(TABLE_END)
        n_lines += table.strip().count("\n") + bool(table.strip())
        if end and n_lines < 2:
            raise InputError(
                f"{request.path} holds no values. A series of sequencing keeps them in a "
                "supplementary file on its GEO page: give that as the data, and this as --labels."
            )
        yield line, table
        if end:
            return
    raise InputError(f"{request.path} stops before {TABLE_END}. Download it again.")
