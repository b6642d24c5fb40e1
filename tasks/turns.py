"""A schedule's runs take turns by a lock on their folder, which a dead run never keeps."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeVar

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from dimred_dask.storage.lock import InUseError

T = TypeVar("T")

_PATIENCE_SECONDS = 120  # for a cancelled run to end, or a killed one's lease to go stale


def turn(stack: ExitStack, hold: Callable[[], AbstractContextManager[T]]) -> T | None:
    """Enter `hold`; or give None if an earlier run is going, since waiting ones could pile up."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return stack.enter_context(hold())
        except InUseError:
            if deployment.id is None:
                raise
            if _another_is_running() or time.monotonic() > deadline:
                return None
        time.sleep(1)


def skipped() -> Any:
    """Prefect would log a cancelled state as a fault, with a traceback."""
    return Completed(name="Skipped", message="Skipped: an earlier run is still going.")


def _another_is_running() -> bool:
    others = {
        "id": {"not_any_": [flow_run.id]},
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["RUNNING"]}},
    }
    with get_client(sync_client=True) as client:
        return bool(client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(others)))
