"""The flows that do one job each."""

from typing import Any

from prefect import flow

from dimred_dask.commands.apply.run import Applied
from dimred_dask.commands.explore.run import Explore
from dimred_dask.commands.fit.run import Fit
from dimred_dask.commands.replicate.run import Replicate
from dimred_dask.commands.search.run import Search
from dimred_dask.settings.base import Application, Cluster, Evaluation, Ingestion
from dimred_dask.settings.exploration import Exploration
from dimred_dask.settings.replication import Replication
from dimred_dask.settings.study import Fitting, Study
from dimred_flows.runs import (
    DEFAULT_CLUSTER,
    checked_cluster,
    named_after_data,
    with_absolute_paths,
)
from dimred_tasks import steps


@flow(name="dimred search", flow_run_name=named_after_data("search"), persist_result=False)
def search(study: Study, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Compare methods by nested validation, write the run folder, and return its summary."""
    study = with_absolute_paths(study)
    with Search.holding(study) as run, checked_cluster(cluster, study.data, study.out):
        steps.read_data(run)
        steps.plan_search(run)
        steps.score_grid(run)
        steps.judge_choices(run)
        steps.fit_finalists(run)
        if study.validation.permutations:
            steps.permute(run)
        return steps.write_run(run)


@flow(name="dimred explore", flow_run_name=named_after_data("explore"), persist_result=False)
def explore(settings: Exploration, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Find clusters and compare methods without labels; write the folder, return its summary."""
    settings = with_absolute_paths(settings)
    with Explore.holding(settings) as run, checked_cluster(cluster, settings.data, settings.out):
        steps.read_data(run)
        steps.check_data(run)
        steps.find_clusters(run)
        steps.compare_on_halves(run)
        return steps.write_exploration(run)


@flow(name="dimred fit", flow_run_name=named_after_data("fit"), persist_result=False)
def fit(settings: Fitting, cluster: Cluster = DEFAULT_CLUSTER) -> str:
    """Fit one method on all samples, and return the saved model's folder."""
    settings = with_absolute_paths(settings)
    with Fit.holding(settings) as run, checked_cluster(cluster, settings.data, settings.out):
        steps.read_data(run)
        steps.check_data(run)
        steps.fit_model(run)
        steps.save_model(run)
        return str(run.folder.path)


@flow(name="dimred apply", flow_run_name=named_after_data("label"), persist_result=False)
def apply(settings: Application, cluster: Cluster = DEFAULT_CLUSTER) -> Applied:
    """Label and reduce new samples with a saved model."""
    settings = with_absolute_paths(settings)
    with checked_cluster(cluster, settings.data, settings.out):
        return steps.apply_to_samples(settings)


@flow(name="dimred evaluate", flow_run_name=named_after_data("evaluate"), persist_result=False)
def evaluate(settings: Evaluation, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Score a saved model on a labelled cohort, write its report, and return the summary."""
    settings = with_absolute_paths(settings)
    with checked_cluster(cluster, settings.data, settings.out):
        return steps.evaluate_model(settings)


@flow(name="dimred ingest", flow_run_name=named_after_data("ingest"), persist_result=False)
def ingest(settings: Ingestion, cluster: Cluster = DEFAULT_CLUSTER) -> str:
    """Convert an input to a dataset store, and return its folder."""
    settings = with_absolute_paths(settings)
    with checked_cluster(cluster, settings.data, settings.out):
        steps.write_store(settings)
    return settings.anchored().out


@flow(name="dimred replicate", flow_run_name="replicate {settings.paper}", persist_result=False)
def replicate(settings: Replication, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Run a paper's experiments, write their report and tables, and return the summary."""
    settings = with_absolute_paths(settings)
    with Replicate.holding(settings) as run, checked_cluster(cluster, settings.data, settings.out):
        steps.read_data(run)
        steps.run_experiments(run)
        if run.paper.probes:
            steps.run_probes(run)
        return steps.write_replication(run)
