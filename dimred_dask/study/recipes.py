"""A recipe is one grid point: preprocessing, one method or a chain of them, and a classifier."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dimred_dask.blocks.state import digest
from dimred_dask.data.preprocess import kept_count
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods import METHODS
from dimred_dask.methods.base import Method
from dimred_dask.methods.parameters import RULES, check_parameter
from dimred_dask.methods.sizes import Size

NO_REDUCTION = "none"
MAX_CHAIN = 4


@dataclass(frozen=True)
class Step:
    """A method with its settings. Steps are equal if they print the same, so 1 is not 1.0."""

    key: str
    method: type[Method] = field(compare=False)
    params: dict[str, Any] = field(compare=False)

    @classmethod
    def of(cls, method: type[Method], params: dict[str, Any]) -> "Step":
        params = defaults(method) | params
        return cls(f"{method.__name__}{params!r}", method, params)

    def build(self) -> Method:
        return self.method(**self.params)

    @property
    def width(self) -> Any:
        return self.params.get(self.method._width_parameter)

    def with_width(self, width: Any) -> "Step":
        return Step.of(self.method, self.params | {self.method._width_parameter: width})

    @cached_property
    def family(self) -> "Step":
        """What this step has in common with those that one solve can serve."""
        return self.with_width("any") if self.method._nested and self.width is not None else self


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str  # as the user wrote it, such as "fisher+lda"
    params: dict[str, Any]  # likewise
    preprocess: tuple[str, ...]
    steps: tuple[Step, ...]
    classifier: Any  # a name, or a scikit-learn classifier

    @cached_property
    def key(self) -> str:
        return digest(self.preprocess, [step.key for step in self.steps], self.classifier)

    @property
    def solves(self) -> tuple:
        """Recipes for which this is equal differ only in widths and classifier."""
        return self.preprocess, tuple(step.family for step in self.steps)

    def sizes(self, size: Size) -> list[Size]:
        """The size of the data as it reaches each step, and then the classifier."""
        sizes = [preprocessed_size(size, self.preprocess)]
        for step in self.steps:
            sizes.append(size.with_features(step.build()._width(sizes[-1])))
        return sizes


def defaults(method: type[Method]) -> dict[str, Any]:
    """Each parameter's default. All are keyword-only."""
    return method.__init__.__kwdefaults__ or {}


def preprocessed_size(size: Size, preprocess: tuple[str, ...]) -> Size:
    counts = [count for step in preprocess if (count := kept_count(step))]
    return size.with_features(min([size.n_features, *counts]))


def chain_of(name: str) -> list[str]:
    """The methods that a name such as `fisher+lda` joins; none for `none`."""
    if name == NO_REDUCTION:
        return []
    parts = name.split("+")
    for part in parts:
        if part not in METHODS:
            raise unknown("method", part, [*METHODS, NO_REDUCTION])
    if len(set(parts)) < len(parts) or len(parts) > MAX_CHAIN:
        raise InputError(f"The chain {name!r} must join at most {MAX_CHAIN} different methods.")
    return parts


def parameter_names(name: str) -> dict[str, tuple[str, str]]:
    """Each parameter as a method's table spells it, with the method it belongs to and its name."""
    parts = chain_of(name)
    return {
        parameter if len(parts) == 1 else f"{part}__{parameter}": (part, parameter)
        for part in parts
        for parameter in defaults(METHODS[part])
    }


def checked_setting(name: str, key: str, value: Any) -> tuple[str, Any]:
    """Return a parameter's proper spelling and value, or say what is wrong with them."""
    known, key = parameter_names(name), key.strip().lower().replace(".", "__")
    if known.keys().isdisjoint({key}):
        # A chain's parameter needs no prefix if only one of its methods has it.
        matches = [full for full, owner in known.items() if key in (owner[1], "__".join(owner))]
        if len(matches) != 1:
            raise unknown(f"parameter of {name}:", key, known)
        key = matches[0]
    part, parameter = known[key]
    value = _parsed(value) if isinstance(value, str) else value
    rule = METHODS[part]._rules.get(parameter) or RULES[parameter]
    check_parameter(name, key, value, rule)
    return key, value


def steps_of(name: str, params: dict[str, Any]) -> tuple[Step, ...]:
    """The steps for checked parameters."""
    parts = chain_of(name)
    given: dict[str, dict[str, Any]] = {part: {} for part in parts}
    for key, value in params.items():
        part, _, parameter = key.rpartition("__")
        given[part or parts[0]][parameter] = value
    return tuple(Step.of(METHODS[part], given[part]) for part in parts)


def portable(value: Any) -> Any:
    """Spell infinity, which JSON lacks, as text that `checked_setting` reads back."""
    if isinstance(value, dict):
        return {key: portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [portable(item) for item in value]
    return "inf" if value == math.inf else value


def params_text(params: dict[str, Any]) -> str:
    return json.dumps(portable(params), sort_keys=True)


def _parsed(text: str) -> Any:
    """Read a value typed on the command line, or one that TOML or JSON had to hold as text."""
    text = text.strip().lower()
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None if text in ("none", "null") else text
