"""The classifiers that label reduced samples. Each file here adds its own; nothing lists them."""

import pkgutil
from functools import cache
from importlib import import_module

from dimred_dask.steps.predictors.classifier import NAMED, Classifier


@cache
def classifiers() -> dict[str, type[Classifier]]:
    """Every classifier, by the name that a study gives it."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return dict(sorted(NAMED.items()))
