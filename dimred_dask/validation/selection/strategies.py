"""How a winner is picked: by inner folds alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold, Nest
from dimred_dask.engine.trials import Trial
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.predictors.calibration import Calibration, calibration_for, class_shares
from dimred_dask.steps.protocol import ClassPrediction
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.prevalence import prevalence_of
from dimred_dask.validation.intervals import effective_count
from dimred_dask.validation.selection.default_method import expected_leads
from dimred_dask.validation.splits import training_side

Contests = Mapping[str, Sequence[Candidate]]  # each has one winner in each nest
Rankings = dict[tuple[str, Nest], list[Candidate]]


@dataclass(frozen=True)
class Strategy:
    """Scores every candidate on every inner fold."""

    metric: Metric
    incumbent: str | None = None  # a method that others replace only on evidence
    calibrates: bool = False
    smallest: bool = False  # whether to take the fewest features that are as good as the best
    prevalence: str | None = None  # for which probabilities are to hold, if not training's

    def trial(self) -> Trial:
        """How an engine is to run the folds that this strategy reads."""
        return Trial(self.metric, remembers=self.calibrates or self.incumbent is not None)

    def rank(
        self, engine: Engine, nests: Sequence[Nest], contests: Contests, label: str
    ) -> Rankings:
        """In each nest, each contest's candidates that worked: best first, ties as given."""
        everyone = list(dict.fromkeys(c for candidates in contests.values() for c in candidates))
        fields, asked = self.contenders(engine, nests, everyone, label), dict[Fold, dict]()
        for nest, field in fields.items():
            for fold in nest.inner:
                asked.setdefault(fold, {}).update(dict.fromkeys(field))
        engine.run([(fold, list(own)) for fold, own in asked.items()], label)
        rankings = {}
        for nest, field in fields.items():
            means = dict(zip(field, self.means(engine, nest.inner, field), strict=True))
            for name, candidates in contests.items():
                worked = [c for c in candidates if not np.isnan(means.get(c, np.nan))]
                order = sorted(worked, key=lambda c: -round(means[c], 12))
                order = self._by_evidence(engine, nest.inner, order, means)
                rankings[name, nest] = self._by_size(engine.samples, nest.inner, order, means)
        return rankings

    def contenders(
        self, engine: Engine, nests: Sequence[Nest], everyone: list[Candidate], label: str
    ) -> dict[Nest, list[Candidate]]:
        """In each nest, those that are to be scored on all its inner folds."""
        return dict.fromkeys(nests, everyone)

    def likely_fields(
        self, grids: dict[str, list[Candidate]], n_folds: int
    ) -> list[dict[str, list[Candidate]]]:
        """For a forecast: on each inner fold, as many of each grid as will be scored there."""
        return [grids] * n_folds

    def calibration(self, engine: Engine, nest: Nest, winner: Candidate) -> Calibration | None:
        """What the winner's predictions on the inner folds say of its probabilities."""
        if not (self.calibrates and nest.inner):
            return None
        if brief := [fold for fold in nest.inner if engine.fold_result(fold, winner).brief]:
            engine.run([(fold, [winner]) for fold in brief], "calibration", whole=True)
        if (shares := _pooled(engine, nest.inner, winner).probabilities) is None:
            return None
        samples = engine.samples
        y = samples.y[np.concatenate([fold.test for fold in nest.inner])]
        training_shares = class_shares(samples.y[nest.fold.train], len(samples.classes))
        calibration = calibration_for(y, shares, training_shares)
        # All folds get one prevalence. A fold's own falls for the very class that it tests, which
        # would turn an AUC over pooled folds upside down.
        prevalence = class_shares(samples.y[training_side(samples)], len(samples.classes))
        if self.prevalence is not None:
            prevalence = prevalence_of(self.prevalence, samples.classes, prevalence)
        if np.array_equal(prevalence, training_shares):
            return calibration
        return replace(calibration, prevalence=prevalence)

    def _by_evidence(
        self,
        engine: Engine,
        folds: list[Fold],
        order: list[Candidate],
        means: dict[Candidate, float],
    ) -> list[Candidate]:
        """Reorder a ranking by each candidate's expected lead over the incumbent's best."""
        own = [candidate for candidate in order if candidate.name == self.incumbent]
        if not own or len(own) == len(order) or self.metric.clusters:
            return order
        if not folds:
            return sorted(order, key=lambda candidate: candidate is not own[0])
        rows = np.concatenate([fold.test for fold in folds])
        right = np.array([_labels(engine, folds, c) == engine.samples.y[rows] for c in order])
        swings = right.astype(np.int8) - right[order.index(own[0])]
        leads = np.array([means[candidate] - means[own[0]] for candidate in order])
        leads = expected_leads(engine.samples, rows, swings, leads, by_class=self.metric.by_class)
        leads[order.index(own[0])] = 0
        return [order[number] for number in np.argsort(-leads.round(12), kind="stable")]

    def _by_size(
        self,
        samples: Samples,
        folds: list[Fold],
        order: list[Candidate],
        means: dict[Candidate, float],
    ) -> list[Candidate]:
        """Of those within a standard error of the first (Breiman et al., 1984), the smallest first.

        A random choice of features is only a control, and never moves up.
        """
        if not (self.smallest and folds and order):
            return order
        rows, best = np.concatenate([fold.test for fold in folds]), means[order[0]]
        count = effective_count(samples, rows, self.metric.by_class)
        share = (best * count + 1) / (count + 2)  # A perfect score has an error too.
        least = best - np.sqrt(share * (1 - share) / count)
        good = [c for c in order if means[c] >= least and "random" not in c.name.split("+")]
        return list(dict.fromkeys([*sorted(good, key=lambda c: c.n_used(samples.size)), *order]))

    def means(
        self, engine: Engine, folds: list[Fold], candidates: Sequence[Candidate]
    ) -> np.ndarray:
        """Each candidate's mean score; NaN if it failed on any fold.

        Where a fold leaves the score undefined, an AUC is taken over the folds' pooled predictions,
        and a clustering score over the other folds. With no fold left, all candidates tie.
        """
        y = engine.samples.y
        failed = [any(engine.fold_result(f, c).score is None for f in folds) for c in candidates]
        defined = [fold for fold in folds if self.metric.defined_on(y[fold.test])]
        truth = np.concatenate([np.zeros(0, int), *(y[fold.test] for fold in folds)])
        if defined != folds and not self.metric.clusters and self.metric.defined_on(truth):
            pairs = zip(candidates, failed, strict=True)
            return np.array(
                [
                    np.nan if out else self.metric(truth, _pooled(engine, folds, c))
                    for c, out in pairs
                ]
            )
        means = fold_scores(engine, defined, candidates).mean(axis=1) if defined else 0.0
        return np.where(failed, np.nan, means)


def fold_scores(engine: Engine, folds: list[Fold], candidates: Sequence[Candidate]) -> np.ndarray:
    """A (candidates, folds) table, NaN where a fit failed or the score is undefined."""
    keys, fold_results = [c.key for c in candidates], (engine.fold_results[fold] for fold in folds)
    by_fold = np.array([[known[key].score for key in keys] for known in fold_results], dtype=float)
    return np.ascontiguousarray(by_fold.reshape(len(folds), len(keys)).T)


def _labels(engine: Engine, folds: list[Fold], candidate: Candidate) -> np.ndarray:
    parts = [engine.fold_result(fold, candidate).predictions for fold in folds]
    return np.concatenate([part.labels for part in parts if part])


def _pooled(engine: Engine, folds: list[Fold], candidate: Candidate) -> ClassPrediction:
    parts = [engine.fold_result(fold, candidate).predictions for fold in folds]
    return ClassPrediction.joined([part for part in parts if part], len(engine.samples.classes))
