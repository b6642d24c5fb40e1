"""The values that each parameter may take. A name means the same in every method."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

from dimred_dask.errors import InputError
from dimred_dask.kernels.ward import MAX_LEAVES


@dataclass(frozen=True)
class Rule:
    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording}, or {other.wording}", lambda v: self.accepts(v) or other.accepts(v)
        )


def _number(wording: str, test: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(wording, lambda v: isinstance(v, kind) and not isinstance(v, bool) and test(v))


def _whole(low: int, high: float = inf) -> Rule:
    end = "up" if high == inf else f"to {high}"
    return _number(f"a whole number from {low} {end}", lambda v: low <= v <= high, Integral)


def _one_of(*choices: Any) -> Rule:
    def accepts(value: Any) -> bool:
        return any(type(value) is type(choice) and value == choice for choice in choices)

    return Rule(" or ".join(map(repr, choices)), accepts)


def _are_weights(value: Any) -> bool:
    return isinstance(value, dict) and all(POSITIVE.accepts(weight) for weight in value.values())


_NONE = _one_of(None)
_AUTO = _one_of("auto")
_INFINITY = _number("inf", lambda v: v == inf)
POSITIVE: Rule = _number("a number above 0", lambda v: 0 < v < inf)
_NOT_NEGATIVE = _number("a number from 0 up", lambda v: 0 <= v < inf)
_FRACTION = _number("a fraction above 0 and at most 1", lambda v: 0 < v <= 1)
UNIT_INTERVAL: Rule = _number("a number from 0 to 1", lambda v: 0 <= v <= 1)

RULES = {
    "alpha": POSITIVE | _AUTO,
    "beta": _NOT_NEGATIVE | _AUTO,
    "between_weight": _number(
        "from 0 to 0.05, half the solver's first penalty of 0.1; beyond that a step has no minimum",
        lambda v: 0 <= v <= 0.05,
    ),
    "class_weight": _one_of("balanced", None) | Rule("positive weights by class", _are_weights),
    "delta": _NOT_NEGATIVE,
    "error_weight": POSITIVE | _AUTO,
    "first_alpha": POSITIVE | _AUTO,
    "gamma": POSITIVE,
    "init": _one_of("pca", "scatter"),
    "keep": _FRACTION,
    "l1_ratio": _FRACTION,
    "lambda1": POSITIVE,
    "lambda2": POSITIVE,
    "max_iter": _whole(1),
    "max_subclasses": _whole(1, MAX_LEAVES),
    "max_ward_rows": _whole(2),
    "metric": _one_of("euclidean", "cosine"),
    "n_clusters": _whole(1) | _NONE,
    "n_components": _whole(1) | _NONE,
    "n_features_to_select": _whole(1) | _FRACTION,
    "n_neighbors": _whole(1),
    "n_partitions": _whole(1),
    "n_sampled_rows": _whole(1) | _NONE,
    "n_screened": _whole(1),
    "n_subclasses": _whole(1),
    "n_subspaces": _whole(1),
    "neighbors": _one_of("auto", "exact", "approximate"),
    "random_state": _whole(0) | _NONE,
    "reg": _NOT_NEGATIVE | _INFINITY,
    "rho": POSITIVE,
    "ridge": POSITIVE,
    "scale_from": _one_of("labelled", "all"),
    "scaling": _one_of("plain", "weighted", "orthonormal"),
    "sharpness": _NOT_NEGATIVE,
    "sigma": POSITIVE | _INFINITY,
    "solver": _one_of("auto", "exact", "iterative"),
    "t": POSITIVE | _INFINITY,
    "tau": _number("a number above 0 and below 1", lambda v: 0 < v < 1),
    "theta": _NOT_NEGATIVE,
    "tol": _NOT_NEGATIVE,
    "variant": _whole(1, 3),
    "within_weight": _NOT_NEGATIVE,
}


def check_parameter(owner: str, name: str, value: Any, rule: Rule) -> None:
    """Refuse a value, saying what is allowed."""
    if not rule.accepts(value):
        raise InputError(f"{owner}: {name}={value!r}, but it must be {rule.wording}.")
