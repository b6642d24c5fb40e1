"""Run a command: as a recorded flow, or else directly."""

import os
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, chain
from typing import Any

from dimred_dask.commands.base import Command, Deferred, Result, Run, directly
from dimred_dask.settings.base import Settings, as_input_error
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.study import Study
from dimred_dask.storage.claims import require_claimable
from dimred_dask.storage.paths import locate
from dimred_flows.cli.embedded import EmbeddedServer, embedded_server, server_is_configured

Options = dict[str, Any]

_SMALL_FILE_BYTES = 2**26


def run_command(command: Command, options: Options) -> None:
    """Turn the flags into settings, run the command, and print its digest."""
    run = command.forecast if options.pop("dry_run", False) else command.run
    assert run is not None
    tracking = options.pop("tracking", None)
    is_recorded = run is command.run and _is_recorded(command, tracking, options)
    # It starts first, and so loads while the libraries do.
    server = embedded_server() if is_recorded and not server_is_configured() else None

    from dimred_dask.report.console import say_digest
    from dimred_dask.report.live import live_in_command

    cluster = cluster_from(options) if command.is_job else None
    settings = _settings(command, options)
    with live_in_command():
        if cluster is None:
            result = run(settings, directly)
        elif is_recorded:
            result = _recorded(command, settings, cluster, server)
        else:
            result = _directly(run, settings, cluster)
    say_digest(result.digest())


def cluster_from(options: Options) -> Cluster:
    """Take the flags that name or size a cluster out of the options."""
    with as_input_error(Cluster):
        return Cluster(**{key: options.pop(key) for key in Cluster.model_fields if key in options})


def require_inputs(settings: Settings) -> None:
    """Catch a mistyped path before waiting for a server or a cluster."""
    from dimred_dask.data.files import existing

    for path in settings._inputs():
        existing(path)


def _settings(command: Command, options: Options) -> Any:
    """Those of any study file, with the flags laid over them; and their paths checked."""
    file = options.pop("study", None)
    settings: Any
    if file is not None:
        settings = Study.from_toml(file, **Study._nested(options))
    else:
        with as_input_error(command.settings):
            settings = command.settings._from_flat(options)
    if not command.is_job:
        return settings
    settings = settings.anchored()
    if command.kind is not None:
        require_claimable(locate(settings.out), command.kind)
    require_inputs(settings)
    return settings


def _is_recorded(command: Command, tracking: bool | None, options: Options) -> bool:
    if not command.is_job or tracking is not None:
        return bool(tracking)
    return not command.is_quick or server_is_configured() or any(map(_is_large, options["data"]))


def _is_large(path: str) -> bool:
    """Whether a file, or the files of a folder, pass the limit. A URL is taken to."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    sizes = map(os.path.getsize, filter(os.path.isfile, chain([path], files)))
    return "://" in path or any(total > _SMALL_FILE_BYTES for total in accumulate(sizes))


def _directly(run: Run, settings: Any, cluster: Cluster) -> Result:
    from dimred_dask.blocks.standby import cluster_on_demand
    from dimred_dask.blocks.workers import check_workers

    with cluster_on_demand(**dict(cluster)):
        check_workers(settings.data, settings.out)
        return run(settings, directly)


def _recorded(
    command: Command, settings: Any, cluster: Cluster, server: EmbeddedServer | None
) -> Result:
    from dimred_dask.report.console import ERR, say
    from dimred_flows.cli.server import prefect_in_terminal

    with prefect_in_terminal("Finished work is kept, and --no-tracking needs no server"):
        from dimred_flows.runs import flow_of
        from dimred_tasks.recording import wait_until_recorded

        flow = flow_of(command)  # These load while the server does.
        if isinstance(command.run, Deferred):
            command.run.load()
        if server is None or server.answers():
            with _talking_to(server):
                state = flow(settings, cluster, return_state=True)
                wait_until_recorded(state.state_details.flow_run_id)
                return state.result()
    note = "Prefect's embedded server did not start, so this run is not recorded."
    say(f"note: {note} `prefect server start` may show why.", style="yellow", console=ERR)
    return _directly(command.run, settings, cluster)


def _talking_to(server: EmbeddedServer | None) -> AbstractContextManager:
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    if server is None:
        return nullcontext()
    return temporary_settings(
        {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
    )
