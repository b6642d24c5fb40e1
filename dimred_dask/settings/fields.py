"""The types of fields that several settings have, and what a field may say of its flag."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema
from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.metrics import metrics
from dimred_dask.metrics.scorers import metric_for, scorer_name
from dimred_dask.refusals import CHECKS, Check, checked_allowances
from dimred_dask.settings.prevalence import prevalence_text


@dataclass(frozen=True)
class Flag:
    """Stands in a field's `Annotated`. Without it the flag is `--the-fields-name`."""

    metavar: str | None = None
    name: str | None = None
    positional: bool = False
    repeated: bool = False  # whether each use adds one item, in which a comma is only a comma
    help: str | None = None  # in place of the field's description


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike | UPath) else value


def as_word(value: Any) -> Any:
    return "".join(value.lower().split()) if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def as_one_or_more(given: Any) -> Any:
    return as_list(given) if isinstance(given, str | list | tuple) else [given]


def _checked_scoring(given: Any) -> Any:
    if not (isinstance(given, str) or callable(given)):
        raise InputError(f"scoring is a metric's name or a scikit-learn scorer, not {given!r}.")
    metric_for(as_word(given))
    return as_word(given)


def _written_scoring(scoring: Any) -> str:
    return scoring if isinstance(scoring, str) else scorer_name(scoring)


def scoring_description(*, of_a_search: bool) -> str:
    names = sorted(
        n for n, metric in metrics().items() if of_a_search or metric.judges_a_classifier
    )
    return (
        f"The score: {', '.join(names)}, or any scikit-learn scorer. By default balanced_accuracy, "
        "r2 or c_index, as suits the outcome."
    )


_OF_DATA = (
    "A table, matrix file, folder, store or URL; or sample:digits and so on. Several matrices of "
    "the same samples are joined by id."
)


def _from_percent(given: Any) -> Any:
    is_percent = isinstance(given, str) and re.fullmatch(r"\s*\d+(\.\d+)?\s*%\s*", given)
    return float(given.replace("%", "")) / 100 if is_percent else given


Share = Annotated[float, BeforeValidator(_from_percent), Field(gt=0, lt=1)]
Word = BeforeValidator(as_word)


Allowances = Annotated[
    list[Check],
    BeforeValidator(checked_allowances),
    Field(description=f"Refusals to go on past, among {', '.join(CHECKS)}."),
    Flag("CHECK,..."),
]


Prevalence = Annotated[
    str | None,
    BeforeValidator(prevalence_text, json_schema_input_type=str | float | None),
    Field(
        description="The class priors for which probabilities hold, as P or CLASS=P,...; by "
        "default those of training."
    ),
    Flag("P"),
]


PathText = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


Data = Annotated[
    PathText,
    Field(description="A table, matrix file, folder, store or URL; or sample:digits and so on."),
    Flag(positional=True, repeated=True, help=_OF_DATA),
]
OutFolder = Annotated[PathText, Flag("DIR")]
Scoring = Annotated[
    str | Callable[..., float],
    BeforeValidator(_checked_scoring),
    WithJsonSchema({"type": "string"}),
    PlainSerializer(_written_scoring),
]


ParameterTable = dict[str, Any]  # parameters, each with a value or a grid's axis
