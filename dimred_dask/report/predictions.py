"""The parts of a page that tell of any class predictions whose truth is known."""

from typing import Any

import pandas as pd

from dimred_dask.report import score_figures
from dimred_dask.report.canvas import Picture
from dimred_dask.report.tables import confused_pairs, mistake_rows
from dimred_dask.report.wording import Summary, class_rows

# The numeric columns of their table.
PREDICTION_NUMBERS = "repeat|fold|confidence|probability_.*|(predicted|label)_probability"


def prediction_figures(summary: Summary, predictions: pd.DataFrame) -> dict[str, Picture | None]:
    scored = _scored(predictions)
    return {
        "roc": score_figures.roc(summary, scored),
        "classes": score_figures.sensitivities(summary),
        "batches": score_figures.by_part(summary, "batch", summary["by_batch"]),
        "confusion": score_figures.confusion(scored),
    }


def prediction_values(
    summary: Summary, predictions: pd.DataFrame, confusion: Picture
) -> dict[str, Any]:
    """For the macros of parts.html.jinja."""
    scored = _scored(predictions)
    return {
        "classes": class_rows(summary),
        "pairs": confused_pairs(confusion.numbers),
        "mistakes": mistake_rows(scored),
        "n_wrong": int((scored["label"] != scored["predicted"]).sum()),
        "n_predictions": len(scored),
        "clusters": "kmeans" in summary["scoring"],
        "winners": "",
        "limits": {"rows": score_figures.MOST_ROWS, "curves": score_figures.MOST_CURVES},
    }


def _scored(predictions: pd.DataFrame) -> pd.DataFrame:
    labelled = predictions[predictions["label"] != ""]
    if "in_training" in labelled:
        return labelled[labelled["in_training"] == "False"]
    return labelled
