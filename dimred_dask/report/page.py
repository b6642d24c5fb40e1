"""Put the words, tables and figures together."""

from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from dimred_dask.report import sample_figures, search_figures, wording
from dimred_dask.report.canvas import heat_image
from dimred_dask.report.evidence import Evidence
from dimred_dask.report.settings_maps import settings_maps

Figures = dict[str, str | None]  # data URLs, by section

_MAX_ROWS, _MAX_PANEL_ROWS = 12, 30
_MAX_SUBCLASS_ROWS = 200


def render(evidence: Evidence) -> tuple[str, Figures]:
    """Return the page and its figures. Every value is escaped, so users' names stay text."""
    summary, classes = evidence.summary, list(evidence.summary["classes"])
    figures = {
        "methods": search_figures.method_intervals(summary),
        "dimensions": search_figures.score_by_dimension(evidence.grid),
        "confusion": sample_figures.confusion(evidence.predictions, classes),
        "embedding": sample_figures.embedding_plot(evidence.embedding, classes),
        "convergence": search_figures.convergence(evidence.diagnostics),
    }
    ties = summary["ties"][:_MAX_ROWS]
    page = _filled(
        "report",
        name=evidence.data_name,
        summary=summary,
        alarms=wording.alarms(summary),
        verdict=wording.verdict_sentences(summary),
        classes=wording.class_rows(summary),
        panel=_panel_rows(evidence.panel),
        figures=figures,
        methods=wording.method_rows(summary),
        ties=[{"method": t["method"], "setting": wording.settings_text(t["params"])} for t in ties],
        maps=settings_maps(evidence.grid),
        rankings=_rankings(evidence.features),
        pixels={name: heat_image(merit) for name, merit in evidence.pixel_maps.items()},
        subclasses=_subclass_rows(evidence.diagnostics),
        failures=_message_rows(evidence.results, "failed"),
        warnings=_message_rows(evidence.results, "ok"),
        paragraph=wording.methods_paragraph(summary, len(evidence.grid)),
        citations=evidence.citations,
    )
    return page, figures


def render_evaluation(summary: wording.Summary, predictions: pd.DataFrame) -> str:
    known = predictions.dropna(subset="label")
    names = dict.fromkeys([*summary["classes"], *known["label"], *known["predicted"]])
    return _filled(
        "evaluation",
        name=summary["data"].rstrip("/").rpartition("/")[2],
        summary=summary,
        alarms=[],
        verdict=wording.evaluation_sentences(summary),
        classes=wording.class_rows(summary),
        figures={"confusion": sample_figures.confusion(known, list(names))},
    )


def _filled(template: str, **values: Any) -> str:
    loader = PackageLoader("dimred_dask.report", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template(f"{template}.html.jinja").render(values)


def _panel_rows(panel: pd.DataFrame) -> list[dict[str, str]]:
    """With the first two of the file's own columns, which are most often symbol and description."""
    named = panel.columns[: min(3, list(panel.columns).index("higher_in"))]
    return [
        {name: "" if pd.isna(row[name]) else str(row[name]) for name in named}
        | {"higher in": row["higher_in"], "weight": wording.percent(row["weight"])}
        | {"folds": "" if pd.isna(row["frequency"]) else f"{row['frequency']:.0%}"}
        for row in panel[:_MAX_PANEL_ROWS].to_dict("records")
    ]


def _rankings(features: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """Each method's best features. The control's are no finding."""
    return {
        str(name): [
            {"feature": str(feature), "folds": f"{frequency:.0%}"}
            for feature, frequency in table[["feature", "frequency"]][:_MAX_ROWS].to_numpy()
        ]
        for name, table in features.groupby("method", sort=False)
        if name != "random"
    }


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
