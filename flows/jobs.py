"""The flows. Each holds a Dask client, so that ending or cancelling it stops the cluster's work."""

from typing import Any

from prefect import flow

from dimred_dask.blocks.cluster import connect
from dimred_dask.study.applying import Applied
from dimred_dask.study.fitting import Fit
from dimred_dask.study.job import Search
from dimred_dask.study.settings import Application, Cluster, Fitting, Ingestion, Study
from dimred_tasks import steps

_LOCAL = Cluster()


@flow(name="dimred search", persist_result=False)
def search(study: Study, cluster: Cluster = _LOCAL) -> dict[str, Any]:
    """Compare methods by nested validation, write the run folder, and return its summary."""
    with Search.holding(study) as run, connect(**dict(cluster)):
        steps.read_data(run)
        steps.plan_search(run)
        steps.score_grid(run)
        steps.judge_choices(run)
        steps.fit_finalists(run)
        if study.validation.permutations:
            steps.permute(run)
        return steps.write_run(run)


@flow(name="dimred fit", persist_result=False)
def fit(settings: Fitting, cluster: Cluster = _LOCAL) -> str:
    """Fit one method on all samples, and return the saved model's folder."""
    with Fit.holding(settings) as run, connect(**dict(cluster)):
        steps.read_data(run)
        steps.check_fit(run)
        steps.fit_model(run)
        steps.save_model(run)
        return str(run.folder)


@flow(name="dimred apply", persist_result=False)
def apply(settings: Application, cluster: Cluster = _LOCAL) -> Applied:
    """Label and reduce new samples with a saved model."""
    with connect(**dict(cluster)):
        return steps.apply_to_samples(settings)


@flow(name="dimred ingest", persist_result=False)
def ingest(settings: Ingestion, cluster: Cluster = _LOCAL) -> str:
    """Convert an input to a dataset store, and return its folder."""
    with connect(**dict(cluster)):
        steps.write_store(settings)
    return settings.anchored().out
