"""Fit one recipe on all samples, giving a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.blocks.folders import claim, locate, manifest_of, mark, remove, write_atomically
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.lock import locked
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import stage
from dimred_dask.data.survey import Survey, raw_count_notes, require_usable, survey
from dimred_dask.errors import InputError, listing
from dimred_dask.methods.results import Projection, Ranking
from dimred_dask.progress import tell
from dimred_dask.study.chains import Chains, Reduced
from dimred_dask.study.engine import Engine
from dimred_dask.study.evaluation import Scorer, warnings_of
from dimred_dask.study.features import RankedFeatures, ranked_features
from dimred_dask.study.folds import Fold
from dimred_dask.study.ledger import Ledger
from dimred_dask.study.model import Extent, Model, save_model
from dimred_dask.study.plan import check_room, default_preprocess, preprocess_for
from dimred_dask.study.recipes import Recipe, portable, steps_of
from dimred_dask.study.samples import Samples
from dimred_dask.study.settings import Fitting

_DIAGNOSTICS = ("n_iter", "converged", "subclass_sizes", "subclass_scores", "rank", "error_weight")


def fit(settings: Fitting) -> Model:
    """Fit one method on all samples, and save the model."""
    with Fit.holding(settings) as run:
        run.read()
        run.check()
        run.fit()
        return run.save()


class Fit:
    """The steps of a fit, to be called in the order in which they stand."""

    def __init__(self, settings: Fitting, folder: UPath) -> None:
        self.settings, self.folder = settings, folder
        self.notes: list[str] = []

    @classmethod
    @contextmanager
    def holding(cls, settings: Fitting) -> Iterator["Fit"]:
        """Claim and lock the model's folder."""
        settings = settings.anchored()
        with output_folder(locate(settings.out), "model") as folder:
            yield cls(settings, folder)
            remove(folder / "work")

    def read(self) -> None:
        self.data = stage(self.settings.data, self.folder / "work" / "data", self.settings)
        tell(self.notes, *self.data.notes)

    def check(self) -> None:
        """Refuse what cannot be fitted, and check every value."""
        settings, data, samples = self.settings, self.data, Samples.of(self.data)
        steps = settings.preprocess
        if steps is None:
            steps = preprocess_for(
                settings.method, default_preprocess(data.image_shape is not None)
            )
        chain = steps_of(settings.method, settings.params)
        self.recipe = Recipe(
            settings.method, settings.params, tuple(steps), chain, settings.classifier
        )
        if any(step.method._supervised for step in chain):
            require_classes(samples, settings.data, settings.method)
        elif len(samples.classes) < 2:
            samples = replace(samples, labels=None, classes=(), memberships=None)
        if samples.size.n_samples < 2:
            raise InputError(f"{settings.data} holds one sample, and a fit needs more.")
        check_room([self.recipe], samples)
        self.samples, found = surveyed(samples, data, [self.recipe], settings.data)
        tell(self.notes, *raw_count_notes(found, data, steps))

    def fit(self) -> None:
        """A solver that was interrupted goes on from its last finished iteration."""
        samples, scorer = self.samples, Scorer(max_gallery=self.settings.max_gallery)
        engine = Engine(samples, scorer, Ledger(self.folder / "work", samples, scorer))
        (model,) = fit_models(engine, Fold(np.ones(samples.size.n_samples, np.int8)), [self.recipe])
        if isinstance(model, InputError):
            raise model
        tell(self.notes, *model.diagnostics["notes"])
        self.model = replace(
            named(model, self.data), diagnostics=model.diagnostics | {"notes": self.notes}
        )

    def save(self) -> Model:
        """Write the model and, if it ranks features, features.csv beside it."""
        model = self.model
        mark(self.folder, "model", complete=False)
        remove(self.folder / "features.csv")
        if model._ranked is not None:
            table = feature_table(model.method, model._ranked, model.feature_names)
            write_atomically(self.folder / "features.csv", csv_bytes(table))
        save_model(model, self.folder)
        return model


@contextmanager
def output_folder(folder: UPath, kind: str) -> Iterator[UPath]:
    """Claim and lock a folder. If input is refused before any work, a new one is taken away."""
    is_new = manifest_of(folder) is None
    existed = folder.exists()
    claim(folder, kind)
    with locked(folder):
        try:
            yield folder
        except InputError:
            if is_new and not any(folder.glob("work/fits/*/inner")):
                for entry in list(folder.iterdir()) if existed else [folder]:
                    remove(entry)
            raise


