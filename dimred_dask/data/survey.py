"""One pass over a data set's numbers: their fingerprint, and what is wrong or risky in them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from dimred_dask.blocks.layout import COLUMNS, ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.data.dataset import Dataset
from dimred_dask.kernels.compiled import TINY, compiled_in_order
from dimred_dask.kernels.finite import first_bad_cell
from dimred_dask.storage.fingerprints import digest


@dataclass(frozen=True, eq=False)
class Survey:
    """Missing values aside, the range of the numbers; and a hash of each row."""

    row_hashes: np.ndarray
    n_missing: int
    low: float
    high: float
    whole_numbers: bool

    @property
    def fingerprint(self) -> str:
        """Changes with any value, and not with the format or the chunks."""
        return digest(self.row_hashes)


def survey(matrix: Matrix) -> Survey:
    axis = ROWS if matrix.by_rows else COLUMNS
    salts = np.random.default_rng(0).integers(0, 2**64, matrix.shape[1], np.uint64) | np.uint64(1)
    if axis == ROWS:
        parts, facts = matrix.reduce(axis, partial(_row_block, salts), keep_sparse=True)
        hashes = np.concatenate(parts)
    else:
        hashes, facts = matrix.reduce(axis, _survey_block, salts)
    missing, low, high, whole = np.array(facts).T
    return Survey(hashes, int(missing.sum()), low.min(), high.max(), bool(whole.all()))


def _sample(data: Dataset, row: int) -> str:
    return (
        f"sample {row} (from 0)" if data.sample_ids is None else f"sample {data.sample_ids[row]!r}"
    )


def place_of_bad_value(matrix: Matrix, data: Dataset, *, allow_missing: bool) -> str:
    cell = first_bad_cell(matrix, allow_missing=allow_missing)
    assert cell is not None
    column = int(matrix.columns[cell[1]])
    feature = (
        f"{column} (from 0)" if data.feature_names is None else repr(data.feature_names[column])
    )
    return f"at {_sample(data, cell[0])}, feature {feature}"


def _row_block(salts: np.ndarray, block: Block) -> tuple[list, list]:
    hashes, facts = _survey_block(block, salts)
    return [hashes], facts


def _survey_block(block: Block, salts: np.ndarray) -> tuple[np.ndarray, list]:
    mixed = _mixed if block.size < 5 * TINY else _compiled_mixed
    if sparse.issparse(block):
        values = block.data
        running = np.cumsum(mixed(values.view(np.uint64), salts[block.indices]))
        hashes = np.diff(np.concatenate([np.zeros(1, np.uint64), running])[block.indptr])
    else:
        values = np.ascontiguousarray(block)
        hashes = mixed(values.view(np.uint64), salts).sum(axis=1)
    return hashes, [_facts(values.ravel())]


def _mixed(bits: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """Scramble each value with its column's salt. Zero stays zero, so sparse equals dense."""
    half = np.uint64(32)
    spread = (bits ^ (bits >> half)) * salts
    return (spread ^ (spread >> half)) * np.uint64(0x9E3779B97F4A7C15)


_compiled_mixed = compiled_in_order(_mixed)


def _facts(values: np.ndarray) -> tuple[float, float, float, float]:
    low = np.fmin.reduce(values, initial=np.inf)
    high = np.fmax.reduce(values, initial=-np.inf)
    fractions = (values[:64] > np.floor(values[:64])).any() or (values > np.floor(values)).any()
    return int(np.isnan(values).sum()), low, high, not fractions
