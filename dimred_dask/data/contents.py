"""What a reader is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
from upath import UPath

from dimred_dask.data.options import ReadOptions
from dimred_dask.data.sheets import Sheet
from dimred_dask.data.values import Values


@dataclass(frozen=True, eq=False)
class Request:
    """An input, with all that can show which way round it is."""

    path: UPath
    options: ReadOptions
    sheet: Sheet | None = None
    shares: Sheet | None = None  # the memberships file
    known_features: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Contents:
    """What a file holds, with samples in rows."""

    format: str
    values: Values
    samples_in: str = "rows"  # in the file
    sample_ids: np.ndarray | None = None
    feature_names: np.ndarray | None = None
    columns: dict[str, pa.Array] = field(default_factory=dict)  # text about each sample
    header: tuple[str, ...] = ()  # a table's own column names, to which positions refer
    roles: dict[str, str] = field(default_factory=dict)  # id, label, group, fold: their columns
    left_out: dict[str, str] = field(default_factory=dict)
    memberships: np.ndarray | None = None
    membership_classes: tuple[str, ...] | None = None
    image_shape: tuple[int, int] | None = None
    image_order: Literal["C", "F"] = "C"
    notes: tuple[str, ...] = ()
