"""What a reader is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from upath import UPath

from dimred_dask.data.images.networks import Network
from dimred_dask.data.images.pictures import Pictures
from dimred_dask.data.names import positions_of
from dimred_dask.data.samples.sheets import Sheet
from dimred_dask.data.values import Values
from dimred_dask.settings.reading import Column, ReadOptions


@dataclass(frozen=True, eq=False)
class Request:
    """An input, with all that can show which way round it is."""

    path: UPath
    options: ReadOptions
    sheet: Sheet | None = None
    shares: Sheet | None = None  # the memberships file
    known_features: np.ndarray | None = None
    known_roles: Mapping[str, str] = field(default_factory=dict)  # a model's, if a sheet has them
    known_network: Network | None = None  # a model's

    def with_options(self, **changes: object) -> "Request":
        return replace(self, options=self.options.model_copy(update=changes))

    @property
    def has_sample_sheet(self) -> bool:
        """Whether the labels come in a table, to whose columns the options then refer."""
        return self.sheet is not None and not self.sheet.is_list

    @property
    def roles(self) -> dict[str, Column]:
        """The columns that the user chose for labels, groups and folds."""
        options = self.options
        # A list of labels has no columns to choose from.
        label = None if self.sheet is not None and self.sheet.is_list else options.label_column
        group = None if options._is_ungrouped() else options.group_column
        chosen = {"label": label, "group": group, "fold": options.fold_column}
        named = {role: column for role, column in chosen.items() if column is not None}
        return named | options._where_roles() | options._other_roles()

    @cached_property
    def listed_ids(self) -> np.ndarray | None:
        """All that could be sample ids in the sheet and in the memberships file."""
        sheets = [sheet for sheet in (self.sheet, self.shares) if sheet is not None]
        columns = [sheet.ids(name) for sheet in sheets for name in sheet.id_candidates()]
        return np.concatenate(columns) if columns else None

    def listed(self, names: np.ndarray) -> np.ndarray:
        """Which of these names are among those ids."""
        ids = self.listed_ids
        return np.zeros(len(names), dtype=bool) if ids is None else positions_of(names, ids) >= 0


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
    checked: bool = False  # whether the columns in `roles` passed our checks before being saved
    layout: str = ""
    holds_counts: bool = False  # whether the layout says that its values are counts of reads
    missing_values: tuple[str, ...] = ()  # the codes that were read as missing
    annotation: dict[str, pa.Array] = field(default_factory=dict)  # text about each feature
    names_heading: str = "name"  # what the file calls `feature_names`
    unmeasured: dict[str, np.ndarray] = field(default_factory=dict)  # what kind: which features
    network: Network | None = None  # that made the values
    pictures: Pictures | None = None  # for a network
    subset: dict[str, Any] = field(default_factory=dict)  # any `where`, and `classes` with members
    assays: dict[str, bool] = field(default_factory=dict)  # of each matrix: `holds_counts`

    def noting(self, *notes: str) -> "Contents":
        return replace(self, notes=(*self.notes, *notes))
