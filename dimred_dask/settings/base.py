"""The validated settings that jobs share. They hold locations, never data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from upath import UPath

from dimred_dask.blocks.cluster import parse_memory_limit
from dimred_dask.data.assembly import is_sample
from dimred_dask.errors import InputError, unknown
from dimred_dask.refusals import Check, checked_allowances
from dimred_dask.settings.reading import Column, ReadOptions
from dimred_dask.settings.validation import Validation
from dimred_dask.storage.paths import Location, locate
from dimred_dask.targets.prevalence import prevalence_text

PATH_FIELDS = {"data", "data_dir", "embed", "labels", "memberships", "model", "out", "work"}
_OFTEN_SET = ("labels", "label_column", "group_column", "methods", "out")


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike | UPath) else value


def as_word(value: Any) -> Any:
    return "".join(value.lower().split()) if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Word = BeforeValidator(as_word)
Allowances = Annotated[
    list[Check],
    BeforeValidator(checked_allowances),
    Field(description="Refusals to go on past: confounding, shift, position, depth or overlap."),
]
Prevalence = Annotated[
    str | None,
    BeforeValidator(prevalence_text, json_schema_input_type=str | float | None),
    Field(
        description="The class shares for which probabilities hold, as P or CLASS=P,...; by "
        "default those of training."
    ),
]
PathText = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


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
        paths = {name: getattr(self, name) for name in PATH_FIELDS & type(self).model_fields.keys()}
        return self.model_copy(update=anchored_paths(paths, locate(folder)))


def _in_order_of_use(schema: dict[str, Any]) -> None:
    """Number the fields for Prefect's form, which would else list them as its database does."""
    fields = schema["properties"]
    first = [name for name in ("data", *schema.get("required", ()), *_OFTEN_SET) if name in fields]
    for position, name in enumerate(dict.fromkeys([*first, *fields])):
        fields[name]["position"] = position


class Job(ReadOptions, WithPaths):
    """What all jobs share: an input, and how to read it."""

    model_config = ConfigDict(json_schema_extra=_in_order_of_use)

    data: PathText = Field(description="A file, folder, store or URL; or sample:digits and so on.")

    def _inputs(self) -> list[str]:
        """The files that the job reads."""
        paths = (getattr(self, name, None) for name in ("data", "labels", "memberships", "model"))
        return [path for path in paths if path is not None and not is_sample(path)]


class Ingestion(Job):
    """Convert an input to a dataset store."""

    out: PathText = Field(description="The store's folder.")


class ModelUse(Job):
    """What the jobs share that take new samples through a saved model."""

    model: PathText = Field(description="A model's folder, or the run folder that holds it.")
    trust: bool = Field(
        default=False, description="Run the code of a model that holds a user's own estimator."
    )
    rescale: Annotated[Literal["cohort"] | None, Word] = Field(
        default=None, description="Give each feature of the cohort the training mean and spread."
    )
    missing: Annotated[Literal["mean", "zero"] | None, Word] = Field(
        default=None, description="Let the training mean, or 0, stand in for absent features."
    )
    reject: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="Label as unknown what is stranger than all but this share of known samples.",
    )
    batch_column: Column | None = Field(
        default=None, description="The column of batches; by default the one used in training."
    )
    prevalence: Prevalence = None
    allow: Allowances = []

    def _other_roles(self) -> dict[str, Column]:
        return {} if self.batch_column is None else {"batch": self.batch_column}


class Application(ModelUse):
    """Label and reduce new samples with a saved model."""

    out: PathText = Field(description="The result: a .csv, .parquet, .zarr or .h5ad path.")
    overwrite: bool = Field(default=False, description="Replace the result if it exists.")


class Evaluation(ModelUse):
    """Score a saved model on a labelled cohort."""

    out: PathText = Field(description="The folder for the report and its tables.")
    scoring: Annotated[Literal["balanced_accuracy", "accuracy", "roc_auc"], Word] = Field(
        default="balanced_accuracy", description="The headline score."
    )


@contextmanager
def as_input_error(model: type[BaseModel], prefix: str = "") -> Iterator[None]:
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
            known = Validation.model_fields if len(first["loc"]) > 1 else model.model_fields
            message = str(unknown("setting", str(first["loc"][-1]), known))
        elif first["type"] == "missing":
            message = f"No {name} is given. Name it on the command line or in the study file."
        else:
            message = f"{name}={first['input']!r} cannot be used. {first['msg']}."
        raise InputError(prefix + message) from error


def anchored_paths(paths: dict[str, Any], folder: UPath) -> dict[str, str]:
    def absolute(path: str) -> str:
        as_given = "://" in path or path.startswith("~") or os.path.isabs(path)
        return path if is_sample(path) else str(locate(path if as_given else folder / path))

    found = {name: absolute(path) for name, path in paths.items() if isinstance(path, str) and path}
    if "embed" in found and not os.path.isdir(found["embed"]):  # It is a name on the hub.
        del found["embed"]
    return found
