"""A sheet's columns that stand among the features too, where they could give the label away."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.features.regrouping import only_features
from dimred_dask.data.names import letters, names_among
from dimred_dask.data.tables.columns import OF_SAMPLES
from dimred_dask.data.tables.numerals import NotANumberError, decimal_mark, to_numbers
from dimred_dask.errors import listing


def without_sheet_columns(contents: Contents, headings: list[str], request: Request) -> Contents:
    """Leave out those features. A model keeps what it was trained on."""
    names = contents.feature_names
    if names is None or not request.has_sample_sheet:
        return contents
    by_letters = {letters(heading): heading for heading in headings}
    drop = names_among(names, list(by_letters))
    if request.known_features is not None and drop.any():
        drop = drop & ~pd.Index(names).isin(request.known_features)
    if drop.all():  # The data is its own sheet.
        return contents
    for at in np.flatnonzero(drop).tolist():
        drop[at] = _is_the_same(contents, at, contents.columns[by_letters[letters(names[at])]])
    if not drop.any():
        return contents
    left_out = contents.left_out | dict.fromkeys(names[drop], OF_SAMPLES)
    return replace(only_features(contents, ~drop), left_out=left_out).noting(
        f"Left out {listing(names[drop])}: a column of the sheet is no feature. --covariates gives "
        "one to the model."
    )


def _is_the_same(contents: Contents, feature: int, text: pa.Array) -> bool:
    """A gene may only share its name with a column, as TP53 does with its mutation status."""
    values = contents.values.column(feature)
    pairs = pd.DataFrame({"text": text.to_pandas(), "value": values})
    pairs = pairs[pairs["text"] != ""].dropna()
    by_level = pairs.groupby("text")["value"].nunique()
    if len(by_level) < len(pairs) and (by_level == 1).all():  # The same, in another code.
        return True
    try:
        numbers = to_numbers(text, decimal_mark(text))
    except NotANumberError:
        return False
    is_table_of_samples = bool(contents.header) and contents.samples_in == "rows"
    if is_table_of_samples and len(by_level) > 2:
        return True
    return bool(np.isclose(numbers, values, rtol=1e-2)[pairs.index].sum() > len(pairs) / 2)
