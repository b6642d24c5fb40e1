"""The figures that only an exploration has."""

import pandas as pd

from dimred_dask.report.canvas import ACCENT, INK, MUTED, Drawn, add_legend, picture, single
from dimred_dask.report.wording import Summary


@picture
def cluster_evidence(summary: Summary) -> Drawn:
    numbers = pd.DataFrame(summary["tried"])
    names = ["the data", "the most of 99 clouds"]
    figure, axes = single(2.0, legend=names)
    axes.plot(numbers["parts"], numbers["excess"], "o-", color=INK, markersize=3, linewidth=1.2)
    axes.axhline(summary["threshold"], color=MUTED, linestyle="--")
    axes.set(xlabel="number of parts", ylabel="excess, in standard deviations")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    add_legend(figure, axes.lines, names)
    return figure, numbers


@picture
def cluster_choice(summary: Summary) -> Drawn | None:
    if summary["n_clusters"] == 1:
        return None
    tried = pd.DataFrame(summary["tried"]).dropna(subset=["silhouette"])
    numbers = tried.groupby("clusters", as_index=False)[["silhouette"]].max()
    names = ["the best partition of so many", "chosen"]
    figure, axes = single(2.0, legend=names)
    axes.plot(
        numbers["clusters"], numbers["silhouette"], "o-", color=INK, markersize=3, linewidth=1.2
    )
    chosen = summary["n_clusters"], summary["silhouette"]
    axes.plot(*chosen, "o", color=ACCENT, markersize=10, fillstyle="none", clip_on=False)
    axes.set(xlabel="number of clusters", ylabel="silhouette")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    add_legend(figure, axes.lines, names)
    return figure, numbers
