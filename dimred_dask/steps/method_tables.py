"""The tables of a study's methods and classifiers: checking them, and writing them down."""

import inspect
from collections.abc import Callable
from typing import Any

from dimred_dask.errors import InputError
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.settings.fields import ParameterTable, as_list, as_word
from dimred_dask.steps.external.source_code import is_reference, reference_to
from dimred_dask.steps.preprocessing.transforms import checked_steps
from dimred_dask.steps.registry import (
    BASELINES,
    Registry,
    axis,
    checked_classifier,
    instance_of,
    portable,
)
from dimred_dask.storage.paths import Location, locate

ESTIMATOR = "estimator"
_NOT_AXES = ("preprocess", "classifiers")

Methods = dict[str, ParameterTable | list[ParameterTable]]


def as_tables(methods: Any) -> Any:
    """Names, references and estimators may each stand for a table."""
    methods = as_list(methods)
    if isinstance(methods, list | tuple):
        methods = {
            _own_name(m) if _is_own(m) else m: {ESTIMATOR: m} if _is_own(m) else {} for m in methods
        }
    if not isinstance(methods, dict):
        return methods
    return {name: {ESTIMATOR: t} if _is_own(t) else t for name, t in methods.items()}


def checked_methods(methods: Methods) -> Methods:
    """Check every table. Each comes out whole: one for a chain holds its parts' estimators."""
    flat: dict[str, list[ParameterTable]] = {}
    for written, tables in methods.items():
        if (name := as_word(written)) in flat:
            raise InputError(f"The method {name} is listed twice. Keep one.")
        flat[name] = [_flat(table) for table in table_list(tables) or [{}]]
    estimators = {name: tables[0] for name, tables in flat.items() if ESTIMATOR in tables[0]}
    checked = {
        name: [_checked_table(name, t, estimators) for t in tables] for name, tables in flat.items()
    }
    was_list = [isinstance(tables, list) and tables for tables in methods.values()]
    return {n: t if many else t[0] for (n, t), many in zip(checked.items(), was_list, strict=True)}


def table_list(tables: ParameterTable | list[ParameterTable]) -> list[ParameterTable]:
    return tables if isinstance(tables, list) else [tables]


def registry_of(name: str, table: ParameterTable) -> Registry:
    """Our methods, and the estimators that this table names."""
    given = {key.rpartition("__")[0] or name: table[key] for key in table if _names_estimator(key)}
    return Registry(given)


def axes_of(table: ParameterTable) -> ParameterTable:
    return {k: v for k, v in table.items() if k not in _NOT_AXES and not _names_estimator(k)}


def with_files_from(folder: Location, value: Any) -> Any:
    """Make each `file.py:Class` among some tables absolute, as seen from `folder`."""
    if isinstance(value, dict):
        return {key: with_files_from(folder, item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_files_from(folder, item) for item in value]
    file, _, name = value.rpartition(":") if is_reference(value) else ("", "", "")
    if not file.strip().endswith(".py") or "://" in file:
        return value
    return f"{locate(file if file.startswith('~') else locate(folder) / file.strip())}:{name}"


def written_down(table: Any) -> Any:
    """A table, or a list of them, as a file can hold it: an instance as its class and settings."""
    if isinstance(table, list):
        return [written_down(item) for item in table]
    if not isinstance(table, dict):
        return table if isinstance(table, str) else written_down({ESTIMATOR: table})
    written: ParameterTable = {}
    for key, value in table.items():
        if _names_estimator(key) and not isinstance(value, str):
            prefix = key.removesuffix(ESTIMATOR)
            kind = _class_of(value)
            changed = {prefix + name: [setting] for name, setting in _changed(value).items()}
            written = {key: reference_to(kind)} | changed | written
        else:
            written[key] = written_down(value) if key == "classifiers" else value
    return portable(written)


def _checked_table(
    name: str, table: ParameterTable, estimators: dict[str, ParameterTable]
) -> ParameterTable:
    parts = name.split("+")
    foreign = [part for part in parts if part not in METHODS and part not in BASELINES]
    if ESTIMATOR in table and len(foreign) != 1:
        raise InputError(
            f"An estimator needs a name of its own, which {name!r} does not give it. Rename it."
        )
    if len(parts) > 1 and ESTIMATOR in table:
        table = {f"{foreign[0]}__{k}" if k == ESTIMATOR else k: v for k, v in table.items()}
    for part in (part for part in foreign if part in estimators):
        prefix = f"{part}__" if len(parts) > 1 else ""
        inherited = estimators[part] if len(parts) > 1 else {ESTIMATOR: estimators[part][ESTIMATOR]}
        table = {prefix + k: v for k, v in inherited.items() if k not in _NOT_AXES} | table
    table = with_files_from(".", table)
    registry = registry_of(name, table)
    registry.chain(name)
    checked = {key: value for key, value in table.items() if _names_estimator(key)}
    if (steps := table.get("preprocess")) is not None:
        checked["preprocess"] = checked_steps(steps if isinstance(steps, list) else str(steps))
    if "classifiers" in table:
        given = axis(as_list(table["classifiers"]), "classifiers")
        checked["classifiers"] = [checked_classifier(classifier) for classifier in given]
    for written, values in axes_of(table).items():
        settings = [registry.checked_setting(name, written, v) for v in axis(values, written)]
        checked[settings[0][0]] = list({repr(value): value for _, value in settings}.values())
    return checked


def _flat(table: ParameterTable) -> ParameterTable:
    """TOML reads `fisher.n_features_to_select = 50` as a table in a table."""
    flat: ParameterTable = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}__{inner}": item for inner, item in value.items()}
        else:
            flat[key.lower() if key.lower() in (ESTIMATOR, *_NOT_AXES) else key] = value
    return flat


def _names_estimator(key: str) -> bool:
    return key == ESTIMATOR or (key.endswith(f"__{ESTIMATOR}") and key.count("__") == 1)


def _is_own(value: Any) -> bool:
    return is_reference(value) or hasattr(value, "fit")


def _own_name(given: Any) -> str:
    name = type(instance_of(given, "transform")).__name__.lower()
    return f"own_{name}" if name in METHODS else name


def _class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def _changed(estimator: Any) -> ParameterTable:
    """An instance's parameters that are not its class's defaults."""
    read: Callable | None = getattr(estimator, "get_params", None)
    if read is None or isinstance(estimator, type):
        return {}
    usual = inspect.signature(type(estimator)).parameters
    return {
        k: v
        for k, v in read(deep=False).items()
        if k in usual and repr(v) != repr(usual[k].default)
    }
