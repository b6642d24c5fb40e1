"""Figures of the search: which methods and settings scored how."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from dimred_dask.report.canvas import (
    ACCENT,
    BESIDE,
    INK,
    MUTED,
    colours,
    picture,
    room,
    short,
    single,
)
from dimred_dask.report.wording import SCORINGS, Summary


@picture
def method_intervals(summary: Summary) -> Figure:
    scored = {name: e for name, e in summary["methods"].items() if e["score"] is not None}
    rows = sorted(scored.items(), key=lambda item: -item[1]["score"])[::-1]  # ties as in the table
    rows.append(("whole search", summary["estimate"]))
    names = [short(name) for name, _ in rows]
    figure, axes = single(0.3 + 0.26 * len(rows), left=room(names))
    for height, (_, entry) in enumerate(rows):
        colour = ACCENT if entry is summary["estimate"] else INK
        axes.plot([entry["low"], entry["high"]], [height, height], color=colour, linewidth=1.5)
        axes.plot(entry["score"], height, "o", color=colour)
    if summary["chance"] > min(entry["low"] for _, entry in rows) - 0.3:
        axes.axvline(summary["chance"], color=MUTED, linestyle="--", label="guessing")
        axes.legend(loc="upper left")
    axes.set_yticks(range(len(rows)), names)
    axes.set_xlabel(f"{SCORINGS[summary['scoring']]} on outer folds, with 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    return figure


@picture
def score_by_dimension(grid: pd.DataFrame) -> Figure:
    best = grid.dropna(subset="score").groupby(["method", "dimensions"], sort=False)["score"].max()
    names = best.index.unique("method")
    figure, axes = single(max(2.8, 0.19 * len(names)), right=room(map(short, names)))
    for name, colour in zip(names, colours(len(names)), strict=True):
        axes.plot(best[name].sort_index(), "o-", color=colour, markersize=4, label=short(name))
    axes.set(xscale="log", xlabel="dimensions kept", ylabel="best mean inner score")
    low, high = axes.get_xlim()
    steps = (1, 2, 5) if high < 1000 * low else (1,)
    ticks = [step * 10**power for power in range(9) for step in steps]
    ticks = [tick for tick in ticks if low <= tick <= high] or [round((low + high) / 2)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(**BESIDE)
    return figure


@picture
def convergence(diagnostics: dict[str, dict[str, Any]]) -> Figure | None:
    curves = {
        f"{short(name, 30)}: {measure}{', stopped early' * (not found['converged'])}": values
        for name, found in diagnostics.items()
        for measure, values in sorted(found.get("history", {}).items())
        if measure in ("residual", "change")
    }
    if not curves:
        return None
    figure, axes = single(max(2.2, 0.19 * len(curves)), right=min(4.0, room(curves)))
    for (name, values), colour in zip(curves.items(), colours(len(curves)), strict=True):
        steps = np.arange(1, len(values) + 1)
        axes.semilogy(steps, np.maximum(values, 1e-16), color=colour, label=name)
    axes.set(xlabel="iteration")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:.0e}"))
    axes.minorticks_off()
    axes.legend(**BESIDE)
    return figure
