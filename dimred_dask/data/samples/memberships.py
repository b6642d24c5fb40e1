"""Soft labels: a table with each sample's share in each class."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import names_ids, some_samples
from dimred_dask.data.samples.joining import join
from dimred_dask.data.samples.sheets import Sheet
from dimred_dask.data.tables.numerals import NotANumberError, decimal_mark, to_numbers
from dimred_dask.errors import InputError

# A little over 1e-6, so that rounding does not turn away three shares of 0.333333.
_TOLERANCE = 1.000001e-6


def with_memberships(contents: Contents, sheet: Sheet, request: Request) -> Contents:
    """Join the shares to the samples. An empty cell is 0, and an absent sample is unlabelled."""
    surely_shares = {name for name in list(sheet.columns)[1:] if not names_ids(name)}
    if not surely_shares:
        raise InputError(f"{sheet.path} needs a header, and a column of shares for each class.")
    joined = join(sheet, contents, request, None, dict.fromkeys(surely_shares, "label"))
    classes = {name: text for name, text in joined.columns.items() if name != joined.id_column}
    mark = request.options.decimal or decimal_mark(pa.concat_arrays(list(classes.values())))
    shares = np.empty((contents.values.shape[0], len(classes)))
    for position, (name, text) in enumerate(classes.items()):
        try:
            shares[:, position] = np.nan_to_num(to_numbers(text, mark))
        except NotANumberError as error:
            sample = some_samples(contents.sample_ids, np.array([error.position]))
            problem = error.advice(mark)
            raise InputError(f"{sheet.path}, column {name!r}, {sample}: {problem}.") from None
    _check_shares(shares, contents.sample_ids, sheet)
    notes = (*contents.notes, *joined.notes, *joined.absence_notes(sheet, contents.sample_ids))
    return replace(contents, memberships=shares, membership_classes=tuple(classes), notes=notes)


def _check_shares(shares: np.ndarray, ids: np.ndarray | None, sheet: Sheet) -> None:
    totals = shares.sum(axis=1)
    off = (np.abs(totals - 1) > _TOLERANCE) & shares.any(axis=1)
    wrong = np.flatnonzero(off | (shares < 0).any(axis=1))
    if len(wrong):
        first = ", ".join(f"{share:g}" for share in shares[wrong[0]])
        others = f" ({len(wrong):,} rows are wrong in all)" if len(wrong) > 1 else ""
        raise InputError(
            f"{sheet.path}: the shares of {some_samples(ids, wrong[:1])} are {first}, with the sum "
            f"{totals[wrong[0]]:.9g}{others}. Shares must be 0 or more and sum to 1; leave a row "
            "empty for an unlabelled sample."
        )
