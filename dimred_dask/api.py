"""The commands as functions, which also take data that is in memory."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from upath import UPath

from dimred_dask.commands import commands
from dimred_dask.data.memory import is_path, take_given
from dimred_dask.errors import InputError
from dimred_dask.model.model import Model
from dimred_dask.report.live import live_in_program
from dimred_dask.settings.base import as_input_error
from dimred_dask.settings.lookups import Comparison
from dimred_dask.settings.model_use import Export
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.settings.study import Study
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import Location, locate

if TYPE_CHECKING:  # Each function loads only its own command.
    from dimred_dask.commands.compare.result import ComparisonResult
    from dimred_dask.commands.evaluate.result import EvaluationResult
    from dimred_dask.commands.explore.result import ExplorationResult
    from dimred_dask.commands.search.result import SearchResult


def search(data: Any = None, **settings: Any) -> "SearchResult":
    """Compare methods by nested cross-validation, and write the run folder.

    Work goes to the current Dask client, or without one stays in this process. What an earlier run
    into the same folder finished is not computed again.

    Parameters
    ----------
    data : Study, path, array, sparse matrix, DataFrame, AnnData or Dataset
        The samples, or a whole study. A list of paths, a dict or MuData is several matrices.
    **settings
        The fields of `Study` and of its `validation`, as the command's flags name them. `labels`
        and `groups` may be arrays, and `label_column` and the like may name columns of the frame
        or of `obs`. `scoring` may be any scikit-learn scorer.

    Returns
    -------
    SearchResult
        The content of summary.json, with the tables, the figures and the model.

    Examples
    --------
    >>> from dimred_dask import search
    >>> result = search("sample:wine", methods=["lda"], out="wine-run")
    >>> result["best"]["method"], result["estimate"]["score"] > 0.95
    ('lda', True)
    >>> result.model.classes
    ['class_0', 'class_1', 'class_2']
    """
    if isinstance(data, Study):
        settings = {name: getattr(data, name) for name in data.model_fields_set} | settings
        data = settings.pop("data")
    return _run("search", data, {"out": Study.model_fields["out"].default} | settings)


def fit(data: Any, method: str, **settings: Any) -> Model:
    """Fit one method with one setting on all samples, and save the model.

    Parameters
    ----------
    data : path, array, sparse matrix, DataFrame, AnnData or Dataset
        The samples.
    method : str
        A method, or a chain such as "fisher+lda".
    **settings
        The fields of `Fitting`, such as `params` and `classifier`. `labels` and `groups` may be
        arrays. `out` is "dimred-model" by default.

    Returns
    -------
    Model
        As `load_model` would read it from `out`.

    Examples
    --------
    >>> from dimred_dask import fit
    >>> fit("sample:wine", "lda", params={"reg": 0.1}).coef_.shape
    (3, 13)
    """
    return _run("fit", data, {"method": method, "out": "dimred-model"} | settings).model


def explore(data: Any, **settings: Any) -> "ExplorationResult":
    """Look for clusters, compare the methods that need no labels, and write the report.

    Parameters
    ----------
    data : path, array, sparse matrix, DataFrame, AnnData or Dataset
        The samples.
    **settings
        The fields of `Exploration`. `out` is "dimred-exploration" by default.

    Returns
    -------
    ExplorationResult
        The content of summary.json, with the clusters, their markers and the model.
    """
    return _run("explore", data, {"out": "dimred-exploration"} | settings)


def evaluate(model: Any, data: Any, **settings: Any) -> "EvaluationResult":
    """Score a saved model on a labelled cohort (external validation), and write the report.

    Parameters
    ----------
    model : Model, SearchResult or path
        The model, or the result or folder that holds it.
    data : path, array, sparse matrix, DataFrame, AnnData or Dataset
        The new samples.
    **settings
        The fields of `Evaluation`. `labels` may be an array. `out` is "dimred-evaluation" by
        default.

    Returns
    -------
    EvaluationResult
        The content of summary.json, with the predictions.
    """
    settings = {"out": "dimred-evaluation"} | settings
    if is_path(model):
        return _run("evaluate", data, settings | {"model": model})
    model = getattr(model, "model", model)
    if not isinstance(model, Model):
        raise InputError(
            f"evaluate takes a model, a result or a path, not a {type(model).__name__}."
        )
    return _run("evaluate", data, settings | {"model": "(in memory)"}, model=model)


def export(model: Any, out: Location, *, overwrite: bool = False) -> None:
    """Write a linear model as a file that needs nothing of ours.

    Parameters
    ----------
    model : SearchResult or path
        The search, or the folder of the run or the model.
    out : path
        An .xlsx workbook with live formulas, or an .R or .py script.
    overwrite : bool, default False
        Whether to replace that file if it exists.
    """
    folder = model if is_path(model) else _folder_of(model)
    with as_input_error(Export):
        settings = Export.model_validate({"model": folder, "out": out, "overwrite": overwrite})
    commands()["export"].run(settings)


def compare(
    runs: Iterable[Any], *, out: Location = "dimred-comparison", against: str | None = None
) -> "ComparisonResult":
    """Table several searches, methods by data set, with ranks and tests; and write the report.

    Parameters
    ----------
    runs : list of SearchResult or path
        The searches, or their folders.
    out : path
        The folder for the report and the tables.
    against : str, optional
        A method against which each other one is tested, in place of all pairs.

    Returns
    -------
    ComparisonResult
        The content of summary.json, with the table.
    """
    is_one = is_path(runs) or isinstance(runs, dict)
    folders = [run if is_path(run) else _folder_of(run) for run in ([runs] if is_one else runs)]
    with as_input_error(Comparison):
        settings = Comparison.model_validate({"runs": folders, "out": out, "against": against})
    return commands()["compare"].run(settings)


def _run(name: str, data: Any, keywords: dict[str, Any], **held: Any) -> Any:
    """Data in memory is copied to the result's folder, and its settings name that copy."""
    if data is None and keywords.get("assays"):
        data = next(iter(ReadOptions(assays=keywords["assays"]).assays.values())).data
    if data is None:
        raise InputError(f"{name} needs data: a path, an array, a DataFrame or an AnnData.")
    command = commands()[name]
    if isinstance(data, list | tuple) and data and all(map(is_path, data)):
        keywords = keywords | {"assays": list(data)}
        data = data[0]
    given = take_given(data, keywords)
    if keywords.get("assays") and not given.is_file:  # The copy holds them all.
        assays = ReadOptions(assays=keywords.pop("assays")).assays
        given = replace(given, data={name: assay.data for name, assay in assays.items()})
    path = data if given.is_file else locate(keywords["out"]) / WORK / "data"
    with as_input_error(command.settings):
        settings = command.settings._from_flat(keywords | {"data": path})
    with live_in_program():
        return command.run(settings, given=None if given.is_file else given, **held)


def _folder_of(result: Any) -> UPath:
    if not hasattr(result, "folder"):
        raise InputError(f"This takes results of search, or paths, not a {type(result).__name__}.")
    stored = result.folder / "summary.json"
    held = json.dumps(result, sort_keys=True)
    if stored.exists() and json.dumps(json.loads(stored.read_bytes()), sort_keys=True) != held:
        raise InputError(
            f"A later search has replaced this result in {result.folder}. Give each search its own "
            "`out`; or name the folder in earlier/ that holds this one."
        )
    return result.folder
