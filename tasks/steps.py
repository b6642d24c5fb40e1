"""Each step that a person would name, as a Prefect task.

Tasks run in the flow's own process and drive its Dask client: one that waits for Dask from a worker
can deadlock it. They are given settings and handles, never arrays.
"""

from typing import Any

from dimred_dask.blocks import workers
from dimred_dask.commands.apply.run import Applied, apply_model
from dimred_dask.commands.evaluate.run import evaluate
from dimred_dask.commands.explore.run import Explore
from dimred_dask.commands.fit.run import Fit
from dimred_dask.commands.replicate.run import Replicate
from dimred_dask.commands.search.run import Search
from dimred_dask.data import store
from dimred_dask.settings.base import Application, Evaluation, Ingestion
from dimred_dask.storage.paths import locate
from dimred_tasks import artifacts
from dimred_tasks.step import step


@step("check the workers")
def check_workers(data: str, out: str) -> None:
    workers.check_workers(data, out)


@step("read the data")
def read_data(run: Search | Explore | Fit | Replicate) -> None:
    run.read()


@step("check the data and plan")
def plan_search(run: Search) -> None:
    run.plan_work()


@step("score the grid on inner folds")
def score_grid(run: Search) -> None:
    run.score_grid()


@step("judge the choices on outer folds")
def judge_choices(run: Search) -> None:
    run.judge_choices()


@step("fit the final model")
def fit_finalists(run: Search) -> None:
    run.fit_finalists()


@step("repeat on shuffled labels")
def permute(run: Search) -> None:
    run.permute()


@step("write the report")
def write_run(run: Search) -> dict[str, Any]:
    summary = run.write()
    artifacts.show_search(summary, run.folder.path, run.pictures)
    return summary


@step("check the data")
def check_data(run: Fit | Explore) -> None:
    run.check()


@step("look for clusters")
def find_clusters(run: Explore) -> None:
    run.find_clusters()


@step("compare the methods on halves")
def compare_on_halves(run: Explore) -> None:
    run.compare_methods()


@step("write the clusters and the report")
def write_exploration(run: Explore) -> dict[str, Any]:
    summary = run.write()
    artifacts.show_exploration(summary, run.folder.path, run.pictures)
    return summary


@step("fit the model")
def fit_model(run: Fit) -> None:
    run.fit()


@step("save the model")
def save_model(run: Fit) -> None:
    artifacts.show_model(run.save(), run.folder.path)


@step("apply the model")
def apply_to_samples(settings: Application) -> Applied:
    applied = apply_model(settings)
    artifacts.show_applied(applied)
    return applied


@step("score the model")
def evaluate_model(settings: Evaluation) -> dict[str, Any]:
    summary = evaluate(settings)
    artifacts.show_evaluation(summary, locate(settings.out))
    return summary


@step("write the store")
def write_store(settings: Ingestion) -> None:
    store.ingest(settings.data, settings.out, settings)


@step("run the experiments")
def run_experiments(run: Replicate) -> None:
    run.run_experiments()


@step("take the other measurements")
def run_probes(run: Replicate) -> None:
    run.run_probes()


@step("write the tables")
def write_replication(run: Replicate) -> dict[str, Any]:
    summary = run.write()
    artifacts.show_replication(summary, run.folder.path)
    return summary
