"""Show in the Prefect UI how a schedule's runs scored, and which one's model is current."""

import re

import pandas as pd
from prefect import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from upath import UPath

from dimred_dask.metrics.scale import Scale
from dimred_dask.report.digest import Alarm, Digest, Paragraph, ResultTable
from dimred_dask.storage.paths import LATEST, followed
from dimred_tasks.artifacts import escaped
from dimred_tasks.recording import if_the_server_answers
from dimred_tasks.series import history_of

CURRENT = "current model"  # the tag of one run of each schedule
_MOST_RUNS = 100


def standing(folder: UPath, scoring: str, scale: Scale) -> Digest:
    """What a run that has just ended adds to its digest."""
    history = history_of(folder)
    current = followed(folder / LATEST).name
    rows = [
        {
            "run": run["run"],
            "method": run["method"],
            "score": _score_text(run, scale) if run["scoring"] == scoring else run["scoring"],
            "model": "held back" if run["held_back"] else "",
        }
        | ({"model": "current"} if run["run"] == f"runs/{current}" else {})
        for run in history[::-1][:_MOST_RUNS].to_dict("records")
    ]
    key = re.sub("[^a-z0-9]+", "-", f"history {deployment.name or ''}".lower()).strip("-")
    blocks: Digest = [ResultTable(key, rows), Paragraph(f"Current model: {folder}/runs/{current}")]
    if history["held_back"].iloc[-1]:
        alarm = (
            f"Warning: this run scores {rows[0]['score']}, which is clearly worse than the current "
            f"model, so that stays in use. To accept the change, delete {folder / LATEST} and run "
            "again."
        )
        blocks.append(Alarm(alarm))
    return blocks


@if_the_server_answers()
def show_in_lists(folder: UPath, scale: Scale) -> None:
    """A list of runs shows only their names and tags."""
    run = history_of(folder).to_dict("records")[-1]
    score = _score_text(run, scale)
    name = f"{flow_run.name.partition(': ')[0]}: {score}"
    tags = [tag for tag in flow_run.tags if tag != CURRENT]
    with get_client(sync_client=True) as client:
        if run["held_back"]:
            client.update_flow_run(flow_run.id, name=f"{name}, held back")
            return
        if deployment.id is not None:
            tagged = {"deployment_id": {"any_": [deployment.id]}, "tags": {"all_": [CURRENT]}}
            for other in client.read_flow_runs(
                flow_run_filter=FlowRunFilter.model_validate(tagged)
            ):
                client.update_flow_run(other.id, tags=[t for t in other.tags if t != CURRENT])
            text = escaped(f"Current model: {folder / run['run']}, with {score} {scale.title}.")
            client.update_deployment(deployment.id, DeploymentUpdate(description=text))
        client.update_flow_run(flow_run.id, name=name, tags=[*tags, CURRENT])


def _score_text(run: dict, scale: Scale) -> str:
    """With its change from the model that was current then."""
    score = scale.text(run["score"])
    if pd.isna(run["change"]):
        return score
    return f"{score} ({'-' if run['change'] < 0 else '+'}{scale.number(abs(run['change']))})"
