"""Figures of a test of two classes, at the prevalence for which its probabilities hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import precision_recall_curve

from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.report.canvas import (
    ACCENT,
    INK,
    MUTED,
    Drawn,
    Picture,
    add_legend,
    picture,
    short,
    single,
)
from dimred_dask.report.wording import Summary
from dimred_dask.validation.operating_point import weights_at

_CURVE_POINTS = 400
_A_BIN = 20  # samples


@dataclass(frozen=True, eq=False)
class _Test:
    point: Summary
    is_positive: np.ndarray
    shares: np.ndarray
    weights: np.ndarray


def threshold_figures(summary: Summary, predictions: pd.DataFrame) -> dict[str, Picture | None]:
    point = summary["operating_point"]
    if not summary["calibration"]:
        return {}
    column = f"probability_{point['positive']}"
    known = predictions[predictions["label"].isin(summary["by_class"])].dropna(subset=[column])
    is_positive = (known["label"] == point["positive"]).to_numpy()
    weights = weights_at(is_positive, point["prevalence"])
    test = _Test(point, is_positive, known[column].to_numpy(float), weights)
    return {
        "precision_recall": _precision_recall(test),
        "reliability": _reliability(test, summary["calibration"]),
        "decision": _decision_curve(test),
    }


@picture
def _precision_recall(test: _Test) -> Drawn:
    precision, recall, _ = precision_recall_curve(
        test.is_positive, test.shares, sample_weight=test.weights
    )
    kept = evenly_spaced(np.arange(len(recall)), _CURVE_POINTS)
    names = ["chance level", "at the threshold"] if test.point["ppv"] else ["chance level"]
    figure, axes = _unit_square("sensitivity (recall)", "PPV (precision)", names)
    axes.step(recall[kept], precision[kept], where="post", color=ACCENT, clip_on=False)
    marks = [axes.axhline(test.point["prevalence"], color=MUTED, linestyle="--", linewidth=0.8)]
    if test.point["ppv"]:
        place = test.point["sensitivity"]["score"], test.point["ppv"]["score"]
        marks += axes.plot(*place, "o", color=INK, clip_on=False)
    add_legend(figure, marks, names)
    return figure, pd.DataFrame({"sensitivity": recall[kept], "ppv": precision[kept]})


@picture
def _reliability(test: _Test, facts: Summary) -> Drawn:
    count = int(np.clip(len(test.shares) // _A_BIN, 3, 10))
    bins = [
        rows for rows in np.array_split(np.argsort(test.shares, kind="stable"), count) if len(rows)
    ]
    numbers = pd.DataFrame(
        {
            "predicted": np.average(test.shares[rows], weights=test.weights[rows]),
            "observed": np.average(test.is_positive[rows], weights=test.weights[rows]),
            "n_predictions": len(rows),
        }
        for rows in bins
    )
    figure, axes = _unit_square(
        f"predicted probability of {short(test.point['positive'])}", "observed", []
    )
    axes.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=0.8)
    axes.plot(numbers["predicted"], numbers["observed"], "o-", color=ACCENT, clip_on=False)
    slope = "" if facts["slope"] is None else f"slope {facts['slope']:.2f}\n"
    axes.text(0.97, 0.03, f"{slope}Brier score {facts['brier']:.3f}", ha="right", va="bottom")
    return figure, numbers


@picture
def _decision_curve(test: _Test) -> Drawn:
    """Net benefit (Vickers and Elkin, 2006): hits, less false alarms at the threshold's odds."""
    prevalence = test.point["prevalence"]
    thresholds = np.linspace(0.01, 0.99, 99) * min(1.0, 10 * prevalence)
    prices = thresholds / (1 - thresholds)
    benefits = [
        np.mean(test.weights * (test.shares >= threshold) * np.where(test.is_positive, 1, -price))
        for threshold, price in zip(thresholds, prices, strict=True)
    ]
    everyone = prevalence - (1 - prevalence) * prices
    names = ["the model", "treat all", "treat none"]
    figure, axes = single(2.2, left=0.7, legend=names)
    axes.plot(thresholds, benefits, color=ACCENT)
    axes.plot(thresholds, everyone, color=MUTED, linestyle="--")
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(xlabel="threshold probability", ylabel="net benefit", xlim=(0, thresholds[-1]))
    axes.set_ylim(-0.15 * prevalence, 1.05 * prevalence)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params(nbins=5)
    add_legend(figure, axes.lines, names)
    return figure, pd.DataFrame({"threshold": thresholds, "model": benefits, "treat_all": everyone})


def _unit_square(across: str, up: str, legend: list[str]) -> tuple[Any, Any]:
    figure, axes = single(2.2, left=0.7, legend=legend)
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.5, 1], ["0%", "50%", "100%"])
    return figure, axes
