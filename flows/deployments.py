"""Register our flows with a Prefect server, from the installed package alone."""

import socket
from typing import Any
from uuid import UUID

import psutil
from prefect import Flow, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import (
    FlowFilter,
    FlowFilterName,
    FlowRunFilter,
    FlowRunFilterId,
    WorkPoolFilter,
    WorkPoolFilterName,
)
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from dimred_flows import jobs, scheduled
from dimred_flows.runs import ON_DEMAND

POOL = "dimred"


def has_pool() -> bool:
    """Whether a Prefect worker has ever started for our flows, which creates their pool."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(POOL)
        except ObjectNotFound:
            return False
    return True


def register_on_demand() -> None:
    """The deployments of deploy/prefect.yaml, which are started from the UI's form."""
    for flow in (jobs.search, jobs.explore, jobs.fit, jobs.apply, jobs.evaluate, jobs.ingest):
        _register(flow, ON_DEMAND)


def register_schedule(
    flow: Flow, name: str, schedule: CronSchedule, parameters: dict[str, Any]
) -> tuple[UUID, bool]:
    """Create the deployment of this name, or replace its schedule and parameters.

    One that was paused stays so, and the second result says whether it was.
    """
    options: dict[str, Any] = {"paused": False}
    is_active = True
    if earlier := registered(flow, name):
        options = {"paused": earlier.paused, "description": earlier.description}
        is_active = all(old.active for old in earlier.schedules)
    schedules = [DeploymentScheduleCreate(schedule=schedule, active=is_active)]
    created = _register(flow, name, schedules=schedules, parameters=parameters, **options)
    drop_old_limits()
    return created, options["paused"] or not is_active


def end_dead_runs() -> None:
    """Mark as crashed the runs whose process on this host is gone, as after a power cut."""
    going = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
    ours = WorkPoolFilter(name=WorkPoolFilterName(any_=[POOL]))
    with get_client(sync_client=True) as client:
        for run in filter(
            _is_dead, client.read_flow_runs(flow_run_filter=going, work_pool_filter=ours)
        ):
            crashed: Any = Crashed(message="Its process was killed. Its finished fits are kept.")
            client.set_flow_run_state(run.id, crashed, force=True)
            only = FlowRunFilter(id=FlowRunFilterId(any_=[run.id]))
            for step in client.read_task_runs(flow_run_filter=only):
                if step.state is None or not step.state.is_final():
                    client.set_task_run_state(step.id, Crashed(), force=True)


def _is_dead(run: FlowRun) -> bool:
    host, _, pid = (run.infrastructure_pid or "").rpartition(":")
    # Newer Prefect records no host; but the server is on loopback, so its workers are here.
    if host not in ("", socket.gethostname()) or not pid.isdecimal():
        return False
    try:
        process = psutil.Process(int(pid))
        is_another = run.updated is not None and process.create_time() > run.updated.timestamp()
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def drop_old_limits() -> None:
    """Release 0.1 had Prefect keep a schedule's runs apart, which a cancel or a crash could jam."""
    ours = FlowFilterName(any_=[scheduled.scheduled_search.name, scheduled.scheduled_apply.name])
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments(flow_filter=FlowFilter(name=ours)):
            if deployment.global_concurrency_limit is not None:
                client.update_deployment(deployment.id, DeploymentUpdate(concurrency_limit=None))


def registered(flow: Flow, name: str) -> DeploymentResponse | None:
    with get_client(sync_client=True) as client:
        try:
            return client.read_deployment_by_name(f"{flow.name}/{name}")
        except ObjectNotFound:
            return None


def _register(flow: Flow, name: str, **options: Any) -> UUID:
    deployment = RunnerDeployment.from_flow(
        flow, name, work_pool_name=POOL, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
    return deployment.apply()  # type: ignore[return-value]
