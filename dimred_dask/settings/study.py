"""The validated settings of a search, and of a fit."""

from importlib import import_module
from types import ModuleType
from typing import Annotated, Any, Literal, Self

import pytimeparse2
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import Metric
from dimred_dask.metrics.scorers import metric_for, metric_of_outcome
from dimred_dask.metrics.verification import EER
from dimred_dask.settings.base import PATH_FIELDS, anchored_paths, as_input_error
from dimred_dask.settings.fields import (
    Allowances,
    Flag,
    ParameterTable,
    PathText,
    Prevalence,
    Scoring,
    Share,
    Word,
    as_list,
    as_one_or_more,
    as_word,
    scoring_description,
)
from dimred_dask.settings.job import Job
from dimred_dask.settings.outcome import EventColumn, Horizon, Outcome, ScoreBy, as_text, event_role
from dimred_dask.settings.reading import COVARIATE, Column, ReadOptions
from dimred_dask.settings.study_file import read_toml, toml_text
from dimred_dask.settings.validation import Validation
from dimred_dask.storage.paths import Location, locate

_FOR_KNOWN_CLASSES = (
    "train_per_class", "permutations", "learning_curve", "fdr", "covariates", "prevalence",
    "positive", "sensitivity", "specificity", "calibrate", "incumbent", "memberships",
)  # fmt: skip


def _method_name(name: str) -> str:
    from dimred_dask.steps.registry import Registry

    Registry().chain(as_word(name))
    return as_word(name)


def _steps(names: list[str]) -> list[str]:
    from dimred_dask.steps.preprocessing.transforms import checked_steps

    return checked_steps(names)


def _method_tables() -> ModuleType:
    """It loads every method, and so scikit-learn."""
    return import_module("dimred_dask.steps.method_tables")


def _parameters(given: Any) -> Any:
    """A table, from the texts of `--set`."""
    if not isinstance(given, list):
        return given
    parameters = {}
    for text in given:
        key, equals, value = str(text).partition("=")
        if not equals:
            raise InputError(f"--set {key} needs a value, as in --set n_components=5.")
        parameters[key] = value
    return parameters


def _default_method(given: Any) -> Any:
    return False if as_word(given) == "false" else as_word(given)


def _classifier(given: Any) -> Any:
    from dimred_dask.steps.registry import checked_classifier

    return checked_classifier(_method_tables().with_files_from(".", given))


def _corruption(text: str | None) -> str | None:
    if not text or as_word(text) == "none":
        return None
    from dimred_dask.data.corruption import Corruption

    return str(Corruption.parse(text))


def _seconds(given: Any) -> Any:
    """A number of seconds, from text such as 10m, 1.5 hours or 1h30m."""
    if not isinstance(given, str):
        return given
    if not given.strip():
        return None
    # With a colon, 1:30 could be either of minutes or of hours.
    seconds = None if ":" in given else pytimeparse2.parse(given.strip())
    if seconds is None:
        raise InputError(f"The time budget {given!r} must read like 90s, 10m or 1h30m.")
    return seconds


Steps = Annotated[list[str], BeforeValidator(as_list), AfterValidator(_steps)]
Classifiers = Annotated[
    list[Annotated[Any, AfterValidator(_classifier)]],
    BeforeValidator(as_one_or_more),
    Field(min_length=1),
]


