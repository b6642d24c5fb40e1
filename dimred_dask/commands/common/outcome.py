"""Settle what a job predicts, and read it as a target."""

import shlex
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.missing import require_no_codes
from dimred_dask.data.names import some_samples
from dimred_dask.data.samples import outcomes
from dimred_dask.data.samples.columns import role_columns
from dimred_dask.errors import InputError, listing
from dimred_dask.metrics import metrics
from dimred_dask.settings.outcome import EVENT, event_value
from dimred_dask.settings.reading import NONE
from dimred_dask.settings.study import Training
from dimred_dask.steps.predictors.intervals import require_followed
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.numeric import NumericTarget
from dimred_dask.targets.survival import Survival
from dimred_dask.targets.target import Target

LEAST_EVENTS = 10
_LEAST_VALUES = 6
_NARROW = 1000  # features, among which a table may hold its times
_MANY_TIMES = 10


def settled_outcome(data: Dataset, settings: Training, scoring: Any = None) -> str:
    """The one that is asked for; or what the labels are, if that is beyond doubt."""
    has_events = EVENT in data.origin.roles
    if settings.event_column and settings.outcome not in (None, Survival.outcome):
        raise InputError(f"--event-column is for survival, and not --outcome {settings.outcome}.")
    outcome: str | None = settings.outcome
    if outcome is None and not has_events and isinstance(scoring, str) and scoring in metrics():
        outcome = metrics()[scoring].target.outcome
    outcome = outcome or (Survival.outcome if has_events else _guessed(data, settings))
    if outcome == Survival.outcome and not has_events:
        raise InputError("Survival needs to know who had the event. Give --event-column.")
    if settings.horizon is not None and outcome != Survival.outcome:
        raise InputError("--horizon is for survival. Give --event-column too.")
    if outcome != Classes.outcome and (settings.prevalence or data.memberships is not None):
        flag = "--prevalence" if settings.prevalence else "--memberships"
        raise InputError(f"{flag} is for classes, and this outcome is {outcome}.")
    return outcome


def numeric_target(
    data: Dataset,
    labels: np.ndarray,
    events: np.ndarray | None = None,
    horizon: float | None = None,
) -> NumericTarget:
    """From the labels' text; and for survival, from what `events_in` gives."""
    column = data.origin.roles.get("label", "label")
    values = outcomes.measures(labels, column, data.sample_ids)
    if np.isnan(values if events is None else values + events).all():
        raise InputError(f"No sample has a value in the column {column!r}, with all else it needs.")
    if events is None:
        if NONE not in data.origin.missing_values:
            require_no_codes(values[:, None], f"The column {column!r}")
        return Continuous.of(values)
    if len(negative := np.flatnonzero(values < 0)):
        raise InputError(
            f"The time in {column!r} is negative for {some_samples(data.sample_ids, negative)}. "
            "Correct it, or empty it to leave those unlabelled."
        )
    return Survival.of(np.where(np.isnan(events), np.nan, values), events == 1, horizon)


def training_target(data: Dataset, settings: Training) -> NumericTarget | None:
    """None for classes, or without labels. `settings.outcome` must be settled."""
    if settings.outcome in (None, Classes.outcome) or data.labels is None:
        return None
    events = None
    if settings.outcome == Survival.outcome:
        column = data.origin.roles[EVENT]
        if column == data.origin.roles.get("label"):
            raise InputError(f"{column!r} is the event. Name the times with --label-column.")
        value = event_value(settings.event_column)
        events = outcomes.events_in(data.columns[column], column, value)
    target = numeric_target(data, data.labels, events, settings.horizon)
    _require_learnable(target.take(target.known))
    return target


def outcome_notes(data: Dataset, asked: Training, target: Target | None) -> list[str]:
    """Say what was taken for granted."""
    column = data.origin.roles.get("label", "label")
    if isinstance(target, Survival):
        events = data.origin.roles[EVENT]
        meaning = listing(pd.unique(data.columns[events][target.known & target.events]))
        count = np.count_nonzero(target.known)
        notes = [
            f"{target.events[target.known].sum():,} of {count:,} samples had the event "
            f"({events} is {meaning}), and the others' times are censored."
        ]
        n_unsaid = np.count_nonzero(pd.notna(data.labels)) - count
        if n_unsaid:
            notes.append(f"{n_unsaid:,} more have no {events}, and so no label.")
        return notes
    if isinstance(target, Continuous) and asked.outcome is None:
        return [f"{column!r} is taken as a continuous outcome; --outcome classes overrides that."]
    return []


def _guessed(data: Dataset, settings: Training) -> str:
    if data.labels is None or data.memberships is not None or settings.classes:
        return Classes.outcome
    column = data.origin.roles.get("label", "label")
    levels = pd.Series(data.labels, dtype=object).dropna().unique()
    values = outcomes.numbers_in(levels)
    _require_both_of_survival(data, column, levels)
    if values is None:
        _require_no_stray_text(levels, column, data)
        return Classes.outcome
    if len(levels) > 2 and (values % 1 > 0).any():
        return Continuous.outcome
    are_pictures = data.image_shape is not None or data.origin.network is not None
    if not are_pictures and outcomes.seems_a_measure(values, column):
        raise InputError(outcomes.looks_like_a_measure(values))
    return Classes.outcome


def _require_no_stray_text(levels: np.ndarray, column: str, data: Dataset) -> None:
    """One "<0.5" among measures would turn them all into classes."""
    numbers = pd.to_numeric(pd.Series(levels, dtype=object).str.replace(",", "."), errors="coerce")
    if len(levels) > 2 * _MANY_TIMES and numbers.notna().mean() > 0.8 and (numbers % 1 > 0).any():
        assert data.labels is not None
        outcomes.measures(data.labels, column, data.sample_ids)


def _require_both_of_survival(data: Dataset, column: str, levels: np.ndarray) -> None:
    """An event without its time, or a time without its event, ignores censoring."""
    is_event = outcomes.names_events(column) and outcomes.could_be_events(levels)
    if not (is_event or (outcomes.names_times(column) and len(levels) > _MANY_TIMES)):
        return
    headings = [name for name in data.columns if name != column]
    if data.feature_names is not None:
        names = data.feature_names
        headings += [name for name in names if len(names) < _NARROW or not name.isupper()]
    for other in filter(outcomes.names_times if is_event else outcomes.names_events, headings):
        values = pd.Series(role_columns(data, {"": other})[""], dtype=object).dropna().unique()
        are_times = len(values) > _MANY_TIMES and outcomes.numbers_in(values) is not None
        if are_times if is_event else outcomes.could_be_events(values):
            times, events = map(shlex.quote, (other, column) if is_event else (column, other))
            raise InputError(
                f"{column!r} and {other!r} look like a survival outcome, and one of them alone "
                f"ignores censoring. Give --label-column {times} --event-column {events}; or to "
                f"predict {column!r} as it is, --outcome {'classes' if is_event else 'continuous'}."
            )


def _require_learnable(target: NumericTarget) -> None:
    if isinstance(target, Survival):
        count = int(target.events.sum())
        if count < LEAST_EVENTS:
            raise InputError(
                f"Only {count} of {len(target):,} samples had the event, and a survival model "
                f"needs {LEAST_EVENTS} events or more. Check --event-column."
            )
        if target.horizon is not None:
            require_followed(target.horizon, target.times.max())
    elif len(target) < _LEAST_VALUES or len(target.present_strata) < 2:
        raise InputError(
            f"A continuous outcome must vary, over {_LEAST_VALUES} samples or more. Check the "
            "labels."
        )
