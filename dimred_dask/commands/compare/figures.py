"""Figures of a comparison of runs."""

import numpy as np
import pandas as pd

from dimred_dask.methods.controls import is_control
from dimred_dask.report.canvas import (
    INK,
    LINE,
    MUTED,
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
from dimred_dask.report.method_names import marked
from dimred_dask.report.wording import Summary, scale_of


@picture
def ranks(summary: Summary) -> Drawn | None:
    if len(found := summary["mean_ranks"]) < 2:
        return None
    names = distinct(map(marked, found))
    places = np.arange(len(found))
    figure, axes = single(0.2 + LINE * len(names), left=room(names))
    axes.scatter(list(found.values()), places, s=20, color=INK, zorder=3)
    axes.set_yticks(places, names)
    axes.set(xlabel="mean rank", xlim=(0.8, len(names) + 0.2), ylim=(len(names) - 0.4, -0.6))
    axes.locator_params("x", integer=True)
    axes.grid(axis="x", alpha=0.3)
    return figure, pd.DataFrame(found.items(), columns=["method", "mean_rank"])


@picture
def curve(summary: Summary, axis: str, points: dict[str, float]) -> Drawn | None:
    """Each method's score at each point's amount. A method has one colour in all curves."""
    rows = [
        {"method": method, axis: points[column["name"]], "score": cell["score"], "sd": cell["sd"]}
        for column in summary["columns"]
        if column["name"] in points
        for method, cell in column["cells"].items()
        if cell["score"] is not None
    ]
    if not rows:
        return None
    numbers = pd.DataFrame(rows).astype({"sd": float}).sort_values(axis, kind="stable")
    scale = scale_of(summary)
    looks = dict(zip(summary["methods"], line_looks(len(summary["methods"])), strict=True))
    methods = [method for method in looks if method in set(numbers["method"])]
    names = distinct(map(marked, methods))
    lines = []
    figure, axes = single(2.0, left=0.65, legend=names)
    for method in methods:
        of_method = numbers[numbers["method"] == method]
        look = looks[method] | ({"color": MUTED} if is_control(method) else {})
        lines += axes.plot(
            of_method[axis], of_method["score"], marker="o", ms=2.5 * look["linewidth"], **look
        )
        low = of_method["score"] - of_method["sd"]
        high = of_method["score"] + of_method["sd"]
        if scale.is_percentage:
            low = low.clip(lower=0)
            high = high.clip(upper=1)
        axes.vlines(of_method[axis], low, high, colors=[look["color"]], linewidth=0.8, alpha=0.5)
    axes.set(xlabel=axis, ylabel=short(scale.title, 35), ylim=score_axis(axes.yaxis, scale))
    if len(points) <= 6:
        axes.set_xticks(list(points.values()), [f"{value:g}" for value in points.values()])
    axes.grid(alpha=0.3)
    add_legend(figure, lines, names)
    return figure, numbers
