"""Bring what an earlier release stored to today's form, in memory. The files stay as they are."""

import io
import json
import zipfile
from typing import Any

import numpy as np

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
    return content


def sample_hashes_of_format_2(block: np.ndarray) -> np.ndarray:
    """Such a model knows a training sample by one sum of its values, in float32."""
    return (np.nan_to_num(block) @ np.cos(np.arange(block.shape[1]))).astype(np.float32)
