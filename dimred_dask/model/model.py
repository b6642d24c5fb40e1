"""A fitted model: preprocessing, reduction and classifier, and its use on new samples."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from dimred_dask.data.images.networks import Network
from dimred_dask.data.memory import as_new_samples
from dimred_dask.errors import DimredWarning, InputError
from dimred_dask.model.class_mix import ClassMix
from dimred_dask.model.cohort import Cohort, Handling, prepare_cohort
from dimred_dask.model.labelling import label_cohort
from dimred_dask.model.novelty import ClassCentroids, Nonconformity
from dimred_dask.model.outliers import Usual
from dimred_dask.model.overlap import Seen
from dimred_dask.model.profile import FeatureRanges, Profile
from dimred_dask.refusals import checked_allowances, sound
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.protocol import Fitted, RankedFeatures
from dimred_dask.targets.prevalence import prevalence_text


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball around the reduced training samples."""

    centre: np.ndarray
    radius: float


@dataclass(frozen=True, eq=False)
class Model:
    """What `load_model` returns.

    `X` may be an array with the training features in their order; or a DataFrame, AnnData or
    `Dataset`, whose features are matched by name and need include only those that the model uses.
    Any batches and covariates are columns of the frame or of `obs`. The methods raise `InputError`
    if the values as a whole do not fit those of training, and take these keywords:

    - `rescale="cohort"` gives each feature the training mean and spread.
    - `missing="mean"` or `"zero"` stands in for absent features.
    - `allow="shift"` or `"position"` goes on past the refusal that names it.
    - `prevalence=0.05`, or shares by class, in `predict_proba`, is that for which the
      probabilities hold. By default it is that of training.
    - `reject=0.05`, in `predict`, labels a sample `unknown` if it is stranger than all but that
      share of held-out samples of known classes.

    Attributes
    ----------
    method : str
    params : dict
    preprocess : list of str
    classes : list of str
    n_features : int
    feature_names : list of str or None
        Those of the training data.
    image_shape : [height, width] or None
        Of the training images.
    image_order : {"C", "F"}
        How they were flattened, as in `Dataset`.
    diagnostics : dict
        Notes, and what iterative and subclass methods report.
    """

    method: str
    params: dict[str, Any]
    preprocess: list[str]
    classes: list[str]
    n_features: int
    feature_names: list[str] | None
    diagnostics: dict[str, Any]
    _steps: tuple[Fitted, ...]
    _classifier: Fitted | None
    _extent: Extent
    _ranked: RankedFeatures | None
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"
    _calibration: Calibration | None = None
    _roles: dict[str, str] = field(default_factory=dict)  # the columns of labels, batches and so on
    _profile: Profile | None = None
    _watch: FeatureRanges | None = None  # of the features in use, if those are not all
    _wide_watch: FeatureRanges | None = None
    _unmixed_landmarks: ClassCentroids | None = None
    _reduced_landmarks: ClassCentroids | None = None
    _strangeness: Nonconformity | None = None
    _network: Network | None = None  # whose features of pictures it takes
    _missing_values: list[str] = field(default_factory=list)  # the codes that training read so
    _usual: Usual | None = None
    _class_mix: ClassMix | None = None
    _seen: Seen | None = None

    def transform(
        self,
        X: Any,
        *,
        rescale: str | None = None,
        missing: str | None = None,
        allow: str | Sequence[str] = (),
    ) -> np.ndarray:
        """Return the reduced samples."""
        return self._cohort(X, rescale, missing, allow).reduced.matrix.collect()

    def predict(
        self,
        X: Any,
        *,
        rescale: str | None = None,
        missing: str | None = None,
        reject: float | None = None,
        allow: str | Sequence[str] = (),
    ) -> np.ndarray:
        """Return each sample's class, as text; `unknown` for an empty, constant or far one."""
        labelling = label_cohort(self, self._cohort(X, rescale, missing, allow), reject)
        return labelling.names[labelling.predictions.labels]

    def predict_proba(
        self,
        X: Any,
        *,
        rescale: str | None = None,
        missing: str | None = None,
        prevalence: float | Mapping[str, float] | str | None = None,
        allow: str | Sequence[str] = (),
    ) -> np.ndarray:
        """Return each sample's probabilities, with a column for each of `classes`; or NaN."""
        cohort = self._cohort(X, rescale, missing, allow)
        labelling = label_cohort(self, cohort, prevalence=prevalence_text(prevalence))
        if labelling.predictions.probabilities is None:
            raise InputError(
                f"This model's classifier, {self.diagnostics['classifier']}, gives no "
                "probabilities. Fit it again with one that does, such as logistic."
            )
        return labelling.predictions.probabilities

    def _cohort(
        self, X: Any, rescale: str | None, missing: str | None, allow: str | Sequence[str]
    ) -> Cohort:
        handling = Handling(rescale, missing, checked_allowances(allow), trusts_order=True)
        cohort = prepare_cohort(self, as_new_samples(X, self._roles.values()), "X", handling)
        for note in cohort.notes:
            warnings.warn(note, DimredWarning, stacklevel=3)
        sound(cohort.alarms)
        return cohort


def feature_table(model: Model) -> pd.DataFrame:
    """The features of a model that ranks them, best first, by name or else by position from 0."""
    assert model._ranked is not None
    columns, names = model._ranked.columns, model.feature_names
    features = columns if names is None else np.array(names, dtype=object)[columns]
    ranks, scores = np.arange(1, len(columns) + 1), model._ranked.scores
    return pd.DataFrame(
        {"method": model.method, "feature": features, "rank": ranks, "score": scores}
    )
