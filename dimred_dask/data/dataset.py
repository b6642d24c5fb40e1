"""A data set as the rest of the library sees it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from dimred_dask.data.images.networks import Network
    from dimred_dask.data.images.pictures import Pictures
    from dimred_dask.storage.editions import Edition


@dataclass(frozen=True)
class Origin:
    """How a file was understood."""

    format: str = "array"
    samples_in: str = "rows"
    roles: dict[str, str] = field(default_factory=dict)  # id, label, group, fold: their columns
    left_out: dict[str, str] = field(default_factory=dict)  # column: why it is not a feature
    columns: tuple[str, ...] = ()  # all that describe the samples, and so could hold labels
    layout: str = ""  # of a table: whose, if a known tool wrote it
    network: "Network | None" = None  # whose features of pictures the values are
    pictures: "Pictures | None" = field(default=None, compare=False)  # those, unless from a store
    holds_counts: bool = False  # whether the layout says that its values are counts of reads
    missing_values: tuple[str, ...] = ()  # the codes that were read as missing
    subset: dict[str, Any] = field(default_factory=dict)  # any `where`, and `classes` with members
    assays: dict[str, bool] = field(default_factory=dict)  # of each matrix: `holds_counts`
    edition: "Edition | None" = field(default=None, compare=False)  # if it is read in place


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples, their features, and what is known about each.

    Attributes
    ----------
    X : array of shape (n_samples, n_features)
        A NumPy array, a SciPy CSR array, or a dense or sparse array in Zarr. NaN is missing.
    labels : object array of shape (n_samples,) or None
        Class names as text, None for an unlabelled sample. With memberships, the largest share.
    memberships : array of shape (n_samples, n_classes) or None
        Soft labels: class memberships that sum to 1. A row of zeros is an unlabelled sample.
    membership_classes : tuple of str or None
        The class of each column of `memberships`.
    groups, folds, sample_ids : object arrays of shape (n_samples,) or None
        Text for every sample.
    feature_names : object array of shape (n_features,) or None
        Distinct names.
    image_shape : (height, width) or None
        With `image_order`, `X[i].reshape(image_shape, order=image_order)` is an upright image.
    notes : tuple of str
        What the user should know about how the input was read.
    origin : Origin
        The format, and the part that each column played.
    columns : mapping of str to object arrays of shape (n_samples,)
        All that the table or its sheet says of the samples, as text; None where it says nothing.
    annotation : mapping of str to object arrays of shape (n_features,)
        All else that the file says of the features, such as symbols and descriptions.
    """

    X: Any
    labels: np.ndarray | None = None
    memberships: np.ndarray | None = None
    membership_classes: tuple[str, ...] | None = None
    groups: np.ndarray | None = None
    folds: np.ndarray | None = None
    sample_ids: np.ndarray | None = None
    feature_names: np.ndarray | None = None
    image_shape: tuple[int, int] | None = None
    image_order: Literal["C", "F"] = "C"
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    annotation: Mapping[str, np.ndarray] = field(default_factory=dict)


def require_unchanged(data: Dataset) -> None:
    """Refuse to go on with what was computed from data that has since been replaced."""
    if data.origin.edition is not None:
        data.origin.edition.confirm()


def sample_names(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Ids, or else row positions from 0."""
    return rows if data.sample_ids is None else data.sample_ids[rows]


def feature_names(data: Dataset, columns: np.ndarray) -> np.ndarray:
    """Names, or else column positions from 0."""
    return columns if data.feature_names is None else data.feature_names[columns]


SYMBOL_HEADING = r"(?i)symbol|gene.?name|^name$"


def symbols_of(data: Dataset) -> np.ndarray | None:
    """The features' symbols, if the file has a column of them beside their names."""
    heading = next((name for name in data.annotation if re.search(SYMBOL_HEADING, name)), None)
    return None if heading is None else data.annotation[heading]
