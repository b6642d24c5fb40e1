"""What all flows share: their names in the UI, their hold on a cluster, and how they run."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any, TypeVar

from prefect import Flow, flow
from prefect.runtime import deployment, flow_run

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.standby import cluster_on_demand
from dimred_dask.blocks.workers import check_workers
from dimred_dask.commands.base import Command, Result
from dimred_dask.errors import InputError
from dimred_dask.settings.base import PATH_FIELDS, Settings
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.study import Study
from dimred_dask.storage.paths import data_stem, is_sample, last_part, locate
from dimred_flows.access import sign_in
from dimred_tasks import artifacts
from dimred_tasks.step import recorded_step

AnySettings = TypeVar("AnySettings", bound=Settings)

DEFAULT_CLUSTER = Cluster()
ON_DEMAND = "on-demand"  # the deployments that are started from a form

sign_in()  # A flow makes its first request before any of its own code runs.


def as_flow(command: Command) -> Callable[[Callable], Flow]:
    """Make a function the command's flow. Its runs are named as in "search expression.tsv"."""

    def run_name() -> str:
        settings = flow_run.parameters.get("study") or flow_run.parameters["settings"]
        return f"{command.name} {getattr(settings, 'paper', None) or last_part(settings.data)}"

    return flow(
        name=f"dimred {command.name}",
        description=f"{command.summary[0].upper()}{command.summary[1:]}.",
        flow_run_name=run_name,
        persist_result=False,
    )


def flow_of(command: Command) -> Flow:
    """The flow of any command, which returns its `Result`."""

    def run(settings: Any, cluster: Cluster = DEFAULT_CLUSTER) -> Result:
        return run_recorded(command, settings, cluster)

    run.__doc__ = command.summary
    run.__annotations__["settings"] = command.settings
    return as_flow(command)(run)


def run_recorded(command: Command, settings: Any, cluster: Cluster) -> Any:
    """Inside a flow: run a command's steps as tasks, and show its result in the UI."""
    result = run_in_steps(command, settings, cluster)
    artifacts.show_digest(result.digest())
    return result


def run_in_steps(command: Command, settings: Any, cluster: Cluster) -> Any:
    with _naming_fields(command.settings):
        settings = with_absolute_paths(settings).anchored()
        with checked_cluster(cluster, settings.data, settings.out):
            return command.run(settings, recorded_step)


@contextmanager
def _naming_fields(kind: type[Settings]) -> Iterator[None]:
    """A deployed run has no flags. Its errors name the form's fields, or the study file's keys."""
    try:
        yield
    except InputError as error:
        if deployment.id is None:
            raise
        parts: list[Any] = [kind, Cluster, *kind._parts().values()]
        names = {name for part in parts for name in part.model_fields}

        def spelled(flag: re.Match) -> str:
            name = flag[1].replace("-", "_")
            if name not in names:
                return flag[0]
            return (
                f'"{flag[1].replace("-", " ").title()}"' if deployment.name == ON_DEMAND else name
            )

        raise InputError(re.sub(r"(?<![\w-])--([a-z][a-z-]*)", spelled, str(error))) from None


def named_after_schedule() -> str:
    due = flow_run.scheduled_start_time.astimezone(UTC)
    return f"{deployment.name or 'scheduled'} {due:%Y-%m-%d %H:%M} UTC"


def with_absolute_paths(settings: AnySettings) -> AnySettings:
    """A deployed run works in a temporary folder, so its relative paths start beside its data."""
    if deployment.id is None:
        return settings
    paths = {name: getattr(settings, name, None) for name in PATH_FIELDS}
    # A form's fields are text areas, in which a last line break is easily left.
    settings = settings.model_copy(update={n: p.strip("\r\n") for n, p in paths.items() if p})
    if settings.anchored("/a") == settings.anchored("/b"):
        return settings
    data = getattr(settings, "data", None) or getattr(settings, "data_dir", "")
    if is_sample(data):
        folder = locate(os.environ.get("DIMRED_STORAGE", "~"))
    elif "://" in data or os.path.isabs(os.path.expanduser(data)):
        folder = locate(data).parent
    else:
        raise InputError(f"Give the whole path of {data}, as the Prefect worker sees it, or a URL.")
    if isinstance(settings, Study) and settings.out == Study.model_fields["out"].default:
        settings = settings.model_copy(update={"out": f"{data_stem(data)}-run"})
    return settings.anchored(folder)


@contextmanager
def checked_cluster(cluster: Cluster, data: str, out: str) -> Iterator[None]:
    """Hold any Dask client, so that ending or cancelling the flow stops the cluster's work."""
    with cluster_on_demand(**dict(cluster), on_start=artifacts.show_dashboard):
        if current_client() is not None:
            recorded_step("check the workers", check_workers, data, out)
        yield
