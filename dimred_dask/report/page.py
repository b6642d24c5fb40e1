"""Put the words, tables and figures together."""

from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from dimred_dask.report import sample_figures, search_figures, wording
from dimred_dask.report.evidence import Evidence

Figures = dict[str, str | None]  # data URLs, by section

_MAX_ROWS = 12
_MAX_SUBCLASS_ROWS = 200


def render(evidence: Evidence) -> tuple[str, Figures]:
    """Return the page and its figures. Every value is escaped, so users' names stay text."""
    summary, classes = evidence.summary, list(evidence.summary["classes"])
    figures = {
        "methods": search_figures.method_intervals(summary),
        "dimensions": search_figures.score_by_dimension(evidence.grid),
        "parameters": search_figures.parameter_maps(evidence.grid),
        "confusion": sample_figures.confusion(evidence.predictions, classes),
        "embedding": sample_figures.embedding_plot(evidence.embedding, classes),
        "features": sample_figures.feature_stability(evidence.features),
        "pixels": sample_figures.pixel_maps(evidence.pixel_maps),
        "convergence": search_figures.convergence(evidence.diagnostics),
    }
    ties = summary["ties"][:_MAX_ROWS]
    loader = PackageLoader("dimred_dask.report", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html.jinja").render(
        name=evidence.data_name,
        summary=summary,
        verdict=wording.verdict_sentences(summary),
        figures=figures,
        methods=wording.method_rows(summary),
        ties=[{"method": t["method"], "setting": wording.settings_text(t["params"])} for t in ties],
        subclasses=_subclass_rows(evidence.diagnostics),
        failures=_message_rows(evidence.results, "failed"),
        warnings=_message_rows(evidence.results, "ok"),
        paragraph=wording.methods_paragraph(summary, len(evidence.grid)),
        citations=evidence.citations,
    )
    return page, figures


def _subclass_rows(diagnostics: dict[str, dict[str, Any]]) -> list[dict[str, str]]:
    return [
        {
            "method": method,
            "class": name,
            "subclass sizes": " + ".join(map(str, sizes)),
            "criterion by number of parts": ", ".join(f"{k}: {v:.3g}" for k, v in scores.items()),
        }
        for method, found in diagnostics.items()
        if "subclass_sizes" in found
        for name, sizes, scores in zip(
            found["subclass_classes"],
            found["subclass_sizes"],
            found["subclass_scores"],
            strict=True,
        )
    ][:_MAX_SUBCLASS_ROWS]


def _message_rows(results: pd.DataFrame, status: str) -> list[dict[str, str]]:
    """Each kind of message once, with its count. Messages that differ in numbers are one kind."""
    told = results[(results["status"] == status) & (results["message"] != "")]
    kinds = told["message"].str.replace(r"[\d.,e+-]*\d", "", regex=True)
    groups = told.groupby([told["method"], kinds], sort=False)
    return [
        {
            "method": rows["method"].iloc[0],
            "fits": f"{len(rows):,}",
            "first message": rows["message"].iloc[0],
        }
        for _, rows in groups
    ]
