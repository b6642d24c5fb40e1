"""Read measures, times and events from a sheet's text, and tell them from classes."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dimred_dask.data.names import folded, rows_where, some_samples
from dimred_dask.data.samples.columns import as_numbers
from dimred_dask.data.samples.headings import words_of
from dimred_dask.data.tables.numerals import NotANumberError
from dimred_dask.errors import InputError, listing

_HAD_IT = re.compile(
    r"dead|deceased|died|death|event|relapsed?|recurred|recurrence|progressed|progression"
    r"|recurred progressed|dead with tumou?r|dod"
)
_CENSORED = re.compile(
    r"alive|living|censored|(disease|event|progression|relapse) ?free|ned|no event"
    r"|(no|not) (relapsed?|recurred|recurrence|progressed|progression)|alive or dead tumou?r free"
)
_ANSWERS = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "false", "f", "no", "n"], False
)
_ENDPOINT = "os|dfs|pfs|rfs|dss|dfi|pfi|efs|dmfs"
# Under such a heading a yes may mean that there was no event.
_MAY_BE_REVERSED = re.compile(r"\b(cens\w*|alive|living|survived|survivor|free)\b")
_EVENT_HEADING = re.compile(
    rf"(({_ENDPOINT}|vital|surv\w*|fu) ?)?(status|stat|event)|{_ENDPOINT}"
    r"|.*\b(event|dead|death|died|deceased|vital|cens\w*|relapsed?|recurrence)\b.*"
)
_TIME_HEADING = re.compile(
    rf"(time|futime|survival|overall survival|follow ?up|{_ENDPOINT})( (days|months|years))?"
    rf"|.*\b({_ENDPOINT}|surv\w*|follow ?up|fu|event|death|relapse) ?(time|days|months|years)\b.*"
    r"|(time|days|months|years) (to|until) (?!birth).*"
)
_MEASURE_HEADING = re.compile(
    r"\b(age|bmi|weight|height|score|days|weeks|months|years|time|duration|pressure|percent|pct"
    r"|concentration|count|level|size|length|volume|mmse|survival|yield)\b"
)
_CLASS_HEADING = re.compile(
    r"\b(label|class|y|target|id|cluster\w*|leiden|louvain|type|code|group|person|subject|gnd)\b"
)
_MANY_VALUES = 10


def numbers_in(text: np.ndarray) -> np.ndarray | None:
    """The labels as floats, if all of them are numbers."""
    try:
        return as_numbers(text)
    except NotANumberError:
        return None


def measures(text: np.ndarray, column: str, ids: np.ndarray | None) -> np.ndarray:
    try:
        return as_numbers(text)
    except NotANumberError as error:
        where = some_samples(ids, np.array([error.position]))
        raise InputError(f"In the column {column!r}, for {where}, {error.advice(None)}.") from error


def events_in(text: np.ndarray, column: str, value: str | None) -> np.ndarray:
    """1 for an event, 0 for a censored time, and NaN where nothing is said."""
    codes, names = pd.factorize(text)
    meanings = [_meaning(name, column) for name in names]
    is_clear = None not in meanings
    if len({folded(name) for name in names}) > 2 and not is_clear:
        raise InputError(
            f"The event column {column!r} has {len(names):,} values ({listing(names)}), and must "
            "have two: one for the event, and one for a censored time. Recode it, or name the "
            "others in --missing-values."
        )
    if value is not None:
        named = rows_where(names, value, column).tolist()
        meant = meanings[named.index(True)]
        meanings = [meaning == meant for meaning in meanings] if is_clear else named
    elif not is_clear:
        raise InputError(
            f"The event column {column!r} holds {listing(sorted(names))}, and it is unclear which "
            f"is the event. Say so, as in --event-column '{column}={max(names)}'."
        )
    return np.array([*meanings, np.nan], dtype=float)[codes]


def seems_a_measure(values: np.ndarray, heading: str) -> bool:
    """Whether whole numbers are, by their heading or their spread, no mere names of classes."""
    levels = np.unique(values[~np.isnan(values)])
    words = words_of(heading)
    if len(levels) < _MANY_VALUES or _CLASS_HEADING.search(words):
        return False
    are_serial = levels[0] in (0, 1) and np.ptp(levels) < len(levels)
    return bool(_MEASURE_HEADING.search(words)) or (len(levels) >= 20 and not are_serial)


def looks_like_a_measure(values: np.ndarray) -> str:
    levels = np.unique(values[~np.isnan(values)])
    return (
        f"The labels are {len(levels):,} different numbers, from {levels[0]:g} to {levels[-1]:g}. "
        "If they measure something, give --outcome continuous; if they name classes, --outcome "
        "classes."
    )


def names_events(heading: str) -> bool:
    return bool(_EVENT_HEADING.fullmatch(words_of(heading))) and not heading[-1:].isdigit()


def names_times(heading: str) -> bool:
    return bool(_TIME_HEADING.fullmatch(words_of(heading))) and not heading[-1:].isdigit()


def could_be_events(names: Iterable[str]) -> bool:
    names = set(names)
    return len(names) > 1 and (
        names == {"1", "2"} or all(_meaning(n, "") is not None for n in names)
    )


def _meaning(name: str, column: str) -> bool | None:
    """Whether this value says that the event came; None if that is unclear."""
    words = words_of(name)
    if _HAD_IT.fullmatch(words):
        return True
    if _CENSORED.fullmatch(words):
        return False
    return None if _MAY_BE_REVERSED.search(words_of(column)) else _ANSWERS.get(folded(name))
