"""What a run shows in the Prefect UI. The UI reads Markdown, so users' text is escaped first."""

import re
from typing import Any

from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_table_artifact,
)
from upath import UPath

from dimred_dask.blocks.cluster import current_client
from dimred_dask.commands.apply.run import Applied
from dimred_dask.commands.explore import wording as exploration
from dimred_dask.commands.replicate import wording as replication
from dimred_dask.commands.search import figures as search_figures
from dimred_dask.data.output import read_table
from dimred_dask.model.model import Model
from dimred_dask.report import method_names as plain
from dimred_dask.report import wording
from dimred_dask.report.page import Pictures
from dimred_tasks.links import report_link
from dimred_tasks.recording import if_the_server_answers

_TOP_FEATURES = 10
_FIGURES = {"methods": "Scores by method", "confusion": "Confusion matrix"}
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


@if_the_server_answers()
def show_dashboard() -> None:
    if (client := current_client()) is not None:
        create_link_artifact(client.dashboard_link, "Dask dashboard", key="dask-dashboard")


@if_the_server_answers()
def show_search(summary: wording.Summary, folder: UPath, pictures: Pictures) -> None:
    """The verdict, the table of methods, the top features and the main figures."""
    fits = ", ".join(f"{count:,} {kind}" for kind, count in summary["fits"].items())
    _show_verdict(
        "verdict",
        wording.alarms(summary),
        wording.verdict_sentences(summary),
        summary,
        folder,
        f"Fits: {fits}. ",
    )
    _show_table("methods", wording.method_rows(summary))
    _show_features(folder)
    sections = [
        f"### {title}\n\n![{title}]({pictures[key].url})" for key, title in _FIGURES.items()
    ]
    create_markdown_artifact("\n\n".join(sections), key="figures")


@if_the_server_answers()
def show_exploration(summary: wording.Summary, folder: UPath, pictures: Pictures) -> None:
    _show_verdict(
        "verdict",
        exploration.alarms(summary),
        exploration.verdict_sentences(summary),
        summary,
        folder,
    )
    _show_table("methods", exploration.method_rows(summary))
    _show_features(folder)
    create_markdown_artifact(f"![The samples]({pictures['embedding'].url})", key="figures")


@if_the_server_answers()
def show_model(model: Model, folder: UPath) -> None:
    settings = wording.settings_text(model.params) or "default settings"
    alarms = model.diagnostics.get("alarms", [])
    _show_text("model", *alarms, f"Fitted {model.method} with {settings}.", f"Model: {folder}")
    if (folder / "features.csv").exists():
        _show_features(folder)
    if drawn := search_figures.convergence({model.method: model.diagnostics}):
        create_markdown_artifact(f"![Convergence]({drawn.url})", key="convergence")


@if_the_server_answers()
def show_applied(applied: Applied) -> None:
    counts = [f"{name}: {count:,}" for name, count in applied.class_counts.items()]
    written = f"Wrote {applied.n_samples:,} samples to {applied.out}"
    scores = wording.evaluation_sentences(applied.scores) if applied.scores else []
    _show_text("predictions", *applied.alarms, written, "; ".join(counts), *scores, *applied.notes)


@if_the_server_answers()
def show_evaluation(summary: wording.Summary, folder: UPath) -> None:
    _show_verdict(
        "evaluation", summary["alarms"], wording.evaluation_sentences(summary), summary, folder
    )
    _show_table("classes", wording.class_rows(summary))


@if_the_server_answers()
def show_replication(summary: replication.Entry, folder: UPath) -> None:
    """The claims of every table, each with its verdicts."""
    notes = [f"Note: {note}" for note in summary["notes"]]
    _show_text("replication", *notes, f"Folder: {folder}")
    _show_report(folder)
    claims = [
        {"table": table["title"]} | row
        for table in summary["tables"]
        for row in replication.claim_rows(table)
    ]
    if claims:
        _show_table("claims", claims)


def _show_verdict(
    key: str,
    alarms: list[str],
    sentences: list[str],
    summary: wording.Summary,
    folder: UPath,
    facts: str = "",
) -> None:
    """What a result says, with its notes, its folder and the link to its report."""
    notes = (f"Note: {note}" for note in summary["notes"])
    _show_text(key, *alarms, " ".join(sentences), *notes, f"{facts}Folder: {folder}")
    _show_report(folder)


def _show_report(folder: UPath) -> None:
    create_link_artifact(report_link(folder), "Open the full report", key="report")


def _show_features(folder: UPath) -> None:
    features = read_table(folder / "features.csv", numbers="score|frequency")
    features = features.loc[[not plain.is_control(name) for name in features["method"]]]
    if not features.empty:
        top = features.groupby("method", sort=False).head(_TOP_FEATURES)
        _show_table("top-features", top.to_dict("records"))


def _show_text(key: str, *paragraphs: str) -> None:
    create_markdown_artifact("\n\n".join(map(_escaped, paragraphs)), key=key)


def _show_table(key: str, rows: list[dict[Any, Any]]) -> None:
    columns = wording.filled_columns(rows)
    create_table_artifact([{name: _cell(row[name]) for name in columns} for row in rows], key=key)


def _cell(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _escaped(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
