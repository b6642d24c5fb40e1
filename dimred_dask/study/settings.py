"""The validated settings of each job. They hold locations, never data."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)
from upath import UPath

from dimred_dask.blocks.cluster import parse_memory_limit
from dimred_dask.blocks.folders import Location, locate
from dimred_dask.data.assembly import is_sample
from dimred_dask.data.options import ReadOptions
from dimred_dask.data.preprocess import checked_steps
from dimred_dask.errors import InputError, unknown
from dimred_dask.study.recipes import chain_of, checked_setting, portable

_PATH_FIELDS = {"data", "data_dir", "labels", "memberships", "model", "out", "work"}
_MAX_STUDY_BYTES = 2**20
# Text copied from a web page has no-break spaces at the ends of lines and around "=".
_PASTED_SPACES = re.compile(r"^[ \xa0]+|\xa0(?= *(?:=|$))|(?<==)\xa0", re.MULTILINE)


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike | UPath) else value


def _as_word(value: Any) -> Any:
    return "".join(value.lower().split()) if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _method_name(name: str) -> str:
    chain_of(_as_word(name))
    return _as_word(name)


Word = BeforeValidator(_as_word)
PathText = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Steps = Annotated[list[str], BeforeValidator(_as_list), AfterValidator(checked_steps)]
Classifier = Annotated[Literal["1nn", "knn", "centroid", "logistic"], Word]
Scoring = Annotated[
    Literal["balanced_accuracy", "accuracy", "roc_auc", "kmeans_accuracy", "kmeans_nmi"], Word
]
Table = dict[str, Any]


class Cluster(BaseModel):
    """Where the work runs."""

    model_config = ConfigDict(extra="forbid")

    scheduler: str | None = Field(
        default=None, description="A Dask scheduler's address; without one, a local cluster starts."
    )
    workers: int | None = Field(
        default=None, ge=1, le=1024, description="Local worker processes; by default one a core."
    )
    memory_limit: str | None = Field(
        default=None, description="The memory of each local worker, such as 2GiB."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scheduler and (self.workers or self.memory_limit):
            raise InputError("--workers and --memory-limit size a local cluster: drop --scheduler.")
        if self.memory_limit is not None:
            parse_memory_limit(self.memory_limit)
        return self


class WithPaths(BaseModel):
    """Settings of which some are paths."""

    def anchored(self, folder: Location = ".") -> Self:
        """Make every relative path absolute, as seen from `folder`."""
        paths = {
            name: getattr(self, name) for name in _PATH_FIELDS & type(self).model_fields.keys()
        }
        return self.model_copy(update=_anchored(paths, locate(folder)))


class Job(ReadOptions, WithPaths):
    """What all jobs share: an input, and how to read it."""

    data: PathText = Field(description="A file, folder, store or URL; or sample:digits and so on.")


class Ingestion(Job):
    """Convert an input to a dataset store."""

    out: PathText = Field(description="The store's folder.")


class Application(Job):
    """Label and reduce new samples with a saved model."""

    model: PathText = Field(description="A model's folder, or the run folder that holds it.")
    out: PathText = Field(description="The result: a .csv, .parquet, .zarr or .h5ad path.")
    overwrite: bool = Field(default=False, description="Replace the result if it exists.")


class Training(Job):
    """What a fit and a search share."""

    preprocess: Steps | None = Field(
        default=None,
        description="Steps, in order, of impute, log1p, log_cpm, top_variance:N, standardize and "
        "unit_rows; or none. By default standardize, or unit_rows for images.",
    )
    max_gallery: int = Field(
        default=20_000,
        ge=2,
        description="The classifier learns from a seeded, stratified sample of at most this many.",
    )


class Fitting(Training):
    """Fit one method with one setting on all samples."""

    method: Annotated[str, AfterValidator(_method_name)] = Field(
        description="A method, or a chain such as fisher+lda."
    )
    params: dict[str, Any] = Field(default={}, description="The method's parameters.")
    classifier: Classifier = Field(default="1nn", description="What labels the reduced samples.")
    out: PathText = Field(description="The model's folder.")

    @model_validator(mode="after")
    def _known_parameters(self) -> Self:
        self.params = dict(checked_setting(self.method, *item) for item in self.params.items())
        return self

    @field_serializer("params")
    def _portable(self, params: Table) -> Table:
        return portable(params)


class Validation(BaseModel):
    """How samples are split. Inner folds choose the settings; outer folds judge the choice."""

    model_config = ConfigDict(extra="forbid")

    outer: int = Field(default=5, ge=2, le=100, description="Outer folds.")
    inner: int = Field(default=3, ge=1, le=100, description="Inner folds; 1 means one split.")
    repeats: int = Field(default=1, ge=1, le=100, description="Reshuffles of the outer folds.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seeds the folds and any sample.")
    holdout: float | None = Field(
        default=None, gt=0, lt=1, description="Judge on this share alone, in place of outer folds."
    )
    permutations: int = Field(
        default=0, ge=0, le=10_000, description="Repeat the search on shuffled labels this often."
    )
    drop_small_classes: bool = Field(
        default=False, description="Leave out classes that are too small to validate."
    )


class Study(Training):
    """The settings of a search. `Study.from_toml` reads them from a file.

    Each method's table maps parameters to a value, or to a list that is a grid axis. An empty
    table stands for the grid that `grid` names, and a list of tables for their union.
    """

    out: PathText = Field(default="dimred-run", description="The run folder.")
    work: PathText | None = Field(
        default=None,
        description="Where finished fits are kept; by default work/ in the run folder.",
    )
    methods: dict[str, Table | list[Table]] = Field(
        default={}, description="Methods and their grids; by default ten, sized to the data."
    )
    grid: Annotated[Literal["quick", "paper"], Word] = Field(
        default="quick", description="The grid of a method that names no parameters."
    )
    scoring: Scoring = Field(default="balanced_accuracy", description="What is to be maximised.")
    classifiers: (
        Annotated[list[Classifier], BeforeValidator(_as_list), Field(min_length=1)] | None
    ) = Field(
        default=None, description="Of 1nn, knn, centroid and logistic; each is tried at each point."
    )
    validation: Validation = Field(default=Validation(), description="How samples are split.")

    @field_validator("methods", mode="before")
    @classmethod
    def _names_as_empty_tables(cls, methods: Any) -> Any:
        methods = _as_list(methods)
        return {str(name): {} for name in methods} if isinstance(methods, list | tuple) else methods

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: dict[str, Any]) -> dict[str, Any]:
        checked: dict[str, Any] = {}
        for written, tables in methods.items():
            name = _method_name(written)
            if name in checked:
                raise InputError(f"The method {name} is listed twice. Keep one.")
            if isinstance(tables, list):
                checked[name] = [_checked_table(name, table) for table in tables] or {}
            else:
                checked[name] = _checked_table(name, tables)
        return checked

    @field_serializer("methods")
    def _portable(self, methods: Table) -> Table:
        return portable(methods)

    @classmethod
    def from_toml(cls, path: Location, **overrides: Any) -> Self:
        """Read a study file, whose paths are relative to its folder. Keywords override it.

        `methods` as a list of names picks from the file's methods, or adds others.
        """
        file = locate(path)
        settings = _read_toml(file)
        paths = {name: settings.get(name) for name in _PATH_FIELDS}
        settings |= _anchored(paths, file.parent)
        with explained(f"{file}: "):
            tables = cls.model_validate({"data": "-"} | settings).methods
        if isinstance(names := _as_list(overrides.get("methods")), list):
            overrides["methods"] = {name: tables.get(_as_word(name), {}) for name in names}
        if isinstance(overrides.get("validation"), dict):
            overrides["validation"] = settings.get("validation", {}) | overrides["validation"]
        with explained():
            return cls.model_validate(settings | overrides)

    def to_toml(self) -> str:
        """Write the settings so that `from_toml` reads the same ones."""
        return tomli_w.dumps(_without_none(self.model_dump(exclude_none=True)))


@contextmanager
def explained(prefix: str = "") -> Iterator[None]:
    """Turn pydantic's list of errors into one message."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(
            part for part in first["loc"][:2] if isinstance(part, str) and "[" not in part
        )
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            message = str(cause)
        elif first["type"] == "extra_forbidden":
            owner = Validation if len(first["loc"]) > 1 else Study
            message = str(unknown("setting", str(first["loc"][-1]), owner.model_fields))
        elif first["type"] == "missing":
            message = f"No {name} is given. Name it on the command line or in the study file."
        else:
            message = f"{name}={first['input']!r} cannot be used. {first['msg']}."
        raise InputError(prefix + message) from error


