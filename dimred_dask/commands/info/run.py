"""Say what is read from an input."""

import json
from typing import Any

from dimred_dask.commands.base import Printout, StepRunner, directly
from dimred_dask.data.reading import describe
from dimred_dask.report.digest import ResultTable, Verbatim
from dimred_dask.settings.lookups import Description


def run(settings: Description, step: StepRunner = directly) -> Printout:
    found = describe(settings.data, settings)
    if settings.as_json:
        return Printout([Verbatim(json.dumps(found, indent=1))])
    shown = {key: value for key, value in found.items() if value not in (None, [], {})}
    rows = [{"key": key.replace("_", " "), "value": _plain(value)} for key, value in shown.items()]
    return Printout([ResultTable("info", rows, has_header=False)])


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        items = [f"{key}: {item}" for key, item in value.items()]
        return (", " if all(isinstance(item, int) for item in value.values()) else "\n").join(items)
    if isinstance(value, list):
        return ("\n" if any(" " in str(item) for item in value) else ", ").join(map(str, value))
    return f"{value:,}" if type(value) is int else str(value)
