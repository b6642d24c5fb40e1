"""From the names and tables of a study to steps."""

import inspect
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import defaults
from dimred_dask.methods.core.parameters import RULES, check_parameter
from dimred_dask.settings.fields import ParameterTable
from dimred_dask.steps.covariates import Covariates
from dimred_dask.steps.external.estimators import ForeignClassifier, ForeignStep
from dimred_dask.steps.external.source_code import find_class, is_reference
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.classifier import Classifier, ClassifierOptions
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.reducers import Reducer
from dimred_dask.targets.classes import Classes

COVARIATES = "covariates"
BASELINES = ("none", COVARIATES)
MAX_CHAIN = 4

AnyClassifier = Classifier | ForeignClassifier


class Registry:
    """Our methods, and the estimators to which a study gives names of its own."""

    def __init__(self, estimators: Mapping[str, Any] | None = None) -> None:
        self.estimators = {
            name: instance_of(given, "transform") for name, given in (estimators or {}).items()
        }

    def chain(self, name: str) -> list[str]:
        """The methods that a name such as `fisher+lda` joins; none for a baseline."""
        if name in BASELINES:
            return []
        parts = name.split("+")
        for part in parts:
            if part not in METHODS and part not in self.estimators:
                raise unknown("method", part, [*METHODS, *self.estimators, *BASELINES])
        if len(set(parts)) < len(parts) or len(parts) > MAX_CHAIN:
            raise InputError(f"The chain {name!r} must join at most {MAX_CHAIN} different methods.")
        return parts

    def checked_setting(self, name: str, key: str, value: Any) -> tuple[str, Any]:
        """Return a parameter's proper spelling and value, or say what is wrong with them."""
        parts = self.chain(name)
        owners = {
            parameter if len(parts) == 1 else f"{part}__{parameter}": (part, parameter)
            for part in parts
            for parameter in self._parameters(part)
        }
        key = _spelling(key, owners, name)
        part, parameter = owners[key]
        if part in self.estimators:
            return key, _foreign_value(value)
        value = _parsed(value)
        check_parameter(name, key, value, METHODS[part]._rules.get(parameter) or RULES[parameter])
        return key, value

    def steps(self, name: str, params: ParameterTable) -> tuple[Step, ...]:
        """The steps of a chain, for checked parameters."""
        parts = self.chain(name)
        given: dict[str, ParameterTable] = {part: {} for part in parts}
        for key, value in params.items():
            part, parameter = key.split("__", 1) if len(parts) > 1 else (parts[0], key)
            given[part][parameter] = value
        return tuple(
            ForeignStep(self.estimators[part], given[part])
            if part in self.estimators
            else Reducer(METHODS[part], given[part])
            for part in parts
        )

    def _parameters(self, part: str) -> list[str]:
        estimator = self.estimators.get(part)
        return list(defaults(METHODS[part]) if estimator is None else _parameters_of(estimator))


def covariate_steps(method: str, names: list[str]) -> tuple[Step, ...]:
    """What stands between a method and its classifier."""
    if method == COVARIATES and not names:
        raise InputError("The method covariates needs --covariates, such as age,sex.")
    return (Covariates(names, alone=method == COVARIATES),) if names else ()


def checked_classifier(given: Any) -> Any:
    """A classifier's name, reference or instance as it is; a table of one, with its axes."""
    if isinstance(given, str) and not is_reference(given):
        if (name := given.strip().lower()) not in classifiers():
            raise unknown("classifier", name, classifiers())
        return name
    if not isinstance(given, dict):
        instance_of(given, "predict")
        return given
    head = next((key for key in given if key.lower() in ("name", "estimator")), None)
    if head is None:
        raise InputError(f"The classifier {given} needs a name, or an estimator.")
    which = checked_classifier(given[head])
    ours = classifiers().get(which) if isinstance(which, str) else None
    known = list(ours.rules() if ours else _parameters_of(instance_of(which, "predict")))
    table = {"name" if ours else "estimator": which}
    for written in (key for key in given if key != head):
        key = _spelling(written, {name: ("", name) for name in known}, str(which))
        table[key] = [(_parsed if ours else _foreign_value)(v) for v in axis(given[written], key)]
        for value in table[key] if ours else ():
            check_parameter(which, key, value, classifiers()[which].rules()[key])
    return table


