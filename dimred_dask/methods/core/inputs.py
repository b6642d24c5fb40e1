"""From the arguments of an estimator's `fit` and `transform` to views and class codes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import column_or_1d, validate_data

from dimred_dask.blocks.arrays import is_streamed, unwrapped
from dimred_dask.errors import InputError
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.no_target import NoTarget
from dimred_dask.targets.target import Target


def checked_array(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Validate `X` as scikit-learn does, without reading an array that is streamed."""
    if not is_streamed(X := unwrapped(X)):
        least = 2 if reset else 1
        return validate_data(
            estimator, X, accept_sparse="csr", reset=reset, ensure_min_samples=least
        )
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X must be a 2-D array with values in it, but its shape is {X.shape}.")
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def encode_labels(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's class code (-1 for None or NaN), and the sorted classes."""
    y = column_or_1d(np.asarray(y), warn=True)
    if y.dtype.kind == "U" and (y == "nan").any():  # as NumPy writes NaN beside text
        y = np.where(y == "nan", None, y)
    if len(y) != n_samples:
        raise InputError(f"There are {len(y):,} labels for {n_samples:,} samples; give one each.")
    codes, classes = pd.factorize(y, sort=True)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("y contains infinity, which is no class. Use NaN for a missing label.")
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise InputError("Unknown label type: y is continuous, and classes are needed.")
    return codes.astype(np.int32), classes


def target_of(
    n_samples: int, y: Any, memberships: Any = None, labelled: Any = None, *, numbers: bool = False
) -> Target:
    """With soft labels, a row's class is that of its largest membership.

    With `numbers`, a y that has fractions is a continuous outcome.
    """
    mask = np.ones(n_samples, dtype=bool) if labelled is None else np.asarray(labelled)
    if mask.dtype != bool or mask.shape != (n_samples,):
        raise InputError(
            f"labelled must be {n_samples:,} booleans, not {mask.dtype} of shape {mask.shape}."
        )
    if memberships is not None:
        shares = _checked_shares(memberships, mask)
        codes = np.where(shares.any(axis=1), shares.argmax(axis=1), -1)
        return Classes.numbered(codes.astype(np.int32), shares)
    if y is None:
        return NoTarget(n_samples)
    values = np.asarray(y)
    is_vector = values.dtype.kind == "f" and values.size == n_samples
    if numbers and is_vector and not np.isinf(values).any() and (values % 1 > 0).any():
        return Continuous.of(values.ravel().astype(np.float64))
    codes, names = encode_labels(y, n_samples)
    codes[~mask] = -1
    return Classes(codes, tuple(map(str, names)))


def _checked_shares(memberships: Any, mask: np.ndarray) -> np.ndarray:
    shares = np.asarray(memberships, dtype=np.float64)
    if shares.ndim != 2 or len(shares) != len(mask):
        raise InputError(
            f"memberships has shape {shares.shape}; it needs a row for each of the {len(mask):,} "
            "samples and a column for each class."
        )
    shares = np.where(mask[:, None], shares, 0.0)
    sums = shares.sum(axis=1)
    valid = (shares >= 0).all(axis=1) & ((sums == 0) | (np.abs(sums - 1) <= 1e-6))
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"Row {row} of memberships is {shares[row].tolist()}, which sums to {sums[row]:g}. "
            "Shares must not be negative and must sum to 1, or all be 0 for an unlabelled sample."
        )
    return shares
