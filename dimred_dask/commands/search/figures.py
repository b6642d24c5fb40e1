"""Figures of the search: which methods and settings scored how."""

from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.search.settings_maps import SettingsMap
from dimred_dask.commands.search.verdict import method_title, ranked_methods
from dimred_dask.methods.controls import is_control
from dimred_dask.methods.core.base import feature_count
from dimred_dask.report.canvas import (
    ACCENT,
    INK,
    LINE,
    MUTED,
    WIDTH,
    Drawn,
    add_legend,
    distinct,
    line_looks,
    picture,
    room,
    score_axis,
    short,
    single,
)
from dimred_dask.report.method_names import marked, parameter_title
from dimred_dask.report.score_figures import dot_plot
from dimred_dask.report.wording import WHOLE_SEARCH, Summary, scale_of


@picture
def method_intervals(summary: Summary) -> Drawn:
    scale = scale_of(summary)
    scored = {name: e for name, e in ranked_methods(summary).items() if e["score"] is not None}
    tints = {name: MUTED if is_control(name) else INK for name in scored}
    tints = (
        {WHOLE_SEARCH: ACCENT}
        | tints
        | dict.fromkeys({summary["best"]["method"]} & {*scored}, ACCENT)
    )
    rows = {WHOLE_SEARCH: summary["estimate"]}
    rows |= {method_title(summary, name): entry for name, entry in scored.items()}
    numbers = pd.DataFrame(rows.values(), list(rows))[["score", "low", "high"]]
    is_near = numbers["low"].min() - 0.3 < summary["chance"] < numbers["high"].max() + 0.3
    line = ("chance level", summary["chance"]) if is_near or scale.has_units else None
    return dot_plot(numbers.rename_axis("method"), scale, line, list(tints.values()))


@picture
def score_by_size(grid: pd.DataFrame, summary: Summary, key: str) -> Drawn | None:
    """Each method's best score at each value of this parameter, with the saved model's marked."""
    sizes = [_size(params, key, summary["n_features"]) for params in grid["params"]]
    best = summary["best"]
    noun = parameter_title(key)
    scale = scale_of(summary)
    chosen = (grid["method"] == best["method"]) & grid["params"].map(best["params"].__eq__)
    points = grid.assign(**{noun: pd.array(sizes, "Int64")})
    curves = points.groupby(["method", noun], sort=False)["score"].agg(
        "max" if scale.greater_is_better else "min"
    )
    if not curves.index.get_level_values("method").duplicated().any():
        return None
    methods = list(curves.index.unique("method"))
    names = [short(marked(name)) for name in methods]
    if chosen.any():
        names.append("saved model")
    figure, axes = single(2.0, left=0.65, legend=names)
    for name, look in zip(methods, line_looks(len(methods)), strict=True):
        look |= {"color": MUTED} if is_control(name) else {}
        axes.plot(curves[name].sort_index(), marker="o", markersize=3, **look)
    for size, score in points.loc[chosen, [noun, "score"]].to_numpy()[:1]:
        if pd.isna(size):
            axes.axhline(score, color=INK, linestyle=":")
        else:
            axes.plot(size, score, "o", markersize=10, color=INK, fillstyle="none")
    axes.set(xscale="log", xlabel=f"{noun} kept", ylabel=short(scale.title, 35))
    ticks = _spread_out(np.unique(curves.index.get_level_values(noun).to_numpy(int)))
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set_ylim(score_axis(axes.yaxis, scale))
    axes.grid(alpha=0.3)
    add_legend(figure, axes.lines, names)
    return figure, curves.sort_index().reset_index()


@picture
def held_out_by_dimension(summary: Summary) -> Drawn | None:
    numbers = pd.DataFrame(summary["by_dimension"], columns=["method", "dimensions", "score"])
    numbers = numbers[numbers["method"].duplicated(keep=False)]
    if numbers.empty:
        return None
    scale = scale_of(summary)
    curves = dict(list(numbers.groupby("method", sort=False)))
    names = distinct(curves)
    figure, axes = single(2.2, left=0.65, legend=names)
    for curve, look in zip(curves.values(), line_looks(len(curves)), strict=True):
        axes.plot(curve["dimensions"], curve["score"], marker="o", markersize=2.5, **look)
    axes.set(xlabel="dimensions", ylabel=short(scale.title, 35), xlim=(0, None))
    axes.locator_params("x", integer=True, nbins=6)
    axes.set_ylim(score_axis(axes.yaxis, scale))
    axes.grid(alpha=0.3)
    add_legend(figure, axes.lines, names)
    return figure, numbers


@picture
def settings_figure(table: SettingsMap) -> Drawn:
    """A table of the page, as a figure for a paper."""
    rows = [short(name, 24) for name in table.rows]
    columns = [short(name, 24) for name in table.columns]
    left = room(rows) + LINE
    is_upright = (room(columns) - 0.1) * len(columns) > WIDTH - left - 0.2
    below = room(columns) + LINE if is_upright else 0.45
    figure, axes = single(0.3 * len(rows), left=left, below=below)
    shades = [[cell.shade if cell.text else np.nan for cell in row] for row in table.rows.values()]
    axes.pcolormesh(np.array(shades), cmap="Blues", vmin=-0.1, vmax=1.8)
    numbers = []
    for down, (row, cells) in enumerate(table.rows.items()):
        for across, (column, cell) in enumerate(zip(table.columns, cells, strict=True)):
            axes.text(across + 0.5, down + 0.5, cell.text, ha="center", va="center")
            numbers.append((row, column, cell.text))
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 if is_upright else 0)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set(xlabel=short(table.column_parameter, 40), ylabel=short(table.row_parameter, 14))
    axes.invert_yaxis()
    headings = [table.row_parameter, table.column_parameter, "score"]
    return figure, pd.DataFrame(numbers, columns=headings)


def _size(params: dict[str, Any], key: str, n_features: int) -> int | None:
    """What the narrowest step with this parameter keeps."""
    values = [v for name, v in params.items() if name.rpartition("__")[2] == key]
    counts = [feature_count(v, n_features) for v in values if isinstance(v, int | float) and v > 0]
    return min(counts, default=None)


def _spread_out(values: np.ndarray) -> list[int]:
    """Those of these rising values whose labels have room on a log axis."""
    kept = [int(values[0])]
    least = (values[-1] / values[0]) ** (1 / 8)
    for value in values[1:]:
        if value >= least * kept[-1]:
            kept.append(int(value))
    return kept


@picture
def learning_curve(summary: Summary) -> Drawn | None:
    if not summary["learning_curve"] or len(summary["learning_curve"]["points"]) < 2:
        return None
    scale = scale_of(summary)
    numbers = pd.DataFrame(summary["learning_curve"]["points"])
    figure, axes = single(2.0, left=0.65)
    axes.vlines(numbers["n_train"], numbers["low"], numbers["high"], color=ACCENT, linewidth=1.2)
    axes.plot(numbers["n_train"], numbers["score"], "o-", color=ACCENT)
    axes.set(xlabel="training samples", ylabel=short(scale.title, 35), xlim=(0, None))
    axes.set_ylim(score_axis(axes.yaxis, scale))
    axes.grid(alpha=0.3)
    return figure, numbers
