"""The settings of the commands that read a data set."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from dimred_dask.errors import InputError
from dimred_dask.settings.fields import Data, Flag, PathText
from dimred_dask.settings.reading import ReadOptions, named_assays
from dimred_dask.storage.paths import Location

_OFTEN_SET = ("labels", "label_column", "group_column", "methods", "out")


def _in_order_of_use(schema: dict[str, Any]) -> None:
    """Number the fields for Prefect's form, which would else list them as its database does."""
    schema.pop("description", None)  # It is the class's docstring, which is for programmers.
    fields = schema["properties"]
    first = [name for name in ("data", *schema.get("required", ()), *_OFTEN_SET) if name in fields]
    for position, name in enumerate(dict.fromkeys([*first, *fields])):
        fields[name]["position"] = position


class Job(ReadOptions):
    """What all jobs share: an input, and how to read it."""

    model_config = ConfigDict(json_schema_extra=_in_order_of_use)

    data: Data

    @model_validator(mode="before")
    @classmethod
    def _with_several_inputs(cls, given: Any) -> Any:
        """Several paths are assays. `data` is then the first, after which things are named."""
        if not isinstance(given, dict):
            return given
        paths = given.get("data")
        if isinstance(paths, list | tuple):
            several = {"assays": list(paths)} if len(paths) > 1 else {}
            given = given | several | {"data": paths[0] if len(paths) == 1 else None}
        if given.get("data") is None:
            given = {key: value for key, value in given.items() if key != "data"}
            assays = named_assays(given.get("assays", {}))
            for first in list(assays.values())[:1] if isinstance(assays, dict) else ():
                given["data"] = dict(first).get("data", "")
        return given

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> Self:
        if self.assays and self.data not in [assay.data for assay in self.assays.values()]:
            raise InputError(f"Both assays and other data, {self.data}, are given. Keep one.")
        return self

    def anchored(self, folder: Location = ".") -> Self:
        """Make every relative path absolute, as seen from `folder`."""
        assays = {name: assay.anchored(folder) for name, assay in self.assays.items()}
        return super().anchored(folder).model_copy(update={"assays": assays} if assays else {})

    def _inputs(self) -> list[str]:
        of_assays = (path for assay in self.assays.values() for path in assay._inputs())
        return list(dict.fromkeys([*super()._inputs(), *of_assays]))


class Ingestion(Job):
    """Convert an input to a dataset store."""

    out: Annotated[PathText, Flag("STORE")] = Field(description="The store's folder.")
