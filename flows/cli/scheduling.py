"""`dimred schedule`."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.report.console import say
from dimred_dask.settings.base import as_input_error
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.model_use import Inbox
from dimred_dask.storage.claims import require_claimable
from dimred_dask.storage.paths import LATEST, locate
from dimred_flows.cli.arguments import PREFECT_PORT
from dimred_flows.cli.runner import Options, cluster_from, require_inputs
from dimred_flows.cli.server import prefect_in_terminal
from dimred_tasks.inbox import checked_folder
from dimred_tasks.series import scheduled_study

if TYPE_CHECKING:
    from prefect.client.schemas.schedules import CronSchedule

Parameters = dict[str, Any]


def schedule(options: Options) -> None:
    """Schedule a study or, with --inbox, the labelling of new files."""
    cron, timezone, name = (options.pop(key, None) for key in ("cron", "timezone", "name"))
    cluster = cluster_from(options)
    source = locate(options.pop("study"))
    plan: Callable = _inbox_schedule if "inbox" in options else _search_schedule
    flow, default_name, parameters, out = plan(source, options)
    with prefect_in_terminal("Start one with `dimred up`, or set PREFECT_API_URL"):
        when = _cron_schedule(cron, timezone)
        _register(flow, name or default_name, when, parameters, cluster, replace=name is not None)
    say(f"Results: {out}")


def _search_schedule(file: UPath, options: Options) -> tuple[str, str, Parameters, str]:
    if extra := sorted(options.keys() - {"out"}):
        flag = extra[0].replace("_", "-")
        raise InputError(f"--{flag} goes with --inbox. A study's settings belong in its file.")
    out = str(locate(options["out"])) if "out" in options else None
    study = scheduled_study(file, out).anchored()
    require_inputs(study)
    require_claimable(locate(study.out), "run")
    return "scheduled_search", file.stem, {"study_file": str(file), "out": out}, study.out


def _inbox_schedule(model: UPath, options: Options) -> tuple[str, str, Parameters, str]:
    folder = locate(options.pop("inbox"))
    given = {"data": folder, "model": model, "out": folder / "labelled"} | options
    with as_input_error(Inbox):
        inbox = Inbox.model_validate(given).anchored()
    checked_folder(inbox)
    if model.name != LATEST and not model.is_dir():
        raise InputError(f"With --inbox, give a model's folder; {model} is not one.")
    return (
        "scheduled_apply",
        folder.name,
        {"settings": inbox.model_dump(exclude_none=True)},
        inbox.out,
    )


def _cron_schedule(cron: str, timezone: str) -> "CronSchedule":
    from prefect.client.schemas.schedules import CronSchedule

    try:
        return CronSchedule(cron=cron, timezone=timezone)
    except ValueError as error:
        raise InputError(
            f"Cannot schedule {cron!r} in the time zone {timezone!r}. Give minute, hour, day, "
            'month and weekday, as in --cron "0 2 * * *", and a zone such as Europe/Paris.'
        ) from error


def _register(
    flow_name: str,
    name: str,
    when: "CronSchedule",
    parameters: Parameters,
    cluster: Cluster,
    *,
    replace: bool,
) -> None:
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    from dimred_flows import deployments, scheduled

    flow = getattr(scheduled, flow_name)
    name = re.sub(r"[^\w-]+", "-", name)
    # Never the embedded server, which would be gone long before the first run.
    url = PREFECT_API_URL.value() or f"http://127.0.0.1:{PREFECT_PORT}/api"
    with temporary_settings({PREFECT_API_URL: url}):
        if not deployments.has_pool():
            raise InputError(
                f"The Prefect server at {url} has no worker for our flows. Start one with "
                f"`prefect worker start --pool {deployments.POOL} --type process`."
            )
        earlier = deployments.registered(flow, name)
        if earlier and not replace and _source(earlier.parameters) != _source(parameters):
            raise InputError(
                f"The schedule {name} is for {_source(earlier.parameters)}. Give a --name."
            )
        parameters = parameters | {"cluster": cluster.model_dump(exclude_none=True)}
        created, is_paused = deployments.register_schedule(flow, name, when, parameters)
        ui = get_current_settings().ui_url or url.removesuffix("/api")
    say(f"Scheduled {name} at {when.cron} ({when.timezone}).")
    if is_paused:
        say("It was paused, and stays so until you resume it in the UI.")
    # A link to the deployment's own page does not survive Prefect's login.
    say(f"Watch:   {ui.removesuffix('/v2')}/v2/runs?deployments={created}&range=past-30-days")


def _source(parameters: Parameters) -> str:
    return parameters.get("study_file") or parameters["settings"]["data"]
