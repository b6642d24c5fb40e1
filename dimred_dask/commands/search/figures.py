"""Figures of the search: which methods and settings scored how."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from dimred_dask.methods.core.base import feature_count
from dimred_dask.report.canvas import (
    ACCENT,
    INK,
    MUTED,
    Drawn,
    add_legend,
    as_percent,
    colours,
    picture,
    short,
    single,
)
from dimred_dask.report.method_names import is_control, marked, parameter
from dimred_dask.report.score_figures import dot_plot
from dimred_dask.report.wording import SCORINGS, WHOLE_SEARCH, Summary, ranked_methods


@picture
def method_intervals(summary: Summary) -> Drawn:
    scored = {name: own for name, own in ranked_methods(summary) if own["score"] is not None}
    tints = [ACCENT, *(MUTED if is_control(name) else INK for name in scored)]
    rows = {WHOLE_SEARCH: summary["estimate"]} | {marked(name): e for name, e in scored.items()}
    numbers = pd.DataFrame(rows.values(), list(rows))[["score", "low", "high"]]
    near = summary["chance"] > numbers["low"].min() - 0.3
    line = ("guessing", summary["chance"]) if near else None
    return dot_plot(numbers.rename_axis("method"), SCORINGS[summary["scoring"]], line, tints)


@picture
def score_by_size(grid: pd.DataFrame, summary: Summary, key: str) -> Drawn | None:
    """Each method's best score at each value of this parameter, with the saved model's marked."""
    sizes = [_size(params, key, summary["n_features"]) for params in grid["params"]]
    best, noun = summary["best"], parameter(key)
    chosen = (grid["method"] == best["method"]) & grid["params"].map(best["params"].__eq__)
    points = grid.assign(**{noun: pd.array(sizes, "Int64")})
    curves = points.groupby(["method", noun], sort=False)["score"].max()
    if not curves.index.get_level_values("method").duplicated().any():
        return None
    methods = list(curves.index.unique("method"))
    names = [short(marked(name)) for name in methods] + ["saved model"] * bool(chosen.any())
    figure, axes = single(2.0, left=0.65, legend=names)
    for name, colour in zip(methods, colours(len(methods)), strict=True):
        look = {"color": MUTED, "linestyle": "--"} if is_control(name) else {"color": colour}
        axes.plot(curves[name].sort_index(), marker="o", markersize=3, linewidth=1.2, **look)
    for size, score in points.loc[chosen, [noun, "score"]].to_numpy()[:1]:
        if pd.isna(size):
            axes.axhline(score, color=INK, linestyle=":")
        else:
            axes.plot(size, score, "o", markersize=10, color=INK, fillstyle="none")
    axes.set(xscale="log", xlabel=f"{noun} kept", ylabel=SCORINGS[summary["scoring"]])
    ticks = _spread_out(np.unique(curves.index.get_level_values(noun).to_numpy(int)))
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set_ylim(as_percent(axes.yaxis))
    axes.grid(alpha=0.3)
    add_legend(figure, axes.lines, names)
    return figure, curves.sort_index().reset_index()


@picture
def convergence(diagnostics: dict[str, dict[str, Any]]) -> Drawn | None:
    curves = {
        f"{short(name)}: {measure}{', stopped early' * (not own['converged'])}": values
        for name, own in diagnostics.items()
        for measure, values in sorted(own.get("history", {}).items())
        if measure in ("residual", "change")
    }
    if not curves:
        return None
    figure, axes = single(1.8, legend=list(curves))
    for values, colour in zip(curves.values(), colours(len(curves)), strict=True):
        axes.semilogy(np.arange(1, len(values) + 1), np.maximum(values, 1e-16), color=colour)
    axes.set(xlabel="iteration")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:.0e}"))
    axes.minorticks_off()
    add_legend(figure, axes.lines, list(curves))
    rows = [(name, *step) for name, values in curves.items() for step in enumerate(values, 1)]
    return figure, pd.DataFrame(rows, columns=["curve", "iteration", "value"])


def _size(params: dict[str, Any], key: str, n_features: int) -> int | None:
    """What the narrowest step with this parameter keeps."""
    values = [v for name, v in params.items() if name.rpartition("__")[2] == key]
    counts = [feature_count(v, n_features) for v in values if isinstance(v, int | float) and v > 0]
    return min(counts, default=None)


def _spread_out(values: np.ndarray) -> list[int]:
    """Those of these rising values whose labels have room on a log axis."""
    kept, least = [int(values[0])], (values[-1] / values[0]) ** (1 / 8)
    for value in values[1:]:
        kept += [int(value)] * bool(value >= least * kept[-1])
    return kept