def require_classes(samples: Samples, name: str, who: str) -> None:
    """Refuse data without two classes."""
    if samples.labels is None:
        raise InputError(
            f"{name} has no labels, and {who} needs them. Give --label-column or --labels; "
            "`dimred info` lists the columns."
        )
    present = [samples.classes[code] for code in np.flatnonzero(np.bincount(samples.y + 1)[1:])]
    if len(present) < 2:
        found = f"one class, {listing(present)}" if present else "no labelled sample"
        raise InputError(
            f"{name} has {found}, and {who} needs two classes or more. Check the labels."
        )


def surveyed(
    samples: Samples, data: Dataset, recipes: list[Recipe], name: str
) -> tuple[Samples, Survey]:
    """Check every value in one pass, and give the samples their fingerprint."""
    found = survey(samples.matrix)
    for steps in dict.fromkeys(recipe.preprocess for recipe in recipes):
        require_usable(found, samples.matrix, data, steps, name)
    return replace(samples, fingerprint=found.fingerprint), found


def fit_models(engine: Engine, fold: Fold, recipes: list[Recipe]) -> list[Model | InputError]:
    """Fit each recipe on a fold's training rows, or return why it cannot be."""
    jobs = [partial(_fit_model, fold, recipe, engine.scorer) for recipe in recipes]
    # A lone fit of much data is sooner done by passes over all workers than inside one.
    spread = len(jobs) == 1 and not is_small(*engine.samples.matrix.shape)
    if engine.samples.fits_in_a_task() and not spread:
        return [model for _, model in sorted(engine.each(jobs), key=lambda item: item[0])]
    with engine.scratch(fold):
        return [job(engine.samples) for job in jobs]


def named(model: Model, data: Dataset) -> Model:
    names = None if data.feature_names is None else list(data.feature_names)
    shape = None if data.image_shape is None else list(data.image_shape)
    return replace(model, feature_names=names, image_shape=shape, image_order=data.image_order)


def feature_table(method: str, ranked: RankedFeatures, names: list[str] | None) -> pd.DataFrame:
    """Features, best first, by name or else by position from 0."""
    features = ranked.columns if names is None else np.array(names, dtype=object)[ranked.columns]
    ranks = np.arange(1, len(features) + 1)
    return pd.DataFrame(
        {"method": method, "feature": features, "rank": ranks, "score": ranked.scores}
    )


def _fit_model(fold: Fold, recipe: Recipe, scorer: Scorer, samples: Samples) -> Model | InputError:
    n_features = samples.size.n_features
    with samples.training_set(slice(None) if fold.roles.all() else fold.train) as train:
        try:
            reduced = Chains(train, None, [recipe]).reduce(recipe)
        except InputError as error:
            return error
        gallery = scorer.gallery(reduced)[0]
        has_labels = samples.labels is not None
        classifier = (
            scorer.classifier(recipe, reduced, len(samples.classes)) if has_labels else None
        )
    centre = gallery.mean(axis=0)
    radius = float(np.sqrt(max((row - centre) @ (row - centre) for row in gallery)))
    diagnostics = _diagnostics(reduced, samples.classes)
    if has_labels and len(gallery) < (n_labelled := np.count_nonzero(train.y >= 0)):
        diagnostics["notes"].append(
            f"The classifier learnt from a stratified sample of {len(gallery):,} of the "
            f"{n_labelled:,} labelled rows. Raise max_gallery to use more."
        )
    return Model(
        recipe.name,
        portable(recipe.params),
        list(recipe.preprocess),
        list(samples.classes),
        n_features,
        None,
        diagnostics | {"classifier": recipe.classifier if has_labels else None},
        tuple(
            replace(s, details={}) if isinstance(s, Projection | Ranking) else s
            for s in reduced.fitted
        ),
        classifier,
        Extent(centre, radius),
        ranked_features(reduced.fitted, n_features),
    )


def _diagnostics(reduced: Reduced, classes: tuple[str, ...]) -> dict[str, Any]:
    found: dict[str, Any] = {"notes": warnings_of(reduced)}
    for step in reduced.fitted:
        details = step.details if isinstance(step, Projection | Ranking) else {}
        found |= {name: details[name] for name in _DIAGNOSTICS if name in details}
        if (history := details.get("history")) is not None:
            found["history"] = {name: history[name].tolist() for name in history.dtype.names}
    if "subclass_sizes" in found:
        present = np.flatnonzero(np.bincount(reduced.train.y + 1)[1:])
        found["subclass_classes"] = [classes[code] for code in present]
    return found
