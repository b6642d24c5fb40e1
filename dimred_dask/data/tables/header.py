"""Checks that a table's first row really names its columns."""

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Request
from dimred_dask.data.names import LABEL_NAMES, folded, names_ids, positions_of
from dimred_dask.data.tables.numerals import is_missing, looks_numeric
from dimred_dask.data.tables.table import Table
from dimred_dask.errors import InputError, listing

_SPECTRUM_LENGTH = 10


def check_header(table: Table, request: Request, numeric: np.ndarray) -> None:
    """Refuse a header that is really the first sample, or that leaves a feature unnamed."""
    names = np.array(table.names, dtype=object)
    if not table.sure_header and _seems_data(names, numeric, request):
        raise InputError(
            f"{table.path} starts with numbers ({listing(names[numeric], 3)}) where column names "
            "should be. If it has no header, pass --no-header. If these are names, call the label "
            "column 'label', or the column of ids 'id'."
        )
    unnamed = numeric[names[numeric] == ""]
    if len(unnamed):
        raise InputError(
            f"{table.path}: column {unnamed[0]} (counting from 0) has values but no name. Name it "
            f"in the header, or pass --drop-columns {unnamed[0]}."
        )


def _seems_data(names: np.ndarray, numeric: np.ndarray, request: Request) -> bool:
    cells = pa.array(names[numeric], pa.string())
    if not (looks_numeric(cells) | is_missing(cells)).all():
        return False
    options = request.options
    chosen = (options.label_column, options.id_column, options.group_column, options.fold_column)
    expected = {
        *LABEL_NAMES,
        *(folded(c) for c in chosen if isinstance(c, str) and not c.isdigit()),
    }
    if any(names_ids(name) or folded(name) in expected for name in np.delete(names, numeric)):
        return False
    has_index = not names[0] and numeric[0] > 0
    return not (has_index or _counts_up(names[numeric]) or _are_known(names[numeric], request))


def _counts_up(names: np.ndarray) -> bool:
    """Whether names are pandas' 0, 1, 2..., or rise as wavelengths do."""
    try:
        numbers = names.astype(float)
    except ValueError:
        return False
    rising = len(names) >= _SPECTRUM_LENGTH and bool((np.diff(numbers) > 0).all())
    return rising or names.tolist() == [str(position) for position in range(len(names))]


def _are_known(names: np.ndarray, request: Request) -> bool:
    """Whether these are all samples of the sheet, or all features of the model."""
    known = [request.listed_ids, request.known_features]
    distinct = len(set(names)) == len(names)
    return distinct and any(k is not None and (positions_of(names, k) >= 0).all() for k in known)
