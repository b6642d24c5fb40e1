"""Fit a candidate on a fold's training rows, giving a model."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from dimred_dask.blocks.layout import is_small
from dimred_dask.data.dataset import Dataset
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import fits_in_a_task
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold
from dimred_dask.engine.tree import Leaf, Node, grow
from dimred_dask.errors import InputError
from dimred_dask.model.chain import Extent
from dimred_dask.model.files import load_model, save_model
from dimred_dask.model.model import Model
from dimred_dask.steps.lineage import ranked_features
from dimred_dask.steps.predictors.classifier import ClassifierOptions, Labeller
from dimred_dask.steps.protocol import Failure, Fitted, approximations_of, attempt
from dimred_dask.steps.registry import portable
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import entries

FittedSteps = tuple[Node, Labeller | None]
Timed = tuple[Candidate, Model | Failure, float]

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


def fit_models(
    engine: Engine,
    fold: Fold,
    candidates: list[Candidate],
    classifier_options: ClassifierOptions,
    data: Dataset,
) -> dict[Candidate, Model | Failure]:
    """Fit each candidate, unless an earlier run has; or say why it cannot be fitted."""
    models = {c: model for c in candidates if (model := _kept_model(engine, fold, c))}
    missing = [candidate for candidate in candidates if candidate not in models]
    # A lone fit of much data is sooner done by passes over all workers than inside one.
    spread = len(missing) == 1 and not is_small(*engine.samples.shape)
    with ExitStack() as stack:
        if fits_in_a_task(engine.samples) and not spread:
            jobs = [
                partial(_timed_model, fold, candidate, classifier_options) for candidate in missing
            ]
            # A worker sends back a copy of its candidate, which equals no other.
            results: Iterator[Timed] = ((missing[n], *timed[1:]) for n, timed in engine.each(jobs))
        else:
            stack.enter_context(engine.resumable(fold))
            results = _timed_models(fold, missing, classifier_options, engine.samples)
        for candidate, model, seconds in results:
            models[candidate] = model
            if seconds > _WORTH_KEEPING_SECONDS:
                _keep_model(engine, fold, candidate, model)
    models = {candidate: models[candidate] for candidate in candidates}
    return {c: m if isinstance(m, Failure) else _with_names(m, c, data) for c, m in models.items()}


def fit_model(
    engine: Engine,
    fold: Fold,
    candidate: Candidate,
    classifier_options: ClassifierOptions,
    data: Dataset,
) -> Model:
    """Fit the only candidate, whose failure is then the job's."""
    (model,) = fit_models(engine, fold, [candidate], classifier_options, data).values()
    if isinstance(model, Failure):
        raise InputError(model.message)
    return model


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
        _network=data.origin.network,
        _missing_values=list(data.origin.missing_values),
    )


def _timed_model(
    fold: Fold, candidate: Candidate, classifier_options: ClassifierOptions, samples: Samples
) -> Timed:
    (result,) = _timed_models(fold, [candidate], classifier_options, samples)
    return result


def _timed_models(
    fold: Fold, candidates: list[Candidate], classifier_options: ClassifierOptions, samples: Samples
) -> Iterator[Timed]:
    start = time.perf_counter()
    with samples.take(fold.train_view) as train:
        for candidate, fit in _fit_together(train, candidates):
            model = (
                fit
                if isinstance(fit, Failure)
                else _model(candidate, classifier_options, train, *fit)
            )
            for part in _foreign_parts(model) if isinstance(model, Model) else ():
                reopened = attempt(lambda fitted: fitted.restored(fitted.state()), part)
                model = reopened if isinstance(reopened, Failure) else model
            yield candidate, model, time.perf_counter() - start
            start = time.perf_counter()


def _model(
    candidate: Candidate,
    classifier_options: ClassifierOptions,
    train: Samples,
    node: Node,
    classifier: Labeller | None,
) -> Model:
    gallery = classifier_options.gallery(node.train)[0]
    centre = gallery.mean(axis=0)
    radius = float(np.sqrt(max((row - centre) @ (row - centre) for row in gallery)))
    diagnostics = _diagnostics(node, train)
    diagnostics["classifier"] = classifier and candidate.classifier.name
    if classifier and len(gallery) < (n_labelled := np.count_nonzero(train.target.known)):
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
        n_features=train.shape[1],
        feature_names=None,
        diagnostics=diagnostics,
        _steps=tuple(s if s.runs_foreign_code else s.restored(s.state()) for s in node.fitted),
        _classifier=classifier,
        _extent=Extent(centre, radius),
        _ranked=ranked_features(node.fitted, train.shape[1]),
    )


def _diagnostics(node: Node, train: Samples) -> dict[str, Any]:
    diagnostics: dict[str, Any] = {"notes": [w for step in node.fitted for w in step.warnings()]}
    for details in (step.details() for step in node.fitted):
        diagnostics |= {name: details[name] for name in _DIAGNOSTICS if name in details}
        if (history := details.get("history")) is not None:
            diagnostics["history"] = {name: history[name].tolist() for name in history.dtype.names}
    if approximation := approximations_of(node.fitted):
        diagnostics["approximation"] = approximation
    if "subclass_sizes" in diagnostics:
        present = train.classes.present_strata
        diagnostics["subclass_classes"] = [train.classes.names[code] for code in present]
    return diagnostics
