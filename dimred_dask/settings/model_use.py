"""The settings of the commands that take new samples through a saved model."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dimred_dask.errors import InputError
from dimred_dask.metrics.scorers import metric_for
from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import (
    Allowances,
    Flag,
    OutFolder,
    PathText,
    Prevalence,
    Scoring,
    Word,
    scoring_description,
)
from dimred_dask.settings.job import Job
from dimred_dask.settings.outcome import EventColumn, Horizon, ScoreBy, event_role
from dimred_dask.settings.reading import Column
from dimred_dask.storage.paths import followed, locate


class ModelUse(Job):
    """What the jobs share that take new samples through a saved model."""

    _flag_group = "using the model"

    model: Annotated[PathText, Flag(positional=True)] = Field(
        description="A model's folder, a run folder, or a schedule's folder for its latest model."
    )
    trust: bool = Field(
        default=False, description="Run the code of a model that holds a user's own estimator."
    )
    rescale: Annotated[Literal["cohort"] | None, Word] = Field(
        default=None, description="Give each feature of the cohort the training mean and spread."
    )
    missing: Annotated[Literal["mean", "zero"] | None, Word] = Field(
        default=None, description="Let the training mean, or 0, stand in for absent features."
    )
    reject: Annotated[float | None, Flag("SHARE")] = Field(
        default=None,
        gt=0,
        lt=1,
        description="Open-set rejection: label samples of novel classes unknown, at this cost in "
        "samples of known ones.",
    )
    batch_column: Column | None = Field(
        default=None, description="The column of batches; by default the one used in training."
    )
    event_column: EventColumn = None
    horizon: Horizon = None
    score_by: ScoreBy = Field(
        default=None,
        description="One prediction for each sample or group; by default as in training.",
    )
    prevalence: Prevalence = None
    allow: Allowances = []

    def _with_its_run(self) -> Self:
        """With absolute paths, and the very run that a schedule's folder stands for just now."""
        settings = self.anchored()
        return settings.model_copy(update={"model": str(followed(locate(settings.model)))})

    def _other_roles(self) -> dict[str, Column]:
        batch = {} if self.batch_column is None else {"batch": self.batch_column}
        return batch | event_role(self.event_column)


class Application(ModelUse):
    """Label and reduce new samples with a saved model."""

    out: Annotated[PathText, Flag("FILE")] = Field(
        description="The result: a .csv, .parquet, .zarr or .h5ad path."
    )
    overwrite: bool = Field(default=False, description="Replace the result if it exists.")
    explain: int | None = Field(
        default=None, ge=1, le=100, description="Add each sample's so many largest contributions."
    )
    gallery: Annotated[PathText | None, Flag("DATA")] = Field(
        default=None, description="Name each sample after the nearest of these labelled ones."
    )
    threshold: Annotated[float | None, Flag("COSINE")] = Field(
        default=None,
        ge=-1,
        le=1,
        description="A match in the gallery needs more than this; by default the model's own.",
    )

    @model_validator(mode="after")
    def _consistent_gallery(self) -> Self:
        if self.threshold is not None and not self.gallery:
            raise InputError("--threshold is for a match in a gallery. Give --gallery too.")
        for name in ("reject", "prevalence", "horizon", "explain") if self.gallery else ():
            if getattr(self, name):
                raise InputError(f"--{name} does not go with --gallery. Keep one.")
        return self


class Export(Settings):
    """Write a model as a file that needs nothing of ours."""

    model: Annotated[PathText, Flag(positional=True)] = Field(
        description="A model's folder, a run folder, or a schedule's folder for its latest model."
    )
    out: Annotated[PathText, Flag("FILE")] = Field(description="An .xlsx, .R or .py path.")
    overwrite: bool = Field(default=False, description="Replace the file if it exists.")


def _of_a_classifier(scoring: Any) -> Any:
    if not metric_for(scoring).judges_a_classifier:
        raise InputError(f"{scoring} judges a reduction in a search, and no saved model's labels.")
    return scoring


class Evaluation(ModelUse):
    """Score a saved model on a labelled cohort."""

    out: OutFolder = Field(description="The folder for the report and its tables.")
    scoring: Annotated[Scoring, AfterValidator(_of_a_classifier)] | None = Field(
        default=None, description=scoring_description(of_a_search=False)
    )


class Inbox(ModelUse):
    """Label each new file in a folder with a saved model."""

    data: PathText = Field(description="The folder into which files arrive.")
    model: PathText = Field(description="A model's folder, a run folder, or a study's `latest`.")
    out: PathText = Field(description="The folder of results: NAME.labels.csv for each file NAME.")
    settle_seconds: Annotated[float, Flag("N")] = Field(
        default=60,
        ge=0,
        description="A file changed more recently may still be being copied, and has to wait.",
    )
