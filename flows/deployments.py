"""Register our flows with a Prefect server, from the installed package alone."""

from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType

from dimred_flows import jobs, scheduled

POOL = "dimred"
ON_DEMAND = "on-demand"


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
) -> UUID:
    """Create the deployment of this name, or replace its schedule and parameters."""
    created = _register(flow, name, schedules=[schedule], parameters=parameters)
    drop_old_limits()
    return created


def drop_old_limits() -> None:
    """Release 0.1 had Prefect keep a schedule's runs apart, which a cancel or a crash could jam."""
    ours = FlowFilterName(any_=[scheduled.scheduled_search.name, scheduled.scheduled_apply.name])
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments(flow_filter=FlowFilter(name=ours)):
            if deployment.global_concurrency_limit is not None:
                client.update_deployment(deployment.id, DeploymentUpdate(concurrency_limit=None))


def parameters_of(flow: Flow, name: str) -> dict[str, Any] | None:
    with get_client(sync_client=True) as client:
        try:
            return client.read_deployment_by_name(f"{flow.name}/{name}").parameters
        except ObjectNotFound:
            return None


def _register(flow: Flow, name: str, **options: Any) -> UUID:
    deployment = RunnerDeployment.from_flow(
        flow, name, work_pool_name=POOL, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
    return deployment.apply()  # type: ignore[return-value]
