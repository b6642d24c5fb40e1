"""Dimension reduction and feature selection, in memory or streamed from Zarr over Dask.

The names in `__all__` are the public API; every submodule is internal. They are imported on first
use, so that `dimred --help` does not pay for Dask or scikit-learn.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_PUBLIC = {
    "errors": "InputError DimredWarning",
    "data.dataset": "Dataset",
    "data.reading": "read",
    "kernels.neighbors": "nearest_neighbors",
    "methods.catalogue": (
        "METHODS PCA LDA RSSDAIE RSLDA SSDA SDA L1LDA DAGDA SLDA DAGDNE DNE LPP NPE UDP SFLFDA "
        "LFDA ISPCA CSPCA SPCA UDFS MCFS SRCFS LowRankScore LaplacianScore SparseScore "
        "VarianceScore FisherScore RandomSelection ElasticNetSelector WeightedRidge"
    ),
    "jobs.study": "Study",
    "jobs.searching": "search",
    "jobs.grid_search": "GridSearch",
    "model.files": "load_model",
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
