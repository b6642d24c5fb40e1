"""Figures of the samples and their features, as the saved model sees them."""

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.patches import Patch

from dimred_dask.data.names import in_natural_order
from dimred_dask.report.canvas import (
    LINE,
    WIDTH,
    Drawn,
    NotebookFigure,
    add_legend,
    colours,
    distinct,
    on_hover,
    picture,
    room,
    short,
    single,
)
from dimred_dask.report.views import Views

MOST_IN_LEGEND = 20
_MAPS_IN_A_ROW = 3
_DEVIATIONS = 2.5


@picture
def embedding(views: Views, column: str | None = None) -> Drawn | None:
    """By class, or by a `column` of the sheet. One axis is drawn as a strip for each class."""
    if views.embedding is None:
        return None
    numbers = pd.DataFrame(views.embedding)
    if column is not None:
        numbers["label"] = views.colourings[column]
    classes, codes = _coded(numbers["label"])
    shown = numbers[codes < MOST_IN_LEGEND]
    names = distinct(classes[:MOST_IN_LEGEND])
    codes = codes[codes < MOST_IN_LEGEND]
    palette = colours(len(names))
    if "y" in numbers:
        figure, axes = single(2.9, legend=names)
        axes.set(xlabel="direction 1", ylabel="direction 2")
        axes.locator_params(nbins=4)
        add_legend(figure, [Patch(color=colour) for colour in palette], names)
        heights = shown["y"].to_numpy()
    else:
        figure, axes = single(min(0.6 * len(names), 3), left=room(names))
        axes.set_yticks(range(len(names)), names)
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="the one direction")
        if views.embedded == "probabilities":
            axes.set_xlabel("held-out log odds")
        heights = codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(codes))
    size = 16 if len(codes) < 500 else 7
    dots = axes.scatter(shown["x"], heights, size, palette[codes], linewidths=0)
    on_hover(dots, shown["sample"] + ": " + shown["label"])
    return figure, shown


@picture
def panel_heat(views: Views, features: list[str], unit: str = "class") -> Drawn | None:
    """The main features, in deviations from their mean, over samples in order of class."""
    if views.heat is None:
        return None
    values = np.array(views.heat["values"], dtype=float)
    classes, codes = _coded(pd.Series(views.heat["label"]))
    order = np.argsort(codes, kind="stable")
    rows = distinct(features[: len(values)])
    names = distinct(classes) if len(classes) <= MOST_IN_LEGEND else []
    height = max(0.8, 0.85 * LINE * (len(rows) + 1))
    palette = colours(len(classes))
    figure, axes = single(height, left=room([unit, *rows]), below=0.56, legend=names)
    limits = Normalize(-_DEVIATIONS, _DEVIATIONS)
    image = axes.imshow(values[:, order], "RdBu_r", limits, aspect="auto", interpolation="none")
    strip = (-0.5, len(order) - 0.5, -0.7, -1.5)
    axes.imshow(palette[codes[order]][None], aspect="auto", interpolation="none", extent=strip)
    axes.set_yticks([-1.1, *range(len(rows))], [unit, *rows])
    axes.set(xticks=[], ylim=(len(rows) - 0.5, -1.5), frame_on=False)
    bar = axes.inset_axes((0.1, -0.14 / height, 0.8, 0.07 / height))
    figure.colorbar(image, bar, location="bottom", label="standard deviations", ticks=[-2, 0, 2])
    if names:
        add_legend(figure, [Patch(color=colour) for colour in palette], names)
    numbers = pd.DataFrame(values.T, columns=features[: len(values)])
    samples = pd.DataFrame({key: views.heat[key] for key in ("sample", "label")})
    return figure, pd.concat([samples, numbers], axis=1).take(order)


@picture
def pixel_maps(views: Views, ranks: dict[str, np.ndarray]) -> Drawn | None:
    """Each method's ranking of the pixels, which holds their positions, best first."""
    if views.image_shape is None or not ranks:
        return None
    (tall, wide) = views.image_shape
    cell = WIDTH / min(len(ranks), _MAPS_IN_A_ROW)
    cell = min(cell, 1.8)
    n_rows = -(-len(ranks) // _MAPS_IN_A_ROW)
    height = (cell - 0.1) * min(tall / wide, 1.5) + 0.3
    figure = NotebookFigure((WIDTH, n_rows * height))
    numbers = {}
    for number, (name, columns) in enumerate(ranks.items()):
        rank = np.full(tall * wide, np.nan)
        rank[columns] = np.arange(1, len(columns) + 1)
        numbers[name] = rank = rank.reshape((tall, wide), order=views.image_order)
        row, column = divmod(number, _MAPS_IN_A_ROW)
        corner = (column * cell + 0.05) / WIDTH, (n_rows - row - 1 + 0.05 / height) / n_rows
        axes = figure.add_axes((*corner, (cell - 0.1) / WIDTH, (1 - 0.3 / height) / n_rows))
        axes.imshow(np.nan_to_num(rank, nan=len(columns)), "magma_r", interpolation="none")
        axes.set_title(short(name, 16), fontsize=8, pad=3)
        axes.set_axis_off()
    places = dict(zip(("row", "column"), np.indices((tall, wide)) + 1, strict=True))
    return figure, pd.DataFrame(
        {name: values.ravel() for name, values in (places | numbers).items()}
    )


@picture
def basis_images(views: Views) -> Drawn | None:
    """A row for each projection, with its first directions as pictures."""
    bases = {name: found["basis"] for name, found in views.diagnostics.items() if "basis" in found}
    if views.image_shape is None or not bases:
        return None
    tall, wide = views.image_shape
    names = distinct(bases)
    count = max(map(len, bases.values()))
    gap = max(1, wide // 16)
    sheet = np.full((len(bases) * (tall + gap), count * (wide + gap)), np.nan)
    numbers = {}
    for row, (name, basis) in enumerate(bases.items()):
        for column, weights in enumerate(basis):
            image = np.reshape(weights, (tall, wide), order=views.image_order)
            sheet[row * (tall + gap) :, column * (wide + gap) :][:tall, :wide] = image
            numbers[f"{name} {column + 1}"] = image.ravel()
    across = min(WIDTH - room(names) - 0.2, 0.9 * count)
    figure, axes = single(across * len(sheet) / sheet.shape[1], left=room(names), below=0.05)
    reach = np.nanmax(np.abs(sheet))
    axes.imshow(sheet, "gray", vmin=-reach, vmax=reach, interpolation="none")
    axes.set_yticks(np.arange(len(names)) * (tall + gap) + tall / 2, names)
    axes.set(xticks=[], frame_on=False, anchor="W")
    axes.tick_params(length=0)
    places = dict(zip(("row", "column"), np.indices((tall, wide)).reshape(2, -1) + 1, strict=True))
    return figure, pd.DataFrame(places | numbers)


def _coded(labels: pd.Series) -> tuple[list[str], np.ndarray]:
    classes = in_natural_order(set(labels))
    return classes, pd.Index(classes).get_indexer(pd.Index(labels))
