"""The figure that only an exploration has."""

import pandas as pd

from dimred_dask.report.canvas import INK, MUTED, Drawn, add_legend, picture, single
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
