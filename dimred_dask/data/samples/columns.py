"""What is said of the samples, as the numbers or the categories that a model can use."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import as_categories, as_text, find_column
from dimred_dask.data.tables import numerals


def role_columns(data: Dataset, names: Mapping[str, str]) -> dict[str, np.ndarray]:
    """The text of each role's column that the data has, with None where it says nothing.

    In a table of new samples a column of numbers, such as age, is read among the features.
    """
    described = list(data.columns)
    found = {}
    for role, name in names.items():
        if (at := find_column(name, described, by_position=False)) is not None:
            found[role] = data.columns[described[at]]
        elif data.feature_names is not None and (
            (at := find_column(name, list(data.feature_names), by_position=False)) is not None
        ):
            values = as_matrix(data.X).take(columns=slice(at, at + 1)).collect()[:, 0]
            found[role] = as_categories(as_text(values))
    return found


def as_numbers(text: np.ndarray) -> np.ndarray:
    """Floats, with NaN where missing; or raise `NotANumberError`."""
    cells = pa.array(text, pa.string()).fill_null("")
    return numerals.to_numbers(cells, numerals.decimal_mark(cells))
