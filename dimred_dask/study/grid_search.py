"""The search engine behind scikit-learn's interface."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold, check_cv
from sklearn.utils.validation import check_is_fitted

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods.inputs import encode_labels, encode_targets
from dimred_dask.methods.training import TrainingSet
from dimred_dask.study.chains import Reduced
from dimred_dask.study.classifiers import predict_all
from dimred_dask.study.engine import Engine
from dimred_dask.study.evaluation import Scorer
from dimred_dask.study.folds import TRAIN, Fold, roles_for
from dimred_dask.study.pipelines import fit_transform, steps_at
from dimred_dask.study.recipes import Recipe
from dimred_dask.study.samples import Samples
from dimred_dask.study.scoring import METRICS
from dimred_dask.study.selection import all_failed, inner_scores

_CLASSIFIERS = ("1nn", "knn", "centroid", "logistic")


class GridSearch(BaseEstimator):
    """Cross-validate a grid, computing each stage once a fold.

    It scores a reduction by a classifier on its output, and uses the current Dask client if there
    is one. `best_score_` chose the settings and so is optimistic; `search` gives a nested estimate.

    Parameters
    ----------
    estimator : one of our estimators, or a Pipeline of ours and any scikit-learn transformers
    param_grid : dict of lists, or a list of such
    cv : int, splitter or iterable of splits, default 5
        A number means stratified folds in row order, which keep any `groups` whole.
    scoring : str, default "balanced_accuracy"
        Or "accuracy", "roc_auc", "kmeans_accuracy" or "kmeans_nmi".
    classifier : str or scikit-learn classifier, default "1nn"
        Or "knn", "centroid" or "logistic".

    Attributes
    ----------
    cv_results_, best_index_, best_params_, best_score_, best_estimator_
        As `GridSearchCV` has them. A failed point scores NaN, ranks last, and has its reason in
        `cv_results_["message"]`. `best_estimator_` is the fitted reduction, without the classifier.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        cv: Any = 5,
        scoring: str = "balanced_accuracy",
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
        if self.scoring not in METRICS:
            raise unknown("scoring", str(self.scoring), METRICS)
        if isinstance(self.classifier, str) and self.classifier not in _CLASSIFIERS:
            raise unknown("classifier", self.classifier, _CLASSIFIERS)
        samples = self._samples(as_matrix(X), y, groups, memberships, labelled)
        points = list(ParameterGrid(self.param_grid))
        chains = zip(points, steps_at(self.estimator, points), strict=True)
        recipes = [Recipe("the grid", p, (), steps, self.classifier) for p, steps in chains]
        folds = self._folds(samples)
        engine = Engine(samples, Scorer(self.scoring, max_gallery=len(samples.y)))
        engine.run([(fold, recipes) for fold in folds], "folds")
        self._record(engine, folds, recipes)
        self.best_estimator_ = clone(self.estimator).set_params(
            **clone(self.best_params_, safe=False)
        )
        Z = fit_transform(self.best_estimator_, X, samples, self.classes_)
        with TrainingSet.of(as_matrix(Z), samples.y) as train:
            best, n_classes = recipes[self.best_index_], len(self.classes_)
            self._classifier = engine.scorer.classifier(best, Reduced(train, None), n_classes)
        return self

    def transform(self, X: Any) -> Any:
        """Reduce samples with the best estimator."""
        check_is_fitted(self)
        return self.best_estimator_.transform(X)

    def predict(self, X: Any) -> np.ndarray:
        """Label samples with the best estimator and the classifier."""
        return self.classes_[predict_all(self._classifier, as_matrix(self.transform(X)))[0]]

    def score(self, X: Any, y: Any) -> float:
        """Score the predictions for these samples by `scoring`."""
        codes, classes = encode_labels(
            np.concatenate([self.classes_, y]), len(self.classes_) + len(y)
        )
        known, truth = codes[: len(self.classes_)], codes[len(self.classes_) :]
        predicted, probabilities = predict_all(self._classifier, as_matrix(self.transform(X)))
        if probabilities is not None:
            probabilities = probabilities @ np.eye(len(classes))[known]
        return METRICS[self.scoring](truth, known[predicted], probabilities)

    def _samples(
        self, matrix: Matrix, y: Any, groups: Any, memberships: Any, labelled: Any
    ) -> Samples:
        n_rows = matrix.shape[0]
        labels, shares = encode_targets(n_rows, y, memberships, labelled)
        if labels is None:
            raise InputError("GridSearch needs y or memberships to score against.")
        self.classes_ = np.zeros(0) if y is None else encode_labels(y, n_rows)[1]
        if shares is not None and len(self.classes_) != shares.shape[1]:
            self.classes_ = np.arange(shares.shape[1])
        groups = (
            None if groups is None else encode_labels(np.asarray(groups, dtype=object), n_rows)[0]
        )
        return Samples(matrix, labels, tuple(map(str, self.classes_)), shares, groups)

    def _folds(self, samples: Samples) -> list[Fold]:
        rows = np.flatnonzero(samples.y >= 0)
        groups = None if samples.groups is None else samples.groups[rows]
        grouped = isinstance(self.cv, Integral) and groups is not None
        cv = (
            StratifiedGroupKFold(self.cv)
            if grouped
            else check_cv(self.cv, samples.y[rows], classifier=True)
        )
        if not (isinstance(self.cv, Integral) or hasattr(self.cv, "split")):
            rows = np.arange(len(samples.y))  # Ready-made splits count all rows.
        folds = []
        for number, (train, test) in enumerate(cv.split(rows, samples.y[rows], groups)):
            in_use, test = samples.y < 0, rows[test]
            in_use[rows[train]], in_use[test] = True, False
            roles = roles_for(samples, in_use, test[samples.y[test] >= 0])
            roles[rows[train]] = TRAIN  # A splitter may ignore the groups.
            folds.append(Fold(roles, inner=number))
        return folds

    def _record(self, engine: Engine, folds: list[Fold], recipes: list[Recipe]) -> None:
        scores = inner_scores(engine, folds, recipes)
        means, points = scores.mean(axis=1), [recipe.params for recipe in recipes]
        if np.isnan(means).all():
            raise all_failed(engine, recipes)
        outcomes = [[engine.outcome(fold, recipe) for fold in folds] for recipe in recipes]
        seconds = np.array([[outcome.seconds for outcome in row] for row in outcomes])
        self.cv_results_ = {
            "params": points,
            **{
                f"param_{key}": _column(points, key)
                for key in sorted({k for p in points for k in p})
            },
            **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-np.nan_to_num(means, nan=-1).round(12), "min").astype(
                np.int32
            ),
            "mean_fit_time": seconds.mean(axis=1),
            "std_fit_time": seconds.std(axis=1),
            "message": [next((o.message for o in row if o.message), "") for row in outcomes],
        }
        self.n_splits_, self.best_index_ = (
            len(folds),
            int(self.cv_results_["rank_test_score"].argmin()),
        )
        self.best_params_, self.best_score_ = (
            points[self.best_index_],
            float(means[self.best_index_]),
        )


def _column(points: list[dict[str, Any]], key: str) -> np.ma.MaskedArray:
    column = np.ma.masked_all(len(points), dtype=object)
    for index, point in enumerate(points):
        if key in point:
            column[index] = point[key]
    return column
