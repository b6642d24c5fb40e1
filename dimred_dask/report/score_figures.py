"""Figures of held-out predictions: how good they are, and for whom."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from sklearn.metrics import roc_curve

from dimred_dask.data.names import in_natural_order
from dimred_dask.metrics.scale import Scale
from dimred_dask.report.canvas import (
    INK,
    LINE,
    MUTED,
    WIDTH,
    Drawn,
    add_legend,
    distinct,
    line_looks,
    on_hover,
    picture,
    room,
    score_axis,
    short,
    single,
)
from dimred_dask.report.wording import Summary, class_titles, scale_of

MOST_ROWS = 20
MOST_CURVES = 6
_MOST_COUNTED = 10
_CURVE_POINTS = 400


def dot_plot(
    numbers: pd.DataFrame,
    scale: Scale,
    line: tuple[str, float] | None,
    tints: Sequence[str] = (INK,),
) -> Drawn:
    """A row for each `score`, with any `low` and `high`; of many rows, the worst."""
    rows = numbers
    if len(numbers) > MOST_ROWS and len(tints) == 1:
        rows = numbers.sort_values("score", ascending=scale.greater_is_better, kind="stable")
        rows = rows[:MOST_ROWS]
    names = distinct(rows.index)
    places = np.arange(len(rows))
    figure, axes = single(0.2 + LINE * len(rows), left=room(names), legend=line[:1] if line else ())
    if "low" in rows:
        axes.hlines(places, rows["low"], rows["high"], colors=tints, linewidth=1.2)
    dots = axes.scatter(rows["score"], places, s=20, c=list(tints), zorder=3)
    on_hover(dots, (f"{name}: {scale.text(score)}" for name, score in rows["score"].items()))
    if line:
        add_legend(figure, [axes.axvline(line[1], color=MUTED, linestyle="--")], line[:1])
    axes.set_yticks(places, names)
    axes.set(
        xlabel=short(scale.title, 45),
        xlim=score_axis(axes.xaxis, scale),
        ylim=(len(rows) - 0.4, -0.6),
    )
    axes.grid(axis="x", alpha=0.3)
    return figure, numbers.reset_index()


@picture
def sensitivities(summary: Summary) -> Drawn | None:
    found = {name: scores["sensitivity"] for name, scores in (summary["by_class"] or {}).items()}
    if not (names := in_natural_order(name for name in found if found[name])):
        return None
    numbers = pd.DataFrame([found[name] for name in names], pd.Index(names, name="class"))
    return dot_plot(numbers, Scale("sensitivity"), None)


@picture
def by_part(summary: Summary, unit: str, scores: dict[str, float | None] | None) -> Drawn | None:
    numbers = pd.Series(scores, dtype=float).dropna().to_frame("score").rename_axis(unit)
    if len(numbers) < 2:
        return None
    pooled = "all together", summary["estimate"]["score"]
    return dot_plot(numbers, scale_of(summary), pooled)


def drawn_classes(by_class: Mapping[str, Any] | None) -> list[str]:
    """Those with the least area under the ROC curve."""
    ranked = [name for name, scores in (by_class or {}).items() if scores["auc"]]
    ranked.sort(key=lambda name: by_class[name]["auc"]["score"])  # type: ignore[index]
    return in_natural_order(ranked[:MOST_CURVES])


@picture
def roc(summary: Summary, predictions: pd.DataFrame) -> Drawn | None:
    """Each class against the rest: of two the positive one, and of many those of least area."""
    figures = summary["by_class"] or {}
    areas = {name: scores["auc"]["score"] for name, scores in figures.items() if scores["auc"]}
    if not areas:
        return None
    known = predictions[predictions["label"].isin(figures)]
    shown = drawn_classes(figures)
    if len(areas) == 2:
        positive = (summary["operating_point"] or {}).get("positive")
        positive = class_titles(summary).get(positive or "", positive)
        shown = [positive] if positive in shown else shown[1:]
    names = [f"{s}: AUC {areas[name]:.3f}" for name, s in zip(shown, distinct(shown), strict=True)]
    (figure, axes) = single(2.6, left=0.65, legend=names)
    curves = []
    for name, look in zip(shown, line_looks(len(shown)), strict=True):
        false, true = _mean_curve(_ranked_together(summary, known), name)
        kept = np.unique(np.linspace(0, len(true) - 1, _CURVE_POINTS).astype(int))
        axes.plot(false[kept], true[kept], clip_on=False, **look)
        curve = {"class": name, "1 - specificity": false[kept], "sensitivity": true[kept]}
        curves.append(pd.DataFrame(curve))
    add_legend(figure, axes.lines, names)
    axes.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=0.8)
    axes.set(xlabel="1 - specificity", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.5, 1], ["0%", "50%", "100%"])
    return figure, pd.concat(curves)


@picture
def confusion(predictions: pd.DataFrame) -> Drawn:
    """Right answers are blue and errors red, so that a single one shows among many classes."""
    cells = predictions.groupby(["label", "predicted"]).size().reset_index(name="count")
    classes = pd.Index(in_natural_order({*cells["label"], *cells["predicted"]}))
    rows, columns = (
        classes.get_indexer(pd.Index(cells[column])) for column in ("label", "predicted")
    )
    shares = (cells["count"] / cells.groupby("label")["count"].transform("sum")).to_numpy()
    ticks = range(0, len(classes), -(-len(classes) // 15))
    names = distinct(classes[ticks])
    left = room(names) + LINE
    side = WIDTH - left - 0.2
    upright = (room(names) - 0.1) * len(names) > side
    height = min(max(side, LINE * len(names)), 0.6 * len(classes))
    figure, axes = single(height, left=left, below=left if upright else 0.45)
    right = rows == columns
    faintest = 0.15 if len(classes) <= _MOST_COUNTED else 0.45
    worst = max(shares[~right].max(initial=0), 0.1)
    depths = faintest + (0.85 - faintest) * np.where(right, shares, shares / worst)
    fills = np.where(right[:, None], colormaps["Blues"](depths), colormaps["Reds"](depths))
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) / 2
    squares: Any = np.column_stack([columns, rows])[:, None] + corners
    marks = axes.add_collection(PolyCollection(squares, facecolors=fills, linewidths=0))
    on_hover(marks, ("{} taken for {}: {:,}".format(*cell) for cell in cells.to_numpy()))
    axes.set_xticks(ticks, names, rotation=90 if upright else 0)
    axes.set_yticks(ticks, names)
    ends = -0.5, len(classes) - 0.5
    axes.set(xlabel="predicted class", ylabel="true class", xlim=ends, ylim=ends[::-1])
    texts = [f"{count:,}" for count in cells["count"]]
    if len(classes) <= _MOST_COUNTED and (room(texts) - 0.17) * len(classes) < side:
        for row, column, text, depth in zip(rows, columns, texts, depths, strict=True):
            colour = "white" if depth > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour)
    return figure, cells


def _ranked_together(summary: Summary, predictions: pd.DataFrame) -> list[pd.DataFrame]:
    """The parts over which the summary's AUC is a mean: folds if it can be, and else repeats."""
    if "fold" not in predictions:
        return [predictions]
    keys = ["repeat", "fold"] if summary["design"]["auc_within_folds"] else ["repeat"]
    return [part for _, part in predictions.groupby(keys)]


def _mean_curve(parts: list[pd.DataFrame], name: str) -> tuple[np.ndarray, np.ndarray]:
    """The parts' mean sensitivity at each specificity, so that its area is their mean AUC."""
    curves = []
    for part in parts:
        inside = part["label"] == name
        # As in the AUC, a fold whose classifier gives no probabilities counts as certain.
        shares = part[f"probability_{name}"].fillna((part["predicted"] == name).astype(float))
        if inside.any() and not inside.all():
            curves.append(roc_curve(inside, shares)[:2])
    corners = np.unique(np.concatenate([false for false, _ in curves]))
    # A curve may rise straight up at a corner, so it is read on either side.
    sides = np.add.outer(corners, [-1e-12, 1e-12]).ravel()
    return corners.repeat(2), np.mean([np.interp(sides, *curve) for curve in curves], axis=0)
