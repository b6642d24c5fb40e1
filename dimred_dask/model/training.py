"""Fit a candidate on a fold's training rows, giving a model."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset, symbols_of
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import URGENT, Batch, Engine
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.tasks import Pending
from dimred_dask.engine.tree import Leaf, Node, grow
from dimred_dask.errors import InputError
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import row_norms
from dimred_dask.model.chain import Extent
from dimred_dask.model.files import load_model, save_model
from dimred_dask.model.model import Model
from dimred_dask.steps.lineage import needed_columns, ranked_features
from dimred_dask.steps.predictors.classifier import ClassifierOptions, Labeller
from dimred_dask.steps.protocol import Failure, Fitted, approximations_of, attempt
from dimred_dask.steps.registry import portable
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import entries

FittedSteps = tuple[Node, Labeller | None]
Timed = tuple[Model | Failure, float]

_DIAGNOSTICS = ("n_iter", "converged", "subclass_sizes", "subclass_scores", "rank", "error_weight")
_WORTH_KEEPING_SECONDS = 1


def fit_steps(train: Samples, candidate: Candidate) -> FittedSteps | Failure:
    """The reduced rows with their steps, and the classifier if any."""
    ((_, fitted),) = _fit_together(train, [candidate])
    return fitted


def _fit_together(
    train: Samples, candidates: list[Candidate]
) -> Iterator[tuple[Candidate, FittedSteps | Failure]]:
    """The one way to a last fit. Candidates that begin alike share that work."""
    root = Node(train, None)
    yield from ((c, (root, None)) for c in candidates if not c.saved_steps)
    for candidate, leaf in grow(root, [(c, c.saved_steps) for c in candidates if c.saved_steps]):
        if not isinstance(leaf, Leaf):
            yield candidate, leaf
        elif candidate.classifier is not None:
            assert isinstance(leaf.last, Labeller)
            yield candidate, (leaf.node, leaf.last)
        else:
            node = attempt(leaf.node.through, leaf.last)
            yield candidate, node if isinstance(node, Failure) else (node, None)


class LastFits:
    """Fits models on a fold's training rows, in tasks where they fit, and each only once."""

    def __init__(self, engine: Engine, options: ClassifierOptions, data: Dataset) -> None:
        self.engine = engine
        self.options = options
        self.data = data
        self._pending: dict[tuple[Fold, str], Pending[dict[str, Timed]]] = {}
        self._models: dict[tuple[Fold, str], Model | Failure] = {}

    def start(self, fold: Fold, candidates: Sequence[Candidate], *, urgent: bool = False) -> None:
        """Begin those that no earlier run has finished."""
        engine = self.engine
        missing = []
        for candidate in candidates:
            key = fold, candidate.key
            if key in self._pending or key in self._models:
                continue
            if kept := _kept_model(engine, fold, candidate):
                self._models[key] = kept
            else:
                missing.append(candidate)
        batches, spread = engine.batches([(fold, missing)])
        if current_client() is None:
            batches = [Batch(fold, [c for batch in batches for c in batch.candidates], 0)]
        for batch in batches:
            job = partial(_timed_models, fold, batch.candidates, self.options)
            pending = engine.tasks.later(job, batch.seconds + (URGENT if urgent else 0))
            self._pending |= {(fold, candidate.key): pending for candidate in batch.candidates}
        for _, streamed in spread:
            pending = Pending(partial(self._streamed, fold, streamed))
            self._pending |= {(fold, candidate.key): pending for candidate in streamed}

    def has(self, fold: Fold, candidate: Candidate) -> bool:
        """Whether `model` would not have to wait."""
        key = fold, candidate.key
        return key in self._models or (key in self._pending and self._pending[key].is_done)

    def model(self, fold: Fold, candidate: Candidate) -> Model | Failure:
        """The model, or why it cannot be fitted."""
        self.start(fold, [candidate])
        key = fold, candidate.key
        if key not in self._models:
            model, seconds = self._pending[key].result()[candidate.key]
            self._models[key] = model
            if seconds > _WORTH_KEEPING_SECONDS:
                _keep_model(self.engine, fold, candidate, model)
        model = self._models[key]
        return model if isinstance(model, Failure) else _with_names(model, candidate, self.data)

    def only_model(self, fold: Fold, candidate: Candidate) -> Model:
        """Of a job's only candidate, whose failure is the job's.

        It runs here, where its progress shows. All workers share its passes over stored data.
        """
        samples = self.engine.samples
        if samples.matrix.in_memory or not is_small(*samples.shape):
            self._pending[fold, candidate.key] = Pending(partial(self._streamed, fold, [candidate]))
        model = self.model(fold, candidate)
        if isinstance(model, Failure):
            raise InputError(model.message)
        return model

    def _streamed(self, fold: Fold, candidates: Sequence[Candidate]) -> dict[str, Timed]:
        with self.engine.resumable(fold):
            return _timed_models(fold, candidates, self.options, self.engine.samples)


def _kept_model(engine: Engine, fold: Fold, candidate: Candidate) -> Any:
    for folder in entries(engine.ledger.model(fold, candidate.key)) if engine.ledger else ():
        with suppress(InputError):  # unfinished or damaged, so it is fitted again
            return load_model(folder)
    return None


