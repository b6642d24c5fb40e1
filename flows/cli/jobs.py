"""The commands that do work: each turns flags into settings, runs the job, and says how it went.

Each imports its own job, so that `apply` does not wait for scikit-learn.
"""

from typing import TYPE_CHECKING, TypeVar

from dimred_dask.commands.apply import run as applying
from dimred_dask.data import store
from dimred_dask.data.files import existing
from dimred_dask.data.output import check_output
from dimred_dask.errors import InputError
from dimred_dask.model.files import load_model
from dimred_dask.settings.base import Application, Evaluation, Ingestion, Job, as_input_error
from dimred_dask.settings.validation import Validation
from dimred_dask.storage.claims import require_claimable
from dimred_dask.storage.paths import locate
from dimred_flows.cli import terminal
from dimred_flows.cli.runner import Options, Runner

if TYPE_CHECKING:
    from dimred_dask.settings.exploration import Exploration
    from dimred_dask.settings.study import Fitting, Study

Settings = TypeVar("Settings", "Exploration", "Fitting", Evaluation, Ingestion)


def search(options: Options) -> None:
    from dimred_dask.commands.search import run as searching

    run, dry = Runner(options), options.pop("dry_run", False)
    study = study_from(options)
    require_claimable(locate(study.out), "run")
    require_inputs(study)
    if dry:
        terminal.show_forecast(run.directly(searching.forecast, study))
    else:
        terminal.show_summary(run("search", searching.search, study), study.out)


def explore(options: Options) -> None:
    from dimred_dask.commands.explore import run as exploring
    from dimred_dask.settings.exploration import Exploration

    run = Runner(options)
    settings = _checked_settings(Exploration, options, exploring.KIND)
    terminal.show_exploration(run("explore", exploring.explore, settings), settings.out)


def fit(options: Options) -> None:
    from dimred_dask.commands.fit import run as fitting
    from dimred_dask.settings.study import Fitting

    run, pairs = Runner(options), [text.partition("=") for text in options.pop("set", [])]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set {key} needs a value, as in --set n_components=5.")
    options["params"] = {key: value for key, _, value in pairs}
    settings = _checked_settings(Fitting, options, "model")
    run("fit", fitting.fit, settings)
    terminal.show_model(load_model(settings.out, trust=True), settings.out)


def apply(options: Options) -> None:
    run = Runner(options)
    with as_input_error(Application):
        settings = Application(**options).anchored()
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    require_inputs(settings)
    terminal.show_applied(run("apply", applying.apply_model, settings))


def evaluate(options: Options) -> None:
    from dimred_dask.commands.evaluate import run as evaluating

    run = Runner(options)
    settings = _checked_settings(Evaluation, options, evaluating.KIND)
    terminal.show_evaluation(run("evaluate", evaluating.evaluate, settings), settings.out)


def ingest(options: Options) -> None:
    run = Runner(options)
    settings = _checked_settings(Ingestion, options, "dataset")
    run("ingest", lambda given: store.ingest(given.data, given.out, given), settings)
    terminal.show_store(settings.out)


def replicate(options: Options) -> None:
    from dimred_dask.commands.replicate import run as replication
    from dimred_dask.settings.replication import Replication

    run = Runner(options)
    with as_input_error(Replication):
        settings = Replication(**options).anchored()
    require_claimable(locate(settings.out), replication.KIND)
    replication.data_folder(settings)
    terminal.show_replication(run("replicate", replication.replicate, settings), settings.out)


def study_from(options: Options) -> "Study":
    """The study file, if any, with the flags laid over it."""
    from dimred_dask.settings.study import Study

    given = {name: options.pop(name) for name in Validation.model_fields if name in options}
    options["validation"] = given
    if (file := options.pop("study", None)) is not None:
        return Study.from_toml(file, **options).anchored()
    with as_input_error(Study):
        return Study(**options).anchored()


def _checked_settings(job: type[Settings], options: Options, kind: str) -> Settings:
    """The settings of a job that writes a folder of this kind, with its paths checked."""
    with as_input_error(job):
        settings = job(**options).anchored()
    require_claimable(locate(settings.out), kind)
    require_inputs(settings)
    return settings


def require_inputs(settings: Job) -> None:
    """Catch a mistyped path before waiting for a server or a cluster."""
    for path in settings._inputs():
        existing(path)
