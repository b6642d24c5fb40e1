"""What `solver="auto"` and `neighbors="auto"` come to.

A job settles that once, by the size of all its samples, so that every fold fits the same model.
"""

from dataclasses import dataclass
from typing import Any

from dimred_dask.blocks.layout import SURELY_EXACT_SIDE
from dimred_dask.methods.core.sizes import Size, lack_of_room

# In a search:
LONGEST_EXACT_SIDE = 4000
MOST_EXACT_ROWS = 50_000
_MOST_HELD_VALUES = 2**26  # by each job of the approximate neighbour search
_MUCH_SLOWER = 3
_SPAN_WIDTH = 128  # about


@dataclass(frozen=True)
class Routing:
    """By default a fit is exact if there is room, unless the same model is had much sooner."""

    streamed: bool
    hurried: bool = False  # approximate also where exact would be slow
    exact: bool = False  # refuse to approximate

    def is_slow(self, size: Size) -> bool:
        """Whether a search does without square matrices at this size."""
        is_large = size.short > LONGEST_EXACT_SIDE or size.is_large_and_sparse
        return is_large and self.hurried and not self.exact

    def settings(self, method: Any, size: Size) -> dict[str, str]:
        """The values that take the place of a method's "auto", where they are not exact."""
        if self.exact:
            return {}
        settings = {}
        if getattr(method, "solver", None) == "auto":
            is_slow = self.is_slow(size) or _is_much_slower_exact(method, size)
            if (is_slow and method._suits_iteration) or lack_of_room(size, streamed=self.streamed):
                settings["solver"] = "iterative"
        if getattr(method, "neighbors", None) == "auto" and self.hurried:
            width = _SPAN_WIDTH if settings or method._iterates else size.n_features
            if MOST_EXACT_ROWS < size.n_samples <= _MOST_HELD_VALUES // width:
                settings["neighbors"] = "approximate"
        return settings


def _is_much_slower_exact(method: Any, size: Size) -> bool:
    if not method._iterates_faithfully or size.short <= SURELY_EXACT_SIDE:
        return False
    return method._cost(size).total > _MUCH_SLOWER * method._iterative_cost(size).total
