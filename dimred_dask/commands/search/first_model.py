"""A long search saves its default method's model first, with the held-out score."""

from dataclasses import asdict, replace

from upath import UPath

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.commands.common.preparation import facts_for_new_data
from dimred_dask.commands.common.thresholds import require_threshold
from dimred_dask.commands.search.setup import Search
from dimred_dask.data.dataset import require_unchanged
from dimred_dask.engine.candidates import Candidate
from dimred_dask.model.files import save_model
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import match_thresholds, novelty_folds, with_training_profile
from dimred_dask.progress import tell_user
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import remove
from dimred_dask.validation.nested import OVERALL, nested
from dimred_dask.validation.selection.strategies import requests_of

FIRST_MODEL = f"{WORK}/first-model"


def finished(search: Search, model: Model, candidate: Candidate) -> Model:
    """A model of the last search with its calibration and its profile, ready for new samples."""
    if candidate not in search.finished_models:
        nest = search.splits.final
        model = replace(
            model,
            _calibration=search.strategy.calibration(search.engine, nest, candidate),
            **facts_for_new_data(search.prepared),
        )
        if search.strategy.metric.matches:
            model = replace(model, _match_thresholds=match_thresholds(search.fits, nest, candidate))
        require_threshold(search.study, model._calibration)
        search.finished_models[candidate] = with_training_profile(
            model, search.fits, nest, candidate
        )
    return search.finished_models[candidate]


def begin_with_a_model(search: Search, run: UPath) -> None:
    """Save it now; or, if workers would stand idle meanwhile, as soon as its fits have come."""
    folder = run / FIRST_MODEL
    remove(folder)
    plan = search.plan
    grid = plan.by_method.get(search.strategy.default_method or "", [])
    if not (grid and plan.is_long and len(plan.by_method) > 1) or search.study.time_budget:
        return
    splits = search.splits
    engine = search.engine
    requests = requests_of(
        (search.strategy.opening_folds(engine.samples, nest, grid), grid)
        for nest in (*splits.outer, splits.final)
    )
    if len(grid) == 1:  # No choice has to be awaited.
        requests += [(nest.fold, grid) for nest in splits.outer]
        for fold in (splits.final.fold, *novelty_folds(splits.final, engine.samples)):
            search.fits.start(fold, grid, urgent=True)
    engine.start(requests, urgent=True)
    if task_slots() <= max(1, len(engine.tasks.running)):
        engine.run(requests, "the default method")
        _save(search, grid, folder)
        return

    def save_when_ready() -> None:
        if engine.has(requests):
            engine.tasks.watchers.remove(save_when_ready)
            _save(search, grid, folder)

    engine.tasks.watchers.append(save_when_ready)


def _save(search: Search, grid: list[Candidate], folder: UPath) -> None:
    """If the default method fails, the search itself will say why."""
    final = search.splits.final
    contest = {OVERALL: grid}
    label = "the default method"
    order = search.strategy.rank(search.engine, [final], contest, label)[OVERALL, final]
    search.fits.start(final.fold, order[:1], urgent=True)
    held = nested(search.engine, search.splits.outer, contest, search.strategy, label).get(OVERALL)
    if held is None or not order:
        return
    model = search.fits.model(final.fold, order[0])
    if not isinstance(model, Model):
        return
    model = finished(search, model, order[0])
    require_unchanged(search.prepared.data)
    save_model(model, folder)
    scale = held.metric.scale(search.engine.samples.target)
    interval = asdict(held.estimate.interval())
    tell_user(
        f"A first model is saved in {folder}. It is {model.method}, which scores "
        f"{scale.text(interval['score'])} {scale.title} on held-out samples (95% confidence "
        f"interval {scale.span(interval)}). The search goes on."
    )
