"""Run a command's job: as a recorded flow, or else directly."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dimred_dask.blocks.standby import cluster_on_demand
from dimred_dask.blocks.workers import check_workers
from dimred_dask.settings.base import Cluster, as_input_error
from dimred_flows.cli.console import ERR, say
from dimred_flows.cli.embedded import EmbeddedServer
from dimred_flows.cli.live import live

Options = dict[str, Any]


def cluster_from(options: Options) -> Cluster:
    """Take the flags that name or size a cluster out of the options."""
    with as_input_error(Cluster):
        return Cluster(**{key: options.pop(key) for key in Cluster.model_fields if key in options})


class Runner:
    """Takes the options that say where to run, and runs a job there."""

    def __init__(self, options: Options) -> None:
        self.recorded: bool = options.pop("recorded")
        self.server: EmbeddedServer | None = options.pop("server")
        self.cluster = cluster_from(options)

    def __call__(self, flow: str, job: Callable[[Any], Any], settings: Any) -> Any:
        if not self.recorded:
            return self.directly(job, settings)
        from dimred_flows.cli.server import prefect_in_terminal

        advice = "Finished work is kept, and --no-tracking needs no server"
        with live(), prefect_in_terminal(advice):
            import dimred_flows
            from dimred_tasks.recording import wait_until_recorded

            run = getattr(dimred_flows, flow)  # This loads while the server does.
            if self.server is None or self.server.answers():
                with _talking_to(self.server):
                    state = run(settings, self.cluster, return_state=True)
                    wait_until_recorded(state.state_details.flow_run_id)
                    return state.result()
        note = "Prefect's embedded server did not start, so this run is not recorded."
        say(f"note: {note} `prefect server start` may show why.", style="yellow", console=ERR)
        return self.directly(job, settings)

    def directly(self, job: Callable[[Any], Any], settings: Any) -> Any:
        with live(), cluster_on_demand(**dict(self.cluster)):
            check_workers(settings.data, settings.out)
            return job(settings)


def _talking_to(server: EmbeddedServer | None) -> AbstractContextManager:
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    if server is None:
        return nullcontext()
    return temporary_settings(
        {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
    )