def _keep_model(engine: Engine, fold: Fold, candidate: Candidate, model: Model | Failure) -> None:
    """Not a user's estimator: others may write to `work`, and it would run their code."""
    if engine.ledger and isinstance(model, Model) and not _foreign_parts(model):
        engine.ledger.confirm()
        save_model(model, engine.ledger.model(fold, candidate.key) / uuid4().hex[:8])


def _foreign_parts(model: Model) -> list[Fitted]:
    return [part for part in (*model._steps, model._classifier) if part and part.runs_foreign_code]


def _with_names(model: Model, candidate: Candidate, data: Dataset) -> Model:
    return replace(
        model,
        method=candidate.name,
        params=portable(candidate.params),
        feature_names=None if data.feature_names is None else list(data.feature_names),
        image_shape=None if data.image_shape is None else list(data.image_shape),
        image_order=data.image_order,
        subset=data.origin.subset,
        assays=list(data.origin.assays),
        _symbols=_needed_symbols(model, data),
        _network=data.origin.network,
        _missing_values=list(data.origin.missing_values),
    )


def _needed_symbols(model: Model, data: Dataset) -> list[str] | None:
    symbols = symbols_of(data)
    if symbols is None or model.assays or data.origin.assays:
        return None
    is_needed = np.isin(np.arange(model.n_features), needed_columns(model._steps, model.n_features))
    return np.where(is_needed, symbols, "").tolist()


def _positive_name(train: Samples) -> str | None:
    code = train.classes.positive if train.has_classes else None
    return None if code is None else train.classes.names[code]


def _timed_models(
    fold: Fold, candidates: Sequence[Candidate], options: ClassifierOptions, samples: Samples
) -> dict[str, Timed]:
    """By the candidates' keys."""
    models = {}
    start = time.perf_counter()
    with samples.take(fold.train_view) as train:
        for candidate, fit in _fit_together(train, list(candidates)):
            model = fit if isinstance(fit, Failure) else _model(candidate, options, train, *fit)
            for part in _foreign_parts(model) if isinstance(model, Model) else ():
                reopened = attempt(lambda fitted: fitted.restored(fitted.state()), part)
                model = reopened if isinstance(reopened, Failure) else model
            models[candidate.key] = model, time.perf_counter() - start
            start = time.perf_counter()
    return models


def _model(
    candidate: Candidate,
    classifier_options: ClassifierOptions,
    train: Samples,
    node: Node,
    classifier: Labeller | None,
) -> Model:
    gallery = stratified_sample(
        node.train.target.strata, classifier_options.max_gallery, classifier_options.seed
    )
    diagnostics = _diagnostics((*node.fitted, *filter(None, [classifier])), train)
    diagnostics["classifier"] = classifier and candidate.classifier.name
    n_labelled = np.count_nonzero(node.train.target.known)
    is_sampled = len(gallery) < n_labelled and not getattr(candidate.classifier, "iterates", False)
    if classifier and is_sampled:
        diagnostics["notes"].append(
            f"The classifier learnt from a stratified sample of {len(gallery):,} of the "
            f"{n_labelled:,} labelled rows. Raise max_gallery to use more."
        )
    if classifier and getattr(candidate.classifier, "holds_samples", False):
        diagnostics["notes"].append(
            f"The model holds {len(gallery):,} training samples, reduced, with their labels: "
            f"{candidate.classifier.name} needs them. Share it only as you would share the data."
        )
    elif any(part and part.runs_foreign_code for part in (*node.fitted, classifier)):
        diagnostics["notes"].append(
            "The model holds your own estimator, which may keep training samples, as an SVM does."
        )
    return Model(
        method=candidate.name,
        params={},
        preprocess=candidate.preprocess,
        classes=list(train.classes.names) if train.has_classes else [],
        outcome=train.target.outcome,
        positive=_positive_name(train),
        score_by="group" if train.pools else "sample",
        n_features=train.shape[1],
        feature_names=None,
        diagnostics=diagnostics,
        _steps=tuple(s if s.runs_foreign_code else s.restored(s.state()) for s in node.fitted),
        _classifier=classifier,
        _extent=_extent_of(node.train.matrix.take(gallery)),
        _ranked=ranked_features(node.fitted, train.shape[1]),
    )


def _extent_of(reduced: Matrix) -> Extent:
    centre = column_moments(reduced).mean
    return Extent(centre, float(row_norms(reduced.minus(centre)).max()))


def _diagnostics(steps: Sequence[Fitted], train: Samples) -> dict[str, Any]:
    diagnostics: dict[str, Any] = {"notes": [w for step in steps for w in step.warnings()]}
    for details in (step.details() for step in steps):
        diagnostics |= {name: details[name] for name in _DIAGNOSTICS if name in details}
        if (history := details.get("history")) is not None:
            diagnostics["history"] = {name: history[name].tolist() for name in history.dtype.names}
    if approximation := approximations_of(steps):
        diagnostics["approximation"] = approximation
    if "subclass_sizes" in diagnostics:
        train = taught(train, takes_numbers=False)
        present = train.classes.present_strata
        diagnostics["subclass_classes"] = [train.classes.names[code] for code in present]
    return diagnostics
