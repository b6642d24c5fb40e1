"""Figures of the search: which methods and settings scored how."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from dimred_dask.report.canvas import ACCENT, INK, MUTED, colours, panels, picture, short, single
from dimred_dask.report.wording import SCORINGS, Summary

_MAX_ANNOTATED_CELLS = 36
_MAX_TICKS = 12


@picture
def method_intervals(summary: Summary) -> Figure:
    scored = {name: e for name, e in summary["methods"].items() if e["score"] is not None}
    rows = sorted(scored.items(), key=lambda item: -item[1]["score"])[::-1]  # ties as in the table
    rows.append(("whole search", summary["estimate"]))
    figure, axes = single(0.9 + 0.28 * len(rows))
    for height, (_, entry) in enumerate(rows):
        colour = ACCENT if entry is summary["estimate"] else INK
        axes.plot([entry["low"], entry["high"]], [height, height], color=colour, linewidth=1.5)
        axes.plot(entry["score"], height, "o", color=colour)
    if summary["chance"] > min(entry["low"] for _, entry in rows) - 0.3:
        axes.axvline(summary["chance"], color=MUTED, linestyle="--", label="guessing")
        axes.legend(loc="upper left")
    axes.set_yticks(range(len(rows)), [name for name, _ in rows])
    axes.set_xlabel(f"{SCORINGS[summary['scoring']]} on outer folds, with 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    return figure


@picture
def score_by_dimension(grid: pd.DataFrame) -> Figure:
    best = grid.dropna(subset="score").groupby(["method", "dimensions"], sort=False)["score"].max()
    figure, axes = single(3.4)
    names = best.index.unique("method")
    for name, colour in zip(names, colours(len(names)), strict=True):
        axes.plot(best[name].sort_index(), "o-", color=colour, markersize=4, label=name)
    axes.set(xscale="log", xlabel="dimensions kept", ylabel="best mean inner score")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", ncols=1 + len(names) // 16)
    return figure


@picture
def parameter_maps(grid: pd.DataFrame) -> Figure | None:
    """For each method, the best score at each pair of values of its two weightiest parameters."""
    tables = {
        name: _parameter_table(points)
        for name, points in grid.dropna().groupby("method", sort=False)
    }
    shown = {name: table for name, table in tables.items() if table is not None}
    if not shown:
        return None
    figure, all_axes = panels(len(shown), 2.3)
    for axes, (name, table) in zip(all_axes, shown.items(), strict=True):
        _heat_map(axes, table, grid["score"].min(), grid["score"].max())
        axes.set_title(str(name))
    return figure


@picture
def convergence(diagnostics: dict[str, dict[str, Any]]) -> Figure | None:
    iterative = {name: found for name, found in diagnostics.items() if "history" in found}
    if not iterative:
        return None
    figure, all_axes = panels(len(iterative), 2.3)
    for axes, (name, found) in zip(all_axes, iterative.items(), strict=True):
        for measure in sorted(found["history"].keys() & {"residual", "change"}):
            values = np.maximum(found["history"][measure], 1e-16)
            axes.semilogy(np.arange(1, len(values) + 1), values, label=measure)
        ending = "converged" if found["converged"] else "stopped at max_iter"
        axes.set(title=f"{name}\n{ending}", xlabel="iteration")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:.0e}"))
        axes.tick_params(axis="y", which="minor", labelleft=False)
        axes.legend()
    return figure


def _parameter_table(points: pd.DataFrame) -> pd.DataFrame | None:
    values = pd.DataFrame([{k: str(v) for k, v in params.items()} for params in points["params"]])
    scores = pd.Series(points["score"].to_numpy())
    sway = {
        key: np.ptp(scores.groupby(values[key]).max())
        for key in values
        if values[key].nunique() > 1
    }
    keys: list[Any] = []
    for key in sorted(sway, key=lambda key: (key == "classifier", -sway[key])):
        # A parameter that moves in step with another would only draw a diagonal.
        if not keys or len(values[[keys[0], key]].drop_duplicates()) > values[key].nunique():
            keys.append(key)
    if not keys:
        return None
    columns, rows = (
        values[keys[0]],
        values[keys[1]] if len(keys) > 1 else pd.Series("", scores.index),
    )
    table = scores.groupby([rows, columns]).max().unstack()
    return table.reindex(
        index=rows.dropna().unique(), columns=columns.dropna().unique()
    ).rename_axis(index=rows.name, columns=columns.name)


def _heat_map(axes: Axes, table: pd.DataFrame, low: float, high: float) -> None:
    axes.imshow(table.to_numpy(), cmap="Blues", vmin=low, vmax=max(high, low + 1e-9), aspect="auto")
    for axis, labels in ((axes.xaxis, table.columns), (axes.yaxis, table.index)):
        ticks = range(0, len(labels), -(-len(labels) // _MAX_TICKS))
        axis.set_ticks(ticks, [short(labels[tick], 9) for tick in ticks])
        axis.set_label_text(short(labels.name or "", 30))
    axes.tick_params(length=0, labelsize=8)
    axes.tick_params(axis="x", rotation=90 if table.shape[1] > 6 else 0)
    if table.size <= _MAX_ANNOTATED_CELLS:
        for (row, column), score in np.ndenumerate(table.to_numpy()):
            colour = "white" if score > low + 0.6 * (high - low) else INK
            text = "" if np.isnan(score) else f"{100 * score:.0f}"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
