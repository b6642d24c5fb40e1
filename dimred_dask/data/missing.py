"""Codes that stand for a missing value or label, such as -999 and `unknown`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dimred_dask.blocks.sources import Block
from dimred_dask.data.names import as_categories, folded
from dimred_dask.data.tables.numerals import to_numbers
from dimred_dask.data.tables.table import Batch, Table
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError
from dimred_dask.settings.reading import NONE

_NO_CLASS = (
    "unknown",
    "unk",
    "not known",
    "undetermined",
    "not determined",
    "missing",
    "unlabelled",
    "unlabeled",
    "unassigned",
    "-99",
    "-999",
    "-9999",
    "not available",
    "not applicable",
    "tbd",
    "pending",
    ".",
)
_SURE_CODES = (
    -9,
    -99,
    -666,
    -777,
    -888,
    -999,
    -999.9,
    -9999,
    -99999,
    -999999,
    -32768,
    999,
    999.9,
    9999,
    99999,
    999999,
)
_WEAK_CODES = (-1, -7, -8, -88, -97, -98, -998, 99, 777, 888, 998, 8888)  # often measurements too
_USUAL_CODES = (*_SURE_CODES, *_WEAK_CODES)
_LEAST_OTHERS = 5
_APART = 2  # times the range of a column's other values


def numeric_codes(codes: Sequence[str]) -> list[float]:
    return [float(code) for code in codes if _is_number(code)]


def as_missing(numbers: Sequence[float], block: Block) -> Block:
    """The block with NaN for these numbers."""
    if sparse.issparse(block):
        values = as_missing(numbers, block.data)
        return sparse.csr_array((values, block.indices, block.indptr), shape=block.shape)
    # In float32, -999.9 is another number than in float64.
    rounded = np.array(numbers, np.float32).astype(float)
    return np.where(np.isin(block, [*numbers, *rounded]), np.nan, block)


def values_without(values: Values, codes: Sequence[str]) -> Values:
    """The same matrix, with NaN for the codes that are numbers."""
    numbers = numeric_codes(codes)
    if not numbers:
        return values
    if 0 in numbers and values.indptr is not None:
        raise InputError("A sparse matrix stores no zeros, so --missing-values cannot name 0.")
    dtype = np.promote_types(values.dtype, np.float32)
    fetch = partial(_fetch_without, numbers, values)
    return Values(values.shape, dtype, fetch, values.indptr, values.portable)


def table_without(table: Table, codes: Sequence[str]) -> Table:
    """The same table, with empty cells for the codes that are words."""
    words = [code.lower() for code in codes if code != NONE and not _is_number(code)]
    if not words:
        return table
    sought = pa.array(words, pa.string())
    batches = (_Blanked(batch, sought) for batch in table.batches)
    return replace(table, head=_Blanked(table.head, sought), batches=batches)


def column_without(text: pa.Array, codes: Sequence[str], *, of_labels: bool) -> pa.Array:
    """The same column of the sheet, with "" for the codes. As a class or a level, 0 is no code."""
    words = {folded(code) for code in codes if code not in (NONE, "0")}
    if of_labels and NONE not in codes:
        words.update(_NO_CLASS)
    if not words:
        return text
    levels = text.unique()
    if of_labels and NONE not in codes and not pc.any(pc.match_substring(levels, "+")).as_py():
        words.update(("-", "--"))  # Beside a plus they are classes.
    if of_labels and NONE not in codes and pc.sum(pc.starts_with(levels, "-")).as_py() == 1:
        words.add("-9")  # PLINK's code; beside other negative numbers it is a class.
    if of_labels:
        words -= _among_the_numbers(levels) - set(codes)
    is_code = [name is not None and folded(name) in words for name in as_categories(levels)]
    if not any(is_code):
        return text
    return pc.if_else(pc.is_in(text, levels.filter(is_code)), "", text)


def _among_the_numbers(levels: pa.Array) -> set[str]:
    """The usual codes that a measure of this range may well reach."""
    numbers = pd.to_numeric(levels.to_pandas(), errors="coerce").dropna()
    codes = [code for code in _NO_CLASS if _is_number(code)]
    others = numbers[~numbers.isin(list(map(float, codes)))]
    return {code for code in codes if (others < float(code) / 2).sum() > 1}


def require_no_codes(values: np.ndarray, where: str) -> None:
    """Ask about a usual code, if it mostly stands far from the other values of its columns."""
    n_features = values.shape[1]
    values = values.clip(-1e30, 1e30).astype(np.float32)
    is_code = np.isin(values, np.array(_USUAL_CODES, np.float32))
    suspects = np.flatnonzero(is_code.any(axis=0))
    if not len(suspects):
        return
    values = values[:, suspects]
    is_code = is_code[:, suspects]
    others = np.ma.masked_array(values, is_code | np.isnan(values))
    low = others.min(axis=0).filled(0)
    high = others.max(axis=0).filled(0)
    can_tell = others.count(axis=0) >= _LEAST_OTHERS
    for code in _USUAL_CODES:
        counts = np.count_nonzero(values == np.float32(code), axis=0)
        is_apart = np.maximum(low - code, code - high) > _APART * (high - low)
        if code in _WEAK_CODES:
            is_apart &= high > low
        elif code < 0:
            is_apart |= low >= 0
        n_apart = counts[is_apart & can_tell].sum()
        # Among thousands of features, one value is any number by chance.
        least = 1 if n_features < 100 and code in _SURE_CODES else 3
        if n_apart >= least and 2 * n_apart > counts.sum():
            raise InputError(
                f"{where} holds the value {code:g}, far from the others of its column, as a code "
                f"for a missing value would be. If it is one, give --missing-values={code:g}; if "
                f"it is a measurement, --missing-values {NONE}. In Python, `read` and `search` "
                "take missing_values, and a model takes what `read` returns."
            )


@dataclass(frozen=True, eq=False)
class _Blanked:
    """A batch in which some words are empty cells."""

    batch: Batch
    words: pa.Array

    @property
    def lines(self) -> np.ndarray:
        return self.batch.lines

    def take(self, rows: np.ndarray) -> "_Blanked":
        return _Blanked(self.batch.take(rows), self.words)

    def text(self, columns: np.ndarray) -> pa.Array:
        cells = self.batch.text(columns)
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), self.words), "", cells)

    def numbers(self, columns: np.ndarray, mark: str | None) -> np.ndarray:
        return to_numbers(self.text(columns), mark)


def _fetch_without(numbers: list[float], values: Values, rows: slice, columns: slice) -> Block:
    return as_missing(numbers, values.read(rows, columns))


def _is_number(code: str) -> bool:
    try:
        return bool(np.isfinite(float(code)))
    except ValueError:
        return False
