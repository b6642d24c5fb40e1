"""What a run shows in the Prefect UI. The UI reads Markdown, so users' text is escaped first."""

import re

from prefect import get_run_logger
from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_table_artifact,
)

from dimred_dask.blocks.cluster import current_client
from dimred_dask.report.digest import (
    REPORT,
    Alarm,
    Digest,
    Illustration,
    Link,
    Note,
    Paragraph,
    ResultTable,
    Verdict,
    filled_columns,
)
from dimred_tasks.links import report_link
from dimred_tasks.recording import if_the_server_answers

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


@if_the_server_answers()
def show_dashboard() -> None:
    if (client := current_client()) is not None:
        create_link_artifact(client.dashboard_link, "Dask dashboard", key="dask-dashboard")


def show_digest(digest: Digest) -> None:
    _log(digest)
    _create_artifacts(digest)


def _log(digest: Digest) -> None:
    logger = get_run_logger()
    for block in digest:
        match block:
            case Alarm(text):
                logger.warning("%s", text)
            case Verdict(sentences):
                logger.info("%s", " ".join(sentences))
            case Link(label, path):
                logger.info(
                    "%s: %s", label, report_link(path.parent) if path.name == REPORT else path
                )


@if_the_server_answers()
def _create_artifacts(digest: Digest) -> None:
    """All text is one artifact, headed by any alarms. So are the figures; and each table is one."""
    alarms = []
    paragraphs: list[str] = []
    figures = []
    for block in digest:
        match block:
            case Alarm(text):
                alarms.append(text)
            case Verdict(sentences):
                paragraphs.insert(0, " ".join(sentences))
            case Paragraph(text):
                paragraphs.append(text)
            case Note(text):
                paragraphs.append(f"Note: {text}")
            case Link(label, path):
                paragraphs.append(f"{label}: {path}")
                if path.name == REPORT:
                    create_link_artifact(
                        report_link(path.parent), "Open the full report", key="report"
                    )
            case ResultTable(key, rows) if rows:
                columns = filled_columns(rows)
                create_table_artifact(
                    [{name: row[name] for name in columns} for row in rows], key=key
                )
            case Illustration(title, draw) if drawn := draw():
                figures.append(f"### {title}\n\n![{title}]({drawn.url})")
    create_markdown_artifact("\n\n".join(map(escaped, [*alarms, *paragraphs])), key="verdict")
    if figures:
        create_markdown_artifact("\n\n".join(figures), key="figures")


def escaped(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