class Training(Job):
    """What a fit and a search share."""

    outcome: Outcome = None
    event_column: EventColumn = None
    horizon: Horizon = None
    preprocess: Steps | None = Field(
        default=None,
        description="auto, which is the default; none; or steps in order, among impute, thin:N, "
        "drop_rare, log1p, log_cpm, asinh, correct_batches, top_variance:N, top_fisher:N, "
        "standardize, illumination, augment, unit_rows and balance_assays. STEP@NAME is for one of "
        "several matrices.",
    )
    max_gallery: int = Field(
        default=20_000,
        ge=2,
        description="The classifier learns from a seeded, stratified sample of at most this many.",
    )
    batch_column: Column | None = Field(
        default=None, description="The column of batches, for scores by batch and correct_batches."
    )
    covariates: Annotated[list[Column], BeforeValidator(as_one_or_more)] = Field(
        default=[], description="Columns, such as age and sex, that every classifier is given too."
    )
    positive: Annotated[str | None, BeforeValidator(as_text), Flag("CLASS")] = Field(
        default=None,
        description="Of two classes, the one to be found; by default that which is no control, or "
        "else the rarer.",
    )
    sensitivity: Annotated[Share | None, Flag("S")] = Field(
        default=None, description="Set the threshold to find this share of the positive class."
    )
    specificity: Annotated[Share | None, Flag("S")] = Field(
        default=None, description="Set the threshold to clear this share of the other class."
    )
    panel_size: int | None = Field(
        default=None, ge=2, le=2000, description="Use exactly so many features, and need no others."
    )
    include: Annotated[list[str], BeforeValidator(as_one_or_more)] = Field(
        default=[], description="Features, by name or symbol, that the panel must have."
    )
    score_by: ScoreBy = None
    exact: bool = Field(default=False, description="Refuse rather than approximate.")
    prevalence: Prevalence = None
    allow: Allowances = Field(default=[])

    @model_validator(mode="after")
    def _consistent_goals(self) -> Self:
        if self.sensitivity and self.specificity:
            raise InputError("--sensitivity and --specificity each set the threshold. Keep one.")
        if len(self.include) > (self.panel_size or 0):
            raise InputError(f"--include needs a --panel-size of at least {len(self.include)}.")
        return self

    @property
    def _sets_a_threshold(self) -> bool:
        return bool(self.sensitivity or self.specificity)

    def _other_roles(self) -> dict[str, Column]:
        names = dict.fromkeys(n.strip() if isinstance(n, str) else n for n in self.covariates)
        roles: dict[str, Column] = {
            f"{COVARIATE}{number}": name for number, name in enumerate(names)
        }
        roles |= event_role(self.event_column)
        return roles if self.batch_column is None else roles | {"batch": self.batch_column}


class Fitting(Training):
    """Fit one method with one setting on all samples."""

    method: Annotated[str, AfterValidator(_method_name)] = Field(
        description="A method, or a chain such as fisher+lda."
    )
    params: Annotated[
        ParameterTable,
        BeforeValidator(_parameters),
        Flag("KEY=VALUE", "set", repeated=True, help="A parameter of the method; may be repeated."),
    ] = Field(default={}, description="The method's parameters.")
    classifier: Annotated[str, AfterValidator(_classifier)] | None = Field(
        default=None,
        description="What labels the reduced samples; by default the best of a search's own.",
    )
    out: Annotated[PathText, Flag("MODEL")] = Field(description="The model's folder.")

    @model_validator(mode="after")
    def _known_parameters(self) -> Self:
        from dimred_dask.steps.registry import Registry

        self.params = dict(Registry().checked_setting(self.method, *p) for p in self.params.items())
        return self

    @field_serializer("params")
    def _portable(self, params: ParameterTable) -> ParameterTable:
        from dimred_dask.steps.registry import portable

        return portable(params)


