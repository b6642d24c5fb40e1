"""Name samples after the nearest in a gallery, whose people need not have been in training."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dimred_dask.blocks.layout import ROWS
from dimred_dask.data.names import in_natural_order
from dimred_dask.errors import InputError
from dimred_dask.kernels.similarities import directions_from, in_tiles
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.labelling import Labelling
from dimred_dask.targets.classes import ClassPrediction

_FALSE_MATCHES = 0.1  # of a stranger, to be expected in the whole gallery
_MOST_GALLERY_BYTES = 2**30


@dataclass(frozen=True, eq=False, kw_only=True)
class Recognition(Labelling):
    similarities: np.ndarray
    nearest: np.ndarray  # the names of the gallery's samples

    def columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        matches = {"similarity": self.similarities[rows], "nearest": self.nearest[rows]}
        return super().columns(rows) | matches


def recognised(
    model: FittedChain,
    cohort: Cohort,
    gallery: Cohort,
    enrolled: pd.Series,
    threshold: float | None,
) -> Recognition:
    """`enrolled` has the label of each of the gallery's samples, by its name."""
    rows = np.flatnonzero(gallery.usable & enrolled.notna().to_numpy())
    if not len(rows):
        raise InputError("The gallery has no usable sample with a label.")
    reduced = gallery.reduced.matrix.take(rows)
    if reduced.nbytes > _MOST_GALLERY_BYTES:
        raise InputError(
            f"The gallery takes {reduced.nbytes / 2**30:.1f} GiB once reduced, and the limit is 1. "
            "Enrol fewer samples of each class."
        )
    centre = model._extent.centre
    match = partial(_best_matches, centre, directions_from(centre, reduced.collect()))
    places, similarities = cohort.reduced.matrix.map(ROWS, match).T
    nearest = enrolled.iloc[rows[places.astype(int)]]
    classes = in_natural_order(set(enrolled.iloc[rows]))
    threshold, note = _threshold(model, len(rows), threshold)
    is_named = cohort.usable & (similarities > threshold)
    labels = np.where(is_named, pd.Index(classes).get_indexer(pd.Index(nearest)), -1)
    return Recognition(
        classes,
        ClassPrediction(labels),
        notes=[note] if note else [],
        similarities=np.where(cohort.usable, similarities, np.nan),
        nearest=np.where(cohort.usable, nearest.index.astype(str), ""),
    )


def _best_matches(centre: np.ndarray, gallery: np.ndarray, block: np.ndarray) -> np.ndarray:
    """For each row, the place of its nearest in the gallery, and their cosine."""
    matches = np.empty((len(block), 2))
    for rows, similarities in in_tiles(directions_from(centre, np.nan_to_num(block)), gallery):
        matches[rows] = np.column_stack([similarities.argmax(axis=1), similarities.max(axis=1)])
    return matches


def _threshold(model: FittedChain, n_enrolled: int, asked: float | None) -> tuple[float, str]:
    """A larger gallery gives a stranger more chances, so it needs a stricter one."""
    if asked is not None:
        return asked, ""
    if model._match_thresholds is None:
        return -np.inf, (
            "This model has no threshold for a match, so a stranger too gets the nearest name. "
            "Search with --unseen-classes to get one, or give --threshold."
        )
    threshold = model._match_thresholds.at(_FALSE_MATCHES / n_enrolled)
    return threshold, (
        f"A name needs a cosine above {threshold:.3f}. By the held-out impostor pairs, that should "
        f"leave about nine strangers in ten unknown; --threshold overrides it."
    )
