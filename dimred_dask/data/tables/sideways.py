"""A parsed table whose rows are features, as the contents of its samples."""

from dataclasses import replace

import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.matching import file_stem
from dimred_dask.data.missing import values_without
from dimred_dask.data.names import as_names, find_column, names_ids
from dimred_dask.data.tables.columns import DROPPED, EMPTY, OF_FEATURES, ROW_NUMBERS, ColumnPlan
from dimred_dask.data.tables.layouts import Recognised
from dimred_dask.data.tables.numerals import is_missing, looks_numeric
from dimred_dask.data.tables.orientation import Axes
from dimred_dask.data.tables.parsing import Parsed
from dimred_dask.errors import listing
from dimred_dask.settings.reading import NONE


def turned_over(
    contents: Contents, plan: ColumnPlan, parsed: Parsed, axes: Axes, request: Request
) -> Contents:
    of_features = dict.fromkeys((contents.header[at] for at in plan.described), OF_FEATURES)
    asked = find_column(request.options.features_from or "", contents.header)
    annotation = {
        contents.header[at]: text
        for at, text in sorted(parsed.text_columns.items())
        if at != plan.ids and plan.left_out.get(at) not in (EMPTY, DROPPED, ROW_NUMBERS)
        if at == asked or names_ids(contents.header[at]) or has_words(text)
    }
    return replace(
        contents,
        values=parsed.values.transposed(),
        samples_in="columns",
        sample_ids=axes.column_names,
        feature_names=axes.row_ids,
        names_heading=axes.id_heading,
        annotation=annotation,
        columns=parsed.text_rows,
        left_out=contents.left_out | of_features,
    )


def has_words(cells: pa.Array) -> bool:
    some = cells[:1000]
    return not (looks_numeric(some) | is_missing(some)).all()


def as_laid_out(
    contents: Contents, known: Recognised, plan: ColumnPlan, parsed: Parsed, request: Request
) -> Contents:
    """Name the samples as the layout does, and mark the rows that it flags."""
    ids = contents.sample_ids
    name = known.layout.name
    notes = known.notes
    if known.samples is not None:
        ids = as_names([known.samples[at] or file_stem(request.path.name) for at in plan.numeric])
    if not known.layout.names_samples:
        ids = None
    about = [heading for heading, why in contents.left_out.items() if why == OF_FEATURES]
    if about and known.measure not in known.layout.own_measures and name != contents.format:
        notes += (f"In a table of {name}, these columns are not samples: {listing(about)}.",)
    flagged = {
        f"rows marked {contents.header[at]!r}": as_names(parsed.text_columns[at]) == "+"
        for at in known.flags
    }
    contents = replace(
        contents, layout=name, sample_ids=ids, unmeasured=flagged, holds_counts=known.holds_counts
    )
    are_measured = known.holds_counts or NONE in request.options.missing_values
    if known.layout.zero_is_missing and not are_measured:
        values = values_without(contents.values, ["0"])
        contents = replace(contents, values=values, missing_values=("0",))
        notes += (f"{name} writes 0 for what it did not quantify, so zeros are read as missing.",)
    return contents.noting(*notes)
