"""The parts of a page that tell of any predictions whose truth is known."""

from typing import Any

import pandas as pd

from dimred_dask.report import outcome_figures, score_figures
from dimred_dask.report.canvas import Picture
from dimred_dask.report.tables import confused_pairs, largest_errors, mistake_rows
from dimred_dask.report.threshold_figures import threshold_figures
from dimred_dask.report.verification import cmc_curves, det_curves
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary, class_rows, class_titles, outcome_text

# The numeric columns of their table.
PREDICTION_NUMBERS = "repeat|fold|confidence|rank1|probability_.*|(predicted|label)_probability"


_MAIN_FIGURES = {
    "classes": ("confusion", "Confusion matrix"),
    "continuous": ("predicted", "Predicted against observed"),
    "survival": ("survival", "Kaplan-Meier curves"),
}


def main_figure(summary: Summary) -> tuple[str, str]:
    """Its name and title."""
    return ("det", "DET curves") if summary["verification"] else _MAIN_FIGURES[summary["outcome"]]


def prediction_figures(summary: Summary, predictions: pd.DataFrame) -> dict[str, Picture | None]:
    scored = _scored(predictions)
    batches = {"batches": score_figures.by_part(summary, "batch", summary["by_batch"])}
    if summary["verification"]:
        return batches | {"det": det_curves(summary), "cmc": cmc_curves(summary)}
    if summary["outcome"] == "continuous":
        scored = _numbers(scored)
        return batches | {
            "predicted": outcome_figures.predicted(summary, scored),
            "residuals": outcome_figures.residuals(summary, scored),
        }
    if summary["outcome"] == "survival":
        scored = _numbers(scored)
        return batches | {
            "survival": outcome_figures.kaplan_meier(summary, scored),
            "calibration": outcome_figures.survival_calibration(summary, scored),
        }
    figures = batches | threshold_figures(summary, scored)
    summary, scored = _with_titles(summary, scored)
    return figures | {
        "roc": score_figures.roc(summary, scored),
        "classes": score_figures.sensitivities(summary),
        "confusion": score_figures.confusion(scored),
    }


def prediction_values(
    summary: Summary, predictions: pd.DataFrame, pictures: dict[str, Picture], views: Views
) -> dict[str, Any]:
    """For the macros of parts.html.jinja."""
    scored = _scored(predictions)
    shared = {
        "outcome": outcome_text(summary),
        "classes": class_rows(summary),
        "winners": "",
        "limits": {"rows": score_figures.MOST_ROWS, "curves": score_figures.MOST_CURVES},
    }
    if summary["outcome"] == "continuous":
        return shared | {"mistakes": largest_errors(_numbers(scored))}
    if summary["outcome"] == "survival" or summary["verification"]:
        return shared
    return shared | {
        "pairs": confused_pairs(pictures["confusion"].numbers),
        "mistakes": mistake_rows(scored, views.reasons),
        "n_wrong": int((scored["label"] != scored["predicted"]).sum()),
        "n_predictions": len(scored),
        "clusters": "kmeans" in summary["scoring"],
    }


def _with_titles(summary: Summary, predictions: pd.DataFrame) -> tuple[Summary, pd.DataFrame]:
    titles = class_titles(summary)
    if not titles:
        return summary, predictions
    by_class = {titles.get(name, name): e for name, e in (summary["by_class"] or {}).items()}
    headings = {f"probability_{name}": f"probability_{title}" for name, title in titles.items()}
    renamed = predictions.replace({"label": titles, "predicted": titles}).rename(columns=headings)
    return {**summary, "by_class": by_class}, renamed


def _numbers(predictions: pd.DataFrame) -> pd.DataFrame:
    """The first repeat's samples that have a prediction, with numbers as numbers."""
    table = predictions[predictions["repeat"] == 0] if "repeat" in predictions else predictions
    numeric = table.filter(regex="^(label|event|predicted|low|high|risk|survival_.*)$").columns
    table = table.assign(**{name: pd.to_numeric(table[name]) for name in numeric})
    return table.dropna(subset=numeric.intersection(["predicted", "risk"]))


def _scored(predictions: pd.DataFrame) -> pd.DataFrame:
    labelled = predictions[predictions["label"] != ""]
    if "in_training" in labelled:
        return labelled[labelled["in_training"] == "False"]
    return labelled
