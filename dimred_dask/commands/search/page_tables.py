"""The tables that only a search's page has, as rows of text."""

from typing import Any

import pandas as pd

from dimred_dask.commands.search.inner_scores import mean_scores
from dimred_dask.metrics.scale import PERCENT
from dimred_dask.report.digest import MOST_TABLE_ROWS, Rows
from dimred_dask.report.method_names import marked
from dimred_dask.report.tables import MOST_RANKED, share_text, shown_names
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary, scale_of, settings_text

_ANNOTATIONS = 3


def tie_rows(summary: Summary) -> Rows:
    return [
        {"method": marked(tie["method"]), "setting": settings_text(tie["params"])}
        for tie in summary["ties"][:MOST_RANKED]
    ]


def subclass_rows(diagnostics: dict[str, dict[str, Any]]) -> Rows:
    keys = "subclass_classes", "subclass_sizes", "subclass_scores"
    return [
        {
            "method": method,
            "class": name,
            "subclass sizes": " + ".join(map(str, sizes)),
            "criterion by number of parts": ", ".join(f"{k}: {v:.3g}" for k, v in scores.items()),
        }
        for method, findings in diagnostics.items()
        for name, sizes, scores in zip(*(findings.get(key, []) for key in keys), strict=True)
    ][:MOST_TABLE_ROWS]


def message_rows(results: pd.DataFrame, status: str) -> Rows:
    """Each kind of message once, with its count. Messages that differ in numbers are one kind."""
    said = results[(results["status"] == status) & (results["message"] != "")]
    kinds = said["message"].str.replace(r"[\d.,e+-]*\d", "", regex=True)
    return [
        {"method": str(method), "fits": f"{len(rows):,}", "first message": rows["message"].iloc[0]}
        for (method, _), rows in said.groupby([said["method"], kinds], sort=False)
    ]


def progress_rows(results: pd.DataFrame, summary: Summary) -> Rows:
    """For a stopped run: each method's best point, on the folds that all its points finished."""
    scale = scale_of(summary)
    inner = results[results["inner_fold"].notna()]
    if "subsample" in inner:
        inner = inner[inner["subsample"].isna()]
    rows = []
    for name, n_points in summary["planned"].items():
        fits = inner[inner["method"] == name]
        folds = fits.groupby(["repeat", "outer_fold", "inner_fold"], dropna=False)["method"]
        whole = fits[folds.transform("size") == n_points]
        means = mean_scores(whole).astype({"score": float})
        best = means.sort_values("score", ascending=not scale.greater_is_better, kind="stable")[:1]
        rows.append(
            {
                "method": marked(name),
                "fits": f"{len(fits):,} of {n_points * summary['n_folds']:,}",
                "whole folds": f"{len(whole) // n_points:,}",
                "best inner score": "".join(map(scale.text, best["score"])),
                "its setting": "".join(map(settings_text, best["params"])),
            }
        )
    return rows


def stable_rows(table: pd.DataFrame | None, views: Views) -> Rows:
    if table is None:
        return []
    table = table[table["selected"] == "True"][:MOST_TABLE_ROWS]
    table = table.assign(feature=shown_names(table["feature"], views))
    annotation = table.columns[table.columns.get_loc("q_value") + 1 :][:_ANNOTATIONS]
    return [
        {name: row[name] for name in ["feature", *annotation]}
        | {"frequency": share_text(row["frequency"]), "q-value": f"{row['q_value']:.2g}"}
        for row in table.to_dict("records")
    ]


def panel_rows(table: pd.DataFrame, views: Views) -> Rows:
    """With the first of the file's own columns, which are most often symbol and description."""
    table = table[:MOST_TABLE_ROWS].assign(
        feature=shown_names(table["feature"][:MOST_TABLE_ROWS], views)
    )
    named = table.columns[: min(1 + _ANNOTATIONS, list(table.columns).index("higher_in"))]
    return [
        {name: row[name] for name in named}
        | {"higher in": row["higher_in"], "importance": PERCENT.text(row["weight"])}
        | {"listed by halves": share_text(row["frequency"])}
        for row in table.to_dict("records")
    ]
