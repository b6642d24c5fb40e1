"""A search from start to finish, as steps that a flow can run and name one by one."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from upath import UPath

from dimred_dask.blocks.scratch import Temporary
from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import (
    batch_notes,
    covariate_names,
    named_columns,
    require_batches,
    samples_of,
)
from dimred_dask.commands.common.views import search_views, views_text
from dimred_dask.commands.report.run import SO_FAR, SoFar
from dimred_dask.commands.search import summary as findings
from dimred_dask.commands.search import tables as run_tables
from dimred_dask.commands.search.budget import within_budget
from dimred_dask.commands.search.corruption import spoiled
from dimred_dask.commands.search.defaults import with_suitable_design
from dimred_dask.commands.search.forecast import Forecast, forecast_of
from dimred_dask.commands.search.plan import Plan, make_plan, uses_auto
from dimred_dask.data.dataset import Dataset, require_unchanged
from dimred_dask.data.memory import Given, take_given
from dimred_dask.data.names import rows_where
from dimred_dask.data.output import csv_bytes
from dimred_dask.data.store import EMBEDDINGS, open_for_job
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN
from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import METRICS
from dimred_dask.model.files import save_model
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import fit_models
from dimred_dask.progress import command_started, warn_user
from dimred_dask.refusals import sound
from dimred_dask.report.evidence import VIEWS
from dimred_dask.report.page import write_report
from dimred_dask.report.wording import alarms
from dimred_dask.settings.base import PATH_FIELDS, as_input_error
from dimred_dask.settings.study import Study
from dimred_dask.steps.predictors.calibration import class_shares
from dimred_dask.steps.protocol import Failure
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.lock import InUseError, locked
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import is_local, last_part, locate, remove, write_atomically
from dimred_dask.storage.publishing import Folder, holding
from dimred_dask.targets.prevalence import prevalence_note, prevalence_of
from dimred_dask.validation.class_sizes import require_classes
from dimred_dask.validation.held_out import pools
from dimred_dask.validation.nested import OVERALL, all_failed, nested, refit
from dimred_dask.validation.permutations import null_scores
from dimred_dask.validation.selection.halving import Halving
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import make_splits, training_side


def search(data: Any = None, **settings: Any) -> dict[str, Any]:
    """Run a study, write its run folder, and return the content of its summary.json.

    Work goes to the current Dask client, or without one stays in this process. What an earlier run
    into the same folder finished is not computed again.

    Parameters
    ----------
    data : Study, path, array, sparse matrix, DataFrame, AnnData or Dataset
    **settings
        The fields of `Study`. `labels` and `groups` may be arrays, and `label_column` and the like
        may name columns of the frame or of `obs`.

    Returns
    -------
    dict

    Examples
    --------
    >>> from dimred_dask import load_model, search
    >>> summary = search("sample:wine", methods=["lda"], out="wine-run")
    >>> summary["best"]["method"], summary["estimate"]["score"] > 0.95
    ('lda', True)
    >>> load_model("wine-run").classes
    ['class_0', 'class_1', 'class_2']
    """
    with Search.holding(*_study_of(settings.pop("study", data), settings)) as run:
        run.read()
        run.plan_work()
        run.score_grid()
        run.judge_choices()
        run.fit_finalists()
        run.permute()
        return run.write()


def forecast(study: Study) -> Forecast:
    """Read and check the data and plan the search, leaving the run folder untouched."""
    study = study.anchored()
    beside = next(parent for parent in locate(study.out).parents if parent.exists())
    with Temporary(beside) as scratch:
        run = Search(study, Given(study.data), Folder(scratch, "run", lambda: None), scratch)
        run.work = locate(study.work) if study.work else locate(study.out) / WORK
        run.read()
        run.plan_work()
        return forecast_of(run.plan, run.engine, run.splits, run.strategy, run.started, run.notes)


class Search:
    """The steps of a search, to be called in the order in which they stand."""

    def __init__(self, study: Study, given: Given, folder: Folder, scratch: UPath) -> None:
        self.study, self.given, self.folder, self.scratch = study, given, folder, scratch
        self.work = locate(study.work) if study.work else folder.path / WORK
        self.notes: list[str] = []
        self.null_scores: list[float] = []
        self.so_far: SoFar | None = None
        self.started = command_started.get() or time.monotonic()

    @classmethod
    @contextmanager
    def holding(cls, study: Study, given: Given | None = None) -> Iterator["Search"]:
        """Claim and lock the run folder."""
        study = study.anchored()
        with (
            holding(locate(study.out), "run", study._inputs()) as folder,
            _scratch(folder.path / WORK, study.work) as scratch,
        ):
            run = cls(study, given or Given(study.data), folder, scratch)
            try:
                yield run
            except BaseException as error:
                if isinstance(error, Exception) and hasattr(run, "data"):
                    require_unchanged(run.data)  # which would be the cause
                if run.so_far is not None:
                    with suppress(OSError):
                        run.so_far.write()
                raise
            remove(scratch)
            remove(folder.path / SO_FAR)

    def read(self) -> None:
        # Under the run folder's lock: other runs may share `work`, with other data.
        self.data = open_for_job(self.given, self.folder.path / WORK / "data", self.study)
        warn_user(self.notes, *self.data.notes)

    def plan_work(self) -> None:
        """Split the samples, size the grids, and check every value."""
        data, metric = self.data, METRICS[self.study.scoring]
        samples = _with_outer_splits(samples_of(data, self.study), data, self.study)
        require_classes(samples, self.given.name, "a search")
        self.prepared = Preparation.of(samples, data, self.study, self.given.name, self.notes)
        self.prepared.group(self.study.validation)
        samples = self.prepared.samples
        study, design_notes = with_suitable_design(self.study, samples)
        self.splits = make_splits(samples, study.validation)
        if pools(metric, samples.y, [n.fold for n in self.splits.outer]) > metric.counts_samples:
            self.splits.notes.append(
                f"Some test folds hold one class, so {metric.wording} is taken over the pooled "
                "predictions of all folds. Where the signal is weak, that runs low."
            )
        self.plan = self._checked_plan(study)
        study = self.plan.study
        steps = [step for candidate in self.plan.candidates for step in candidate.preprocess]
        self.strategy = (Halving if study.strategy == "halving" else Strategy)(
            metric,
            study.incumbent,
            bool(study.calibrate),
            study.prefer == "smallest",
            study.prevalence,
        )
        kept = self.folder.path / WORK / EMBEDDINGS
        seen, self.spoiled = spoiled(samples, data, study, steps, kept)
        self.engine = Engine(seen, self.strategy.trial(), self.work, self.scratch)
        warn_user(self.notes, *design_notes, *self.splits.notes)
        self.prepared.note_the_steps(steps, automatic=uses_auto(self.study))
        warn_user(self.notes, *self.plan.notes)
        self.prepared.check_label_leakage()
        warn_user(self.notes, *batch_notes(samples, steps), *self._prevalence_notes())

    def score_grid(self) -> None:
        """Rank in all nests at once, the last search's too, which keeps every worker busy."""
        scale_out(self.plan.expected_seconds)
        self.so_far = self._so_far()
        self.engine.after_batch = self.so_far.write_if_due
        if budget := self.plan.study.time_budget:
            deadline = self.started + budget
            self.plan = within_budget(self.plan, self.engine, self.splits, self.strategy, deadline)
            warn_user(self.notes, *self.plan.notes)
        self.contests = self.plan.by_method | {OVERALL: self.plan.candidates}
        nests = [*self.splits.outer, self.splits.final]
        rankings = self.strategy.rank(self.engine, nests, self.contests, "inner folds")
        self.orders = {name: rankings[name, self.splits.final] for name in self.contests}

    def judge_choices(self) -> None:
        nests = self.splits.outer
        self.by_method = nested(self.engine, nests, self.contests, self.strategy, "inner folds")
        if OVERALL not in self.by_method or not self.orders[OVERALL]:
            raise all_failed(self.engine, self.plan.candidates)
        self.overall = self.by_method.pop(OVERALL)

    def fit_finalists(self) -> None:
        """Fit the last search's winner, and each method's own best that has more to show."""
        order = self.orders[OVERALL]
        self.finalists = {
            name: own[0] for name in self.plan.by_method if (own := self.orders[name])
        }
        steadiest = sorted(
            self.finalists.values(), key=lambda c: order.index(self.orders[c.name][-1])
        )
        showing = filter(_has_more_to_show, steadiest)
        models = self._models(list(dict.fromkeys([order[0], *showing])))
        self.best, winner, notes = refit(order, lambda c: models.get(c) or self._models([c])[c])
        self.finalists[self.best.name] = self.best
        calibration = self.strategy.calibration(self.engine, self.splits.final, self.best)
        winner = replace(
            winner, _calibration=calibration, _roles=named_columns(self.data, self.study)
        )
        nest, classifier_options = self.splits.final, self.plan.classifier_options
        winner = with_training_profile(
            winner, self.engine, nest, self.best, classifier_options, self.data
        )
        self.models = {self.best.name: winner}
        for candidate, model in models.items():
            if isinstance(model, Model):
                self.models.setdefault(candidate.name, model)
        warn_user(self.notes, *notes, *winner.diagnostics["notes"])

    def permute(self) -> None:
        self.null_scores, notes = null_scores(
            self.engine,
            self.splits,
            self.plan.study.validation,
            self.plan.candidates,
            self.strategy,
        )
        warn_user(self.notes, *notes)

    def write(self) -> dict[str, Any]:
        """Write the run folder, and return its summary."""
        found = findings.Findings(
            *(self.given.name, self.data, self.splits, self.plan, self.engine, self.overall),
            *(self.by_method, self.best, self.finalists, self.models, self.null_scores, self.notes),
            self.spoiled,
            self.prepared,
        )
        tables = run_tables.tables(found)
        summary = findings.summary(found, tables["results"])
        versions = ", ".join(f"{name} {number}" for name, number in summary["versions"].items())
        header = f"# Data fingerprint: {summary['fingerprint']}\n# Run with {versions}\n\n"
        views = views_text(search_views(found))
        require_unchanged(self.data)
        with self.folder.publishing(self._recipe()) as draft:
            save_model(self.models[self.best.name], draft.path / "model")
            for name, table in tables.items():
                write_atomically(draft.path / f"{name}.csv", csv_bytes(table))
            write_atomically(draft.path / "study.toml", header + self.plan.study.to_toml())
            write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
            write_atomically(draft.path / VIEWS, views)
            self.pictures = write_report(draft.path)
        sound(alarms(summary))
        return summary

    def _recipe(self) -> str:
        """Equal for runs of the same data, labels, folds and settings."""
        settings = self.plan.study.model_dump(exclude=PATH_FIELDS)
        candidates = [candidate.key for candidate in self.plan.candidates]
        folds = [nest.fold.key for nest in self.splits.outer]
        names = self.data.sample_ids, self.data.feature_names
        return digest(self.engine.samples.key, *names, folds, candidates, settings)

    def _checked_plan(self, study: Study) -> Plan:
        """The checks of the design try the first method's steps, and may change those of `auto`."""
        prepared = self.prepared
        plan = self._plan(study)
        chains = [candidate.preprocess for candidate in plan.candidates]
        require_batches(prepared.samples, [step for chain in chains for step in chain])
        prepared.require_usable(chains)
        trained = self.splits.final.fold.roles == TRAIN
        if prepared.check_depth(chains[0], trained, automatic=uses_auto(study)):
            plan = self._plan(study)
        first_folds = [nest.fold for nest in self.splits.outer if nest.fold.repeat == 0]
        prepared.check_batches(plan.candidates[0].preprocess, first_folds)
        return plan

    def _plan(self, study: Study) -> Plan:
        samples, reading = self.prepared.samples, self.prepared.reading
        covariates, images = covariate_names(self.data, study), self.data.image_shape is not None
        return make_plan(study, samples, self.splits, reading, covariates, images=images)

    def _prevalence_notes(self) -> list[str]:
        study, samples = self.plan.study, self.prepared.samples
        if study.prevalence is None:
            return []
        if not (study.calibrate and self.splits.final.inner):
            raise InputError("--prevalence needs calibrated probabilities, and so inner folds.")
        shares = class_shares(samples.y[training_side(samples)], len(samples.classes))
        shares = prevalence_of(study.prevalence, samples.classes, shares)
        return [prevalence_note(samples.classes, shares)]

    def _so_far(self) -> SoFar:
        summary = dict(zip(("n_samples", "n_features"), self.engine.samples.shape, strict=True)) | {
            "planned": {name: len(own) for name, own in self.plan.by_method.items()},
            "n_folds": len(self.splits.inner_folds),
            "notes": self.notes,
        }
        results = partial(run_tables.results_table, self.engine, self.splits, self.plan.candidates)
        return SoFar(self.folder.path, last_part(self.given.name), summary, results)

    def _models(self, candidates: list[Candidate]) -> dict[Candidate, Model | Failure]:
        fold = self.splits.final.fold
        return fit_models(self.engine, fold, candidates, self.plan.classifier_options, self.data)