def classifier_steps(given: Any, classifier_options: ClassifierOptions) -> list[AnyClassifier]:
    """The step at each point of a checked classifier's grid."""
    axes = dict(given) if isinstance(given, dict) else {"name": given}
    which = axes.pop("name") if "name" in axes else axes.pop("estimator")
    if isinstance(which, str) and not is_reference(which):
        kind = _serving(which, classifier_options.outcome)
        return [kind(classifier_options, **point) for point in points(axes)]
    estimator = instance_of(which, "predict")
    return [ForeignClassifier(estimator, point, classifier_options) for point in points(axes)]


def _serving(name: str, outcome: str) -> type[Classifier]:
    """`linear` is the linear predictor of any outcome."""
    has_classes = outcome == Classes.outcome
    kind = classifiers()["regression" if name == "linear" and not has_classes else name]
    if kind.predicts_classes != has_classes:
        suited = [n for n, other in classifiers().items() if other.predicts_classes == has_classes]
        raise InputError(
            f"The predictor {name} does not serve --outcome {outcome}. Use {listing(suited)}, or "
            "an estimator of your own."
        )
    return kind


def points(axes: ParameterTable) -> Iterator[ParameterTable]:
    """Every combination of the axes' values."""
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def axis(values: Any, key: str) -> list[Any]:
    """A grid axis, from a list or from one value."""
    listed = list(values) if isinstance(values, list | tuple) else [values]
    if not listed:
        raise InputError(f"{key} is an empty list. Give it a value, or remove it.")
    return listed


def instance_of(given: Any, verb: str) -> Any:
    """A user's estimator from a reference, a class or an instance. It must fit, and `verb`."""
    estimator = find_class(given) if isinstance(given, str) else given
    if isinstance(estimator, type):
        # A parameter without a default gets its value from the grid.
        parameters = inspect.signature(estimator).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        try:
            estimator = estimator(**{p.name: None for p in named if p.default is p.empty})
        except Exception as error:
            raise InputError(f"Cannot make {given}: {error!r}.") from error
    if not (hasattr(estimator, "fit") and hasattr(estimator, verb)):
        place = "methods" if verb == "predict" else "classifiers"
        hint = (
            f" If it belongs among the {place}, list it there." if hasattr(estimator, "fit") else ""
        )
        raise InputError(f"The estimator {given!r} needs the methods fit and {verb}.{hint}")
    return estimator


def _parameters_of(estimator: Any) -> ParameterTable:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _spelling(written: str, owners: Mapping[str, tuple[str, str]], name: str) -> str:
    """A parameter in any letter case. In a chain it needs no prefix if only one method has it."""
    key = written.strip().replace(".", "__")
    if key in owners:
        return key
    for spell in (lambda owner: "__".join(owner), lambda owner: owner[1]):
        matches = [full for full, owner in owners.items() if spell(owner).lower() == key.lower()]
        if len(matches) == 1:
            return matches[0]
    raise unknown(f"parameter of {name}:", key.lower(), owners)


def _parsed(value: Any) -> Any:
    """Read a value typed on the command line, or one that TOML or JSON had to hold as text."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None if text in ("none", "null") else text


def _foreign_value(value: Any) -> Any:
    """Other text may be a choice, in which case matters."""
    return _parsed(value) if isinstance(value, str) and value in ("none", "inf") else value


def portable(value: Any) -> Any:
    """Settings as JSON and TOML can hold them: infinity, and an estimator, as text."""
    if isinstance(value, dict):
        return {key: portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [portable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return "inf" if value == np.inf else value
    return repr(value)
