"""Which of a table's columns hold ids, labels and numbers, judged from its first rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Request
from dimred_dask.data.names import (
    LABEL_NAMES,
    find_column,
    folded,
    names_ids,
    names_samples,
    require_column,
)
from dimred_dask.data.options import Column
from dimred_dask.data.tables.numerals import (
    decimal_mark,
    doubtful_points,
    is_missing,
    looks_numeric,
)
from dimred_dask.data.tables.table import Table
from dimred_dask.errors import InputError, listing

TEXT = "holds text, not numbers"
ID_LIKE = "named like an id"
EMPTY = "has no name and no values"
DROPPED = "named in --drop-columns"

_SPECTRUM_LENGTH = 10


@dataclass(frozen=True, eq=False)
class Plan:
    """What to do with each column, by position."""

    numeric: np.ndarray
    ids: int | None
    described: list[int]  # labels, groups and folds
    left_out: dict[int, str]
    decimal: str | None


def plan_columns(table: Table, request: Request) -> Plan:
    """Give every column a part, or a reason why it has none."""
    options, headings = request.options, table.headings
    cells = table.head.text(np.arange(table.width))
    numbers = looks_numeric(cells).reshape(-1, table.width)
    words = ~numbers & ~is_missing(cells).reshape(-1, table.width)
    dropped = {find_column(wanted, headings) for wanted in options.drop_columns}
    left_out = {position: DROPPED for position in dropped if position is not None}
    described = [at for at in _described(table, request) if at not in left_out]
    id_like = [at for at, name in enumerate(table.names or ()) if names_ids(name)]
    taken = {*described, *left_out}
    ids = _id_column(table, request, [at for at in id_like if at not in taken], taken, words)
    reasons = dict.fromkeys(np.flatnonzero(words.any(0) & ~numbers.any(0)).tolist(), TEXT)
    reasons |= dict.fromkeys(id_like, ID_LIKE)
    for position, name in enumerate(table.names or [""] * table.width):
        if not name and not (numbers[:, position].any() or words[:, position].any()):
            if table.names or position == table.width - 1:
                reasons[position] = EMPTY
    left_out = {at: why for at, why in reasons.items() if at != ids and at not in taken} | left_out
    numeric = np.setdiff1d(np.arange(table.width), [*taken, *left_out, -1 if ids is None else ids])
    if not len(numeric):
        raise InputError(
            f"{table.path} holds no values: none of its columns ({listing(headings)}) has numbers "
            "to use as features. Check the separator, and that this is the data and not the "
            "sample sheet."
        )
    if table.names:
        _check_header(table, request, numeric)
    mark = options.decimal or table.decimal or _decimal(table, numeric)
    return Plan(numeric, ids, described, dict(sorted(left_out.items())), mark)


def _finder(table: Table, request: Request) -> Callable[[Column | None], int | None]:
    """Beside a sample sheet, a position means the sheet's column, and a name means either's."""
    headings = table.headings
    own = request.sheet is None or request.sheet.is_list
    return lambda name: None if name is None else find_column(name, headings, by_position=own)


def _described(table: Table, request: Request) -> list[int]:
    options, find = request.options, _finder(table, request)
    named = map(find, (options.label_column, options.group_column, options.fold_column))
    usual = [at for at, name in enumerate(table.names or ()) if folded(name) in LABEL_NAMES]
    return sorted({*usual, *(position for position in named if position is not None)})


def _id_column(
    table: Table, request: Request, id_like: list[int], taken: set[int], words: np.ndarray
) -> int | None:
    wanted = request.options.id_column
    if wanted is not None and (request.sheet is None or request.sheet.is_list):
        return require_column(wanted, table.headings, table.path)
    named = _finder(table, request)(wanted)
    if named is not None:
        return named
    names = table.names or ["?"] * table.width
    first = table.head.text(np.array([0]))
    distinct = len(first.unique())
    # Gene symbols repeat now and then; categories, such as sex, do so all the time.
    own_names = words[:, 0].mean() > 0.5 and distinct > 0.6 * len(first)
    unnamed = not names[0] and distinct == len(first) and not is_missing(first).any()
    if 0 not in taken and (unnamed or own_names):
        id_like = [*id_like, 0] if unnamed else [0, *id_like]
    return next((at for at in id_like if names_samples(names[at])), id_like[0] if id_like else None)


def _check_header(table: Table, request: Request, numeric: np.ndarray) -> None:
    """Refuse a header that leaves a feature unnamed, or that is really the first sample."""
    names = np.array(table.names, dtype=object)
    if not table.sure_header:
        _check_not_data(table, request, names, numeric)
    unnamed = numeric[names[numeric] == ""]
    if len(unnamed):
        raise InputError(
            f"{table.path}: column {unnamed[0]} (counting from 0) has values but no name. Name it "
            f"in the header, or pass --drop-columns {unnamed[0]}."
        )


def _check_not_data(table: Table, request: Request, names: np.ndarray, numeric: np.ndarray) -> None:
    cells = pa.array(names[numeric], pa.string())
    if not (looks_numeric(cells) | is_missing(cells)).all():
        return
    options = request.options
    chosen = (options.label_column, options.id_column, options.group_column, options.fold_column)
    expected = {*LABEL_NAMES, *(folded(name) for name in chosen if isinstance(name, str))}
    others = np.delete(names, numeric)
    if any(names_ids(n) or (folded(n) in expected and not n.isdecimal()) for n in others):
        return
    if (not names[0] and numeric[0] > 0) or _counts_up(names[numeric]):
        return
    raise InputError(
        f"{table.path} starts with numbers ({listing(names[numeric], 3)}) where column names "
        "should be. If it has no header, pass --no-header. If these are names, call the label "
        "column 'label', or the column of ids 'id'."
    )


def _counts_up(names: np.ndarray) -> bool:
    """Whether names are pandas' 0, 1, 2..., or rise as wavelengths do."""
    try:
        numbers = names.astype(float)
    except ValueError:
        return False
    rising = len(names) >= _SPECTRUM_LENGTH and bool((np.diff(numbers) > 0).all())
    return rising or names.tolist() == [str(position) for position in range(len(names))]


def _decimal(table: Table, numeric: np.ndarray) -> str | None:
    cells = table.head.text(numeric)
    mark = decimal_mark(cells)
    if mark is None and table.separator == ";":
        # Semicolons come from places where 1.250 is a whole number, as its neighbours are here.
        doubtful = doubtful_points(cells).reshape(-1, len(numeric))
        whole = looks_numeric(cells).reshape(doubtful.shape) & ~doubtful
        mixed = doubtful & whole.any(axis=0)
        if mixed.any():
            at = int(mixed.argmax())
            row, column = divmod(at, len(numeric))
            raise InputError(
                f"{table.path}, {table.unit} {table.head.lines[row]}, column "
                f"{table.headings[numeric[column]]!r}: the point in {cells[at].as_py()!r} may "
                "mark decimals or thousands. Pass --decimal '.' or --decimal ','."
            )
    return mark