def _checked_table(name: str, table: Table) -> Table:
    checked: Table = {}
    for written, values in _flat(table).items():
        if written.lower() == "preprocess":
            checked["preprocess"] = checked_steps(
                values if isinstance(values, list) else str(values)
            )
            continue
        axis = values if isinstance(values, list | tuple) else [values]
        if not axis:
            raise InputError(f"{name}: {written} is an empty list. Give it a value, or remove it.")
        settings = [checked_setting(name, written, value) for value in axis]
        checked[settings[0][0]] = list({repr(value): value for _, value in settings}.values())
    return checked


def _flat(table: Table) -> Table:
    """TOML reads `fisher.n_features_to_select = 50` as a table in a table."""
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    for key in table.keys() - flat.keys():
        flat |= {f"{key}__{inner}": value for inner, value in table[key].items()}
    return flat


def _read_toml(file: UPath) -> Table:
    if not file.is_file():
        raise InputError(f"The study file {file} does not exist. Check the path.")
    if file.stat().st_size > _MAX_STUDY_BYTES:
        raise InputError(f"{file} is over 1 MiB, too large for a study file. Is it the data?")
    try:
        settings = tomllib.loads(_PASTED_SPACES.sub(" ", file.read_text("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file} is not a TOML file in UTF-8: {error}. Text needs straight quotes, a Windows "
            "path single ones, and a number a decimal point."
        ) from error
    settings = _lower_keys(settings)
    if isinstance(settings.get("validation"), dict):
        settings["validation"] = _lower_keys(settings["validation"])
    return settings


def _lower_keys(table: Table) -> Table:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _anchored(paths: Table, folder: UPath) -> dict[str, str]:
    def absolute(path: str) -> str:
        as_given = "://" in path or path.startswith("~") or os.path.isabs(path)
        return path if is_sample(path) else str(locate(path if as_given else folder / path))

    return {name: absolute(path) for name, path in paths.items() if isinstance(path, str) and path}


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return "none" if value is None else value
