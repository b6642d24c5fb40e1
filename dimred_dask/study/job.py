"""A search from start to finish, as steps that a flow can run and name one by one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from upath import UPath

from dimred_dask.blocks.cluster import task_slots
from dimred_dask.blocks.folders import locate, manifest_of, mark, remove, write_atomically
from dimred_dask.blocks.scratch import Temporary
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import stage
from dimred_dask.data.survey import duplicate_notes, raw_count_notes
from dimred_dask.errors import InputError
from dimred_dask.progress import tell
from dimred_dask.study import verdict
from dimred_dask.study.costs import worker_bytes
from dimred_dask.study.engine import Engine
from dimred_dask.study.evaluation import Scorer
from dimred_dask.study.evidence import report_page
from dimred_dask.study.fitting import fit_models, named, output_folder, require_classes, surveyed
from dimred_dask.study.folds import make_splits
from dimred_dask.study.ledger import Ledger
from dimred_dask.study.model import Model, load_model, save_model
from dimred_dask.study.permutation import null_scores
from dimred_dask.study.plan import make_plan
from dimred_dask.study.recipes import Recipe, portable
from dimred_dask.study.samples import Samples
from dimred_dask.study.selection import all_failed, judge, ranked
from dimred_dask.study.settings import Study

_OVERALL = "all methods"


def search(study: Study) -> dict[str, Any]:
    """Run a study, write its run folder, and return the content of its summary.json.

    Work goes to the current Dask client, or without one stays in this process. What an earlier run
    into the same folder finished is not computed again.
    """
    with Search.holding(study) as run:
        run.read()
        run.plan_work()
        run.score_grid()
        run.judge_choices()
        run.fit_finalists()
        run.permute()
        return run.write()


@dataclass(frozen=True)
class Forecast:
    """What a search would do and, roughly, cost."""

    n_points: dict[str, int]  # by method
    seconds: dict[str, float]  # on one core
    n_fits: int
    n_slots: int
    worker_bytes: int
    notes: list[str]


def forecast(study: Study) -> Forecast:
    """Read and check the data and plan the search, leaving the run folder untouched."""
    study = study.anchored()
    beside = next(parent for parent in locate(study.out).parents if parent.exists())
    with Temporary(beside) as scratch:
        run = Search(study, scratch, scratch)
        run.read()
        run.plan_work()
        return run.forecast()


class Search:
    """The steps of a search, to be called in the order in which they stand."""

    def __init__(self, study: Study, folder: UPath, work: UPath) -> None:
        self.study, self.folder, self.work = study, folder, work
        self.notes: list[str] = []
        self.null_scores: list[float] = []

    @classmethod
    @contextmanager
    def holding(cls, study: Study) -> Iterator["Search"]:
        """Claim and lock the run folder."""
        study = study.anchored()
        with output_folder(locate(study.out), "run") as folder:
            yield cls(study, folder, locate(study.work) if study.work else folder / "work")

    def read(self) -> None:
        # Under the run folder's lock: other runs may share `work`, with other data.
        self.data: Dataset = stage(self.study.data, self.folder / "work" / "data", self.study)
        tell(self.notes, *self.data.notes)

    def plan_work(self) -> None:
        """Split the samples, size the grids, and check every value."""
        study, data, samples = self.study, self.data, Samples.of(self.data)
        require_classes(samples, study.data, "a search")
        if study.validation.holdout is not None and data.folds is not None:
            raise InputError("A fold column and a hold-out share exclude each other. Keep one.")
        self.splits = make_splits(samples, study.validation, data.folds)
        self.plan = make_plan(study, samples, self.splits, images=data.image_shape is not None)
        samples, found = surveyed(samples, data, self.plan.all_recipes, study.data)
        scorer = Scorer(study.scoring, study.max_gallery, study.validation.seed, redraw=True)
        self.engine = Engine(samples, scorer, Ledger(self.work, samples, scorer))
        steps = [step for recipe in self.plan.all_recipes for step in recipe.preprocess]
        tell(self.notes, *self.splits.notes, *self.plan.notes)
        tell(self.notes, *raw_count_notes(found, data, steps), *duplicate_notes(found, data))

    def forecast(self) -> Forecast:
        samples, plan, splits = self.engine.samples, self.plan, self.splits
        n_points = {name: len(recipes) for name, recipes in plan.recipes.items()}
        n_fits = sum(n_points.values()) * len(splits.inner_folds) + len(n_points) * len(
            splits.outer
        )
        memory = worker_bytes(samples, plan.all_recipes)
        return Forecast(n_points, plan.seconds, n_fits, task_slots(), memory, self.notes)

    def score_grid(self) -> None:
        recipes = self.plan.all_recipes
        self.engine.run([(fold, recipes) for fold in self.splits.inner_folds], "inner folds")

    def judge_choices(self) -> None:
        contests = self.plan.recipes | {_OVERALL: self.plan.all_recipes}
        self.by_method = judge(self.engine, self.splits.outer, contests)
        if _OVERALL not in self.by_method:
            raise all_failed(self.engine, self.plan.all_recipes)
        self.overall = self.by_method.pop(_OVERALL)

    def fit_finalists(self) -> None:
        """Choose once more on all the data, and fit the winner and each method's own best."""
        order = ranked(self.engine, self.splits.final, self.plan.all_recipes)
        if not order:
            raise all_failed(self.engine, self.plan.all_recipes)
        self.finalists = {recipe.name: recipe for recipe in reversed(order)}
        showing = filter(_has_more_to_show, reversed(self.finalists.values()))
        models = self._models(list(dict.fromkeys([order[0], *showing])))
        for best in order:
            models |= {} if best in models else self._models([best])
            if isinstance(winner := models[best], Model):
                break
        else:
            raise InputError(f"No setting could be fitted on all samples: {models[order[0]]}")
        self.best = self.finalists[best.name] = best
        self.models = {best.name: winner}
        for recipe, model in models.items():
            if isinstance(model, Model):
                self.models.setdefault(recipe.name, model)
        tell(self.notes, *winner.diagnostics["notes"])

    def permute(self) -> None:
        given, engine = self.data.folds, self.engine
        self.null_scores = null_scores(
            engine.samples, self.splits, given, self.plan, engine.scorer, self.work
        )

    def write(self) -> dict[str, Any]:
        """Write the run folder, and return its summary."""
        found = verdict.Findings(
            *(self.data, self.splits, self.plan, self.engine, self.overall, self.by_method),
            *(self.best, self.finalists, self.models, self.null_scores, self.notes),
        )
        tables = {
            "results": verdict.results_table(found),
            "predictions": verdict.predictions_table(found),
            "features": verdict.features_table(found),
        }
        summary = verdict.summary(found, tables["results"])
        page = report_page(found, summary, **tables)
        mark(self.folder, "run", complete=False)
        save_model(self.models[self.best.name], self.folder / "model")
        for name, table in tables.items():
            write_atomically(self.folder / f"{name}.csv", csv_bytes(table))
        write_atomically(self.folder / "study.toml", self._study_text(summary))
        write_atomically(self.folder / "report.html", page)
        write_atomically(self.folder / "summary.json", json.dumps(summary, indent=1))
        mark(self.folder, "run", complete=True)
        assert self.engine.ledger is not None
        remove(self.engine.ledger.folder / "scratch")
        return summary

    def _models(self, recipes: list[Recipe]) -> dict[Recipe, Model | InputError]:
        """Fit on all rows, or take what an earlier run fitted."""
        assert self.engine.ledger is not None
        fold = self.splits.final.fold
        places = {recipe: self.engine.ledger.model(fold, recipe.key) for recipe in recipes}
        kept = {r for r in recipes if (manifest_of(places[r]) or {}).get("complete")}
        missing = [recipe for recipe in recipes if recipe not in kept]
        fresh = dict(zip(missing, fit_models(self.engine, fold, missing), strict=True))
        models = {}
        for recipe in recipes:
            model = load_model(places[recipe]) if recipe in kept else fresh[recipe]
            if isinstance(model, Model):
                if recipe not in kept:
                    save_model(model, places[recipe])
                model = replace(named(model, self.data), params=portable(recipe.params))
            models[recipe] = model
        return models

    def _study_text(self, summary: dict[str, Any]) -> str:
        versions = ", ".join(f"{name} {number}" for name, number in summary["versions"].items())
        header = f"# Data fingerprint: {summary['fingerprint']}\n# Run with {versions}\n\n"
        return header + self.plan.study.to_toml()


def _has_more_to_show(recipe: Recipe) -> bool:
    """Whether its fit leaves a ranking, a history or subclasses for the report."""
    signs = {"n_features_to_select", "max_iter", "max_subclasses"}
    return any(signs & step.params.keys() for step in recipe.steps)
