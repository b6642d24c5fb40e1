"""The look that all figures share, and their way into a page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

P = ParamSpec("P")

INK, ACCENT, MUTED = "#1f2933", "#0b6e99", "#8795a1"

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # A user's "$" is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def picture(draw: Callable[P, Figure | None]) -> Callable[P, str | None]:
    """Make a function that draws a figure return it as a PNG data URL; None stays None."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str | None:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = draw(*args, **kwargs)
            if figure is None:
                return None
            content = io.BytesIO()
            figure.savefig(content, format="png", dpi=130)
        return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()

    return drawn


def single(height: float, width: float = 8.0) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    return figure, figure.subplots()


def panels(count: int, height: float, per_row: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure of page width with this many panels."""
    n_rows = -(-count // per_row)
    figure = Figure((8.0, height * n_rows))
    return figure, [figure.add_subplot(n_rows, per_row, number + 1) for number in range(count)]


def short(name: object, length: int = 22) -> str:
    """A user's name for something, cut to fit an axis."""
    text = " ".join(str(name).split())
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def colours(count: int) -> list[Any]:
    palette = mpl.colormaps["tab10" if count <= 10 else "tab20"]
    return [palette(number % palette.N) for number in range(count)]
