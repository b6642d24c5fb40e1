"""Score recipes on one fold."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse.linalg import ArpackError

from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.results import Projection, Ranking
from dimred_dask.methods.training import TrainingSet, stage
from dimred_dask.study.chains import Chains, Reduced
from dimred_dask.study.classifiers import Classifier, Predictions, fit_classifier, predict_all
from dimred_dask.study.features import ranked_features
from dimred_dask.study.folds import Fold
from dimred_dask.study.recipes import Recipe
from dimred_dask.study.samples import Samples
from dimred_dask.study.scoring import METRICS, cluster, is_clustering

# What a setting can be to blame for. A failing disk or cluster must stop the run instead.
FAILURES = (InputError, np.linalg.LinAlgError, ArpackError)


@dataclass(frozen=True)
class Scorer:
    """How a reduction is judged."""

    scoring: str = "balanced_accuracy"
    max_gallery: int = 20_000
    seed: int = 0
    redraw: bool = False  # whether a random selection differs from fold to fold

    def gallery(self, reduced: Reduced) -> tuple[np.ndarray, np.ndarray]:
        """The reduced training rows that a classifier learns from, and their class codes."""
        return _gallery(reduced.train, self.max_gallery, self.seed)

    def classifier(self, recipe: Recipe, reduced: Reduced, n_classes: int) -> Classifier:
        balanced = self.scoring != "accuracy"
        return fit_classifier(recipe.classifier, *self.gallery(reduced), n_classes, balanced)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One recipe on one fold. A failure has no score, and its reason as the message."""

    score: float | None
    seconds: float
    message: str = ""
    # On an outer fold: predicted, and where they exist, probabilities and the chosen features.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def evaluate(
    samples: Samples, fold: Fold, recipes: Sequence[Recipe], scorer: Scorer
) -> Generator[Outcome]:
    """Fit each recipe on the fold's training rows, and score it on its test rows.

    A shared step's time counts for the first recipe that needs it.
    """
    test = fold.test
    y, n_features = samples.y[test], samples.matrix.shape[1]
    draw = int(fold.key, 16) if scorer.redraw else 0
    with replace(samples.training_set(fold.train), draw=draw) as train:
        chains = Chains(train, samples.matrix.take(test), recipes)
        for recipe in recipes:
            start = time.perf_counter()
            try:
                reduced = chains.reduce(recipe)
                predicted, probabilities = _predict(
                    recipe, reduced, y, len(samples.classes), scorer
                )
            except FAILURES as error:
                yield Outcome(None, time.perf_counter() - start, str(error) or repr(error))
                continue
            arrays = {}
            if fold.inner is None:
                arrays["predicted"] = predicted
                if probabilities is not None and scorer.scoring == "roc_auc":
                    arrays["probabilities"] = probabilities
                if (ranked := ranked_features(reduced.fitted, n_features)) is not None:
                    arrays["chosen"] = ranked.columns[: ranked.n_chosen]
            score = METRICS[scorer.scoring](y, predicted, probabilities)
            yield Outcome(
                score, time.perf_counter() - start, " ".join(warnings_of(reduced)), arrays
            )


def warnings_of(reduced: Reduced) -> list[str]:
    steps = [step for step in reduced.fitted if isinstance(step, Projection | Ranking)]
    return [warning for step in steps for warning in step.warnings]


def _predict(
    recipe: Recipe, reduced: Reduced, y: np.ndarray, n_classes: int, scorer: Scorer
) -> Predictions:
    assert reduced.test is not None
    if is_clustering(scorer.scoring):
        return cluster(reduced.test.collect(), y, scorer.seed), None
    return predict_all(scorer.classifier(recipe, reduced, n_classes), reduced.test)


@stage
def _gallery(train: TrainingSet, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.zeros(train.shape[0], dtype=np.int32) if train.labels is None else train.labels
    rows = stratified_sample(labels, size, seed)
    matrix = train.matrix if len(rows) == train.shape[0] else train.matrix.take(rows)
    return matrix.collect(), labels[rows]
