"""The flows that do one job each. Stored deployments name this module and these functions."""

from typing import Any

from dimred_dask.commands import commands
from dimred_dask.commands.apply.result import Applied
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.exploration import Exploration
from dimred_dask.settings.job import Ingestion
from dimred_dask.settings.model_use import Application, Evaluation
from dimred_dask.settings.replication import Replication
from dimred_dask.settings.study import Fitting, Study
from dimred_flows.runs import DEFAULT_CLUSTER, as_flow, run_recorded, with_absolute_paths


@as_flow(commands()["search"])
def search(study: Study, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Compare methods by nested cross-validation, write the run folder, and return its summary."""
    return run_recorded(commands()["search"], study, cluster)


@as_flow(commands()["explore"])
def explore(settings: Exploration, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Find clusters and compare methods without labels; write the folder, return its summary."""
    return run_recorded(commands()["explore"], settings, cluster)


@as_flow(commands()["fit"])
def fit(settings: Fitting, cluster: Cluster = DEFAULT_CLUSTER) -> str:
    """Fit one method on all samples, and return the saved model's folder."""
    return str(run_recorded(commands()["fit"], settings, cluster).folder)


@as_flow(commands()["apply"])
def apply(settings: Application, cluster: Cluster = DEFAULT_CLUSTER) -> Applied:
    """Label and reduce new samples with a saved model."""
    return run_recorded(commands()["apply"], settings, cluster)


@as_flow(commands()["evaluate"])
def evaluate(settings: Evaluation, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Score a saved model on a labelled cohort, write its report, and return the summary."""
    return run_recorded(commands()["evaluate"], settings, cluster)


@as_flow(commands()["ingest"])
def ingest(settings: Ingestion, cluster: Cluster = DEFAULT_CLUSTER) -> str:
    """Convert an input to a dataset store, and return its folder."""
    run_recorded(commands()["ingest"], settings, cluster)
    return with_absolute_paths(settings).anchored().out


@as_flow(commands()["replicate"])
def replicate(settings: Replication, cluster: Cluster = DEFAULT_CLUSTER) -> dict[str, Any]:
    """Run a paper's experiments, write their report and tables, and return the summary."""
    return run_recorded(commands()["replicate"], settings, cluster)
