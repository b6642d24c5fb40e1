"""A flag for each field of a command's settings. One that is not given overrides nothing."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Container
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag


def add_flags(
    parser: ArgumentParser,
    settings: type[Settings],
    *,
    without: Container[str] = (),
    optional: Container[str] = (),
) -> None:
    """`optional` names required fields that something else, such as a study file, may supply."""
    groups: dict[str | None, Any] = {None: parser}
    for name, field, group in _fields(settings):
        if name in without:
            continue
        flag = next((item for item in field.metadata if isinstance(item, Flag)), Flag())
        is_required = field.is_required() and name not in optional
        keywords: dict[str, Any] = {"help": _help(field, flag)}
        if flag.positional:
            parser.add_argument(name, **keywords, **_positional(name, field, flag, is_required))
            continue
        if is_required:
            group = None
        if group not in groups:
            groups[group] = parser.add_argument_group(group)
        option = f"--{(flag.name or name).replace('_', '-')}"
        if field.default is True:
            option = f"--no-{option.removeprefix('--')}"
        groups[group].add_argument(
            option, dest=name, required=is_required, **keywords, **_option(name, field, flag)
        )


def _fields(settings: type[Settings]) -> list[tuple[str, FieldInfo, str | None]]:
    """Each with the heading of its group. A class's own fields come before those it inherits."""
    found = []
    owners = [kind for kind in settings.__mro__ if issubclass(kind, Settings)]
    for depth, owner in enumerate(owners):
        inherited = owners[depth + 1].model_fields if depth + 1 < len(owners) else {}
        for name in (name for name in owner.model_fields if name not in inherited):
            if name in settings._parts():
                found += _fields(settings._parts()[name])
            else:
                found.append((name, settings.model_fields[name], vars(owner).get("_flag_group")))
    return found


def _help(field: FieldInfo, flag: Flag) -> str:
    text = flag.help or field.description or ""
    default = ",".join(field.default) if isinstance(field.default, list) else field.default
    if isinstance(default, str | int | float) and not isinstance(default, bool) and default != "":
        text += f" Default: {default}."
    return text.replace("%", "%%")


def _positional(name: str, field: FieldInfo, flag: Flag, is_required: bool) -> dict[str, Any]:
    keywords: dict[str, Any] = {"metavar": flag.metavar or name.upper()}
    if flag.repeated or list in _kinds(field.annotation):
        keywords["nargs"] = "+" if is_required else "*"
    elif not is_required:
        keywords["nargs"] = "?"
    return keywords


def _option(name: str, field: FieldInfo, flag: Flag) -> dict[str, Any]:
    """Values stay text. The settings read them, and say what is wrong with one."""
    kinds = _kinds(field.annotation)
    if kinds == {bool}:
        if field.default is None:
            return {"action": BooleanOptionalAction}
        return {"action": "store_false" if field.default else "store_true"}
    if flag.repeated:
        return {"action": "append", "metavar": flag.metavar}
    if list in kinds:
        return {"action": "extend", "type": _between_commas, "metavar": flag.metavar or "A,B"}
    if all(isinstance(kind, str) for kind in kinds):
        return {"type": str.lower, "metavar": flag.metavar or "{" + ",".join(sorted(kinds)) + "}"}
    usual = "N" if kinds <= {int, float} else name.rpartition("_")[2].upper()
    return {"metavar": flag.metavar or usual}


def _kinds(annotation: Any) -> set[Any]:
    """The types, or the literal values, that a field may hold besides None."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _kinds(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return {kind for member in get_args(annotation) for kind in _kinds(member)} - {NoneType}
    if origin is Literal:
        return set(get_args(annotation))
    return {origin or annotation}


def _between_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