class Study(Training):
    """The settings of a search. `Study.from_toml` reads them from a file.

    Each method's table maps parameters to a value, or to a list that is a grid axis. An empty
    table stands for the grid that `grid` names, and a list of tables for their union. A table with
    an `estimator` adds your own transformer under its name.
    """

    out: Annotated[PathText, Flag("DIR", help="The run folder.")] = Field(
        default="dimred-run",
        description="The run folder. From a form, the default is DATA-run, beside the data.",
    )
    work: Annotated[PathText | None, Flag("DIR")] = Field(
        default=None,
        description="Where finished fits are kept; by default work/ in the run folder.",
    )
    methods: Annotated[dict[str, ParameterTable | list[ParameterTable]], Flag("A,B")] = Field(
        default_factory=dict,
        description="Methods or chains, as in lda,fisher+pca; or a table of grids. By default "
        "a dozen.",
    )
    grid: Annotated[Literal["quick", "paper"], Word] = Field(
        default="quick", description="The grid of a method that names no parameters."
    )
    scoring: Scoring | None = Field(default=None, description=scoring_description(of_a_search=True))
    classifiers: Classifiers | None = Field(
        default=None,
        description="Names such as linear and knn, FILE.py:CLASS, or tables; each is tried at each "
        "point.",
    )
    validation: Validation = Field(default=Validation(), description="The cross-validation.")
    incumbent: Annotated[
        str | Literal[False] | None, BeforeValidator(_default_method), Flag("METHOD")
    ] = Field(
        default=None,
        description="The default method, which others replace only on evidence; or false for none. "
        "It is ridge, or for images lda, if that is among the methods.",
    )
    calibrate: bool | None = Field(
        default=None,
        description="Calibrate probabilities, intervals or risks on inner folds; on unless the "
        "score is of k-means.",
    )
    prefer: Annotated[Literal["best", "smallest"], Word] = Field(
        default="best",
        description="smallest takes the fewest features that are as good as the best.",
    )
    strategy: Annotated[Literal["auto", "full", "racing", "halving"], Word] = Field(
        default="auto",
        description="full scores every point on every inner fold; racing stops tuning methods that "
        "cannot win; halving searches a big grid from coarse to fine. auto is racing for a long "
        "comparison of the default methods, and otherwise full.",
    )
    time_budget: Annotated[float | None, BeforeValidator(_seconds), Flag("10m")] = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        json_schema_extra={"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "null"}]},
        description="Try as much of the grid as ends in about this time, such as 90s, 10m or 2h.",
    )
    fdr: Annotated[Share | None, Flag("Q")] = Field(
        default=None, description="List the features that pass this false discovery rate."
    )
    learning_curve: bool = Field(default=False, description="Score smaller training sets too.")
    corrupt: Annotated[str | None, AfterValidator(_corruption), Flag("KIND:SHARE:AMOUNT")] = Field(
        default=None,
        description="noise:SHARE:SD or occlusion:SHARE:AREA corrupts that share of the samples.",
    )
    corrupt_in: Annotated[Literal["test", "all"], Word] = Field(
        default="test", description="Whether samples are corrupted only as test samples, or always."
    )

    @field_validator(
        "methods", mode="before", json_schema_input_type=str | list[str] | dict[str, Any]
    )
    @classmethod
    def _as_tables(cls, methods: Any) -> Any:
        return _method_tables().as_tables(methods)

    @field_validator("methods")
    @classmethod
    def _checked_tables(cls, methods: Any) -> Any:
        return _method_tables().checked_methods(methods)

    @field_serializer("methods")
    def _written_methods(self, methods: ParameterTable) -> ParameterTable:
        return {name: _method_tables().written_down(table) for name, table in methods.items()}

    @field_serializer("classifiers")
    def _written_classifiers(self, classifiers: list[Any] | None) -> list[Any] | None:
        return classifiers and _method_tables().written_down(classifiers)

    @model_validator(mode="after")
    def _consistent_verification(self) -> Self:
        is_unseen = self.validation.unseen_classes
        if self.scoring and metric_for(self.scoring).matches != is_unseen:
            raise InputError("--unseen-classes and the scores eer and rank1 need each other.")
        given = dict(self) | dict(self.validation)
        for name in _FOR_KNOWN_CLASSES if is_unseen else ():
            if given[name]:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} does not go with --unseen-classes. Keep one.")
        return self

    @property
    def _metric(self) -> Metric:
        usual = EER.name if self.validation.unseen_classes else None
        return metric_of_outcome(self.scoring or usual, self.outcome or "classes")

    def _other_roles(self) -> dict[str, Column]:
        column = self.validation.test_condition[0]
        return super()._other_roles() | ({"test": column} if column else {})

    @classmethod
    def from_toml(cls, path: Location, **overrides: Any) -> Self:
        """Read a study file, whose paths are relative to its folder. Keywords override it.

        `methods` as a list of names picks from the file's methods, or adds others.
        """
        tables = _method_tables()
        file = locate(path)
        settings = read_toml(file)
        settings |= anchored_paths({name: settings.get(name) for name in PATH_FIELDS}, file.parent)
        if "assays" in settings:
            with as_input_error(cls, f"{file}: "):
                assays = ReadOptions(assays=settings["assays"]).assays
            settings["assays"] = {name: one.anchored(file.parent) for name, one in assays.items()}
        if overrides.get("data") or overrides.get("assays"):
            settings = {k: v for k, v in settings.items() if k not in ("data", "assays")}
        for name in settings.keys() & {"methods", "classifiers"}:
            settings[name] = tables.with_files_from(file.parent, as_list(settings[name]))
        with as_input_error(cls, f"{file}: "):
            known = cls.model_validate(
                ({} if settings.get("assays") else {"data": "-"}) | settings
            ).methods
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
        unused = {
            name for name in ("where", "classes", "assays", "include") if not getattr(self, name)
        }
        return toml_text(self.model_dump(exclude_none=True, exclude=unused))
