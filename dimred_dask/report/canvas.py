"""The look that all figures share, and their way into a page and into files.

A figure is as wide as a journal's column, so its text can be read on a phone. Margins are worked
out from the labels: Matplotlib's layout engines draw everything twice, which costs more than a
small search.
"""

import base64
import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, wraps
from itertools import cycle
from typing import Any, ParamSpec
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dimred_dask.metrics.scale import Scale

P = ParamSpec("P")
Drawn = tuple[Figure, pd.DataFrame]  # with the numbers that it shows

INK = "#1f2933"
ACCENT = "#0b6e99"
MUTED = "#8795a1"
WIDTH = 3.7  # inches
LINE = 0.16  # inches

_SVG = "http://www.w3.org/2000/svg"
_LINK = "http://www.w3.org/1999/xlink"
_CUT = "\N{HORIZONTAL ELLIPSIS}"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # A user's "$" is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.unicode_minus": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",  # The same figure gives the same file.
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
}

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", _LINK)


class NotebookFigure(Figure):
    """Shows itself in a notebook, which a plain figure does only once pyplot is loaded."""

    def _repr_svg_(self) -> str:
        return Picture(self, pd.DataFrame()).svg_file


@dataclass(frozen=True, eq=False)
class Picture:
    figure: Figure
    numbers: pd.DataFrame

    @cached_property
    def svg(self) -> Markup:
        """Fit to stand in a page. All text in it is escaped."""
        root = ElementTree.fromstring(self._saved("svg", {"Date": None}))
        root[:] = [child for child in root if child.tag != f"{{{_SVG}}}metadata"]
        for group in root.iter(f"{{{_SVG}}}g"):
            group.attrib.pop("id", None)  # A page's figures would share them.
        for link in list(root.iter(f"{{{_SVG}}}a")):
            title = ElementTree.SubElement(link, f"{{{_SVG}}}title")
            link.tag = f"{{{_SVG}}}g"
            title.text = unquote(link.attrib[f"{{{_LINK}}}href"])
            link.attrib.clear()
        for element in root.iter():
            element.tail = None
            if len(element):
                element.text = None
        return Markup(ElementTree.tostring(root, encoding="unicode"))

    @property
    def svg_file(self) -> str:
        """Only what can be seen. A file gets passed on, and its marks' titles name the samples."""
        root = ElementTree.fromstring(self.svg)
        for group in root.iter(f"{{{_SVG}}}g"):
            group[:] = [child for child in group if child.tag != f"{{{_SVG}}}title"]
        return ElementTree.tostring(root, encoding="unicode")

    @property
    def url(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg_file.encode()).decode()}"

    @property
    def pdf(self) -> bytes:
        return self._saved("pdf", {"CreationDate": None})

    def _saved(self, kind: str, metadata: dict[str, None]) -> bytes:
        with _styled():
            self.figure.savefig(content := io.BytesIO(), format=kind, metadata=metadata)
        return content.getvalue()


def picture(draw: Callable[P, Drawn | None]) -> Callable[P, Picture | None]:
    """Have a function draw in our style. It returns None if it has nothing to show."""

    @wraps(draw)
    def styled(*args: P.args, **kwargs: P.kwargs) -> Picture | None:
        with _styled():
            drawn = draw(*args, **kwargs)
        return drawn and Picture(*drawn)

    return styled


def single(
    height: float, *, left: float = 0.55, below: float = 0.45, legend: Sequence[str] = ()
) -> tuple[Figure, Axes]:
    """A figure whose axes have this height and these margins, in inches, and room for a legend."""
    if legend:
        below += LINE * math.ceil(len(legend) / _n_columns(legend)) + 0.05
    whole = height + below + 0.1
    figure = NotebookFigure((WIDTH, whole))
    box = left / WIDTH, below / whole, 1 - (left + 0.2) / WIDTH, height / whole
    return figure, figure.add_axes(box)


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """At the foot of a figure that `single` made room in."""
    spacing = {"columnspacing": 1, "handlelength": 1.5, "handletextpad": 0.4, "labelspacing": 0.35}
    # Matplotlib hides a name that starts with an underscore.
    labels = [f" {name}" for name in names]
    columns = _n_columns(names)
    figure.legend(handles, labels, loc="lower center", borderaxespad=0, ncols=columns, **spacing)


def score_axis(axis: Axis, scale: Scale) -> tuple[float, float]:
    """Label an axis of scores, and return limits that are wide enough for round labels."""
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    low, high = axis.get_data_interval()
    if not scale.is_percentage:
        margin = max(0.06 * (high - low), 0.01 * (abs(high) if scale.has_units else 1))
        return low - margin, high + margin
    axis.set_major_formatter(PercentFormatter(1, decimals=0))
    margin = max(0.06 * (high - low), (0.05 - high + low) / 2)
    top = min(high + margin, 1 + 0.06 * max(high - low, 0.05))
    return min(low - margin, top - 0.05), top


def on_hover(marks: Collection, texts: Iterable[str]) -> None:
    """Matplotlib can give each mark a link only, which `Picture.svg` turns into its title."""
    marks.set_urls([quote(short(text, 200)) for text in texts])


def room(labels: Iterable[str]) -> float:
    """The inches that the longest of these labels needs, with a tick beside it."""
    font = FontProperties()
    widths = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in labels)
    return 0.18 + max(widths, default=0) / 72


def short(name: object, length: int = 20) -> str:
    """A user's name without characters that SVG forbids. A long one keeps its two ends."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    tail = length // 2
    return text if len(text) <= length else f"{text[: length - tail - 1]}{_CUT}{text[-tail:]}"


def distinct(names: Iterable[object]) -> list[str]:
    """Short names, numbered where they would be alike."""
    cut = pd.Series(list(map(short, names)), dtype=object)
    numbers = cut.groupby(cut).cumcount() + 1
    return list(cut.where(~cut.duplicated(keep=False), cut + " #" + numbers.astype(str)))


def colours(count: int) -> np.ndarray:
    """All different. Past ten, hues a golden angle apart, in three depths."""
    if count <= 10:
        return mpl.colormaps["tab10"](np.arange(count))[:, :3]
    steps = np.arange(count)
    depths = np.array([[0.9, 0.8], [0.55, 0.9], [0.9, 0.5]])[steps % 3]
    return hsv_to_rgb(np.column_stack([steps * 0.381966 % 1, depths]))


def line_looks(count: int) -> list[dict[str, Any]]:
    """Each is thinner than the one before and dashed otherwise, so that none can hide another."""
    widths = np.linspace(2.2, 1.0, count) if count > 2 else [1.4] * count
    return [
        {"color": colour, "linewidth": width, "linestyle": dashes}
        for colour, width, dashes in zip(colours(count), widths, cycle(["-", "--", "-.", ":"]))
    ]


def _n_columns(names: Sequence[str]) -> int:
    return max(1, int(WIDTH // (room(names) + 0.2)))


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
