"""Find a model's features, batches and covariates in new data, and check their values."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.features.alignment import align_features, find_features
from dimred_dask.data.missing import as_missing, numeric_codes
from dimred_dask.data.samples.columns import role_columns
from dimred_dask.errors import InputError
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.model.chain import FittedChain
from dimred_dask.settings.reading import NONE
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import needed_columns
from dimred_dask.steps.preprocessing.batches import CorrectBatches

_ONE_NEW_BATCH = "(new data)"


@dataclass(frozen=True, eq=False)
class Match:
    matrix: Matrix  # the new data
    needed: np.ndarray  # columns of the training data
    places: np.ndarray  # for each of those, its column in the new data, or -1
    notes: tuple[str, ...]

    @property
    def present(self) -> np.ndarray:
        return self.places[self.needed] >= 0

    def view(self, columns: np.ndarray) -> Matrix:
        """These training columns. Steps are lazy, so any feature can stand in for an absent one."""
        places = self.places[columns]
        places = np.where(places < 0, self.places[self.needed].max(), places)
        whole = np.array_equal(places, np.arange(self.matrix.shape[1]))
        return self.matrix if whole else self.matrix.take(columns=places)


def matched(model: FittedChain, data: Dataset, *, allow_absent: bool) -> Match:
    """Find the features that the model needs, and any others that it watches."""
    _require_its_network(model, data)
    needed = needed_columns(model._steps, model.n_features)
    places = np.full(model.n_features, -1)
    names = None if model.feature_names is None else np.array(model.feature_names, dtype=object)

    notes: tuple[str, ...] = ()
    if names is not None and model._symbols is not None:
        symbols = np.array(model._symbols, dtype=object)
        by_symbol = np.where(symbols == "", names, symbols)
        n_found = [
            np.count_nonzero(
                find_features(some[needed], needed, model.n_features, data).columns >= 0
            )
            for some in (names, by_symbol)
        ]
        if n_found[1] > n_found[0]:
            names = by_symbol
            notes = ("Features were matched by the symbols that training had for them.",)

    def wanted(columns: np.ndarray) -> tuple:
        return None if names is None else names[columns], columns, model.n_features, data

    found = find_features(*wanted(needed)) if allow_absent else None
    if found is None or found.columns.max() < 0:
        found = align_features(*wanted(needed))
    if model._shift.all_ranges and len(
        others := np.setdiff1d(model._shift.all_ranges.columns, needed)
    ):
        places[others] = find_features(*wanted(others)).columns
    places[needed] = found.columns
    if names is None or data.feature_names is None:
        places[places >= 0] = _same_pixels(model, data, places[places >= 0])
    matrix = as_matrix(data.X)
    codes = numeric_codes([c for c in model._missing_values if c not in data.origin.missing_values])
    if codes:
        matrix = matrix.then(Entrywise(partial(as_missing, codes), keeps_zeros=0 not in codes))
    # Such a model was trained with the zeros that a tool's layout now reads as missing.
    takes_zeros = model._shift.usual is None or NONE in model._missing_values
    if takes_zeros and data.origin.layout and "0" in data.origin.missing_values:
        matrix = matrix.then(GAPS_AS_ZERO)
    return Match(matrix, needed, places, notes + found.notes)


def sample_columns(model: FittedChain, data: Dataset) -> tuple[dict[str, np.ndarray], list[str]]:
    """The batches and covariates that the model's steps read, by role; and notes."""
    names = {role: name for role, name in model._roles.items() if role != "label"}
    names |= {role: name for role, name in data.origin.roles.items() if role == "batch"}
    text = role_columns(data, names)
    columns = {}
    notes = []
    if "batch" in text:
        columns["batch"] = np.where(np.equal(text["batch"], np.array(None)), "", text["batch"])
    for step in model._steps:
        if isinstance(step, WithCovariates):
            values, remarks = step.read(text)
            columns |= values
            notes += remarks
        elif isinstance(step, CorrectBatches):
            if "batch" not in columns:
                columns["batch"] = np.full(data.X.shape[0], _ONE_NEW_BATCH, dtype=object)
                notes.append(
                    f"The new data has no column {names['batch']!r}, so it counts as one batch."
                )
            notes += step.notes_on(columns["batch"])
    return columns, notes


def _require_its_network(model: FittedChain, data: Dataset) -> None:
    """Features of unknown origin pass if they look like that network's."""
    trained = model._network
    given = data.origin.network
    if trained and given:
        trained.require_same(given)
    elif given:
        raise InputError(f"The model was not trained on the features of {given}. Drop --embed.")
    elif trained and (data.image_shape or data.X.shape[1] != model.n_features):
        raise InputError(
            f"The model takes pictures, through the network {trained}. Give a folder of images, or "
            "--image-shape for rows of pixels; in Python, read them with embed=."
        )


def _same_pixels(model: FittedChain, data: Dataset, columns: np.ndarray) -> np.ndarray:
    """MATLAB files hold an image column by column, and all others row by row."""
    if model.image_shape is None or (data.image_shape is None and data.image_order == "C"):
        return columns
    shape = tuple(model.image_shape)
    if data.image_shape not in (None, shape):
        raise InputError(
            "The model was trained on images of {}x{}, and these are {}x{}. Give --image-shape as "
            "height, then width.".format(*shape, *data.image_shape)
        )
    pixels = np.unravel_index(columns, shape, order=model.image_order)
    return np.ravel_multi_index(pixels, shape, order=data.image_order)
