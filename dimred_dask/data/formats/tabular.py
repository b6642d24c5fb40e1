"""Data in a table: delimited text, workbooks, Parquet and ARFF."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.formats.arrays import array_contents
from dimred_dask.data.missing import table_without
from dimred_dask.data.names import LABEL_NAMES, as_names, find_column, names_ids, require_column
from dimred_dask.data.tables import r_files
from dimred_dask.data.tables.columnar import arff_table, parquet_table
from dimred_dask.data.tables.columns import (
    EMPTY,
    ColumnPlan,
    described_columns,
    plan_columns,
)
from dimred_dask.data.tables.delimited import text_grid
from dimred_dask.data.tables.grid import TextRows, as_table
from dimred_dask.data.tables.kinds import require_rows_of_samples, with_one_kind_of_column
from dimred_dask.data.tables.layouts import Recognised, recognise, with_its_header
from dimred_dask.data.tables.long import long_layout, require_wide
from dimred_dask.data.tables.numerals import looks_numeric, matches
from dimred_dask.data.tables.orientation import Axes, samples_in
from dimred_dask.data.tables.parsing import Parsed, parse
from dimred_dask.data.tables.pivoting import pivoted
from dimred_dask.data.tables.sideways import as_laid_out, has_words, turned_over
from dimred_dask.data.tables.table import Table
from dimred_dask.data.tables.workbook import workbook_grid
from dimred_dask.data.text import text_blocks
from dimred_dask.errors import InputError, listing


def read_delimited(request: Request, *, one_sample: bool = False) -> Contents:
    """Read text with any usual separator. With `one_sample`, two columns are names and values."""
    grid = text_grid(request.path, request.options.encoding)
    first = next(grid.blocks, None)
    grid = replace(grid, blocks=chain([first] if first else [], grid.blocks))
    if first and _lacks_a_header(first, request, one_sample):
        return read_table(with_its_header(as_table(grid, header=False)), request)
    return read_table(as_table(grid, header=request.options.header), request)


def read_workbook(request: Request) -> Contents:
    """Read one sheet of a workbook."""
    grid = workbook_grid(request.path, request.options.matrix, numeric=True)
    return read_table(as_table(grid, header=request.options.header), request)


def read_parquet(request: Request) -> Contents:
    """Read a Parquet file."""
    return read_table(parquet_table(request.path), request)


def read_arff(request: Request) -> Contents:
    """Read Weka's format, whose rows are always samples."""
    table, label = arff_table(request.path, request.options.encoding)
    options = request.options.model_copy(update={"samples_in": "rows"})
    roles = {}
    if options.label_column is None and label is not None:
        options.label_column = roles["label"] = label
    contents = read_table(table, replace(request, options=options))
    return replace(contents, roles=contents.roles | roles)


def read_r(request: Request) -> Contents:
    """Read a data frame or a matrix from one of R's files."""
    found = r_files.r_object(request.path, request.options.matrix)
    if isinstance(found, r_files.SparseMatrix):
        contents = array_contents("R", found.values, request, usually_in="columns")
        names = found.names if contents.samples_in == "rows" else found.names[::-1]
        return replace(contents, sample_ids=names[0], feature_names=names[1])
    if isinstance(found, np.ndarray):
        return array_contents("R", found, request)
    return read_table(r_files.r_table(request.path, found), request.with_options(matrix=None))


def read_table(table: Table, request: Request, usually_in: str | None = None) -> Contents:
    """Parse an open table, and turn it so that its samples are in rows."""
    table = table_without(table, request.options.missing_values)
    if table.layout is None and (long := long_layout(table, request)) is not None:
        contents = pivoted(table, long, request)
    else:
        contents = _read_wide(table, request, usually_in)
    if not table.footnotes:
        return contents
    return contents.noting(
        f"{table.path.name}: skipped what stands below the table: {listing(table.footnotes, 2)}."
    )


def _read_wide(table: Table, request: Request, usually_in: str | None) -> Contents:
    may_be_long = request.options.samples_in is None
    if usually_in is not None and may_be_long:
        request = request.with_options(samples_in=usually_in)
    known = _layout_of(table, request)
    if known is not None:
        table = table_without(table, known.layout.missing)
        request = request.with_options(samples_in=known.layout.samples_in)
    plan = plan_columns(table, request, known)
    headings = table.headings
    _refuse_repeated_headings(table, plan)
    row_names = _text_row_names(table, plan, request)
    if not row_names:  # A mistyped name is refused now, and not after minutes of parsing.
        _require_roles(table, request)
    parsed = parse(table, plan, row_names)
    if not parsed.text_rows:
        _require_roles(table, request)
    if may_be_long and known is None:
        require_wide(table, plan, parsed)
    axes = Axes(
        parsed.values.shape,
        row_ids=None if plan.ids is None else as_names(parsed.text_columns[plan.ids]),
        column_names=np.array(table.names, dtype=object)[plan.numeric] if table.names else None,
        id_heading="" if plan.ids is None else headings[plan.ids],
        has_label_column=bool(plan.described),
        has_label_row=bool(parsed.text_rows),
    )
    if not plan.described and (plan.ids is None or not has_words(parsed.text_columns[plan.ids])):
        for at, text in parsed.text_columns.items():
            if 2 * len(text[:1000].unique()) > len(text[:1000]) and has_words(text):
                axes = replace(axes, row_words=as_names(text), words_heading=headings[at])
                break
    contents = Contents(
        table.format,
        parsed.values,
        header=tuple(headings),
        left_out={headings[at]: why for at, why in plan.left_out.items() if why != EMPTY},
        notes=table.notes,
        layout="plain table",
    )
    side, is_sure = samples_in(axes, request)
    turned = side == "columns"
    if not (turned or is_sure):
        require_rows_of_samples(axes, headings, request)
    contents = contents.noting(*_short_row_notes(table, parsed, bool(plan.described) > turned))
    if turned:
        contents = turned_over(contents, plan, parsed, axes, request)
        if known is None:
            return with_one_kind_of_column(contents, request)
        return as_laid_out(contents, known, plan, parsed, request)
    if parsed.text_rows:
        raise InputError(
            f"{table.path} has a row called {listing(parsed.text_rows)}, though its rows seem to "
            "be samples. Pass --samples-in rows or --samples-in columns."
        )
    contents = replace(
        contents,
        sample_ids=axes.row_ids,
        feature_names=axes.column_names,
        columns={
            headings[at]: text
            for at, text in sorted(parsed.text_columns.items())
            if plan.left_out.get(at) != EMPTY
        },
        roles={"id": axes.id_heading} if axes.id_heading else {},
    )
    return contents if known is None else _of_a_tool(contents, known, request)


