"""A study's TOML file, as people type it."""

import re
import tomllib
from typing import Any

import tomli_w
from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.settings.fields import ParameterTable

_MAX_STUDY_BYTES = 2**20
# Text copied from a web page has no-break spaces at the ends of lines and around "=".
_PASTED_SPACES = re.compile(r"^[ \xa0]+|\xa0(?= *(?:=|$))|(?<==)\xa0", re.MULTILINE)


def read_toml(file: UPath) -> ParameterTable:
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


def toml_text(settings: ParameterTable) -> str:
    return tomli_w.dumps(_without_none(settings))


def _lower_keys(table: ParameterTable) -> ParameterTable:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return "none" if value is None else value
