"""Figures of held-out predictions of a measure, or of survival."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.report.canvas import (
    ACCENT,
    INK,
    LINE,
    MUTED,
    Drawn,
    add_legend,
    on_hover,
    picture,
    short,
    single,
)
from dimred_dask.report.wording import Summary
from dimred_dask.targets.survival import survival_column

_RED = "#c0392b"
_GROUPS = {"low": ACCENT, "high": _RED}
_MOST_MARKS = 1500
_MOST_STEPS = 500
_A_GROUP = 30  # samples, for one point of a calibration plot


@picture
def predicted(summary: Summary, table: pd.DataFrame) -> Drawn:
    name = _outcome_name(summary)
    figure, axes = single(2.8, left=0.7)
    _dots(axes, table, table["label"], table["predicted"])
    ends = np.quantile(table[["label", "predicted"]].to_numpy(), [0, 1])
    axes.plot(ends, ends, color=MUTED, linestyle="--", linewidth=0.8)
    axes.set(xlabel=f"observed {name}", ylabel=f"predicted {name}")
    return figure, table.filter(["sample", "label", "predicted", "low", "high"])


@picture
def residuals(summary: Summary, table: pd.DataFrame) -> Drawn:
    table = table.assign(residual=table["label"] - table["predicted"])
    figure, axes = single(2.2, left=0.7)
    _dots(axes, table, table["predicted"], table["residual"])
    axes.axhline(0, color=MUTED, linestyle="--", linewidth=0.8)
    axes.set(xlabel=f"predicted {_outcome_name(summary)}", ylabel="residual")
    return figure, table[["sample", "predicted", "residual"]]


@picture
def kaplan_meier(summary: Summary, table: pd.DataFrame) -> Drawn | None:
    if "risk_group" not in table:
        return None
    groups = {name: table[table["risk_group"] == name] for name in _GROUPS}
    groups = {name: rows for name, rows in groups.items() if len(rows)}
    names = [f"{name} risk ({rows['event'].sum():,.0f} events)" for name, rows in groups.items()]
    height = 2.2
    figure, axes = single(height, left=0.8, below=0.55 + LINE * (1 + len(groups)), legend=names)
    end = table["label"].max() or 1.0
    ticks = [tick for tick in MaxNLocator(5).tick_values(0, end) if 0 <= tick <= end]
    curves = []
    lines = []
    for number, (name, rows) in enumerate(groups.items()):
        colour = _GROUPS[name]
        curve = survival_curve(rows)
        curves.append(curve.assign(risk_group=name))
        shown = curve.take(evenly_spaced(np.arange(len(curve)), _MOST_STEPS))
        lines += axes.step(shown["time"], shown["survival"], where="post", color=colour)
        band: dict[str, Any] = {"step": "post", "color": colour, "alpha": 0.12, "linewidth": 0}
        axes.fill_between(shown["time"], shown["low"], shown["high"], **band)
        censored = shown[shown["time"].isin(rows.loc[rows["event"] == 0, "label"])]
        axes.plot(censored["time"], censored["survival"], "|", color=colour, markersize=4)
        level = -(0.55 + LINE * (number + 1)) / height
        axes.text(-0.09, level, name, transform=axes.transAxes, ha="right", color=colour)
        for tick in ticks:
            count = f"{(rows['label'] >= tick).sum():,}"
            axes.text(tick, level, count, transform=axes.get_xaxis_transform(), ha="center")
    axes.text(-0.09, -0.55 / height, "at risk", transform=axes.transAxes, ha="right", color=INK)
    if ratio := summary["outcome_facts"]["hazard_ratio"]:
        text = f"hazard ratio {ratio['score']:.2f} ({ratio['low']:.2f} to {ratio['high']:.2f})"
        axes.text(1, 1, text, transform=axes.transAxes, ha="right", va="top")
    axes.set(xlabel=_outcome_name(summary), ylabel="free of the event", xticks=ticks)
    axes.set(xlim=(0, 1.02 * end), ylim=(0, 1.1), yticks=np.linspace(0, 1, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, lines, names)
    return figure, pd.concat(curves)


@picture
def survival_calibration(summary: Summary, table: pd.DataFrame) -> Drawn | None:
    """A group that nobody in it outlasts, and that has not died out, has no estimate."""
    horizon = summary["outcome_facts"]["horizon"]
    if horizon is None or (column := survival_column(horizon)) not in table:
        return None
    table = table.dropna(subset=[column])
    count = int(np.clip(len(table) // _A_GROUP, 2, 5))
    points = []
    for _, rows in table.groupby(pd.qcut(table[column].rank(method="first"), count, labels=False)):
        curve = survival_curve(rows)
        last = curve[curve["time"] <= horizon].iloc[-1]
        if rows["label"].max() >= horizon or last["survival"] == 0:
            observed = {"observed": last["survival"], "low": last["low"], "high": last["high"]}
            points.append({"predicted": rows[column].mean(), **observed, "n_samples": len(rows)})
    if not points:
        return None
    numbers = pd.DataFrame(points)
    figure, axes = single(2.6, left=0.7)
    axes.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=0.8)
    axes.vlines(numbers["predicted"], numbers["low"], numbers["high"], color=ACCENT, linewidth=1.2)
    axes.plot(numbers["predicted"], numbers["observed"], "o", color=ACCENT, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="observed")
    axes.set_xlabel(f"predicted to be free of the event at {horizon:g}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, numbers


def survival_curve(rows: pd.DataFrame) -> pd.DataFrame:
    """Kaplan and Meier's estimate from time 0, with Greenwood's interval on the log-log scale."""
    from scipy.stats import CensoredData, ecdf

    times = rows["label"].to_numpy()
    curve = ecdf(CensoredData.right_censored(times, rows["event"].to_numpy() == 0)).sf
    with warnings.catch_warnings(action="ignore"):  # that it is undefined at 0 and at 1
        low, high = curve.confidence_interval(method="log-log")
    return pd.DataFrame(
        {
            "time": np.r_[0, curve.quantiles],
            "survival": np.r_[1, curve.probabilities],
            "low": np.r_[np.nan, low.probabilities],
            "high": np.r_[np.nan, high.probabilities],
            "at_risk": len(times) - np.sort(times).searchsorted(np.r_[0, curve.quantiles]),
        }
    )


def _dots(axes: Any, table: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    rows = evenly_spaced(np.arange(len(table)), _MOST_MARKS)
    is_outside = np.zeros(len(table), dtype=bool)
    if "low" in table:
        is_outside = ((table["label"] < table["low"]) | (table["label"] > table["high"])).to_numpy()
    colours = np.where(is_outside[rows], _RED, ACCENT).tolist()
    size = 14 if len(rows) < 500 else 6
    dots = axes.scatter(x.iloc[rows], y.iloc[rows], size, colours, linewidths=0, alpha=0.8)
    on_hover(dots, table["sample"].iloc[rows])
    axes.locator_params(nbins=5)


def _outcome_name(summary: Summary) -> str:
    return short(summary["outcome_facts"]["column"] or "label", 30)
