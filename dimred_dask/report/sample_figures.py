"""Figures of the samples as the chosen method sees them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from dimred_dask.report.canvas import BESIDE, INK, colours, picture, room, short, single
from dimred_dask.report.evidence import Embedding

_MAX_NAMED_CLASSES = 20
_MARKERS = "os^Dv"


@picture
def confusion(predictions: pd.DataFrame, classes: list[str]) -> Figure:
    """The confusion matrix, coloured by share of the true class, so that rare errors show too."""
    counts = pd.crosstab(predictions["label"], predictions["predicted"], dropna=False)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ticks = range(0, len(classes), -(-len(classes) // _MAX_NAMED_CLASSES))
    names = [short(classes[tick]) for tick in ticks]
    upright, height = sum(map(len, names)) > 30, min(5.0, 1.0 + 0.3 * len(classes))
    margins = {"left": room(names), "right": 1.0, "below": room(names) if upright else 0.55}
    figure, axes = single(height, **margins)
    axes.imshow(shares, "Blues", PowerNorm(0.5, 0, 1), aspect="auto", interpolation="none")
    axes.set_xticks(ticks, names, rotation=90 * upright)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="predicted class", ylabel="true class")
    if len(classes) <= _MAX_NAMED_CLASSES:
        for row, column in np.argwhere(counts):
            colour, text = "white" if shares[row, column] > 0.4 else INK, f"{counts[row, column]:,}"
            axes.text(column, row, text, ha="center", va="center", color=colour)
    return figure


@picture
def embedding_plot(embedding: Embedding, classes: list[str]) -> Figure:
    points, flat = embedding.points, embedding.points.shape[1] < 2
    names = [f" {short(name)}" for name in classes if len(classes) <= _MAX_NAMED_CLASSES]
    figure, axes = single(2.0 if flat else 4.0, right=room(names))
    if flat:
        points = np.column_stack([points, np.random.default_rng(0).random(len(points))])
        axes.set(yticks=[], xlabel="the one direction", ylabel="spread at random")
    else:
        axes.set(xlabel="direction 1", ylabel="direction 2")
    look: dict[str, Any] = {
        "markersize": 5 if len(points) < 500 else 3,
        "markeredgewidth": 0,
        "alpha": 0.8,
    }
    for number, (name, colour) in enumerate(zip(classes, colours(len(classes)), strict=True)):
        marker = _MARKERS[number // 20 % len(_MARKERS)]
        axes.plot(*points[embedding.labels == name].T, marker, color=colour, **look)
    if names:
        axes.legend(axes.lines, names, **BESIDE)
    return figure
