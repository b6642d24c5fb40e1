"""Bring what an earlier release stored to today's form, in memory. The files stay as they are."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

Content = dict[str, Any]

# Where releases 0.1 and 0.2 kept our estimators, whose modules they wrote into studies and models.
_FOLDERS_OF_METHODS = {
    "core": ["results"],
    "linear": ["ridge", "elastic_net"],
    "fisher": ["pca", "lda", "sflfda"],
    "subclass": ["rssdaie", "ssda", "l1lda"],
    "graph": ["dagda", "locality"],
    "sparse_regression": ["sparse_pca", "udfs", "mcfs"],
    "scores": ["low_rank", "laplacian", "sparse_score", "simple_scores"],
}
_MOVED_MODULES = {
    f"dimred_dask.methods.{module}": f"dimred_dask.methods.{folder}.{module}"
    for folder, modules in _FOLDERS_OF_METHODS.items()
    for module in modules
}
_OF_CLASSES: Content = {
    "outcome": "classes",
    "outcome_facts": {},
    "score_by": "sample",
    "operating_point": None,
    "calibration": None,
    "verification": None,
}
_OF_SOME_RUNS = (
    "by_assay",
    "assays_together",
    "goal",
    "panel",
    "stability",
    "stable",
    "learning_curve",
    "by_dimension",
)
_TITLES_OF_SCORES = {
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "kmeans_accuracy": "k-means accuracy",
    "kmeans_nmi": "k-means NMI",
}
_CLASSIFIERS_OF_FORMAT_1 = {
    "1nn": "a nearest-neighbour classifier",
    "knn": "a 5-nearest-neighbour classifier",
    "centroid": "a nearest-centroid classifier",
    "logistic": "logistic regression",
}


def current_module(name: str) -> str:
    """Where the classes are now that a stored study or model looks for in this module."""
    return _MOVED_MODULES.get(name, name)


def upgraded_estimator(content: bytes) -> bytes:
    """A user's estimator as skops saved it, with any of ours in it at their present modules."""

    def moved(node: Content) -> Content:
        if isinstance(node.get("__module__"), str):
            node["__module__"] = current_module(node["__module__"])
        return node

    upgraded = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(upgraded, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            if name == "schema.json":
                part = json.dumps(json.loads(part, object_hook=moved)).encode()
            new.writestr(name, part)
    return upgraded.getvalue()


def upgraded_model(content: Content, version: int) -> Content:
    """The content of model.json, with None for each part that its format did not have."""
    if version < 2:
        of_shift = ["profile", "watch", "wide_watch"]
        of_novelty = ["unmixed_landmarks", "reduced_landmarks", "strangeness"]
        absent = dict.fromkeys(["calibration", "network", *of_shift, *of_novelty])
        content = content | absent | {"roles": {}}
    if version < 3:
        content = content | dict.fromkeys(["usual", "class_mix", "seen"]) | {"missing_values": []}
    return {
        "outcome": "classes" if content["classes"] else None,
        "event_value": None,
        "symbols": None,
        "match_thresholds": None,
    } | content


def sample_hashes_of_format_2(block: np.ndarray) -> np.ndarray:
    """Such a model knows a training sample by one sum of its values, in float32."""
    return (np.nan_to_num(block) @ np.cos(np.arange(block.shape[1]))).astype(np.float32)


def upgraded_run(summary: Content, tables: Mapping[str, pd.DataFrame], study: Content) -> Content:
    """A search's summary.json, given its tables and its study.toml."""
    version = summary["format"]
    if version < 2:
        summary = _run_of_format_2(summary, study, tables["predictions"])
    if version < 3:
        summary = _run_of_format_3(summary, tables["results"])
    return _OF_CLASSES | dict.fromkeys(_OF_SOME_RUNS) | {"subset": {}} | summary


def upgraded_choices(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """choices.csv. Format 1 kept neither widths nor times that could be told from others'."""
    if "choices" in tables:
        return tables["choices"]
    choices = _outer_folds(tables["results"]).drop_duplicates(["method", "repeat", "outer_fold"])
    return choices[["method", "score"]].assign(n_dimensions=np.nan, fit_seconds=np.nan)


def upgraded_progress(summary: Content) -> Content:
    """The summary of a search that was stopped."""
    return {"scale": _scale_of("balanced_accuracy")} | summary


def upgraded_evaluation(summary: Content) -> Content:
    summary = _OF_CLASSES | summary
    if summary["format"] > 1:
        return summary
    added: Content = {
        "scale": _scale_of(summary["scoring"]),
        "alarms": [],
        "allow": [],
        "prevalence": None,
    }
    return added | summary


def upgraded_comparison(summary: Content) -> Content:
    scale = summary["scale"] if summary["format"] > 1 else _scale_of(summary["scoring"])
    columns = [{"scale": scale} | column for column in summary["columns"]]
    return {"against": None} | summary | {"scale": scale, "columns": columns}


def upgraded_exploration(summary: Content) -> Content:
    """Format 1 did not merge the parts that touch, but counted them."""
    if summary["format"] > 1:
        return summary
    notes = list(summary["notes"])
    if summary["n_touching"]:
        notes.append(
            f"{summary['n_touching']} of the clusters run into a neighbour with no gap, and so may "
            "be cuts through a gradient. Explore again to have those merged."
        )
    tried = [entry | {"clusters": entry["parts"]} for entry in summary["tried"]]
    return summary | {"tried": tried, "notes": notes}


def _scale_of(scoring: str) -> Content:
    return {"title": _TITLES_OF_SCORES[scoring], "greater_is_better": True, "is_percentage": True}


def _outer_folds(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["inner_fold"].isna() & (results["status"] == "ok")]


def _run_of_format_2(summary: Content, study: Content, predictions: pd.DataFrame) -> Content:
    n_model = sum(summary["classes"].values())
    n_folds = summary["folds"]["outer"]
    n_test = int((predictions["repeat"] == 0).sum())
    kind = "fold_column" if "fold_column" in study else "folds"
    design: Content = dict.fromkeys(["test_where", "train_per_class", "incumbent", "n_used"]) | {
        "kind": "holdout" if n_folds == 1 else kind,
        "n_train": round(n_model - n_test / n_folds),
        "n_test": n_test,
        "n_model": n_model,
        "fold_column": study.get("fold_column"),
        "classifier": _CLASSIFIERS_OF_FORMAT_1[summary["best"]["classifier"]],
        "prefer": "best",
        "strategy": "full",
        "covariates": [],
        "images": False,
        "calibrated": False,
    }
    unknown = ["by_group", "by_batch", "by_class", "versus_covariates", "corruption", "network"]
    empty: Content = {"by_fold": [], "confounders": [], "tied_by_order": [], "approximations": {}}
    notes = [*summary["notes"], "This run's release kept too little for some figures."]
    return dict.fromkeys(unknown) | empty | summary | {"design": design, "notes": notes}


def _run_of_format_3(summary: Content, results: pd.DataFrame) -> Content:
    methods = dict(summary["methods"])
    for name, texts in _outer_folds(results).groupby("method")["params"]:
        methods[name] = methods[name] | {"chosen": [json.loads(text) for text in texts]}
    design = {
        "group_column": None,
        "shared_subjects": None,
        "interval": _interval_before_format_3(summary),
        "auc_within_folds": False,
    }
    return summary | {
        "scale": _scale_of(summary["scoring"]),
        "alarms": [],
        "allow": [],
        "methods": methods,
        "design": design | summary["design"],
        "by_fold": [fold | {"method": None, "classifier": None} for fold in summary["by_fold"]],
    }


def _interval_before_format_3(summary: Content) -> str:
    unit = "groups" if summary["n_groups"] else "samples"
    text = f"Wilson's, on half the effective number of {unit}"
    if summary["format"] == 1:
        return text
    if summary["scoring"] in ("roc_auc", "kmeans_nmi"):
        return text.replace("half", "a quarter of")
    sizes = summary["classes"].values()
    if summary["scoring"] == "balanced_accuracy" and max(sizes) > 2 * min(sizes):
        return f"{text}, widened if a rare class required it"
    return text


def stored_views(file: UPath, summary: Content, folder_name: str) -> Content:
    """The content of views.json, which format 1 of runs and of replications did not have."""
    if summary.get("format") == 1 and not file.exists():
        return {"data_name": folder_name}
    return json.loads(file.read_bytes())
