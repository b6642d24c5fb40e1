"""What all flows share: their names in the UI, and their hold on a cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from prefect.runtime import deployment, flow_run

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.standby import cluster_on_demand
from dimred_dask.data.assembly import is_sample
from dimred_dask.errors import InputError
from dimred_dask.settings.base import PATH_FIELDS, Cluster, WithPaths
from dimred_dask.settings.study import Study
from dimred_dask.storage.paths import data_stem, last_part, locate
from dimred_flows.access import sign_in
from dimred_tasks import artifacts, steps

Settings = TypeVar("Settings", bound=WithPaths)

DEFAULT_CLUSTER = Cluster()

sign_in()  # A flow makes its first request before any of its own code runs.


def named_after_data(verb: str) -> Callable[[], str]:
    """Name a run after the input of its first parameter, as in "search expression.tsv"."""

    def name() -> str:
        settings = flow_run.parameters.get("study") or flow_run.parameters["settings"]
        return f"{verb} {last_part(settings.data)}"

    return name


def named_after_schedule() -> str:
    return f"{deployment.name or 'scheduled'} {flow_run.scheduled_start_time:%Y-%m-%d %H:%M}"


def with_absolute_paths(settings: Settings) -> Settings:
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
            steps.check_workers(data, out)
        yield
