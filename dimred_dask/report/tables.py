"""The report's tables, as rows of text."""

from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.search.inner_scores import mean_scores
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.report import method_names as plain
from dimred_dask.report.evidence import Views
from dimred_dask.report.wording import Summary, percent, settings_text

Rows = list[dict[str, str]]

MOST_ROWS = 500
_RANKED, _ANNOTATIONS, _MOST_PAIRS, _FEW_CLASSES = 12, 3, 10, 4
_BASELINES = {
    "none": "The classifier sees every feature.",
    "covariates": "The classifier sees the covariates alone.",
}


def glossary(summary: Summary) -> dict[str, tuple[str, str]]:
    """A line on each method that was tried, and its source."""
    entries = {}
    for part in dict.fromkeys(part for name in summary["methods"] for part in name.split("+")):
        method = METHODS.get(part)
        line = _BASELINES.get(part, "Your own estimator.") if method is None else method.__doc__
        first = (line or "").splitlines()[0].partition(" Source:")[0].replace("`", "")
        entries[part] = first, method._citation if method else ""
    return entries


def ties(summary: Summary) -> Rows:
    return [
        {"method": plain.marked(tie["method"]), "setting": settings_text(tie["params"])}
        for tie in summary["ties"][:_RANKED]
    ]


def mistakes(predictions: pd.DataFrame) -> Rows:
    """Each sample that was wrong, the most often and most surely wrong first."""
    wrong = predictions[
        (predictions["label"] != "") & (predictions["label"] != predictions["predicted"])
    ]
    at = wrong.columns.get_indexer(pd.Index("probability_" + wrong["predicted"]))
    sure = np.where(at < 0, np.nan, wrong.to_numpy()[np.arange(len(wrong)), at]).astype(float)
    cases = wrong.assign(sure=sure).groupby(["sample", "label", "predicted"], sort=False)["sure"]
    table = cases.agg(["size", "mean"]).sort_values(["size", "mean"], ascending=False)
    repeats = predictions["repeat"].nunique() if "repeat" in predictions else 1
    return [
        {"sample": sample, "class": label, "taken for": predicted}
        | {"at probability": _share(mean), "times": f"{size} in {repeats}" * (repeats > 1)}
        for sample, label, predicted, size, mean in table[:MOST_ROWS].reset_index().to_numpy()
    ]


def confused_pairs(cells: pd.DataFrame) -> Rows:
    """The commonest errors, where classes are too many to read off the matrix."""
    wrong = cells[cells["label"] != cells["predicted"]]
    top = wrong.nlargest(_MOST_PAIRS * (cells["label"].nunique() > _FEW_CLASSES), "count")
    return [{"class": a, "taken for": b, "times": f"{count:,}"} for a, b, count in top.to_numpy()]


def panel(table: pd.DataFrame, views: Views) -> Rows:
    """With the first of the file's own columns, which are most often symbol and description."""
    table = table[:MOST_ROWS].assign(feature=feature_names(table["feature"][:MOST_ROWS], views))
    named = table.columns[: min(1 + _ANNOTATIONS, list(table.columns).index("higher_in"))]
    return [
        {name: row[name] for name in named}
        | {"higher in": row["higher_in"], "weight": percent(row["weight"])}
        | {"chosen in folds": _share(row["frequency"])}
        for row in table.to_dict("records")
    ]


def symbols(table: pd.DataFrame) -> list[str]:
    """Each feature's symbol if the file has one, or else its name."""
    own = table.loc[:, : "higher_in" if "higher_in" in table else None]
    own = own.filter(regex=r"(?i)symbol|gene.?name|^name$").assign(none="").iloc[:, 0]
    return list(own.where(own != "", table["feature"]))


def rankings(features: pd.DataFrame, views: Views, unit: str = "folds") -> dict[str, Rows]:
    """Each method's best features. The control's are no finding."""
    return {
        str(name): [
            {"feature": feature, unit: _share(share)}
            for feature, share in zip(
                feature_names(top["feature"], views), top["frequency"], strict=True
            )
        ]
        for name, top in features.groupby("method").head(_RANKED).groupby("method", sort=False)
        if not plain.is_control(str(name))
    }


def subclasses(diagnostics: dict[str, dict[str, Any]]) -> Rows:
    keys = "subclass_classes", "subclass_sizes", "subclass_scores"
    return [
        {
            "method": method,
            "class": name,
            "subclass sizes": " + ".join(map(str, sizes)),
            "criterion by number of parts": ", ".join(f"{k}: {v:.3g}" for k, v in scores.items()),
        }
        for method, own in diagnostics.items()
        for name, sizes, scores in zip(*(own.get(key, []) for key in keys), strict=True)
    ][:MOST_ROWS]


def messages(results: pd.DataFrame, status: str) -> Rows:
    """Each kind of message once, with its count. Messages that differ in numbers are one kind."""
    said = results[(results["status"] == status) & (results["message"] != "")]
    kinds = said["message"].str.replace(r"[\d.,e+-]*\d", "", regex=True)
    return [
        {"method": str(method), "fits": f"{len(rows):,}", "first message": rows["message"].iloc[0]}
        for (method, _), rows in said.groupby([said["method"], kinds], sort=False)
    ]


def progress(results: pd.DataFrame, planned: dict[str, int], n_folds: int) -> Rows:
    """For a stopped run: each method's best point, on the folds that all its points finished."""
    rows, inner = [], results[results["inner_fold"].notna()]
    for name, n_points in planned.items():
        own = inner[inner["method"] == name]
        folds = own.groupby(["repeat", "outer_fold", "inner_fold"], dropna=False)["method"]
        whole = own[folds.transform("size") == n_points]
        best = mean_scores(whole).astype({"score": float}).nlargest(1, "score")
        rows.append(
            {"method": plain.marked(name), "fits": f"{len(own):,} of {n_points * n_folds:,}"}
            | {"whole folds": f"{len(whole) // n_points:,}"}
            | {"best inner score": "".join(map(percent, best["score"]))}
            | {"its setting": "".join(map(settings_text, best["params"]))}
        )
    return rows


def feature_names(features: pd.Series, views: Views) -> list[str]:
    """A pixel that has no name but its position is given by its row and column, from 1."""
    if views.image_shape is None or not features.str.fullmatch(r"\d+").all():
        return list(features)
    positions = features.astype(int).clip(upper=np.prod(views.image_shape) - 1)
    rows, columns = np.unravel_index(positions, views.image_shape, views.image_order)
    return [f"row {r + 1}, column {c + 1}" for r, c in zip(rows, columns, strict=True)]


def _share(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.0%}"
