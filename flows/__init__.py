"""The Prefect flows, and the models of their parameters.

The names in `__all__` are public; every submodule is internal. They are imported on first use, so
that the command line starts without Prefect.
"""

from importlib import import_module
from typing import Any

import dimred_tasks  # noqa: F401  Sets Prefect's defaults before anything imports it.

_HOMES = {
    **dict.fromkeys(
        ["search", "explore", "fit", "apply", "evaluate", "ingest", "replicate"],
        "dimred_flows.jobs",
    ),
    **dict.fromkeys(["scheduled_search", "scheduled_apply"], "dimred_flows.scheduled"),
    "Inbox": "dimred_tasks.inbox",
    "Replication": "dimred_dask.replication.settings",
    "Exploration": "dimred_dask.jobs.exploration",
    "Fitting": "dimred_dask.jobs.study",
    **dict.fromkeys(
        ["Cluster", "Application", "Evaluation", "Ingestion"], "dimred_dask.jobs.settings"
    ),
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
