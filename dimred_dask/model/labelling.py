"""Give a cohort its labels, and call those samples unknown that are too strange."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import ROWS
from dimred_dask.data.names import in_natural_order
from dimred_dask.errors import InputError
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.estimating import Estimates, estimate_cohort, raw_predictions
from dimred_dask.model.novelty import ClassCentroids, signs_of
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.predictors.prevalence import prevalence_note, prevalence_of
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import ClassPrediction

UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Labelling:
    classes: list[str]
    predictions: ClassPrediction  # An unknown sample's code is -1.
    confidence: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    calibration: Calibration | None = None  # at the prevalence for which they hold

    @property
    def names(self) -> np.ndarray:
        """By code, so that -1 is the last."""
        unknown = f"{UNKNOWN} (rejected)" if UNKNOWN in self.classes else UNKNOWN
        return np.array([*self.classes, unknown], dtype=object)

    def counts(self, rows: np.ndarray) -> dict[str, int]:
        counts = np.bincount(self.predictions.labels[rows] % len(self.names)).tolist()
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


def predict_cohort(
    model: FittedChain,
    cohort: Cohort,
    reject: float | None = None,
    prevalence: str | None = None,
    horizon: float | None = None,
) -> Labelling | Estimates:
    """For any outcome."""
    if model.classes or model._classifier is None:
        if horizon is not None:
            raise InputError("--horizon needs a model of survival.")
        return label_cohort(model, cohort, reject, prevalence)
    if reject is not None or prevalence is not None:
        flag = "--prevalence" if reject is None else "--reject"
        raise InputError(f"{flag} is for classes, and this model's outcome is {model.outcome}.")
    return estimate_cohort(model, cohort, horizon)


def label_cohort(
    model: FittedChain, cohort: Cohort, reject: float | None = None, prevalence: str | None = None
) -> Labelling:
    """A sample that is not usable has no class and no probabilities."""
    if model._classifier is None:
        raise InputError("This model was fitted without labels, so it can only transform.")
    if not model.classes:
        raise InputError(f"This model's outcome is {model.outcome}, so it has no classes.")
    raw, calibration = raw_predictions(model, cohort)
    predictions = raw if calibration is None else calibration(raw)
    labels = predictions.labels
    confidence = None
    notes = []
    if reject is not None:
        confidence = _confidence(model, cohort, predictions, reject)
        confidence = np.where(cohort.usable, confidence, 0.0)
        labels = np.where(confidence <= reject, -1, labels)
    if prevalence is not None:
        if calibration is None or calibration.training_shares is None:
            raise InputError(
                "This model has no probabilities that are calibrated at a known prevalence. Fit it "
                "again, with this release's default classifiers, to use --prevalence."
            )
        shares = prevalence_of(
            prevalence, model.classes, calibration.training_shares, calibration.positive
        )
        calibration = replace(calibration, prevalence=shares)
        predictions = calibration(raw)
        notes.append(prevalence_note(model.classes, shares))
    probabilities = predictions.probabilities
    if not cohort.usable.all():
        labels = np.where(cohort.usable, labels, -1)
        if probabilities is not None:
            probabilities = np.where(cohort.usable[:, None], probabilities, np.nan)
    return Labelling(
        model.classes, ClassPrediction(labels, probabilities), confidence, notes, calibration
    )


def _confidence(
    model: FittedChain, cohort: Cohort, predictions: ClassPrediction, reject: float
) -> np.ndarray:
    if not (isinstance(reject, float) and 0 < reject < 1):
        raise InputError(f"reject is a share between 0 and 1, like 0.05, not {reject!r}.")
    novelty = model._novelty
    if novelty is None:
        raise InputError(
            "This model has no held-out samples by which to judge a novel class. Fit it again, "
            "with `dimred search` and inner folds, to use --reject."
        )
    count = len(novelty.nonconformity.held_out)
    if reject < 1 / (1 + count):
        raise InputError(
            f"The model's {count:,} held-out samples are too few to reject as little as "
            f"{reject:g}. Give --reject {np.ceil(1000 / (1 + count)) / 1000:g} or more."
        )
    found = signs([novelty.unmixed, novelty.reduced], [cohort.unmixed, cohort.reduced], predictions)
    return novelty.nonconformity.confidence(found)


def calibrated_predictions(model: FittedChain, reduced: Samples) -> ClassPrediction:
    assert model._classifier is not None
    predictions = model._classifier.predict(reduced)
    calibration = model._calibration
    return calibration(predictions) if isinstance(calibration, Calibration) else predictions


def signs(
    centroids: Sequence[ClassCentroids], spaces: Sequence[Samples], prediction: ClassPrediction
) -> np.ndarray:
    """How strange each sample is for the class that it was given: unmixed, and then reduced."""
    distances = [
        rows.matrix.take(columns=of_space.columns).map(
            ROWS, partial(ClassCentroids.distances, of_space), prediction.labels
        )
        for of_space, rows in zip(centroids, spaces, strict=True)
    ]
    return signs_of(prediction, *distances)
