"""Data in a table: delimited text, workbooks, Parquet and ARFF."""

from dataclasses import replace

import numpy as np

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import LABEL_NAMES, as_names, find_column, require_column
from dimred_dask.data.tables.columnar import arff_table, parquet_table
from dimred_dask.data.tables.columns import EMPTY, OF_FEATURES, Plan, plan_columns
from dimred_dask.data.tables.delimited import text_grid
from dimred_dask.data.tables.grid import as_table
from dimred_dask.data.tables.orientation import Axes, samples_in
from dimred_dask.data.tables.parsing import Parsed, parse
from dimred_dask.data.tables.table import Table
from dimred_dask.data.tables.workbook import workbook_grid
from dimred_dask.errors import InputError, listing


def read_delimited(request: Request) -> Contents:
    """Read text with any usual separator."""
    return read_table(as_table(text_grid(request.path), header=request.options.header), request)


def read_workbook(request: Request) -> Contents:
    """Read one sheet of a workbook."""
    grid = workbook_grid(request.path, request.options.matrix, numeric=True)
    return read_table(as_table(grid, header=request.options.header), request)


def read_parquet(request: Request) -> Contents:
    """Read a Parquet file."""
    return read_table(parquet_table(request.path), request)


def read_arff(request: Request) -> Contents:
    """Read Weka's format, whose rows are always samples."""
    table, label = arff_table(request.path)
    options = request.options.model_copy(update={"samples_in": "rows"})
    roles = {}
    if options.label_column is None and label is not None:
        options.label_column = roles["label"] = label
    contents = read_table(table, replace(request, options=options))
    return replace(contents, roles=contents.roles | roles)


def read_table(table: Table, request: Request) -> Contents:
    """Parse an open table, and turn it so that its samples are in rows."""
    plan, headings = plan_columns(table, request), table.headings
    _refuse_repeated_headings(table, plan)
    row_names = _text_row_names(table, plan, request)
    if not row_names:  # A mistyped name is refused now, and not after minutes of parsing.
        _require_roles(table, request)
    parsed = parse(table, plan, row_names)
    if not parsed.text_rows:
        _require_roles(table, request)
    axes = Axes(
        parsed.values.shape,
        row_ids=None if plan.ids is None else as_names(parsed.text_columns[plan.ids]),
        column_names=np.array(table.names, dtype=object)[plan.numeric] if table.names else None,
        id_heading="" if plan.ids is None else headings[plan.ids],
        has_label_column=bool(plan.described),
        has_label_row=bool(parsed.text_rows),
    )
    left_out = {headings[at]: why for at, why in plan.left_out.items() if why != EMPTY}
    contents = Contents(
        table.format, parsed.values, header=tuple(headings), left_out=left_out, notes=table.notes
    )
    if samples_in(axes, request) == "columns":
        return _turned(contents, plan, parsed, axes)
    if parsed.text_rows:
        raise InputError(
            f"{table.path} has a row called {listing(parsed.text_rows)}, though its rows seem to "
            "be samples. Pass --samples-in rows or --samples-in columns."
        )
    return replace(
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


def _turned(contents: Contents, plan: Plan, parsed: Parsed, axes: Axes) -> Contents:
    of_features = dict.fromkeys((contents.header[at] for at in plan.described), OF_FEATURES)
    return replace(
        contents,
        values=parsed.values.transposed(),
        samples_in="columns",
        sample_ids=axes.column_names,
        feature_names=axes.row_ids,
        columns=parsed.text_rows,
        left_out=contents.left_out | of_features,
    )


def _text_row_names(table: Table, plan: Plan, request: Request) -> list[str]:
    """With samples in columns, labels and groups are rows: the names that those may have."""
    options, named = request.options, list(request.roles.values())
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


def _refuse_repeated_headings(table: Table, plan: Plan) -> None:
    headings = table.headings
    for position in plan.described:
        if headings.count(headings[position]) > 1:
            raise InputError(
                f"{table.path} has several columns called {headings[position]!r}. Rename or "
                "delete all but one."
            )
