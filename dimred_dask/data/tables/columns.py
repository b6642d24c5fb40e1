"""Which of a table's columns hold ids, labels and numbers, judged from its first rows."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.data.contents import Request
from dimred_dask.data.matching import match_features
from dimred_dask.data.names import (
    LABEL_NAMES,
    as_names,
    find_column,
    folded,
    letters,
    names_features,
    names_ids,
    names_samples,
    positions_of,
    require_column,
)
from dimred_dask.data.tables.header import check_header
from dimred_dask.data.tables.layouts import Recognised
from dimred_dask.data.tables.numerals import (
    decimal_mark,
    doubtful_points,
    is_missing,
    looks_numeric,
    matches,
)
from dimred_dask.data.tables.row_numbers import row_number_columns
from dimred_dask.data.tables.table import Table
from dimred_dask.errors import InputError, listing

TEXT = "holds text, not numbers"
ID_LIKE = "named like an id"
NOT_MEASURED = "is an index, a date or text, as the file says"
ROW_NUMBERS = "numbers the rows"
EMPTY = "has no name and no values"
OF_FEATURES = "describes features, not samples"
OF_SAMPLES = "describes the samples"
DROPPED = "named in --drop-columns"

# Gene symbols repeat now and then; categories, such as sex, do so all the time.
_DISTINCT_SHARE_OF_IDS = 0.6
_ID_ENDINGS = ("id", "name", "symbol", "idref", "ensembl", "entrez")


@dataclass(frozen=True, eq=False)
class ColumnPlan:
    """What to do with each column, by position."""

    numeric: np.ndarray
    ids: int | None
    described: list[int]  # labels, groups and folds
    left_out: dict[int, str]
    decimal: str | None
    sideways: bool  # whether its rows are plainly features


def plan_columns(table: Table, request: Request, known: Recognised | None) -> ColumnPlan:
    """Give every column a part, or a reason why it has none."""
    headings = table.headings
    found = (find_column(wanted, headings) for wanted in request.options.drop_columns)
    dropped = {position: DROPPED for position in found if position is not None}
    described = [at for at in described_columns(table, request) if at not in dropped]
    sideways = known.layout.samples_in == "columns" if known else _rows_are_features(table, request)
    if known and not sideways:  # mothur's `label` is no class.
        asked = [find_column(wanted, headings) for wanted in request.roles.values()]
        described = [at for at in described if at in asked or at not in known.annotation]
    taken = {*described, *dropped}
    unfit = _unfit_columns(table, request, sideways=sideways, labelled=bool(described))
    unfit |= dict.fromkeys(
        known.annotation if known else (), OF_FEATURES if sideways else OF_SAMPLES
    )
    unfit = {at: why for at, why in unfit.items() if at not in taken}
    rest = np.setdiff1d(np.arange(table.width), [*taken, *unfit])
    for at in () if known else row_number_columns(table, rest):
        if not _is_needed(headings[at], request):
            unfit[at] = ROW_NUMBERS
    ids = _chosen_ids(table, request)
    if ids is None and known is not None and known.ids not in taken:
        ids = known.ids
    if ids is None:
        ids = _likely_ids(table, request, unfit, taken)
    left_out = {at: why for at, why in sorted((unfit | dropped).items()) if at != ids}
    numeric = np.setdiff1d(np.arange(table.width), [*taken, *left_out, -1 if ids is None else ids])
    if not len(numeric):
        raise InputError(
            f"{table.path} holds no values: none of its columns ({listing(headings)}) has numbers "
            "to use as features. Check the separator, and that this is the data and not the "
            "sample sheet."
        )
    if table.names and known is None:
        check_header(table, request, numeric)
    mark = request.options.decimal or table.decimal or _decimal(table, numeric)
    return ColumnPlan(numeric, ids, described, left_out, mark, sideways)


def described_columns(table: Table, request: Request) -> list[int]:
    """The columns of labels, groups and folds. One called label is never a feature."""
    headings = table.headings
    named = {
        find_column(wanted, headings, by_position=not request.has_sample_sheet)
        for wanted in request.roles.values()
    }
    usual = {at for at, name in enumerate(headings) if folded(name) in LABEL_NAMES}
    return sorted(position for position in named | usual if position is not None)


def _unfit_columns(
    table: Table, request: Request, *, sideways: bool, labelled: bool
) -> dict[int, str]:
    """The columns that are no features. One with any number is, so its bad cells get refused."""
    cells = table.head.text(np.arange(table.width))
    n_numbers = looks_numeric(cells).reshape(-1, table.width).sum(axis=0)
    n_filled = (~is_missing(cells)).reshape(-1, table.width).sum(axis=0)
    unfit = dict.fromkeys(np.flatnonzero((n_numbers == 0) & (n_filled > 0)).tolist(), TEXT)
    # Without a header, only the last column can be the trace of a separator that ends each line.
    names = table.names or [*table.headings[:-1], ""]
    unfit |= {at: EMPTY for at in np.flatnonzero(n_filled == 0).tolist() if not names[at]}
    named = (at for at, name in enumerate(names) if names_ids(name))
    unfit |= {at: ID_LIKE for at in named if at in unfit or not _is_quantity(table, at, labelled)}
    unfit = dict.fromkeys(table.not_measured, NOT_MEASURED) | unfit
    if (wanted := request.options.features_from) is not None:
        unfit[require_column(wanted, table.headings, table.path)] = OF_FEATURES
    if sideways:  # A chromosome is 1, 2 or X. But a slip in a sample's column stays an error.
        listed = request.listed(np.array(names, dtype=object))
        wordy = (2 * n_numbers < n_filled) | (listed.any() & (n_numbers < n_filled))
        return dict.fromkeys(np.flatnonzero(wordy & ~listed).tolist(), TEXT) | unfit
    return unfit


def _is_quantity(table: Table, position: int, labelled: bool) -> bool:
    """Whether numbers under a bare word such as `protein` are amounts, and not accessions."""
    heading = table.headings[position]
    if not names_features(heading) or letters(heading).endswith(_ID_ENDINGS):
        return False
    cells = table.head.text(np.array([position]))
    cells = cells.filter(~is_missing(cells))
    if not looks_numeric(cells).all():
        return False
    repeats = not _mostly_distinct(as_names(cells), as_names(cells))
    return labelled or repeats or position > 1 or not matches(cells, r"^\d+$").all()


def _rows_are_features(table: Table, request: Request) -> bool:
    """Whether that is plain before the rest of the table is read."""
    if request.options.samples_in or not table.names:
        return request.options.samples_in == "columns"
    listed = request.listed(np.array(table.names, dtype=object))
    return names_features(table.names[0]) or listed.sum() >= max(2, len(listed) / 4)


def _is_needed(heading: str, request: Request) -> bool:
    """Whether a model was trained on this column, or the sheet lists it as a sample."""
    features = request.known_features
    return (features is not None and heading in features) or request.listed(as_names([heading]))[0]


def _chosen_ids(table: Table, request: Request) -> int | None:
    """Beside a sample sheet, a position means the sheet's column, and a name means either's."""
    wanted = request.options.id_column
    if wanted is None:
        return None
    if request.has_sample_sheet:
        return find_column(wanted, table.headings, by_position=False)
    return require_column(wanted, table.headings, table.path)


def _likely_ids(
    table: Table, request: Request, unfit: dict[int, str], taken: set[int]
) -> int | None:
    """A column that the sheet or the model knows, or else one named like ids or standing first."""
    headings = table.headings
    listed = request.listed_ids
    features = request.known_features
    candidates = [at for at, why in unfit.items() if why == ID_LIKE]
    candidates.sort(key=lambda at: not names_samples(headings[at]))
    if 0 not in taken and _first_holds_ids(table, request):
        candidates.insert(sum(names_samples(headings[at]) for at in candidates), 0)
    for position in dict.fromkeys((*candidates, *unfit)):
        if listed is None and features is None:
            break
        cells = as_names(table.head.text(np.array([position])))
        found = np.zeros(len(cells), bool) if listed is None else positions_of(cells, listed) >= 0
        if features is not None and unfit.get(position) != ROW_NUMBERS and not candidates:
            found |= match_features(cells, features).positions >= 0
        if _mostly_distinct(cells[found], cells):
            return position
    return candidates[0] if candidates else None


def _first_holds_ids(table: Table, request: Request) -> bool:
    cells = table.head.text(np.array([0]))
    filled = ~is_missing(cells)
    sheet_headings = list(request.sheet.columns)[:1] if request.sheet else []
    # pandas and R write no name above their index.
    if not table.names or folded(table.names[0]) not in ("", *map(folded, sheet_headings)):
        filled &= ~looks_numeric(cells)
    names = as_names(cells)
    return _mostly_distinct(names[filled], names)


def _mostly_distinct(some: np.ndarray, names: np.ndarray) -> bool:
    return len(set(some)) > _DISTINCT_SHARE_OF_IDS * len(names)


def _decimal(table: Table, numeric: np.ndarray) -> str | None:
    cells = table.head.text(numeric)
    mark = decimal_mark(cells)
    if mark is None and table.separator != ",":
        # Among whole numbers, and with no 0.25 or 1.5 in sight, 1.250 may well be a count.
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
