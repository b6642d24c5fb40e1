"""The report's tables, as rows of text."""

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import SYMBOL_HEADING
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.controls import is_control
from dimred_dask.metrics.scale import in_figures
from dimred_dask.report.digest import MOST_TABLE_ROWS, ResultTable, Rows
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary

FEATURE_NUMBERS = "rank|score|frequency"  # the numeric columns of features.csv
MOST_RANKED = 12
_MOST_PAIRS = 10
_FEW_CLASSES = 4
_TOP_FEATURES = 10
_DESCRIPTION = "(?i)descr|title"
_DESCRIBED_LETTERS = 20
_BASELINES = {
    "none": "The predictor sees every feature.",
    "covariates": "The predictor sees the covariates alone.",
}


def method_glossary(summary: Summary) -> dict[str, tuple[str, str]]:
    """A line on each method that was tried, and its source."""
    entries = {}
    for part in dict.fromkeys(part for name in summary["methods"] for part in name.split("+")):
        method = METHODS.get(part)
        line = _BASELINES.get(part, "Your own estimator.") if method is None else method.__doc__
        first = (line or "").splitlines()[0].partition(" Source:")[0].replace("`", "")
        entries[part] = first, method._citation if method else ""
    return entries


def mistake_rows(predictions: pd.DataFrame, reasons: dict[str, str]) -> Rows:
    """Each sample that was wrong, the most often and most surely wrong first."""
    wrong = predictions[
        (predictions["label"] != "") & (predictions["label"] != predictions["predicted"])
    ]
    at = wrong.columns.get_indexer(pd.Index("probability_" + wrong["predicted"]))
    sure = np.where(at < 0, np.nan, wrong.to_numpy()[np.arange(len(wrong)), at]).astype(float)
    if "predicted_probability" in wrong:
        sure = wrong["predicted_probability"].to_numpy(float)
    cases = wrong.assign(sure=sure).groupby(["sample", "label", "predicted"], sort=False)["sure"]
    table = cases.agg(["size", "mean"]).sort_values(["size", "mean"], ascending=False)
    repeats = predictions["repeat"].nunique() if "repeat" in predictions else 1
    return [
        {"sample": sample, "class": label, "taken for": predicted}
        | {
            "at probability": share_text(mean),
            "times": f"{size} in {repeats}" if repeats > 1 else "",
            "mostly because of": reasons.get(sample, ""),
        }
        for sample, label, predicted, size, mean in table[:MOST_TABLE_ROWS].reset_index().to_numpy()
    ]


def largest_errors(predictions: pd.DataFrame) -> Rows:
    errors = (predictions["label"] - predictions["predicted"]).abs()
    worst = predictions.loc[errors.nlargest(MOST_RANKED).index, ["sample", "label", "predicted"]]
    return [
        {"sample": sample, "observed": in_figures(observed), "predicted": in_figures(predicted)}
        for sample, observed, predicted in worst.to_numpy()
    ]


def confused_pairs(cells: pd.DataFrame) -> Rows:
    """The commonest errors, where classes are too many to read off the matrix."""
    wrong = cells[cells["label"] != cells["predicted"]]
    if cells["label"].nunique() <= _FEW_CLASSES:
        return []
    top = wrong.nlargest(_MOST_PAIRS, "count")
    return [{"class": a, "taken for": b, "times": f"{count:,}"} for a, b, count in top.to_numpy()]


def feature_titles(table: pd.DataFrame) -> list[str]:
    """Each feature's symbol if the file has one; or else its description, or its name."""
    annotation = table.loc[:, : "higher_in" if "higher_in" in table else None]
    symbols = annotation.filter(regex=SYMBOL_HEADING).assign(none="").iloc[:, 0]
    described = annotation.filter(regex=_DESCRIPTION).assign(none="").iloc[:, 0]
    is_long = described.str.len() > _DESCRIBED_LETTERS
    start = described.str[: _DESCRIBED_LETTERS - 1]
    described = described.mask(is_long, start + "\N{HORIZONTAL ELLIPSIS}")
    names = described.where(described != "", table["feature"])
    return list(symbols.where(symbols != "", names))


def ranking_rows(features: pd.DataFrame, views: Views, unit: str = "folds") -> dict[str, Rows]:
    """Each method's best features. The control's are no finding."""
    return {
        str(name): [
            {"feature": feature, unit: share_text(share)}
            for feature, share in zip(
                shown_names(top["feature"], views), top["frequency"], strict=True
            )
        ]
        for name, top in features.groupby("method").head(MOST_RANKED).groupby("method", sort=False)
        if not is_control(str(name))
    }


def top_features(features: pd.DataFrame) -> ResultTable:
    """For the Prefect UI, which cannot open features.csv."""
    findings = features.loc[[not is_control(name) for name in features["method"]]]
    top = findings.groupby("method", sort=False).head(_TOP_FEATURES)
    rows = [
        {
            str(name): f"{value:.3g}" if isinstance(value, float) else str(value)
            for name, value in row.items()
        }
        for row in top.to_dict("records")
    ]
    return ResultTable("top-features", rows, in_terminal=())


def shown_names(features: pd.Series, views: Views) -> list[str]:
    """A pixel that has no name but its position is given by its row and column, from 1."""
    if views.image_shape is None or not features.str.fullmatch(r"\d+").all():
        return list(features)
    positions = features.astype(int).clip(upper=np.prod(views.image_shape) - 1)
    rows, columns = np.unravel_index(positions, views.image_shape, views.image_order)
    return [f"row {r + 1}, column {c + 1}" for r, c in zip(rows, columns, strict=True)]


def share_text(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.0%}"
