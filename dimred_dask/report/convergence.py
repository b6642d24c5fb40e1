"""The figure of how iterative solvers converged."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from dimred_dask.report.canvas import Drawn, add_legend, line_looks, picture, short, single


@picture
def convergence(diagnostics: dict[str, dict[str, Any]]) -> Drawn | None:
    curves = {}
    for name, found in diagnostics.items():
        for measure, values in sorted(found.get("history", {}).items()):
            if measure in ("residual", "change") or len(found["history"]) == 1:
                ending = "" if found["converged"] else ", stopped early"
                curves[f"{short(name)}: {measure}{ending}"] = values
    if not curves:
        return None
    figure, axes = single(1.8, legend=list(curves))
    for values, look in zip(curves.values(), line_looks(len(curves)), strict=True):
        axes.semilogy(np.arange(1, len(values) + 1), np.maximum(values, 1e-16), **look)
    axes.set(xlabel="iteration")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:.0e}"))
    axes.minorticks_off()
    add_legend(figure, axes.lines, list(curves))
    rows = [(name, *step) for name, values in curves.items() for step in enumerate(values, 1)]
    return figure, pd.DataFrame(rows, columns=["curve", "iteration", "value"])
