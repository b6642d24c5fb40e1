"""One pass over a data set's numbers: their fingerprint, and what is wrong or risky in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.blocks.state import digest
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.preprocess import LOGS
from dimred_dask.errors import InputError
from dimred_dask.kernels.compiled import compiled_in_order
from dimred_dask.kernels.finite import first_bad_cell

# Whole numbers beyond a byte's range, in this many features, are most likely read counts.
_COUNTS_ABOVE, _COUNTS_FEATURES = 255, 100
_LARGEST = 1e100  # sums of squares stay finite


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
    axis = ROWS if matrix.source.density is not None else matrix.long_axis
    salts = np.random.default_rng(0).integers(0, 2**64, matrix.shape[1], np.uint64) | np.uint64(1)
    if axis == ROWS:
        parts, facts = matrix.reduce(axis, partial(_row_block, salts), keep_sparse=True)
        hashes = np.concatenate(parts)
    else:
        hashes, facts = matrix.reduce(axis, _survey_block, salts)
    missing, low, high, whole = np.array(facts).T
    return Survey(hashes, int(missing.sum()), low.min(), high.max(), bool(whole.all()))


def require_usable(
    found: Survey, matrix: Matrix, data: Dataset, steps: Sequence[str], name: str
) -> None:
    """Refuse values that these preprocessing steps cannot turn into finite numbers."""
    imputed = [step for step in steps if step != "log1p"][:1] == ["impute"]
    if np.isinf([found.low, found.high]).any() and found.low <= found.high:
        place = _place(matrix, data, allow_missing=True)
        raise InputError(f"{name} holds an infinite value {place}. Correct it, or leave it empty.")
    if found.n_missing and not imputed:
        fix = ",".join(["impute", *(step for step in steps if step != "impute")])
        raise InputError(
            f"{name} has {found.n_missing:,} missing value(s), the first "
            f"{_place(matrix, data, allow_missing=False)}. Fill them in, or train with "
            f"--preprocess {fix}."
        )
    if max(-found.low, found.high) > _LARGEST:
        raise InputError(f"{name} holds values beyond {_LARGEST:g} in size. Rescale them.")
    for step in steps:
        if step in LOGS and found.low < 0:
            raise InputError(
                f"{step} is for counts and intensities, but {name} holds negative values, down to "
                f"{found.low:g}. If it is on a log scale already, leave {step} out."
            )


def raw_count_notes(found: Survey, data: Dataset, steps: Sequence[str]) -> list[str]:
    counts = found.whole_numbers and found.low >= 0 and data.X.shape[1] >= _COUNTS_FEATURES
    large = found.high > _COUNTS_ABOVE or data.origin.format in ("10x_mtx", "h5ad")
    if not (counts and large) or data.image_shape or any(step in LOGS for step in steps):
        return []
    return [
        f"The values look like raw counts (whole numbers up to {found.high:,.0f}), and no log step "
        "is set. Consider --preprocess log_cpm,standardize."
    ]


def duplicate_notes(found: Survey, data: Dataset) -> list[str]:
    """Warn of equal samples that are not in one group, as they may be split across folds."""
    rows = np.flatnonzero(pd.Series(found.row_hashes).duplicated(keep=False))
    table = pd.DataFrame({"row": found.row_hashes[rows]}, index=rows)
    table["group"] = rows if data.groups is None else data.groups[rows]
    copies = table.index[table["row"].duplicated() & ~table.duplicated()]
    if copies.empty:
        return []
    original = int(np.argmax(found.row_hashes == found.row_hashes[copies[0]]))
    return [
        f"{len(copies):,} sample(s) repeat an earlier one, as {_sample(data, copies[0])} does "
        f"{_sample(data, original)}. Copies in different folds flatter the scores: if they are "
        "replicates, remove them or give --group-column."
    ]


def _sample(data: Dataset, row: int) -> str:
    return (
        f"sample {row} (from 0)" if data.sample_ids is None else f"sample {data.sample_ids[row]!r}"
    )


def _place(matrix: Matrix, data: Dataset, *, allow_missing: bool) -> str:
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
    if sparse.issparse(block):
        values = block.data
        running = np.cumsum(_mixed(values.view(np.uint64), salts[block.indices]))
        hashes = np.diff(np.concatenate([np.zeros(1, np.uint64), running])[block.indptr])
    else:
        values = np.ascontiguousarray(block)
        hashes = _mixed(values.view(np.uint64), salts).sum(axis=1)
    return hashes, [_facts(values.ravel())]


@compiled_in_order
def _mixed(bits: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """Scramble each value with its column's salt. Zero stays zero, so sparse equals dense."""
    half = np.uint64(32)
    spread = (bits ^ (bits >> half)) * salts
    return (spread ^ (spread >> half)) * np.uint64(0x9E3779B97F4A7C15)


@compiled_in_order
def _facts(values: np.ndarray) -> tuple[float, float, float, float]:
    n_missing, low, high, whole = 0.0, np.inf, -np.inf, 1.0
    for value in values:
        if np.isnan(value):
            n_missing += 1
        else:
            low, high = min(low, value), max(high, value)
            whole = whole if value == np.floor(value) else 0.0
    return n_missing, low, high, whole
