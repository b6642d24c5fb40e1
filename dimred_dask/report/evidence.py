"""What a report is drawn from: the files of a result's folder, and nothing else."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from upath import UPath

from dimred_dask.commands.search.inner_scores import fold_choices
from dimred_dask.data.output import read_table
from dimred_dask.errors import InputError
from dimred_dask.report.wording import Summary
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.storage.paths import last_part
from dimred_dask.storage.publishing import Published

VIEWS = "views.json"
_TABLES = ("results", "predictions", "features", "panel", "choices", "markers")
_NUMBERS = "repeat|(outer_|inner_)?fold|score|(fit_)?seconds|rank|frequency|weight|confidence"
_SINCE_FORMAT_2 = "by_group by_batch by_class confounders versus_covariates tied_by_order"


@dataclass(frozen=True)
class Views:
    """What only the data and the fitted models can show. Tables are lists by column."""

    data_name: str
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"
    embedding: dict[str, list] | None = None  # sample, label, x and perhaps y
    heat: dict[str, list] | None = None  # sample, label, and `values` for each row of the panel
    mistaken: list[dict[str, str]] = field(default_factory=list)  # pairs of pictures
    diagnostics: dict[str, dict[str, Any]] = field(default_factory=dict)  # by method


@dataclass(frozen=True, eq=False)
class Evidence:
    summary: Summary
    tables: dict[str, pd.DataFrame]  # by the name of their file, less .csv
    views: Views


@contextmanager
def expecting_our_files(folder: UPath) -> Iterator[None]:
    """Blame the folder for whatever goes wrong in reading it."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"A file in {folder} is missing or was changed ({error!r}). Run its command again."
        ) from error


def read_evidence(folder: UPath | Published) -> Evidence:
    summary = json.loads((folder / "summary.json").read_bytes())
    files = {name: folder / f"{name}.csv" for name in _TABLES}
    tables = {name: _table(file) for name, file in files.items() if file.exists()}
    if "best" in summary and summary["format"] < 3:
        for name, chosen in fold_choices(tables["results"]).items():
            summary["methods"][name]["chosen"] = chosen
    if "best" in summary and summary["format"] == 1:
        study = tomllib.loads((folder / "study.toml").read_text("utf-8"))
        summary = _as_format_2(summary, study, tables["predictions"])
        return Evidence(summary, tables, Views(last_part(study["data"])))
    return Evidence(summary, tables, Views(**json.loads((folder / VIEWS).read_bytes())))


def _table(file: UPath) -> pd.DataFrame:
    # A panel's first columns are the user's own, whatever they are called.
    own = "weight|frequency" if file.stem == "panel" else f"{_NUMBERS}|probability_.*"
    own = {"markers": "effect", "choices": f"{own}|n_dimensions"}.get(file.stem, own)
    return read_table(file, numbers=own)


def _as_format_2(summary: Summary, study: dict[str, Any], predictions: pd.DataFrame) -> Summary:
    """Add what a summary of format 1 leaves unsaid."""
    n_model, n_folds = sum(summary["classes"].values()), summary["folds"]["outer"]
    n_test, fold_column = int((predictions["repeat"] == 0).sum()), study.get("fold_column")
    design: Summary = dict.fromkeys(["test_where", "train_per_class", "incumbent", "n_used"]) | {
        "kind": "holdout" if n_folds == 1 else "folds" if fold_column is None else "fold_column",
        "n_train": round(n_model - n_test / n_folds),
        "n_test": n_test,
        "n_model": n_model,
        "fold_column": fold_column,
        "classifier": classifiers()[summary["best"]["classifier"]](ClassifierOptions()).described(),
        "prefer": "best",
        "covariates": [],
        "images": False,
        "calibrated": False,
    }
    return dict.fromkeys(_SINCE_FORMAT_2.split()) | {"design": design, "by_fold": []} | summary
