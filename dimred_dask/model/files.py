"""A model's folder: JSON, Zarr arrays, and any user's estimators as skops files."""

import json
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import zarr
from upath import UPath

from dimred_dask.data.images.networks import Network
from dimred_dask.errors import InputError
from dimred_dask.model.chain import Extent
from dimred_dask.model.model import Model
from dimred_dask.model.novelty import ClassCentroids, Nonconformity, Novelty
from dimred_dask.model.shift.check import ShiftCheck
from dimred_dask.model.shift.class_mix import ClassMix
from dimred_dask.model.shift.overlap import Seen
from dimred_dask.model.shift.profile import FeatureRanges, Profile, Usual
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.predictors.intervals import PredictionInterval, RiskCalibration
from dimred_dask.steps.predictors.matching import MatchThresholds
from dimred_dask.steps.protocol import FITTED_KINDS, Fitted, RankedFeatures
from dimred_dask.storage.arrays import open_whole
from dimred_dask.storage.manifests import manifest_of, mark, require
from dimred_dask.storage.paths import Location, followed, locate, write_atomically, zarr_store
from dimred_dask.storage.publishing import Published, read_published
from dimred_dask.storage.upgrade import upgraded_model

_CONTENT = "model.json"
_ARRAYS = "arrays.zarr"
_ESTIMATORS = "estimators"
# Each part's name in the file, and the attribute that holds it.
_PARTS = {
    name: f"_{name}"
    for name in ("classifier", "extent", "ranked", "calibration", "network", "match_thresholds")
}
_SHIFT = {
    "profile": "profile",
    "watch": "used_ranges",
    "wide_watch": "all_ranges",
    "usual": "usual",
    "class_mix": "class_mix",
    "seen": "seen",
}
_NOVELTY = {
    "unmixed_landmarks": "unmixed",
    "reduced_landmarks": "reduced",
    "strangeness": "nonconformity",
}
_RECORDS = {
    "usual": Usual,
    "class_mix": ClassMix,
    "seen": Seen,
    "extent": Extent,
    "ranked_features": RankedFeatures,
    "calibration": Calibration,
    "prediction_interval": PredictionInterval,
    "risk_calibration": RiskCalibration,
    "profile": Profile,
    "watch": FeatureRanges,
    "landmarks": ClassCentroids,
    "strangeness": Nonconformity,
    "network": Network,
    "match_thresholds": MatchThresholds,
}


def write_model(model: Model, folder: UPath) -> None:
    """Write a model's parts into a new folder."""
    group = zarr.create_group(zarr_store(folder / _ARRAYS))
    written = partial(_write_part, folder, group)
    content = {f.name: getattr(model, f.name) for f in fields(model) if not f.name.startswith("_")}
    content["steps"] = [written(step, f"step{number}") for number, step in enumerate(model._steps)]
    for owner, parts in (model, _PARTS), (model._shift, _SHIFT), (model._novelty, _NOVELTY):
        for name, attribute in parts.items():
            content[name] = None if owner is None else written(getattr(owner, attribute), name)
    content |= {"roles": model._roles, "missing_values": model._missing_values}
    content |= {"event_value": model._event_value, "symbols": model._symbols}
    write_atomically(folder / _CONTENT, json.dumps(content, indent=1))


def save_model(model: Model, folder: UPath) -> None:
    """Write a whole model folder, in a place that nobody reads yet."""
    write_model(model, folder)
    mark(folder, "model", complete=True)


def load_model(path: Location, *, trust: bool = False) -> Model:
    """Open the model in a folder written by `dimred fit`, or in a run folder.

    Parameters
    ----------
    path : path or URL
    trust : bool, default False
        Allow a model that holds a user's own estimator, and so runs code from its folder. No other
        model does: it is JSON and plain arrays.

    Returns
    -------
    Model
    """
    folder = followed(locate(path))
    # A run's model is replaced with the rest of the run, so it is read as a part of that.
    if folder.name == "model" and "edition" in (manifest_of(folder.parent) or {}):
        folder = folder.parent if _holds_model(folder.parent) else folder
    if _holds_model(folder):
        kind = (manifest_of(folder) or {})["kind"]
        return read_published(folder, kind, lambda run: _read(_inside(run), trust))
    return read_published(folder, "model", lambda result: _read(result, trust))


def fitted_kinds() -> dict[str, type[Fitted]]:
    """Every kind of step that a model may hold. Importing a step's module registers its kinds."""
    from dimred_dask.steps import covariates, reductions  # noqa: F401
    from dimred_dask.steps.external import estimators  # noqa: F401
    from dimred_dask.steps.preprocessing import transforms  # noqa: F401

    classifiers()
    return FITTED_KINDS


def _holds_model(folder: UPath) -> bool:
    return (manifest_of(folder) or {}).get("kind") in ("run", "exploration")


def _inside(run: Published) -> Published:
    return Published(run / "model", require(run / "model", "model"))


def _read(folder: Published, trust: bool) -> Model:
    restored = partial(_read_part, folder, trust)
    try:
        content = json.loads((folder / _CONTENT).read_bytes())
        content = upgraded_model(content, folder.manifest["format"])

        def parts(names: dict[str, str]) -> dict[str, Any]:
            return {attribute: restored(content.pop(name)) for name, attribute in names.items()}

        novelty = parts(_NOVELTY)
        private: dict[str, Any] = parts(_PARTS) | {
            "_steps": tuple(map(restored, content.pop("steps"))),
            "_shift": ShiftCheck(**parts(_SHIFT)),
            "_novelty": None if novelty["nonconformity"] is None else Novelty(**novelty),
            "_event_value": content.pop("event_value"),
            "_symbols": content.pop("symbols"),
            "_roles": content.pop("roles"),
            "_missing_values": content.pop("missing_values"),
        }
        return Model(**content, **private)
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The model in {folder.path} is damaged ({error!r}). Copy the whole folder, or fit it "
            "again."
        ) from error


def _write_part(folder: UPath, group: zarr.Group, part: Any, prefix: str) -> dict[str, Any] | None:
    if part is None:
        return None
    if isinstance(part, Fitted):
        entry = {"kind": part.kind} | part.state()
    else:
        entry = {"kind": next(k for k, kind in _RECORDS.items() if type(part) is kind)} | vars(part)
    for name, value in entry.items():
        if isinstance(value, np.ndarray):
            group.create_array(f"{prefix}_{name}", data=value, config={"write_empty_chunks": True})
            entry[name] = {"array": f"{prefix}_{name}"}
        elif isinstance(value, bytes):
            write_atomically(folder / _ESTIMATORS / f"{prefix}.skops", value)
            entry[name] = {"file": f"{prefix}.skops"}
    return entry


def _read_part(folder: Published, trust: bool, entry: dict[str, Any] | None) -> Any:
    if entry is None:
        return None
    kind = entry.pop("kind")
    if kind not in _RECORDS and fitted_kinds()[kind].runs_foreign_code and not trust:
        raise InputError(
            f"The model in {folder.path} holds a user's own estimator, so opening it runs code "
            "from that folder. If you trust whoever made it, pass --trust (in Python, trust=True)."
        )
    for name, value in entry.items():
        if isinstance(value, dict) and "array" in value:
            entry[name] = np.asarray(open_whole(folder / _ARRAYS / value["array"])[...])
        elif isinstance(value, dict):
            entry[name] = (folder / _ESTIMATORS / value["file"]).read_bytes()
    return _RECORDS[kind](**entry) if kind in _RECORDS else FITTED_KINDS[kind].restored(entry)
