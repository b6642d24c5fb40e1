"""Finding a model's features in new data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.matching import Names, match_features
from dimred_dask.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Alignment:
    columns: np.ndarray  # the data's column for each feature, or -1
    notes: tuple[str, ...] = ()


def find_features(
    names: Names | None, positions: np.ndarray, n_trained_features: int, data: Dataset
) -> Alignment:
    """By name, in whichever of the data's columns has the most; by position only without names."""
    if names is None or data.feature_names is None:
        if data.X.shape[1] != n_trained_features:
            nameless = "the training data" if names is None else "the new data"
            raise InputError(
                f"The model was trained on {n_trained_features:,} features, but the new data has "
                f"{data.X.shape[1]:,}, and {nameless} has no feature names to match them by. Give "
                "the same features in the same order."
            )
        return Alignment(np.asarray(positions, dtype=int))
    match = match_features(names, data.feature_names)
    notes = []
    for heading in data.annotation if 2 * match.count < len(names) else ():
        column = data.annotation[heading]
        other = match_features(names, column)
        # A name that several features share does not say which of them is meant.
        repeated = pd.Index(column).duplicated(keep=False)[other.positions]
        other = replace(other, positions=np.where(repeated, -1, other.positions))
        if other.count > match.count:
            match = other
            notes = [f"Features were matched by the column {heading!r}."]
    notes += [f"Features were matched {how}." for how in match.how]
    return Alignment(match.positions.astype(int), tuple(notes))


def align_features(
    names: Names | None, positions: np.ndarray, n_trained_features: int, data: Dataset
) -> Alignment:
    """Like `find_features`, but refuse data that lacks any."""
    found = find_features(names, positions, n_trained_features, data)
    if len(missing := np.flatnonzero(found.columns < 0)):
        assert names is not None
        assert data.feature_names is not None
        raise InputError(
            f"The new data lacks {len(missing):,} of the {len(names):,} features that the model "
            f"needs: {listing((names[at] for at in missing.tolist()), 20)}. Its own are "
            f"{listing(data.feature_names, 3)}. Add the missing ones, train the model again "
            "without them, or let --missing mean or --missing zero stand in."
        )
    return found
