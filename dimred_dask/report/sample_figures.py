"""Figures of the data as the chosen methods see it: classes, samples and features."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dimred_dask.report.canvas import ACCENT, INK, colours, panels, picture, short, single
from dimred_dask.report.evidence import Embedding

_MAX_NAMED_CLASSES = 20
_TOP_FEATURES = 15
_MARKERS = "os^Dv"


@picture
def confusion(predictions: pd.DataFrame, classes: list[str]) -> Figure:
    """The confusion matrix, coloured by share of the true class, beside each class's recall."""
    counts = pd.crosstab(predictions["label"], predictions["predicted"], dropna=False)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((8.0, min(5.5, 2.0 + 0.25 * len(classes))))
    matrix, recall = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ticks = range(0, len(classes), -(-len(classes) // (2 * _MAX_NAMED_CLASSES)))
    names, size = [short(classes[tick]) for tick in ticks], 9 if len(classes) <= 20 else 7
    matrix.set_xticks(ticks, names, rotation=90 * (sum(map(len, names)) > 30), fontsize=size)
    matrix.set_yticks(ticks, names, fontsize=size)
    matrix.set(xlabel="predicted class", ylabel="true class")
    if len(classes) <= 12:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else INK
            matrix.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    recall.barh(range(len(classes)), shares.diagonal(), color=ACCENT, height=0.6)
    recall.set(xlim=(0, 1), xlabel="recall")
    recall.xaxis.set_major_formatter(PercentFormatter(1))
    recall.grid(axis="x", alpha=0.3)
    return figure


@picture
def embedding_plot(embedding: Embedding, classes: list[str]) -> Figure:
    points, flat = embedding.points, embedding.points.shape[1] < 2
    figure, axes = single(2.6 if flat else 4.4)
    if flat:
        points = np.column_stack([points, np.random.default_rng(0).random(len(points))])
        axes.set(yticks=[], xlabel="the one direction", ylabel="spread at random")
    else:
        axes.set(xlabel="direction 1", ylabel="direction 2")
    dots = [
        axes.scatter(
            points[embedding.labels == name, 0],
            points[embedding.labels == name, 1],
            s=22 if len(points) < 500 else 9,
            color=colour,
            marker=_MARKERS[number // 20 % len(_MARKERS)],
            alpha=0.8,
            linewidths=0,
        )
        for number, (name, colour) in enumerate(zip(classes, colours(len(classes)), strict=True))
    ]
    if len(classes) <= _MAX_NAMED_CLASSES:
        figure.legend(dots, [f" {short(name)}" for name in classes], loc="outside right upper")
    return figure


@picture
def feature_stability(features: pd.DataFrame) -> Figure | None:
    if features.empty:
        return None
    methods = features.groupby("method", sort=False)
    figure, all_axes = panels(len(methods), 2.9)
    for axes, (name, table) in zip(all_axes, methods, strict=True):
        top = table.head(_TOP_FEATURES)[::-1]
        axes.barh(range(len(top)), top["frequency"], color=ACCENT, height=0.65)
        axes.set_yticks(
            range(len(top)), [short(feature, 16) for feature in top["feature"]], fontsize=8
        )
        title = f"{name}, keeping about {table['frequency'].sum():,.0f}"
        axes.set(title=title, xlim=(0, 1), xlabel="folds that chose it")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@picture
def pixel_maps(maps: dict[str, np.ndarray]) -> Figure | None:
    if not maps:
        return None
    figure, all_axes = panels(len(maps), 1.9, per_row=5)
    for axes, (name, merit) in zip(all_axes, maps.items(), strict=True):
        axes.imshow(merit, cmap="magma", vmin=0, vmax=1)
        axes.set_title(name)
        axes.set_axis_off()
    return figure
