"""Give a cohort its labels, and call those samples unknown that are too strange."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dimred_dask.blocks.layout import ROWS
from dimred_dask.data.names import in_natural_order
from dimred_dask.errors import InputError
from dimred_dask.model.strangeness import Landmarks, signs_of
from dimred_dask.steps.protocol import Predictions
from dimred_dask.steps.samples import Samples

if TYPE_CHECKING:
    from dimred_dask.model.model import Model

UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Labelling:
    classes: list[str]
    predictions: Predictions  # A rejected sample's code is -1.
    confidence: np.ndarray | None = None

    @property
    def names(self) -> np.ndarray:
        """By code, so that -1 is the last."""
        unknown = f"{UNKNOWN} (rejected)" if UNKNOWN in self.classes else UNKNOWN
        return np.array([*self.classes, unknown], dtype=object)

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.predictions.labels % len(self.names)).tolist()
        found = {name: count for name, count in zip(self.names, counts, strict=False) if count}
        return {name: found[name] for name in in_natural_order(found)}

    def columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """What a table of predictions says of these samples."""
        columns = {"predicted": self.names[self.predictions.labels[rows]]}
        if (shares := self.predictions.probabilities) is not None:
            names = (f"probability_{name}" for name in self.classes)
            columns |= dict(zip(names, shares[rows].T, strict=True))
        return (
            columns if self.confidence is None else columns | {"confidence": self.confidence[rows]}
        )


def label_cohort(
    model: "Model", unmixed: Samples, reduced: Samples, reject: float | None
) -> Labelling:
    if model._classifier is None:
        raise InputError("This model was fitted without labels, so it can only transform.")
    predictions = calibrated_predictions(model, reduced)
    if reject is None:
        return Labelling(model.classes, predictions)
    if model._strangeness is None:
        raise InputError(
            "This model has no held-out samples by which to judge a stranger. Fit it again, with "
            "`dimred search` and inner folds, to use --reject."
        )
    if reject < 1 / (1 + (count := len(model._strangeness.held_out))):
        raise InputError(
            f"The model's {count:,} held-out samples are too few to reject as little as "
            f"{reject:g}. Give --reject {np.ceil(1000 / (1 + count)) / 1000:g} or more."
        )
    confidence = model._strangeness.confidence(signs(model, unmixed, reduced, predictions))
    labels = np.where(confidence <= reject, -1, predictions.labels)
    return Labelling(model.classes, Predictions(labels, predictions.probabilities), confidence)


def calibrated_predictions(model: "Model", reduced: Samples) -> Predictions:
    assert model._classifier is not None
    predictions = model._classifier.predict(reduced)
    return predictions if model._calibration is None else model._calibration(predictions)


def signs(
    model: "Model", unmixed: Samples, reduced: Samples, predictions: Predictions
) -> np.ndarray:
    """How strange each sample is for the class that it was given."""
    assert model._unmixed_landmarks is not None
    assert model._reduced_landmarks is not None
    spaces = (unmixed, model._unmixed_landmarks), (reduced, model._reduced_landmarks)
    distances = [
        rows.matrix.take(columns=own.columns).map(
            ROWS, partial(Landmarks.distances, own), predictions.labels
        )
        for rows, own in spaces
    ]
    return signs_of(predictions, *distances)
