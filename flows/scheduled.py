"""The flows that `dimred schedule` runs again and again."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from prefect import flow, get_run_logger
from pydantic import Field

from dimred_dask.commands import commands
from dimred_dask.commands.apply.result import Applied
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.model_use import Application, Inbox
from dimred_dask.settings.study import Study
from dimred_dask.storage.paths import last_part
from dimred_flows.jobs import search
from dimred_flows.runs import (
    DEFAULT_CLUSTER,
    checked_cluster,
    named_after_schedule,
    with_absolute_paths,
)
from dimred_tasks import artifacts
from dimred_tasks.inbox import held_arrivals, remembered
from dimred_tasks.series import next_run
from dimred_tasks.step import recorded_step
from dimred_tasks.turns import skipped, turn


@flow(name="dimred scheduled search", flow_run_name=named_after_schedule, persist_result=False)
def scheduled_search(
    study_file: Annotated[str, Field(description="The study's TOML file, read afresh each run.")],
    out: Annotated[str, Field(description="The folder that gets runs/, work/ and latest.")],
    cluster: Cluster = DEFAULT_CLUSTER,
) -> dict[str, Any]:
    """Run a study into a new folder, reusing earlier runs' fits, and point `latest` at it."""
    study = Study.from_toml(study_file, out=out)
    with ExitStack() as stack:
        this_run = turn(stack, partial(next_run, with_absolute_paths(study).anchored()))
        if this_run is None:
            return skipped()
        # Not a subflow: the steps and artifacts belong on the page of the run that was scheduled.
        return search.fn(this_run, cluster)


@flow(name="dimred scheduled apply", flow_run_name=named_after_schedule, persist_result=False)
def scheduled_apply(settings: Inbox, cluster: Cluster = DEFAULT_CLUSTER) -> list[Applied]:
    """Label the files that have newly arrived in a folder. A bad file holds up no other."""
    settings = with_absolute_paths(settings).anchored()
    with ExitStack() as stack:
        if (jobs := turn(stack, partial(held_arrivals, settings))) is None:
            return skipped()
        return _label_all(jobs, settings, cluster)


def _label_all(jobs: list[Application], settings: Inbox, cluster: Cluster) -> list[Applied]:
    get_run_logger().info("%d new file(s) in %s", len(jobs), settings.data)
    if not jobs:
        return []
    with checked_cluster(cluster, settings.data, settings.out):
        results = {last_part(job.data): _label_or_log(job) for job in jobs}
    if refused := [name for name, applied in results.items() if applied is None]:
        raise InputError(f"Could not label {listing(refused)}. The log says why.")
    return [applied for applied in results.values() if applied is not None]


def _label_or_log(job: Application) -> Applied | None:
    try:
        with remembered(job):
            applied = recorded_step(f"label {last_part(job.data)}", commands()["apply"].run, job)
        artifacts.show_digest(applied.digest())
        return applied
    except InputError as error:
        get_run_logger().error("%s", error)
        return None
