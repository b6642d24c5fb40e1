"""A formula as a script. Users' text stands only in string literals, in ASCII."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from dimred_dask.model.formula import Formula


def write_python(formula: Formula, file: Path) -> None:
    _write("model.py.jinja", _in_python, formula, file)


def write_r(formula: Formula, file: Path) -> None:
    _write("model.R.jinja", _in_r, formula, file)


def _write(template: str, literal: Callable[[Any], str], formula: Formula, file: Path) -> None:
    templates = Environment(
        loader=PackageLoader("dimred_dask", "commands/export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["literal"] = literal
    file.write_text(templates.get_template(template).render(vars(formula)), encoding="ascii")


def _in_python(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{_wrapped(value, _in_python)}]"
    return ascii(value if isinstance(value, str) else float(value))


def _in_r(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"c({_wrapped(np.ravel(np.array(value, dtype=object)), _in_r)})"
    if not isinstance(value, str):
        return repr(float(value))
    letters = (
        c if c.isascii() and c.isprintable() and c not in '"\\' else _escape(c) for c in value
    )
    return f'"{"".join(letters)}"'


def _escape(letter: str) -> str:
    return f"\\U{{{ord(letter):08x}}}"


def _wrapped(values: Any, literal: Callable[[Any], str]) -> str:
    items = [literal(value) for value in values]
    lines = (", ".join(items[start : start + 4]) for start in range(0, len(items), 4))
    return ",\n            ".join(lines)
