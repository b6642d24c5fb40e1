"""What a report says and draws of matching people that training never saw."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dimred_dask.methods.controls import is_control
from dimred_dask.metrics.scale import PERCENT
from dimred_dask.report.canvas import (
    INK,
    Drawn,
    add_legend,
    distinct,
    line_looks,
    picture,
    single,
)
from dimred_dask.report.digest import Rows
from dimred_dask.report.method_names import marked
from dimred_dask.report.wording import WHOLE_SEARCH, Summary, share_with_span, unit_text

_MOST_METHODS = 5


def verification_sentences(summary: Summary) -> list[str]:
    figures = summary["verification"]
    if not figures:
        return []
    sentence = (
        f"Among {figures['n_people']:,} such {unit_text(summary)}, with one sample of each "
        f"enrolled, the best match is right {share_with_span(figures['rank1'])} of the time."
    )
    rates = figures["tar_at_far"]
    rate = "0.01" if "0.01" in rates else next(iter(rates), None)
    if rate is None:
        return [sentence]
    return [
        f"Where {_percent(rate)} of impostor pairs are accepted, {share_with_span(rates[rate])} of "
        "genuine pairs are.",
        sentence,
    ]


def verification_rows(summary: Summary) -> Rows:
    return [
        {"method": marked(name), "EER": share_with_span(figures["eer"])}
        | {
            f"TAR at {_percent(rate)}": PERCENT.text(figure["score"])
            for rate, figure in figures["tar_at_far"].items()
        }
        | {f"rank {k}": PERCENT.text(figures[f"rank{k}"]["score"]) for k in (1, 5)}
        for name, figures in _ranked(summary).items()
    ]


@picture
def det_curves(summary: Summary) -> Drawn:
    curves = {name: pd.DataFrame(figures["det"]) for name, figures in _drawn(summary).items()}
    figure, axes = _lines(curves)
    axes.set(xscale="log", xlabel="false accept rate", ylabel="false reject rate", ylim=(0, None))
    ticks = 10.0 ** -np.arange((len(curves[WHOLE_SEARCH]) + 3) // 4)
    axes.set_xticks(ticks, list(map(_percent, ticks)))
    axes.minorticks_off()
    return figure, pd.concat(curves, names=["method"]).reset_index("method")


@picture
def cmc_curves(summary: Summary) -> Drawn:
    curves = {
        name: pd.DataFrame(enumerate(figures["cmc"], 1), columns=["rank", "identified"])
        for name, figures in _drawn(summary).items()
    }
    figure, axes = _lines(curves)
    axes.set(xlabel="rank", ylabel="identification rate")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure, pd.concat(curves, names=["method"]).reset_index("method")


def _lines(curves: dict[str, pd.DataFrame]) -> tuple:
    names = distinct(curves)
    figure, axes = single(2.2, left=0.65, legend=names)
    whole, *methods = (curve.to_numpy().T for curve in curves.values())
    axes.plot(*whole, "o", color=INK, markersize=2.5, zorder=3)
    for curve, look in zip(methods, line_looks(len(methods)), strict=True):
        axes.plot(*curve, **look)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    add_legend(figure, axes.lines, names)
    return figure, axes


def _ranked(summary: Summary) -> dict[str, Summary]:
    figures = summary["verification"]
    if not figures:
        return {}
    methods = figures["by_method"]
    order = sorted(methods, key=lambda name: (is_control(name), methods[name]["eer"]["score"]))
    return {WHOLE_SEARCH: figures} | {name: methods[name] for name in order}


def _drawn(summary: Summary) -> dict[str, Summary]:
    return dict(list(_ranked(summary).items())[: 1 + _MOST_METHODS])


def _percent(rate: str | float) -> str:
    return f"{100 * float(rate):g}%"
