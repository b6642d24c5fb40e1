"""The Prefect flows, and the models of their parameters.

The names in `__init__.pyi` are public; every submodule is internal. They are imported on first use,
so that the command line starts without Prefect.
"""

import lazy_loader

import dimred_tasks  # noqa: F401  Sets Prefect's defaults before anything imports it.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
