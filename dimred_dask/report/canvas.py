"""The look that all figures share, and their way into a page.

Figures are SVG with real text, on one pair of axes with margins worked out from their labels:
Matplotlib's layout engines draw everything twice, which costs more than a small search.
"""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave

P = ParamSpec("P")

INK, ACCENT, MUTED = "#1f2933", "#0b6e99", "#8795a1"
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}  # for a legend

_WIDTH, _LETTER = 8.0, 0.085  # inches
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # A user's "$" is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",  # The same figure gives the same file.
}


def picture(draw: Callable[P, Figure | None]) -> Callable[P, str | None]:
    """Make a function that draws a figure return it as a data URL; None stays None."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str | None:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = draw(*args, **kwargs)
            if figure is None:
                return None
            content = io.BytesIO()
            figure.savefig(content, format="svg", metadata={"Date": None})
        return _data_url("image/svg+xml", content)

    return drawn


def heat_image(values: np.ndarray) -> str:
    """Values from 0 to 1 as a data URL, with one pixel for each."""
    content = io.BytesIO()
    imsave(content, values, vmin=0, vmax=1, cmap="magma", format="png")
    return _data_url("image/png", content)


def single(
    height: float, *, left: float = 0.8, right: float = 0.3, below: float = 0.55
) -> tuple[Figure, Axes]:
    """A figure of page width, whose axes have this height and these margins, in inches."""
    whole = height + below + 0.1
    figure = Figure((_WIDTH, whole))
    box = left / _WIDTH, below / whole, 1 - (left + right) / _WIDTH, height / whole
    return figure, figure.add_axes(box)


def room(labels: Iterable[str]) -> float:
    """The inches that the longest of these labels needs, with a tick or a marker beside it."""
    return 0.6 + _LETTER * max(map(len, labels), default=0)


def short(name: object, length: int = 22) -> str:
    """A user's name for something, cut to fit an axis, without characters that SVG forbids."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def colours(count: int) -> list[Any]:
    palette = mpl.colormaps["tab10" if count <= 10 else "tab20"]
    return [palette(number % palette.N) for number in range(count)]


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
