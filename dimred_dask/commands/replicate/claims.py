"""A paper's claims, as tests of a table's mean scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dimred_dask.commands.replicate.cells import Cell, PaperProtocol

CellsByMethod = Mapping[str, Cell]  # by method

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Beats:
    """Each of the winners scores above each of the rivals that ran."""

    text: str
    winners: Sequence[str]
    rivals: Sequence[str]

    def holds(self, column: CellsByMethod, protocol: PaperProtocol) -> bool | None:
        winners, rivals = (
            _scores(column, names, protocol) for names in (self.winners, self.rivals)
        )
        return min(winners) > max(rivals) + _ROUNDING if winners and rivals else None


@dataclass(frozen=True)
class NearPublished:
    """A method scores within some percentage points of its published figure."""

    method: str
    points: float

    @property
    def text(self) -> str:
        return f"{self.method} is within {self.points:g} points of its published figure"

    def holds(self, column: CellsByMethod, protocol: PaperProtocol) -> bool | None:
        scores = _scores(column, [self.method], protocol)
        if not scores or (published := column[self.method].published) is None:
            return None
        return 100 * abs(scores[0] - published) <= self.points


Claim = Beats | NearPublished


def verdict(claim: Claim, cells: Sequence[Cell], protocol: PaperProtocol) -> str:
    """Say on which of a table's data sets the claim holds."""
    columns: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        columns.setdefault(cell.data, {})[cell.method] = cell
    found = {name: claim.holds(column, protocol) for name, column in columns.items()}
    tested = [name for name, holds in found.items() if holds is not None]
    held = [name for name in tested if found[name]]
    if not tested:
        return "not tested"
    if len(held) in (0, len(tested)):
        return f"{'holds' if held else 'fails'} ({len(held)} of {len(tested)})"
    return f"only on {', '.join(held)} ({len(held)} of {len(tested)})"


def _scores(column: CellsByMethod, methods: Sequence[str], protocol: PaperProtocol) -> list[float]:
    scores = [getattr(column[method], protocol) for method in methods if method in column]
    return [score for score in scores if score is not None]
