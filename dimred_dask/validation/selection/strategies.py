"""How a winner is picked: by inner folds alone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine, Request
from dimred_dask.engine.folds import Fold, Nest, rows_tested_in
from dimred_dask.engine.trials import Trial
from dimred_dask.methods.controls import is_control
from dimred_dask.metrics.metric import Metric, has_rows
from dimred_dask.steps.predictors.calibration import AnyCalibration
from dimred_dask.steps.preprocessing.pictures import AUGMENT, FOR_PICTURES
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.estimates import effective_count
from dimred_dask.validation.selection.calibrating import Calibrator
from dimred_dask.validation.selection.default_method import expected_leads, lead_variances

Contests = Mapping[str, Sequence[Candidate]]  # each has one winner in each nest
Rankings = dict[tuple[str, Nest], list[Candidate]]
Merits = dict[Candidate, float]  # mean scores, signed so that the greater is the better


@dataclass(frozen=True, eq=False)
class Field:
    """Who is left in a nest."""

    finishers: list[Candidate]  # that are scored to the end
    stopped: Sequence[Candidate] = ()  # of the methods without a finisher; each one's best first


@dataclass(frozen=True)
class Strategy:
    """Scores every candidate on every inner fold."""

    metric: Metric
    default_method: str | None = None  # which others replace only on evidence
    calibrator: Calibrator | None = None
    smallest: bool = False  # whether to take the fewest features that are as good as the best

    def trial(self) -> Trial:
        """How an engine is to run the folds that this strategy reads."""
        reads_predictions = self.calibrator is not None or self.default_method is not None
        may_pool = self.metric.defined_on is not has_rows and self.metric.judges_a_classifier
        return Trial(self.metric, remembers=reads_predictions or may_pool)

    def rank(
        self,
        engine: Engine,
        nests: Sequence[Nest],
        contests: Contests,
        label: str,
        meanwhile: Callable[[Rankings], None] | None = None,
    ) -> Rankings:
        """In each nest, each contest's candidates that worked: best first, ties as given.

        If workers stand idle before the end, `meanwhile` is told of the contests that have ended.
        """
        everyone = list(dict.fromkeys(c for candidates in contests.values() for c in candidates))
        fields = self.contenders(engine, nests, everyone, label)
        requests = self._last_requests(engine, fields, everyone)
        if meanwhile is None:
            engine.run(requests, label)
        else:
            engine.start(requests)
            untold = {name: self._last_requests(engine, fields, c) for name, c in contests.items()}

            def tell_of_those_ended() -> None:
                ended = {name: contests[name] for name in untold if engine.has(untold[name])}
                for name in ended:
                    del untold[name]
                if ended:
                    meanwhile(self._rankings(engine, fields, ended))

            with engine.tasks.while_workers_idle(tell_of_those_ended):
                engine.run(requests, label)
        return self._rankings(engine, fields, contests)

    def contenders(
        self, engine: Engine, nests: Sequence[Nest], everyone: list[Candidate], label: str
    ) -> dict[Nest, Field]:
        return dict.fromkeys(nests, Field(everyone))

    def opening_folds(self, samples: Samples, nest: Nest, grid: list[Candidate]) -> list[Fold]:
        """The inner folds on which all of the default method's grid is sure to be scored."""
        return nest.inner

    def calibration_folds(self, samples: Samples, nest: Nest) -> list[Fold]:
        """The inner folds whose predictions calibrate the nest's winner."""
        return nest.inner

    def likely_requests(
        self, samples: Samples, nest: Nest, everyone: list[Candidate]
    ) -> list[Request]:
        """For a forecast: fits like those that ranking in this nest will take, and as many."""
        return [(fold, everyone) for fold in nest.inner]

    def calibration(self, engine: Engine, nest: Nest, winner: Candidate) -> AnyCalibration | None:
        if self.calibrator is None:
            return None
        folds = self.calibration_folds(engine.samples, nest)
        return self.calibrator.for_outer_fold(engine, replace(nest, inner=folds), winner)

    def merits(
        self, engine: Engine, folds: list[Fold], candidates: Sequence[Candidate]
    ) -> np.ndarray:
        """Each candidate's mean score, times the metric's sign; NaN if it failed on any fold.

        Where a fold leaves the score undefined, it is taken over the folds' pooled predictions; but
        that of clusters or pairs over the other folds. With no fold left, all candidates tie.
        """
        target = engine.samples.target
        worked = [
            all(engine.fold_result(fold, candidate).score is not None for fold in folds)
            for candidate in candidates
        ]
        if self.calibrator is not None and self.metric.judges_calibration and folds:
            for candidate in compress(candidates, worked):
                self.calibrator.rescore(engine, folds, candidate)
        defined = [fold for fold in folds if self.metric.defined_on(target.take(fold.test))]
        tested = target.take(rows_tested_in(folds))
        means = np.zeros(len(candidates))
        if defined != folds and self.metric.judges_a_classifier and self.metric.defined_on(tested):
            for at in np.flatnonzero(worked).tolist():
                means[at] = self.metric(tested, engine.pooled(folds, candidates[at]))
        elif defined:
            means = fold_scores(engine, defined, candidates).mean(axis=1)
        return np.where(worked, self.metric.sign * means, np.nan)

    def _last_requests(
        self, engine: Engine, fields: dict[Nest, Field], candidates: Sequence[Candidate]
    ) -> list[Request]:
        entered = set(candidates)
        return requests_of(
            (self._deciding(engine, nest, field), [c for c in field.finishers if c in entered])
            for nest, field in fields.items()
        )

    def _rankings(self, engine: Engine, fields: dict[Nest, Field], contests: Contests) -> Rankings:
        entered = {name: set(candidates) for name, candidates in contests.items()}
        everyone = set().union(*entered.values())
        rankings = {}
        for nest, field in fields.items():
            folds = self._deciding(engine, nest, field)
            finishers = [c for c in field.finishers if c in everyone]
            merits = dict(zip(finishers, self.merits(engine, folds, finishers), strict=True))
            for name, candidates in contests.items():
                worked = [c for c in candidates if not np.isnan(merits.get(c, np.nan))]
                order = sorted(worked, key=lambda c: -round(merits[c], 12))
                order = self._favouring_copies(engine, folds, order, merits)
                order = self._by_evidence(engine, folds, order, merits)
                order = self._by_size(engine, folds, order, merits)
                rankings[name, nest] = order or [c for c in field.stopped if c in entered[name]]
        return rankings

    def _deciding(self, engine: Engine, nest: Nest, field: Field) -> list[Fold]:
        """The finishers' folds. One without a rival needs only those that calibrate it."""
        is_alone = len(field.finishers) == 1
        return self.calibration_folds(engine.samples, nest) if is_alone else nest.inner

    def _favouring_copies(
        self, engine: Engine, folds: list[Fold], order: list[Candidate], merits: Merits
    ) -> list[Candidate]:
        """Copies of pictures nearly always help. Another variant must lead by a standard error."""
        if not folds or engine.samples.pixel_grid is None:
            return order
        order = list(order)
        copying = [c for c in order if set(c.preprocess) & {*FOR_PICTURES} == {AUGMENT}]
        for name, favoured in {c.name: c for c in reversed(copying)}.items():
            best = next(candidate for candidate in order if candidate.name == name)
            error = self._standard_error(engine, folds, best, merits[best])
            if merits[favoured] >= merits[best] - error:
                order.insert(order.index(best), order.pop(order.index(favoured)))
        return order

    def _by_evidence(
        self, engine: Engine, folds: list[Fold], order: list[Candidate], merits: Merits
    ) -> list[Candidate]:
        """Reorder a ranking by each candidate's expected lead over the default method's best."""
        of_default = [candidate for candidate in order if candidate.name == self.default_method]
        if len(of_default) in (0, len(order)) or not self.metric.judges_a_classifier:
            return order
        default = of_default[0]
        if not folds:
            return sorted(order, key=lambda candidate: candidate is not default)
        leads = expected_leads(*self._leads_over(default, engine, folds, order, merits))
        leads[order.index(default)] = 0
        return [order[number] for number in np.argsort(-leads.round(12), kind="stable")]

    def _leads_over(
        self,
        rival: Candidate,
        engine: Engine,
        folds: list[Fold],
        order: list[Candidate],
        merits: Merits,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's paired lead over one of them, in points of accuracy; its variance."""
        rows = rows_tested_in(folds)
        tested = engine.samples.target.take(rows)
        credits = np.array([tested.credits(engine.pooled(folds, candidate)) for candidate in order])
        swings = credits - credits[order.index(rival)]
        leads = np.array([merits[candidate] - merits[rival] for candidate in order])
        by_class = self.metric.weighs_classes_equally
        variances = lead_variances(engine.samples, rows, swings, by_class=by_class)
        return self.metric.in_points_of_accuracy(leads, tested), variances

    def _by_size(
        self, engine: Engine, folds: list[Fold], order: list[Candidate], merits: Merits
    ) -> list[Candidate]:
        """Of those within a standard error of the first (Breiman et al., 1984), the smallest first.

        A random choice of features is only a control, and never moves up.
        """
        if not (self.smallest and folds and order):
            return order
        least = merits[order[0]] - self._standard_error(engine, folds, order[0], merits[order[0]])
        good = [c for c in order if merits[c] >= least and not is_control(c.name)]
        good.sort(key=lambda candidate: candidate.n_used(engine.samples.size))
        return list(dict.fromkeys([*good, *order]))

    def _standard_error(
        self, engine: Engine, folds: list[Fold], candidate: Candidate, merit: float
    ) -> float:
        """A share's is binomial, and that of another score follows from its folds' spread."""
        if self.metric.is_share:
            by_class = self.metric.weighs_classes_equally
            count = effective_count(engine.samples, rows_tested_in(folds), by_class)
            share = (merit * count + 1) / (count + 2)  # A perfect score has an error too.
            return float(np.sqrt(share * (1 - share) / count))
        scores = fold_scores(engine, folds, [candidate])
        scores = scores[~np.isnan(scores)]
        return float(scores.std(ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else 0.0


def fold_scores(engine: Engine, folds: list[Fold], candidates: Sequence[Candidate]) -> np.ndarray:
    """A (candidates, folds) table, NaN where a fit failed or the score is undefined."""
    keys = [candidate.key for candidate in candidates]
    by_fold = [[engine.fold_results[fold][key].score for key in keys] for fold in folds]
    return np.ascontiguousarray(np.array(by_fold, dtype=float).reshape(len(folds), len(keys)).T)


def requests_of(wishes: Iterable[tuple[Sequence[Fold], Sequence[Candidate]]]) -> list[Request]:
    """One request for each fold, which nests may share."""
    asked: dict[Fold, dict[Candidate, None]] = {}
    for folds, candidates in wishes:
        for fold in folds:
            asked.setdefault(fold, {}).update(dict.fromkeys(candidates))
    return [(fold, list(candidates)) for fold, candidates in asked.items()]