def _study_of(data: Any, settings: dict[str, Any]) -> tuple[Study, Given | None]:
    """Data in memory is copied to the run folder, and the written study names that copy."""
    if isinstance(data, Study):
        if not settings:
            return data, None
        settings = {name: getattr(data, name) for name in data.model_fields_set} | settings
        data = settings.pop("data")
    if data is None:
        raise InputError("search needs data: a Study, a path, an array, a DataFrame or an AnnData.")
    given = take_given(data, settings)
    copy = locate(settings.get("out", Study.model_fields["out"].default)) / WORK / "data"
    is_file = given.is_file
    with as_input_error(Study):
        return Study(data=str(data if is_file else copy), **settings), None if is_file else given


def _with_outer_splits(samples: Samples, data: Dataset, study: Study) -> Samples:
    """Add the columns by which a user chose the folds, or the test set."""
    roles, columns = data.origin.roles, dict(samples.columns)
    if study.validation.test_where is not None:
        name, value = roles["test"], study.validation.test_condition[1]
        columns["test"] = rows_where(data.columns[name], value, name)
        if np.all(columns["test"]):
            raise InputError(f"Every sample has {name}={value}, which leaves none to train on.")
    if data.folds is not None and not ("test" in columns and roles["test"] == roles.get("fold")):
        columns["fold"] = data.folds
    return replace(samples, columns=columns)


@contextmanager
def _scratch(own_work: UPath, shared_work: str | None) -> Iterator[UPath]:
    """Where solvers keep their state: in a shared `work`, unless another run is using that."""
    with ExitStack() as stack:
        work = own_work if shared_work is None else locate(shared_work)
        try:
            if work != own_work:
                if is_local(work):
                    (work / "solvers").mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(work / "solvers"))
        except InUseError:
            work = own_work
        yield work / "scratch"


def _has_more_to_show(candidate: Candidate) -> bool:
    """Whether its fit leaves a ranking, a history or subclasses for the report."""
    signs = {"n_features_to_select", "max_iter", "max_subclasses", "sharpness"}
    return any(
        signs & step.params.keys()
        if isinstance(step, Reducer)
        else hasattr(getattr(step, "estimator", None), "get_support")
        for step in candidate.transforms
    )
