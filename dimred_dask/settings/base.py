"""What the settings of all commands share. They hold locations, never data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
)
from upath import UPath

from dimred_dask.errors import InputError, unknown
from dimred_dask.storage.paths import Location, is_sample, locate

_INPUT_FIELDS = ("data", "labels", "memberships", "model", "gallery")
PATH_FIELDS = {*_INPUT_FIELDS, "data_dir", "embed", "out", "work"}


class Settings(BaseModel):
    """The base of every command's settings."""

    model_config = ConfigDict(extra="forbid")

    _flag_group: ClassVar[str | None] = None  # the heading of this class's own flags in the help

    @classmethod
    def _parts(cls) -> dict[str, type["Settings"]]:
        """The fields that are settings themselves. Their own fields are flags and keywords too."""
        kinds: dict[str, Any] = {name: field.annotation for name, field in cls.model_fields.items()}
        return {
            name: kind
            for name, kind in kinds.items()
            if isinstance(kind, type(Settings)) and issubclass(kind, Settings)
        }

    @classmethod
    def _nested(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Gather the values that belong to a part, such as `outer`, under that part's name."""
        values = dict(values)
        for name, part in cls._parts().items():
            inner = {key: values.pop(key) for key in part.model_fields if key in values}
            given = values.get(name, {})
            if isinstance(given, Settings):
                given = given.model_dump(exclude_unset=True)
            if inner and isinstance(given, dict):
                values[name] = given | inner
        return values

    @classmethod
    def _from_flat(cls, values: dict[str, Any]) -> Self:
        return cls.model_validate(cls._nested(values))

    def anchored(self, folder: Location = ".") -> Self:
        """Make every relative path absolute, as seen from `folder`."""
        paths = {name: getattr(self, name) for name in PATH_FIELDS & type(self).model_fields.keys()}
        return self.model_copy(update=anchored_paths(paths, locate(folder)))

    def _inputs(self) -> list[str]:
        """The files that the command reads."""
        paths = [getattr(self, name, None) for name in _INPUT_FIELDS]
        return [path for path in paths if path is not None and not is_sample(path)]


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
            *outer, setting = first["loc"]
            owner: Any = model.model_fields[str(outer[0])].annotation if outer else model
            message = str(unknown("setting", str(setting), owner.model_fields))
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
