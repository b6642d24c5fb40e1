"""The scores. Each file here declares its own with `register`; nothing lists them."""

import pkgutil
from functools import cache
from importlib import import_module

from dimred_dask.metrics.metric import REGISTERED, Metric


@cache
def metrics() -> dict[str, Metric]:
    """Our metrics, by the name that `--scoring` takes."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return REGISTERED
