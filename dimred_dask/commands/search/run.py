"""A search from start to finish."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from upath import UPath

from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.folder_result import Files
from dimred_dask.commands.common.workplace import Workplace, workplace
from dimred_dask.commands.search import extras, findings
from dimred_dask.commands.search.assays import judge_assays
from dimred_dask.commands.search.dimensions import scores_by_dimension
from dimred_dask.commands.search.findings import Findings
from dimred_dask.commands.search.forecast import announce_if_slow
from dimred_dask.commands.search.progress import saving_progress
from dimred_dask.commands.search.result import SearchResult
from dimred_dask.commands.search.setup import Search, set_up, shared_work
from dimred_dask.commands.search.summary import search_summary
from dimred_dask.commands.search.tables import run_tables
from dimred_dask.commands.search.views import search_views
from dimred_dask.data.dataset import Dataset, require_unchanged
from dimred_dask.data.memory import Given
from dimred_dask.progress import command_started
from dimred_dask.settings.base import PATH_FIELDS
from dimred_dask.settings.study import Study
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.lock import InUseError, locked
from dimred_dask.storage.paths import is_local, locate, remove


def run(study: Study, step: StepRunner = directly, given: Given | None = None) -> SearchResult:
    """`given` is the data, if a program holds it in memory."""
    started = command_started.get() or time.monotonic()
    study = study.anchored()
    given = given or Given(study.data)
    with (
        workplace(study.out, "run", study._inputs()) as place,
        _scratch(place.work, study.work) as scratch,
    ):
        # The data is read under the run folder's lock: other runs may share `work`.
        data = step("read the data", place.read, given, study)
        with _blaming_changes_of(data):
            work = shared_work(study)
            search = step(
                "check the data and plan", set_up, study, data, given.name, place, work, scratch
            )
            with saving_progress(search, place.folder.path):
                found = find(search, started, step, place.folder.path)
                result = step("write the report", _publish, found, place)
        remove(scratch)
        return result


def find(search: Search, started: float, step: StepRunner, run: UPath) -> Findings:
    announce_if_slow(search)
    search, orders = step("tune on the inner folds", findings.score_grid, search, started, run)
    judged = step("score on the outer folds", findings.judge_choices, search, orders)
    finalists = step("fit the final model", findings.fit_finalists, search, orders)
    null_scores = []
    if search.study.validation.permutations:
        null_scores = step("run the permutation test", findings.permute, search)
    alone = None
    if len(search.prepared.parts) > 1:
        alone = step("score each matrix alone", judge_assays, search, judged.by_method)
    found = Findings(search, judged, finalists, null_scores, alone)
    method = finalists.best.name
    if search.study.fdr:
        found = replace(found, stable=step("select against decoys", extras.stable_table, search))
    if search.study.learning_curve and method in judged.by_method:
        whole = judged.by_method[method]
        curve = step("draw the learning curve", extras.learning_curve, search, method, whole)
        found = replace(found, learning_curve=curve)
    data = search.prepared.data
    if data.image_shape is not None or data.origin.network is not None:
        points = step("vary the dimensions", scores_by_dimension, search, judged.by_method)
        found = replace(found, by_dimension=points)
    return found


def _publish(found: Findings, place: Workplace) -> SearchResult:
    search = found.search
    best = found.finalists.best
    found = replace(found, stability=extras.winners_stability(search, best, found.finalists.model))
    tables = run_tables(found)
    summary = search_summary(found, tables)
    views = search_views(found)
    versions = ", ".join(f"{name} {number}" for name, number in summary["versions"].items())
    header = f"# Data fingerprint: {summary['fingerprint']}\n# Run with {versions}\n\n"
    files: Files = {
        "model": found.finalists.model,
        "study.toml": header + search.study.to_toml(),
        **tables,
    }
    require_unchanged(search.prepared.data)
    result = SearchResult.publish(place.folder, _recipe(search), summary, views, files)
    # These are not read back later, when another search may have replaced the folder.
    result.model = found.finalists.model
    result.predictions = tables["predictions.csv"]
    result.panel = tables["panel.csv"]
    return result


def _recipe(search: Search) -> str:
    """Equal for runs of the same data, labels, folds and settings."""
    data = search.prepared.data
    return digest(
        search.engine.samples.key,
        data.sample_ids,
        data.feature_names,
        [nest.fold.key for nest in search.splits.outer],
        [candidate.key for candidate in search.plan.candidates],
        search.study.model_dump(exclude={*PATH_FIELDS, "assays"}),
    )


@contextmanager
def _blaming_changes_of(data: Dataset) -> Iterator[None]:
    """If the data was replaced under the search, that is the cause of whatever went wrong."""
    try:
        yield
    except Exception:
        require_unchanged(data)
        raise


@contextmanager
def _scratch(own_work: UPath, shared: str | None) -> Iterator[UPath]:
    """Where solvers keep their state: in a shared `work`, unless another run is using that."""
    with ExitStack() as stack:
        work = own_work if shared is None else locate(shared)
        try:
            if work != own_work:
                if is_local(work):
                    (work / "solvers").mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(work / "solvers"))
        except InUseError:
            work = own_work
        yield work / "scratch"
