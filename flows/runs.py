"""What all flows share: their names in the UI, and their hold on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect.runtime import deployment, flow_run

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.standby import cluster_on_demand
from dimred_dask.errors import InputError
from dimred_dask.jobs.settings import Cluster, WithPaths
from dimred_dask.storage.paths import last_part
from dimred_tasks import artifacts, steps

DEFAULT_CLUSTER = Cluster()


def named_after_data(verb: str) -> Callable[[], str]:
    """Name a run after the input of its first parameter, as in "search expression.tsv"."""

    def name() -> str:
        settings = flow_run.parameters.get("study") or flow_run.parameters["settings"]
        return f"{verb} {last_part(settings.data)}"

    return name


def named_after_schedule() -> str:
    return f"{deployment.name or 'scheduled'} {flow_run.scheduled_start_time:%Y-%m-%d %H:%M}"


def require_absolute(settings: WithPaths) -> None:
    """A deployed run works in a temporary folder, where a result would be lost."""
    if deployment.id is not None and settings.anchored("/a") != settings.anchored("/b"):
        raise InputError("A deployed run needs absolute paths or URLs, for its output too.")


@contextmanager
def checked_cluster(cluster: Cluster, data: str, out: str) -> Iterator[None]:
    """Hold any Dask client, so that ending or cancelling the flow stops the cluster's work."""
    with cluster_on_demand(**dict(cluster), on_start=artifacts.show_dashboard):
        if current_client() is not None:
            steps.check_workers(data, out)
        yield
