"""The search engine behind scikit-learn's interface."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dimred_dask.blocks.arrays import as_matrix, framed, is_streamed, unwrapped
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, Fold, Nest
from dimred_dask.errors import DimredWarning, InputError
from dimred_dask.grid_search.pipelines import as_estimator, steps_at, transformed
from dimred_dask.methods.core.inputs import encode_labels, target_of
from dimred_dask.methods.core.routing import Routing
from dimred_dask.metrics.metric import Metric
from dimred_dask.metrics.scorers import metric_for, require_scorable
from dimred_dask.model.training import fit_steps
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.clustering import Clustering
from dimred_dask.steps.registry import checked_classifier, classifier_steps
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.held_out import pools
from dimred_dask.validation.nested import all_failed, refit
from dimred_dask.validation.selection.strategies import Strategy, fold_scores
from dimred_dask.validation.splits import roles_for

_NAME = "the grid"


def _gives_probabilities(search: "GridSearch") -> bool:
    ours = classifiers().get(search.classifier) if isinstance(search.classifier, str) else None
    return ours.gives_probabilities if ours else hasattr(search.classifier, "predict_proba")


class GridSearch(ClassifierMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Cross-validate a grid, computing each stage once a fold.

    It scores a reduction by a classifier on its output, and uses the current Dask client if there
    is one. `best_score_` chose the settings and so is optimistic; `search` gives a nested estimate.

    Parameters
    ----------
    estimator : estimator or Pipeline
        One of ours, or a pipeline of ours and any scikit-learn transformers.
    param_grid : dict of lists, or a list of such
    cv : int, splitter or iterable of splits, default 5
        A number means stratified folds in row order, which keep any `groups` whole.
    scoring : str or scorer, default "balanced_accuracy"
        Any that `search` takes, a scikit-learn scorer among them. Scores keep their own sign, so
        for "brier" and "log_loss" the best is the least.
    classifier : str or scikit-learn classifier, default "1nn"
        Or "knn", "centroid", "linear", "largest" or "logistic".

    Attributes
    ----------
    cv_results_ : dict of arrays
        As `GridSearchCV` has it. A failed point scores NaN, ranks last, and has a `message`.
    best_index_ : int
    best_params_ : dict
    best_score_ : float
    best_estimator_ : estimator
        The fitted reduction, without the classifier.
    classes_ : array of shape (n_classes,)
    n_splits_ : int
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dimred_dask import LDA, GridSearch
    >>> X, y = load_wine(return_X_y=True)
    >>> grid = GridSearch(LDA(), {"reg": [0, 1]}).fit(X, y)
    >>> grid.best_params_
    {'reg': 0}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        cv: Any = 5,
        scoring: Any = "balanced_accuracy",
        classifier: Any = "1nn",
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.classifier = classifier

    def fit(
        self, X: Any, y: Any, *, groups: Any = None, memberships: Any = None, labelled: Any = None
    ) -> Self:
        """Search, then fit the best setting on all rows. Unlabelled rows are never scored."""
        strategy = Strategy(metric_for(self.scoring))
        X = self._checked(X, reset=True)
        samples = self._samples(X, y, groups, memberships, labelled)
        nest = Nest(Fold.of_all(samples.shape[0]), self._folds(samples))
        require_scorable(strategy.metric, samples.target)
        pools(strategy.metric, samples.target, nest.inner)
        routing = Routing(streamed=not samples.matrix.in_memory)
        candidates = [
            c.routed(routing, samples.size)
            for c in self._candidates(len(samples.y), strategy.metric)
        ]
        engine = Engine(samples, replace(strategy.trial(), redraw=False))
        order = strategy.rank(engine, [nest], {_NAME: candidates}, "folds")[_NAME, nest]
        if not order:
            raise all_failed(engine, candidates)
        with samples.take() as train:
            best, (node, self._classifier), notes = refit(order, lambda c: fit_steps(train, c))
        for note in notes:
            warnings.warn(note, DimredWarning, stacklevel=2)
        self.cv_results_ = _results(engine, strategy, nest.inner, candidates)
        self.n_splits_ = len(nest.inner)
        self.best_index_ = candidates.index(best)
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.best_params_ = best.params
        self.best_estimator_ = as_estimator(self.estimator, best.params, node.fitted, X)
        return self

    def transform(self, X: Any) -> Any:
        """Reduce samples with the best estimator."""
        check_is_fitted(self)
        return transformed(self.best_estimator_, self._checked(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Label samples with the best estimator and the classifier."""
        labels = self._predictions(X).labels
        return self.classes_[labels]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each sample's probabilities, with a column for each of `classes_`."""
        return self._predictions(X).shares(len(self.classes_))

    def score(self, X: Any, y: Any) -> float:
        """Score these samples by `scoring`. Unlabelled ones do not count."""
        metric = metric_for(self.scoring)
        prediction = self._predictions(X)
        codes, names = encode_labels(y, len(y))
        known = {name: code for code, name in enumerate(self.classes_)}
        lookup = [known.setdefault(name, len(known)) for name in names]
        truth = Classes(
            np.array([*lookup, -1])[codes], tuple(map(str, known)), positive=self._positive
        )
        if prediction.probabilities is not None:  # A class that training did not hold has none.
            padding = [(0, 0), (0, len(known) - len(self.classes_))]
            prediction = replace(
                prediction, probabilities=np.pad(prediction.probabilities, padding)
            )
        labelled = truth.take(truth.known)
        if not metric.defined_on(labelled):
            raise InputError(f"These samples have too few classes for {metric.scale().title}.")
        return metric(labelled, prediction.take(truth.known))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Missing values and a frame's text are left for the steps to mend or refuse."""
        X = unwrapped(X)
        if not (is_streamed(X) or hasattr(X, "iloc")):
            X = check_array(
                X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=1 + reset
            )
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _predictions(self, X: Any) -> ClassPrediction:
        Z = as_matrix(self.transform(X))
        assert self._classifier is not None
        return self._classifier.predict(Samples(Z))

    def _samples(self, X: Any, y: Any, groups: Any, memberships: Any, labelled: Any) -> Samples:
        matrix = framed(X)
        n_rows = matrix.shape[0]
        target = target_of(n_rows, y, memberships, labelled)
        if not isinstance(target, Classes):
            raise InputError("GridSearch requires y to be passed, but the target y is None.")
        self.classes_ = np.zeros(0) if y is None else encode_labels(y, n_rows)[1]
        if target.memberships is not None and len(self.classes_) != len(target.names):
            self.classes_ = np.arange(len(target.names))
        target = replace(target, names=tuple(map(str, self.classes_)))
        target = target.with_positive_class(target.shares)
        self._positive = target.positive
        columns = {}
        if groups is not None:
            columns["group"] = encode_labels(np.asarray(groups, dtype=object), n_rows)[0]
        return Samples(matrix, target, columns=columns)

    def _candidates(self, n_rows: int, metric: Metric) -> list[Candidate]:
        points = list(ParameterGrid(self.param_grid))
        options = ClassifierOptions(n_rows, balanced=not metric.favours_large_classes)
        classifier = classifier_steps(checked_classifier(self.classifier), options)[0]
        if metric.matches:
            raise InputError(f"{metric.name} is for search(unseen_classes=True), not GridSearch.")
        clustering = Clustering(0) if metric.clusters else None
        chains = zip(points, steps_at(self.estimator, points), strict=True)
        return [Candidate(_NAME, point, steps, classifier, clustering) for point, steps in chains]

    def _folds(self, samples: Samples) -> list[Fold]:
        known = samples.target.known
        rows = np.flatnonzero(known)
        groups = None if samples.groups is None else samples.groups[rows]
        cv = check_cv(self.cv, samples.y[rows], classifier=True)
        if isinstance(self.cv, Integral) and groups is not None:
            cv = StratifiedGroupKFold(self.cv)
        if not (isinstance(self.cv, Integral) or hasattr(self.cv, "split")):
            rows = np.arange(len(samples.y))  # Ready-made splits count all rows.
        folds = []
        for number, (train, test) in enumerate(cv.split(rows, samples.y[rows], groups)):
            test = rows[test]
            in_use = ~known
            in_use[rows[train]] = True
            in_use[test] = False
            roles = roles_for(samples, in_use, test[known[test]])
            roles[rows[train]] |= TRAIN  # A splitter may ignore the groups.
            folds.append(Fold(roles, inner=number))
        return folds


def _results(
    engine: Engine, strategy: Strategy, folds: list[Fold], candidates: list[Candidate]
) -> dict[str, Any]:
    scores = fold_scores(engine, folds, candidates)
    merits = strategy.merits(engine, folds, candidates)
    fold_results = [
        [engine.fold_result(fold, candidate) for fold in folds] for candidate in candidates
    ]
    seconds = np.array([[fold_result.seconds for fold_result in row] for row in fold_results])
    points = [candidate.params for candidate in candidates]
    losses = np.nan_to_num(-merits.round(12), nan=np.inf)
    return {
        "params": points,
        **{f"param_{key}": _column(points, key) for key in sorted({k for p in points for k in p})},
        **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
        "mean_test_score": strategy.metric.sign * merits,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(losses, "min").astype(np.int32),
        "mean_fit_time": seconds.mean(axis=1),
        "std_fit_time": seconds.std(axis=1),
        "message": [next((o.message for o in row if o.message), "") for row in fold_results],
    }


def _column(points: list[dict[str, Any]], key: str) -> np.ma.MaskedArray:
    column = np.ma.masked_all(len(points), dtype=object)
    for index, point in enumerate(points):
        if key in point:
            column[index] = point[key]
    return column
