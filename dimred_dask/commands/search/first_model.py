"""A long search saves its default method's model first, with the held-out score."""

from dataclasses import asdict, replace

from upath import UPath

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.commands.common.preparation import facts_for_new_data
from dimred_dask.commands.common.thresholds import require_threshold
from dimred_dask.commands.search.setup import Search
from dimred_dask.data.dataset import require_unchanged
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Nest
from dimred_dask.model.files import save_model
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import match_thresholds, novelty_folds, with_training_profile
from dimred_dask.progress import tell_user
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import remove
from dimred_dask.validation.nested import OVERALL, nested
from dimred_dask.validation.selection.strategies import requests_of

FIRST_MODEL = f"{WORK}/first-model"
_LABEL = "the default method"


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
    """Save it now; or, if workers would stand idle meanwhile, while the search goes on."""
    folder = run / FIRST_MODEL
    remove(folder)
    plan = search.plan
    grid = plan.by_method.get(search.strategy.default_method or "", [])
    if not (grid and plan.is_long and len(plan.by_method) > 1) or search.study.time_budget:
        return
    engine = search.engine
    *outer, final = (
        replace(nest, inner=search.strategy.opening_folds(engine.samples, nest, grid))
        for nest in (*search.splits.outer, search.splits.final)
    )
    opening = requests_of((nest.inner, grid) for nest in (*outer, final))
    sure = list(opening)
    if len(grid) == 1:  # No choice has to be awaited.
        sure += [(nest.fold, grid) for nest in outer]
        for fold in (final.fold, *novelty_folds(search.splits.final, engine.samples)):
            search.fits.start(fold, grid, urgent=True)
    engine.start(sure, urgent=True)

    def save() -> None:
        engine.run(opening, _LABEL)
        _save(search, grid, outer, final, folder)

    if task_slots() <= max(1, len(engine.tasks.running)):
        save()
    else:
        engine.tasks.alongside(save)


def _save(
    search: Search, grid: list[Candidate], outer: list[Nest], final: Nest, folder: UPath
) -> None:
    """If the default method fails, the search itself will say why."""
    contest = {OVERALL: grid}
    order = search.strategy.rank(search.engine, [final], contest, _LABEL)[OVERALL, final]
    search.fits.start(final.fold, order[:1], urgent=True)
    held = nested(search.engine, outer, contest, search.strategy, _LABEL).get(OVERALL)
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
