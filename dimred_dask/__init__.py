"""Dimension reduction and feature selection, in memory or streamed from Zarr over Dask.

The names in `__init__.pyi` are the public API; every submodule is internal. They are imported on
first use, so that `dimred --help` does not pay for Dask or scikit-learn.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
