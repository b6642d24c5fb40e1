"""Which of a file's columns names its features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import as_names, find_column, names_ids
from dimred_dask.data.tables.numerals import matches
from dimred_dask.errors import InputError, listing, unknown

_PLACEHOLDERS = ("", "NA", "N/A", "nan", "NaN", "null", "NULL", "---", "-", "?", ".")
_MONTH = "(jan|feb|mar|apr|sep|sept|oct|nov|dec)"
# What Excel makes of MARCH1, SEPT2, DEC1 and their like, in several countries' forms.
_DATE = rf"(?i)^(\d\d?[-. ]{_MONTH}(-\d\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d.*|\d+/\d+/\d+)$"
_SERIAL_DATE = r"^[34]\d{4}$"


def settle_names(contents: Contents, request: Request) -> Contents:
    """Take the column that is asked for, or else the first that tells all features apart."""
    present = contents.feature_names
    wanted = request.options.features_from
    columns = dict(contents.annotation)
    if present is not None:
        columns = {contents.names_heading: pa.array(present, pa.string())} | columns
    chosen: str | None
    if wanted is not None:
        chosen = _asked_for(wanted, list(columns), contents, request)
    elif contents.checked:
        return contents
    elif not contents.annotation:
        chosen = None
    else:
        chosen = _identifying(columns, present is not None, request.options.duplicate_features)
    if chosen is None or (chosen == contents.names_heading and present is not None):
        return _with_dates_apart(contents)
    if wanted is None:
        contents = contents.noting(
            f"The features are named by the column {chosen!r}; --features-from chooses another."
        )
    names = as_names(columns.pop(chosen))
    return _with_dates_apart(
        replace(contents, feature_names=names, names_heading=chosen, annotation=columns)
    )


def unnamed(names: np.ndarray) -> np.ndarray:
    """Which names are empty, or a stand-in that several features share."""
    index = pd.Index(names)
    return (names == "") | (index.isin(_PLACEHOLDERS) & index.duplicated(keep=False))


def _asked_for(wanted: str | int, headings: list[str], contents: Contents, request: Request) -> str:
    if (
        contents.samples_in == "columns"
        and (at := find_column(wanted, contents.header)) is not None
    ):
        wanted = contents.header[at]
    if (position := find_column(wanted, headings, by_position=False)) is None:
        raise InputError(f"{request.path}: {unknown('--features-from', str(wanted), headings)}")
    return headings[position]


def _identifying(columns: dict[str, pa.Array], first_is_usual: bool, rule: str) -> str | None:
    """A user who asks to combine features of one name means the usual names."""
    headings = list(columns)
    counts = _counts_rows(columns[headings[0]])
    if first_is_usual and not counts and (rule != "error" or _tells_apart(columns[headings[0]])):
        return headings[0]
    headings.sort(key=lambda name: (_counts_rows(columns[name]), not names_ids(name)))
    real = [name for name in headings if not _counts_rows(columns[name])]
    if distinct := [name for name in real if _tells_apart(columns[name])]:
        return distinct[0]
    if first_is_usual:
        return None
    varied = (name for name in real if 2 * len(columns[name].unique()) > len(columns[name]))
    return next(varied, None)


def _tells_apart(names: pa.Array) -> bool:
    return len(names.unique()) == len(names) and not matches(names, "^$").any()


def _counts_rows(names: pa.Array) -> bool:
    """Whether these are R's or pandas' row numbers, which say nothing of what a row is."""
    if not matches(names, r"^\d{1,9}$").all():
        return False
    numbers = names.cast(pa.int64()).to_numpy()
    return bool((np.diff(numbers) > 0).all() and numbers[-1] <= 3 * len(numbers))


def _with_dates_apart(contents: Contents) -> Contents:
    """Two genes can become one date, so equal dates are numbered and never combined."""
    if (names := contents.feature_names) is None:
        return contents
    text = pa.array(names, pa.string())
    dates = matches(text, _DATE)
    if (serial := matches(text, _SERIAL_DATE)).any() and matches(text, r"^\d+$").mean() < 0.05:
        dates = dates | serial
    if not 0 < 2 * dates.sum() < len(names):
        return contents
    repeat = pd.Series(names[dates]).groupby(names[dates]).cumcount().to_numpy()
    renamed = names.copy()
    renamed[dates] = [
        f"{n} ({k + 1})" if k else n for n, k in zip(names[dates], repeat, strict=True)
    ]
    return replace(contents, feature_names=renamed).noting(
        f"Some features are called by dates, as Excel calls genes such as MARCH1 and SEPT2: "
        f"{listing(renamed[dates])}. They are kept apart; the original file has their true names."
    )
