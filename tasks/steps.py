"""Each step that a person would name, as a Prefect task.

Tasks run in the flow's own process and drive its Dask client: one that waits for Dask from a worker
can deadlock it. They are given settings and handles, never arrays. Resuming is the library's
business, so Prefect caches and stores nothing.
"""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from dimred_dask.data import store
from dimred_dask.study.applying import Applied, apply_model
from dimred_dask.study.fitting import Fit
from dimred_dask.study.job import Search
from dimred_dask.study.settings import Application, Ingestion
from dimred_tasks.recording import count_task_run


def _step(name: str) -> Callable[[Callable], Callable]:
    return task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        on_running=[count_task_run],
    )


@_step("read the data")
def read_data(run: Search | Fit) -> None:
    run.read()


@_step("check the data and plan")
def plan_search(run: Search) -> None:
    run.plan_work()


@_step("score the grid on inner folds")
def score_grid(run: Search) -> None:
    run.score_grid()


@_step("judge the choices on outer folds")
def judge_choices(run: Search) -> None:
    run.judge_choices()


@_step("fit the final model")
def fit_finalists(run: Search) -> None:
    run.fit_finalists()


@_step("repeat on shuffled labels")
def permute(run: Search) -> None:
    run.permute()


@_step("write the report")
def write_run(run: Search) -> dict[str, Any]:
    return run.write()


@_step("check the data")
def check_fit(run: Fit) -> None:
    run.check()


@_step("fit the model")
def fit_model(run: Fit) -> None:
    run.fit()


@_step("save the model")
def save_model(run: Fit) -> None:
    run.save()


@_step("apply the model")
def apply_to_samples(settings: Application) -> Applied:
    return apply_model(settings)


@_step("write the store")
def write_store(settings: Ingestion) -> None:
    store.ingest(settings.data, settings.out, settings)
