"""The validated settings of a search, and of a fit."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from dimred_dask.data.corruption import Corruption
from dimred_dask.data.samples.columns import COVARIATE
from dimred_dask.errors import InputError
from dimred_dask.settings import method_tables as tables
from dimred_dask.settings.base import (
    PATH_FIELDS,
    Allowances,
    Job,
    PathText,
    Prevalence,
    Word,
    anchored_paths,
    as_input_error,
    as_list,
    as_word,
)
from dimred_dask.settings.reading import Column
from dimred_dask.settings.study_file import read_toml, toml_text
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.preprocessing.transforms import checked_steps
from dimred_dask.steps.registry import ParameterTable, Registry, checked_classifier, portable
from dimred_dask.storage.paths import Location, locate

_UNITS = {
    unit: seconds
    for seconds, units in {
        1: ("", "s", "sec", "secs", "second", "seconds"),
        60: ("m", "min", "mins", "minute", "minutes"),
        3600: ("h", "hr", "hrs", "hour", "hours"),
        86400: ("d", "day", "days"),
    }.items()
    for unit in units
}


def _method_name(name: str) -> str:
    Registry().chain(as_word(name))
    return as_word(name)


def _classifier(given: Any) -> Any:
    return checked_classifier(tables.with_files_from(".", given))


def _one_or_more(given: Any) -> Any:
    return as_list(given) if isinstance(given, str | list | tuple) else [given]


def _corruption(text: str | None) -> str | None:
    return str(Corruption.parse(text)) if text and as_word(text) != "none" else None


def _seconds(given: Any) -> Any:
    """A number of seconds, from text such as 10m, 1.5 hours or 1h30m."""
    if not isinstance(given, str):
        return given
    text = "".join(given.lower().split())
    parts = re.findall(r"(\d+(?:\.\d+)?)([a-z]*)", text)
    if "".join(map("".join, parts)) != text or not {unit for _, unit in parts} <= _UNITS.keys():
        raise InputError(f"The time budget {given!r} must read like 90s, 10m or 1h30m.")
    if len(parts) > 1 and not parts[-1][1]:
        raise InputError(f"The time budget {given!r} needs a unit after its last number.")
    return sum(float(number) * _UNITS[unit] for number, unit in parts) if parts else None


Steps = Annotated[list[str], BeforeValidator(as_list), AfterValidator(checked_steps)]
Classifiers = Annotated[
    list[Annotated[Any, AfterValidator(_classifier)]],
    BeforeValidator(_one_or_more),
    Field(min_length=1),
]
Scoring = Annotated[
    Literal["balanced_accuracy", "accuracy", "roc_auc", "kmeans_accuracy", "kmeans_nmi"], Word
]


class Training(Job):
    """What a fit and a search share."""

    preprocess: Steps | None = Field(
        default=None,
        description="Steps in order, such as log_cpm and standardize; or none; or auto, which is "
        "the default.",
    )
    max_gallery: int = Field(
        default=20_000,
        ge=2,
        description="The classifier learns from a seeded, stratified sample of at most this many.",
    )
    batch_column: Column | None = Field(
        default=None, description="The column of batches, for scores by batch and correct_batches."
    )
    covariates: Annotated[list[Column], BeforeValidator(_one_or_more)] = Field(
        default=[], description="Columns, such as age and sex, that every classifier is given too."
    )
    exact: bool = Field(default=False, description="Refuse rather than approximate.")
    prevalence: Prevalence = None
    allow: Allowances = Field(default=[])

    def _other_roles(self) -> dict[str, Column]:
        names = dict.fromkeys(n.strip() if isinstance(n, str) else n for n in self.covariates)
        roles = {f"{COVARIATE}{number}": name for number, name in enumerate(names)}
        return roles if self.batch_column is None else roles | {"batch": self.batch_column}


class Fitting(Training):
    """Fit one method with one setting on all samples."""

    method: Annotated[str, AfterValidator(_method_name)] = Field(
        description="A method, or a chain such as fisher+lda."
    )
    params: dict[str, Any] = Field(default={}, description="The method's parameters.")
    classifier: Annotated[str, AfterValidator(_classifier)] | None = Field(
        default=None,
        description="What labels the reduced samples; by default the best of a search's own.",
    )
    out: PathText = Field(description="The model's folder.")

    @model_validator(mode="after")
    def _known_parameters(self) -> Self:
        self.params = dict(Registry().checked_setting(self.method, *p) for p in self.params.items())
        return self

    @field_serializer("params")
    def _portable(self, params: ParameterTable) -> ParameterTable:
        return portable(params)


class Study(Training):
    """The settings of a search. `Study.from_toml` reads them from a file.

    Each method's table maps parameters to a value, or to a list that is a grid axis. An empty
    table stands for the grid that `grid` names, and a list of tables for their union. A table with
    an `estimator` adds your own transformer under its name.
    """

    out: PathText = Field(
        default="dimred-run",
        description="The run folder. From a form, the default is DATA-run, beside the data.",
    )
    work: PathText | None = Field(
        default=None,
        description="Where finished fits are kept; by default work/ in the run folder.",
    )
    methods: dict[str, ParameterTable | list[ParameterTable]] = Field(
        default_factory=dict,
        description="Names, as in lda,pca; or a table of grids. By default twelve methods.",
    )
    grid: Annotated[Literal["quick", "paper"], Word] = Field(
        default="quick", description="The grid of a method that names no parameters."
    )
    scoring: Scoring = Field(default="balanced_accuracy", description="What is to be maximised.")
    classifiers: Classifiers | None = Field(
        default=None,
        description="Names such as linear and knn, or tables; each is tried at each point.",
    )
    validation: Validation = Field(default=Validation(), description="How samples are split.")
    incumbent: Annotated[str | None, Word] = Field(
        default=None,
        description="A method that others replace only on evidence; the default methods have one.",
    )
    calibrate: bool | None = Field(
        default=None,
        description="Calibrate probabilities on inner folds; on unless the score is of k-means.",
    )
    prefer: Annotated[Literal["best", "smallest"], Word] = Field(
        default="best",
        description="smallest takes the fewest features that are as good as the best.",
    )
    strategy: Annotated[Literal["full", "halving"], Word] = Field(
        default="full",
        description="full scores every point on every inner fold; halving drops the weak early.",
    )
    time_budget: Annotated[float | None, BeforeValidator(_seconds)] = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        json_schema_extra={"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "null"}]},
        description="Try as much of the grid as ends in about this time, such as 90s, 10m or 2h.",
    )
    corrupt: Annotated[str | None, AfterValidator(_corruption)] = Field(
        default=None,
        description="noise:SHARE:SD or occlusion:SHARE:AREA spoils that share of the samples.",
    )
    corrupt_in: Annotated[Literal["test", "all"], Word] = Field(
        default="test", description="Whether samples are spoiled only when they judge, or always."
    )

    _as_tables = field_validator(
        "methods", mode="before", json_schema_input_type=str | list[str] | dict[str, Any]
    )(tables.as_tables)
    _checked_tables = field_validator("methods")(tables.checked_methods)

    @field_serializer("methods")
    def _written_methods(self, methods: ParameterTable) -> ParameterTable:
        return {name: tables.written_down(table) for name, table in methods.items()}

    @field_serializer("classifiers")
    def _written_classifiers(self, classifiers: list[Any] | None) -> list[Any] | None:
        return classifiers and tables.written_down(classifiers)

    def _other_roles(self) -> dict[str, Column]:
        column = self.validation.test_condition[0]
        return super()._other_roles() | ({"test": column} if column else {})

    @classmethod
    def from_toml(cls, path: Location, **overrides: Any) -> Self:
        """Read a study file, whose paths are relative to its folder. Keywords override it.

        `methods` as a list of names picks from the file's methods, or adds others.
        """
        file = locate(path)
        settings = read_toml(file)
        settings |= anchored_paths({name: settings.get(name) for name in PATH_FIELDS}, file.parent)
        for name in settings.keys() & {"methods", "classifiers"}:
            settings[name] = tables.with_files_from(file.parent, as_list(settings[name]))
        with as_input_error(cls, f"{file}: "):
            known = cls.model_validate({"data": "-"} | settings).methods
        with as_input_error(cls):
            if isinstance(as_list(overrides.get("methods")), list):
                asked = {as_word(k): v for k, v in tables.as_tables(overrides["methods"]).items()}
                # A new chain may join an estimator that the file names.
                joined = tables.checked_methods(asked | known)
                overrides["methods"] = {name: joined[name] for name in asked}
            if isinstance(overrides.get("validation"), dict):
                overrides["validation"] = settings.get("validation", {}) | overrides["validation"]
            return cls.model_validate(settings | overrides)

    def to_toml(self) -> str:
        """Write the settings so that `from_toml` reads the same ones."""
        return toml_text(self.model_dump(exclude_none=True))
