"""What is found for one method on one data set."""

from dataclasses import dataclass
from typing import Literal

PaperProtocol = Literal["paper_protocol", "honest"]


@dataclass(frozen=True)
class Cell:
    """Scores are fractions, and means over the draws; None if no setting worked on some draw."""

    table: str
    data: str
    method: str
    published: float | None
    paper_protocol: float | None  # the best setting on each draw's test rows
    honest: float | None  # a setting chosen without them
    paper_protocol_error: float | None  # standard errors over the draws; None for a single draw
    honest_error: float | None
    n_draws: int
    n_settings: int
    n_failed: int  # fits on the draws' training rows, such as of more directions than exist
    first_failure: str
