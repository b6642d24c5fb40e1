"""A fitted model: preprocessing, reduction and classifier, and its use on new samples."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from dimred_dask.blocks.arrays import is_anndata
from dimred_dask.data.assays import is_several
from dimred_dask.data.memory import Given, as_new_samples
from dimred_dask.data.names import as_categories, as_text, positions_of
from dimred_dask.data.output import EMBEDDING_KEY, add_to_obs
from dimred_dask.errors import DimredWarning, InputError, listing
from dimred_dask.metrics.scorers import metric_of_outcome
from dimred_dask.model.chain import FittedChain, known_input
from dimred_dask.model.coefficients import coefficients
from dimred_dask.model.cohort import Cohort, Handling, prepare_cohort
from dimred_dask.model.estimating import Estimates
from dimred_dask.model.labelling import label_cohort, predict_cohort
from dimred_dask.refusals import checked_allowances, sound
from dimred_dask.settings.prevalence import prevalence_text
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.steps.predictors.regression import numeric_prediction
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.numeric import NumericTarget
from dimred_dask.targets.survival import Survival

_ESTIMATOR_TYPES = {"classes": "classifier", "continuous": "regressor"}


class Model(FittedChain):
    """A saved model, as `load_model` returns it. It is a fitted scikit-learn estimator.

    `X` may be an array with the training features in their order; or a DataFrame, AnnData or
    `Dataset`, whose features are matched by name and need include only those that the model uses.
    A model of several matrices takes a dict of those, or MuData.
    Any batches and covariates are columns of the frame or of `obs`. The methods raise `InputError`
    if the values as a whole do not fit those of training, and take these keywords:

    - `rescale="cohort"` gives each feature the training mean and spread.
    - `missing="mean"` or `"zero"` stands in for absent features.
    - `allow="shift"` or `"position"` goes on past the refusal that names it.
    - `prevalence=0.05`, or shares by class, in `predict_proba`, is that for which the
      probabilities hold. By default it is that of training.
    - `reject=0.05`, in `predict`, labels a sample `unknown` if it is more novel than all but that
      share of held-out samples of known classes.

    Attributes
    ----------
    method : str
    params : dict
    preprocess : list of str
    outcome : {"classes", "continuous", "survival"} or None
    classes : list of str
    positive : str or None
        Of two classes, the one that the threshold and the formula are about.
    score_by : {"sample", "group"}
        With "group", each sample gets the prediction of its group.
    subset : dict
        The conditions of any `where`, and the labels that make up each of any `classes`.
    assays : list of str
        The names of its matrices, if it has several.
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

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.params.items())
        classes = f", classes=[{listing(self.classes, 5)}]" if self.classes else ""
        return f"Model(method={self.method!r}{settings}, n_features={self.n_features}{classes})"

    @property
    def classes_(self) -> np.ndarray:
        """The classes as text, in the order of the columns of `predict_proba`."""
        return np.array(self.classes, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return self.n_features

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's signed coefficients, with a column for each training feature.

        They apply to the values after any log or other step that is not linear, but before
        `standardize`. With two classes the one row gives the log odds of the second. With more,
        each has a row. A measure or a log hazard has one vector.
        Any covariates are left out. A model that is not linear has no `coef_`.
        """
        return coefficients(self)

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
        """Return each sample's class as text, its predicted measure, or its risk.

        An empty, constant or far sample gets `unknown`, or NaN.
        """
        found = predict_cohort(self, self._cohort(X, rescale, missing, allow), reject)
        if isinstance(found, Estimates):
            return found.predictions.values
        return found.names[found.predictions.labels]

    def predictions(
        self,
        X: Any,
        *,
        rescale: str | None = None,
        missing: str | None = None,
        horizon: float | None = None,
        allow: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Return the columns that `dimred apply` predicts: intervals, risk groups and so on."""
        cohort = self._cohort(X, rescale, missing, allow)
        found = predict_cohort(self, cohort, horizon=horizon)
        return pd.DataFrame(found.columns(np.arange(len(cohort.usable))))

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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, R squared or C-index on the labelled samples.

        For survival, `y` holds records of the event and the time, as in scikit-survival.
        """
        if self.outcome and not self.classes:
            return _numeric_score(self.outcome, self.predict(X), np.asarray(y), sample_weight)
        truth = as_categories(as_text(y))
        predicted = self.predict(X)
        if len(truth) != len(predicted):
            raise InputError(f"X has {len(predicted):,} samples, but y has {len(truth):,} labels.")
        labelled = pd.notna(truth)
        codes = positions_of(truth[labelled], self.classes)
        if not (codes >= 0).any():
            raise InputError(f"None of the labels is among the classes {listing(self.classes)}.")
        is_right = (codes >= 0) & (self.classes_[codes] == predicted[labelled])
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(is_right, weights=weights))

    def annotate(
        self,
        adata: Any,
        *,
        rescale: str | None = None,
        missing: str | None = None,
        reject: float | None = None,
        prevalence: float | Mapping[str, float] | str | None = None,
        allow: str | Sequence[str] = (),
    ) -> Any:
        """Add to an AnnData what `dimred apply` adds to its file, and return that same object.

        That is `obsm["X_dimred"]`, and in `obs`, `dimred_predicted` and `dimred_probability_CLASS`.
        """
        if not is_anndata(adata):
            raise InputError(f"annotate takes an AnnData, not a {type(adata).__name__}.")
        cohort = self._cohort(adata, rescale, missing, allow)
        columns = {}
        if self._classifier is not None:
            labelling = predict_cohort(self, cohort, reject, prevalence_text(prevalence))
            columns = labelling.columns(np.arange(adata.n_obs))
        adata.obsm[EMBEDDING_KEY] = cohort.reduced.matrix.collect()
        add_to_obs(adata.obs, pd.DataFrame(columns))
        return adata

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Refuse: doing nothing would let cross-validation score it on its own training samples."""
        raise InputError(
            "A saved model cannot be fitted again. Use dimred_dask.fit or search; or where a "
            "fitted estimator will do, wrap it in sklearn.frozen.FrozenEstimator."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        # Inheriting these would load scikit-learn, which takes longer than a small `apply` runs.
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=_ESTIMATOR_TYPES.get(self.outcome or ""),
            target_tags=TargetTags(required=bool(self.outcome)),
            transformer_tags=TransformerTags(),
            classifier_tags=ClassifierTags() if self.classes else None,
            input_tags=InputTags(sparse=True, allow_nan=True),
        )

    def _cohort(
        self, X: Any, rescale: str | None, missing: str | None, allow: str | Sequence[str]
    ) -> Cohort:
        handling = Handling(rescale, missing, checked_allowances(allow), trusts_order=True)
        if is_several(X):
            from dimred_dask.data.reading import read_with

            X = read_with(Given(X), ReadOptions(), known_input(self))
        cohort = prepare_cohort(self, as_new_samples(X, self._roles.values()), "X", handling)
        for note in cohort.notes:
            warnings.warn(note, DimredWarning, stacklevel=3)
        sound(cohort.alarms)
        return cohort


def _numeric_score(outcome: str, predicted: np.ndarray, y: np.ndarray, weights: Any) -> float:
    if weights is not None or len(y) != len(predicted):
        raise InputError(f"score takes {len(predicted):,} labels for X, and no sample_weight.")
    target: NumericTarget
    if outcome == Continuous.outcome:
        target = Continuous.of(y.astype(np.float64))
    elif len(fields := y.dtype.names or ()) == 2:
        target = Survival.of(y[fields[1]].astype(np.float64), y[fields[0]].astype(bool))
    else:
        raise InputError("y must hold records of the event and the time, in that order.")
    scored = target.known & ~np.isnan(predicted)
    metric = metric_of_outcome(None, outcome)
    return metric(target.take(scored), numeric_prediction(outcome, predicted[scored]))
