"""The settings that say what is predicted."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dimred_dask.settings.fields import Flag, Word
from dimred_dask.settings.reading import Column, condition

EVENT = "event"  # the role of the column
POOLED = "pooled"  # and that of the groups for which a model predicts


def as_text(given: Any) -> Any:
    return str(given) if isinstance(given, int) else given


Outcome = Annotated[
    Literal["classes", "continuous", "survival"] | None,
    Word,
    Field(
        description="What the labels are. By default survival with an event column, continuous if "
        "they have fractions, and otherwise classes."
    ),
]
EventColumn = Annotated[
    str | None,
    BeforeValidator(as_text),
    Field(
        description="The column that says who had the event, with the value that means so if that "
        "is unclear. The labels are then the times."
    ),
    Flag("COLUMN[=VALUE]"),
]
Horizon = Annotated[
    float | None,
    Field(
        gt=0,
        allow_inf_nan=False,
        description="Predict the probability of surviving until this time, in the labels' unit.",
    ),
    Flag("TIME"),
]


ScoreBy = Annotated[
    Literal["sample", "group"] | None,
    Word,
    Field(
        description="group gives one prediction for each donor. That is the default where a "
        "donor's many samples share one label."
    ),
]


def event_role(event_column: str | None) -> dict[str, Column]:
    return {EVENT: condition(event_column)[0]} if event_column else {}


def event_value(event_column: str | None) -> str | None:
    return condition(event_column or "")[1] or None
