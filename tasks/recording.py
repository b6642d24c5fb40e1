"""Leave a whole record in Prefect where its server allows, and go on working where it does not."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.context import TaskRunContext
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

_PATIENCE_SECONDS = 30

_started: dict[UUID | None, set[UUID]] = defaultdict(set)  # task runs by flow run


def count_task_run() -> None:
    """Note that the current step has started."""
    if (context := TaskRunContext.get()) is not None:
        _started[context.task_run.flow_run_id].add(context.task_run.id)


def wait_until_recorded(flow_run_id: UUID) -> None:
    """Wait for the server to show the flow run's steps as ended.

    Task runs reach it in the background, and an embedded server dies with this process.
    """
    expected = _started.pop(flow_run_id, set())
    deadline = time.monotonic() + _PATIENCE_SECONDS
    only = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(flow_run_filter=only)
            if expected <= {run.id for run in runs if run.state and run.state.is_final()}:
                return
            time.sleep(0.1)


@contextmanager
def if_the_server_answers() -> Iterator[None]:
    """Give up at the first failed request: what is only for show must not cost a result."""
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}), suppress(httpx.HTTPError):
        yield
