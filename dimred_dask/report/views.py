"""What a report shows of the data itself, kept so that it can be drawn again without that."""

from dataclasses import dataclass, field
from typing import Any, Literal

VIEWS = "views.json"


@dataclass(frozen=True)
class Views:
    """What only the data and the fitted models can show. Tables are lists by column."""

    data_name: str
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"
    embedding: dict[str, list] | None = None  # sample, label, x and perhaps y
    embedded: Literal["training", "probabilities", "fold"] = "training"  # which, or by what
    colourings: dict[str, list] = field(default_factory=dict)  # of those samples, by sheet column
    heat: dict[str, list] | None = None  # sample, label, and `values` for each row of the panel
    mistaken: list[dict[str, str]] = field(default_factory=list)  # pairs of pictures
    reasons: dict[str, str] = field(default_factory=dict)  # by sample: what made it wrong
    diagnostics: dict[str, dict[str, Any]] = field(default_factory=dict)  # by method
