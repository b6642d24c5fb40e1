"""The commands that do work: each turns flags into settings, runs the job, and says how it went."""

from collections.abc import Callable
from typing import Any

from dimred_dask.blocks.cluster import connect
from dimred_dask.blocks.workers import check_workers
from dimred_dask.data import store
from dimred_dask.data.files import existing
from dimred_dask.data.output import check_output
from dimred_dask.errors import InputError
from dimred_dask.jobs import applying, fitting, searching
from dimred_dask.jobs.settings import (
    Application,
    Cluster,
    Ingestion,
    Job,
    explained,
)
from dimred_dask.jobs.study import Fitting, Study
from dimred_dask.model.files import load_model
from dimred_dask.replication import job as replication
from dimred_dask.replication.settings import Replication
from dimred_dask.storage.claims import require_claimable
from dimred_dask.storage.paths import locate
from dimred_dask.validation.design import Validation
from dimred_flows.cli import terminal
from dimred_flows.cli.server import prefect_in_terminal

Options = dict[str, Any]
Settings = Study | Fitting | Application | Ingestion | Replication


def search(options: Options) -> None:
    run, dry = _Runner(options), options.pop("dry_run", False)
    study = study_from(options)
    require_claimable(locate(study.out), "run")
    if dry:
        terminal.show_forecast(run.untracked(searching.forecast, study))
    else:
        terminal.show_summary(run("search", searching.search, study), study.out)


def fit(options: Options) -> None:
    run, pairs = _Runner(options), [text.partition("=") for text in options.pop("set", [])]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set {key} needs a value, as in --set n_components=5.")
    with explained(Fitting):
        settings = Fitting(**options, params={key: value for key, _, value in pairs}).anchored()
    require_claimable(locate(settings.out), "model")
    run("fit", fitting.fit, settings)
    terminal.show_model(load_model(settings.out, trust=True), settings.out)


def apply(options: Options) -> None:
    run = _Runner(options)
    with explained(Application):
        settings = Application(**options).anchored()
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    terminal.show_applied(run("apply", applying.apply_model, settings))


def ingest(options: Options) -> None:
    run = _Runner(options)
    with explained(Ingestion):
        settings = Ingestion(**options).anchored()
    require_claimable(locate(settings.out), "dataset")
    run("ingest", lambda given: store.ingest(given.data, given.out, given), settings)
    terminal.show_store(settings.out)


def replicate(options: Options) -> None:
    run = _Runner(options)
    with explained(Replication):
        settings = Replication(**options).anchored()
    require_claimable(locate(settings.out), replication.KIND)
    terminal.show_replication(run("replicate", replication.replicate, settings), settings.out)


def study_from(options: Options) -> Study:
    """The study file, if any, with the flags laid over it."""
    given = {name: options.pop(name) for name in Validation.model_fields if name in options}
    options["validation"] = given
    if (file := options.pop("study", None)) is not None:
        return Study.from_toml(file, **options).anchored()
    with explained(Study):
        return Study(**options).anchored()


def cluster_from(options: Options) -> Cluster:
    """Take the flags that name or size a cluster out of the options."""
    with explained(Cluster):
        return Cluster(**{key: options.pop(key) for key in Cluster.model_fields if key in options})


class _Runner:
    """Takes the flags that say where to run out of the options, and runs a job there."""

    def __init__(self, options: Options) -> None:
        self.tracking = not options.pop("no_tracking", False)
        self.cluster = cluster_from(options)

    def __call__(self, flow: str, job: Callable[[Any], Any], settings: Settings) -> Any:
        return self._tracked(flow, settings) if self.tracking else self.untracked(job, settings)

    def untracked(self, job: Callable[[Any], Any], settings: Settings) -> Any:
        require_inputs(settings)
        with terminal.live(), connect(**dict(self.cluster)):
            check_workers(settings.data, settings.out)
            return job(settings)

    def _tracked(self, flow: str, settings: Settings) -> Any:
        require_inputs(settings)
        advice = "Finished work is kept, and --no-tracking needs no server"
        with terminal.live(), prefect_in_terminal(advice):
            import dimred_flows
            from dimred_tasks.recording import wait_until_recorded

            state = getattr(dimred_flows, flow)(settings, self.cluster, return_state=True)
            wait_until_recorded(state.state_details.flow_run_id)
            return state.result()


def require_inputs(settings: Job | Replication) -> None:
    """Catch a mistyped path before a server and a cluster are started for it."""
    if isinstance(settings, Replication):
        replication.data_folder(settings)
        return
    for path in settings._inputs():
        existing(path)
