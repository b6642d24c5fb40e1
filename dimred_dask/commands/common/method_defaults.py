"""The preprocessing and the classifiers that a method gets where nobody names them."""

from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import Grid
from dimred_dask.methods.core.sizes import Size
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.preprocessing.automatic import Reading, expanded, is_automatic
from dimred_dask.targets.classes import Classes

_MANY_ROWS = 50_000


def own_classifier(name: str, has_covariates: bool, outcome: str | None) -> str | None:
    """The one that a method's outputs are made for, if there is one."""
    last = METHODS.get(name.rpartition("+")[2])
    if last is None or last._classifier is None:
        return None
    if outcome != Classes.outcome:
        return "direct"
    return "linear" if has_covariates else last._classifier


def usual_classifiers(size: Size, outcome: str | None, *, images: bool) -> list[str]:
    """Only a model of pictures may hold its training samples unasked, as a gallery."""
    if outcome != Classes.outcome:
        return ["regression"]
    if size.n_samples > _MANY_ROWS:
        return ["linear"]
    return ["linear", "cosine" if images else "prototypes"]


def preprocess_for(name: str, asked: list[str] | None, reading: Reading) -> list[str]:
    """The general steps, less `standardize` for a method that needs the features' own scales."""
    steps = expanded(asked, reading)
    first = METHODS.get(name.partition("+")[0])
    if first is None:
        return steps
    is_better_off = first._prefers_own_scale and is_automatic(asked) and reading.shares_a_unit
    if first._measures_scale or is_better_off:
        return [step for step in steps if step != "standardize"]
    return steps


def settings_for(name: str, metric: Metric) -> Grid:
    """What each method of a chain is set to for this score."""
    table = {}
    parts = name.split("+")
    for part in filter(METHODS.__contains__, parts):
        prefix = f"{part}__" if len(parts) > 1 else ""
        for key, values in METHODS[part]._settings_for(metric).items():
            table[prefix + key] = values
    return table
