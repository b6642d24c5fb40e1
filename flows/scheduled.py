"""The flows that `dimred schedule` runs again and again."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from prefect import flow, get_run_logger
from pydantic import Field

from dimred_dask.commands import commands
from dimred_dask.commands.apply.result import Applied
from dimred_dask.errors import InputError, listing
from dimred_dask.report.wording import scale_of
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.model_use import Application, Inbox
from dimred_dask.storage.paths import last_part, locate
from dimred_flows.runs import (
    DEFAULT_CLUSTER,
    checked_cluster,
    named_after_schedule,
    run_in_steps,
    with_absolute_paths,
)
from dimred_tasks import artifacts
from dimred_tasks.inbox import held_arrivals, remembered
from dimred_tasks.series import next_run, scheduled_study
from dimred_tasks.standing import show_in_lists, standing
from dimred_tasks.step import recorded_step
from dimred_tasks.turns import skipped, turn


@flow(name="dimred scheduled search", flow_run_name=named_after_schedule, persist_result=False)
def scheduled_search(
    study_file: Annotated[str, Field(description="The study's TOML file, read afresh each run.")],
    out: Annotated[
        str | None, Field(description="Gets runs/, work/ and latest; by default as the file says.")
    ] = None,
    cluster: Cluster = DEFAULT_CLUSTER,
) -> dict[str, Any]:
    """Run a study into a new folder, reusing earlier runs' fits, and point `latest` at it."""
    study = with_absolute_paths(scheduled_study(locate(study_file), out)).anchored()
    with ExitStack() as stack:
        this_run = turn(stack, partial(next_run, study))
        if this_run is None:
            return skipped()
        # Not a subflow: the steps and artifacts belong on the page of the run that was scheduled.
        result = run_in_steps(commands()["search"], this_run, cluster)
    folder = locate(study.out)
    artifacts.show_digest(
        [*result.digest(), *standing(folder, result["scoring"], scale_of(result))]
    )
    show_in_lists(folder, scale_of(result))
    return result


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
