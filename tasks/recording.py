"""Make sure that a short-lived process leaves a whole record in Prefect."""

import time
from collections import defaultdict
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

_PATIENCE_SECONDS = 30

_started: dict[UUID, set[UUID]] = defaultdict(set)  # task runs by flow run


def count_task_run(task: Any, task_run: Any, state: Any) -> None:
    """The hook by which every step says that it has started."""
    _started[task_run.flow_run_id].add(task_run.id)


def wait_until_recorded(flow_run_id: UUID) -> None:
    """Wait for the server to show the flow run's steps as ended.

    Task runs reach it in the background, and an embedded server dies with this process.
    """
    expected, deadline = _started.pop(flow_run_id, set()), time.monotonic() + _PATIENCE_SECONDS
    only = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(flow_run_filter=only)
            if expected <= {run.id for run in runs if run.state and run.state.is_final()}:
                return
            time.sleep(0.2)
