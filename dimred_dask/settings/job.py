"""The settings of the commands that read a data set."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from dimred_dask.settings.fields import Data, Flag, PathText
from dimred_dask.settings.reading import ReadOptions

_OFTEN_SET = ("labels", "label_column", "group_column", "methods", "out")


def _in_order_of_use(schema: dict[str, Any]) -> None:
    """Number the fields for Prefect's form, which would else list them as its database does."""
    fields = schema["properties"]
    first = [name for name in ("data", *schema.get("required", ()), *_OFTEN_SET) if name in fields]
    for position, name in enumerate(dict.fromkeys([*first, *fields])):
        fields[name]["position"] = position


class Job(ReadOptions):
    """What all jobs share: an input, and how to read it."""

    model_config = ConfigDict(json_schema_extra=_in_order_of_use)

    data: Data


class Ingestion(Job):
    """Convert an input to a dataset store."""

    out: Annotated[PathText, Flag("STORE")] = Field(description="The store's folder.")