def _of_a_tool(contents: Contents, known: Recognised, request: Request) -> Contents:
    """A known table whose rows are samples."""
    name = known.layout.name
    ids = contents.sample_ids
    # mothur lists each sample again for every distance, with other OTUs in the same columns.
    if name == "mothur" and ids is not None and len(set(ids)) < len(ids):
        raise InputError(
            f"{request.path} holds several distances in its column 'label'. Keep the rows of one."
        )
    columns = dict(contents.columns)
    phenotypes = columns.get("PHENOTYPE")
    # Beside PLINK's 1 for a control and 2 for a case, 0 is missing.
    if phenotypes is not None and set(phenotypes.unique().to_pylist()) - {"-9", "NA"} == set("012"):
        columns["PHENOTYPE"] = pc.replace_substring(phenotypes, "0", "")
    return replace(contents, columns=columns, layout=name, holds_counts=known.holds_counts)


def _lacks_a_header(rows: TextRows, request: Request, one_sample: bool) -> bool:
    """Whether this is the start of a file of STAR or HTSeq, or of one like HTSeq's."""
    row = rows.row(0)
    name = row[0].as_py()
    if request.options.samples_in == "rows" or len(row) < 2 or names_ids(name) or name[:1] in "#":
        return False
    if name == "N_unmapped":
        return len(row) == 4
    is_number = looks_numeric(row[1:])
    if not is_number[-1] or (len(rows) > 1 and rows.lengths[1] != len(row)):
        return False
    if one_sample:
        return is_number.tolist() in ([True], [False, True])
    if len(row) > 3 and not _may_be_counts_of_several_files(rows, request):
        return False
    blocks = text_blocks(request.path, request.options.encoding)
    return any("no_feature" in text for _, text in blocks)


def _may_be_counts_of_several_files(rows: TextRows, request: Request) -> bool:
    """Only then is it worth reading the whole file an extra time, for HTSeq's tallies."""
    cells = rows.row(0)[1:]
    are_counts = matches(cells.filter(looks_numeric(cells)), r"^\d+$").all()
    names_genes = 2 * len(pc.list_element(rows.cells, 0).unique()) > len(rows)
    return bool(are_counts and names_genes and not request.listed(as_names(cells)).all())


def _layout_of(table: Table, request: Request) -> Recognised | None:
    """A table with a column of labels is about samples, whoever wrote its other columns."""
    sides = {request.options.samples_in} if request.options.samples_in else {"rows", "columns"}
    if not request.has_sample_sheet and described_columns(table, request):
        sides.discard("columns")
    return recognise(table, None if table.format == "workbook" else request.options.matrix, sides)


def _short_row_notes(table: Table, parsed: Parsed, shifts_labels: bool) -> list[str]:
    """Rows without their last tabs pass, unless a lost cell or a cut file is as likely."""
    lines = table.short_rows
    if lines and (shifts_labels or lines == [parsed.last_line]):
        raise InputError(
            f"{table.path}, {table.unit} {lines[0]}: the table has {table.width:,} columns, but "
            "this row has fewer. Complete or delete the row, and check that the file is whole."
        )
    note = f"{table.path.name}: {len(lines):,} row(s) stop before the last column"
    return [f"{note}, the first on line {lines[0]}. The rest is taken as missing."] if lines else []


def _text_row_names(table: Table, plan: ColumnPlan, request: Request) -> list[str]:
    """With samples in columns, labels and groups are rows: the names that those may have."""
    options = request.options
    named = list(request.roles.values())
    if options.samples_in == "columns":
        named += options.drop_columns
    elif options.samples_in == "rows" or plan.ids is None or plan.described:
        return []
    headings = table.headings
    return [*LABEL_NAMES, *(str(name) for name in named if find_column(name, headings) is None)]


def _require_roles(table: Table, request: Request) -> None:
    if not request.has_sample_sheet:
        for wanted in request.roles.values():
            require_column(wanted, table.headings, table.path)


def _refuse_repeated_headings(table: Table, plan: ColumnPlan) -> None:
    headings = table.headings
    for position in plan.described:
        if headings.count(headings[position]) > 1:
            raise InputError(
                f"{table.path} has several columns called {headings[position]!r}. Rename or "
                "delete all but one."
            )
