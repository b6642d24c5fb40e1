"""The manifest of each folder that we write: its kind, its format, and whether it is complete.

Zarr reads an absent chunk as zeros, so only the manifest, finished last, shows that a folder is
whole.
"""

import json
from dataclasses import dataclass
from typing import Any

from upath import UPath

from dimred_dask import __version__
from dimred_dask.errors import InputError
from dimred_dask.storage.paths import is_local, write_atomically

MANIFEST = "dimred.json"
WORK = "work"

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """A kind of folder: the format that we write, and the entries that a new result replaces."""

    format: int
    parts: tuple[str, ...]


_DRAWN = ("summary.json", "report.html", "views.json", "figures")
_TABLES = ("sample_ids", "samples", "features", "memberships")
_RUN_TABLES = ("results", "predictions", "features", "panel", "choices", "formula", "stable")
KINDS = {
    "dataset": Kind(1, ("X", *(f"{name}.parquet" for name in _TABLES))),
    "model": Kind(3, ("model.json", "arrays.zarr", "estimators", "features.csv", "formula.csv")),
    "run": Kind(3, (*_DRAWN, "model", "study.toml", *(f"{name}.csv" for name in _RUN_TABLES))),
    "evaluation": Kind(2, (*_DRAWN, "predictions.csv")),
    "exploration": Kind(2, (*_DRAWN, "model", "clusters.csv", "features.csv", "markers.csv")),
    "comparison": Kind(2, (*_DRAWN, "table.csv", "table-text.csv", "table.tex", "tests.csv")),
    "replication": Kind(2, (*_DRAWN, "results.csv")),
}


def manifest_of(folder: UPath) -> Manifest | None:
    """Return the folder's manifest, or None if it is not one of ours."""
    folder.fs.invalidate_cache(folder.path)
    if is_local(folder) and not (folder / MANIFEST).is_file():
        return None
    try:  # In a store, `is_file` would take an outage for an absence.
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("kind") in KINDS else None


def mark(folder: UPath, kind: str, *, complete: bool, **fields: Any) -> None:
    """Write the folder's manifest."""
    manifest = {"kind": kind, "format": KINDS[kind].format, "complete": complete}
    manifest |= {"written_by": f"dimred-dask {__version__}", **fields}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1))


def require(folder: UPath, kind: str) -> Manifest:
    """Return the manifest of a complete folder of this kind, or say why it cannot be opened."""
    manifest = manifest_of(folder)
    if manifest is None and (folder / MANIFEST).is_file():
        raise InputError(f"{folder / MANIFEST} is damaged. Copy the folder again, or make it anew.")
    if manifest is None or manifest["kind"] != kind:
        problem = f"is not a dimred {kind} folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Check the path.")
    require_known_format(folder, manifest)
    if not manifest.get("complete"):
        raise InputError(
            f"The {kind} in {folder} is unfinished: the command that wrote it was interrupted or "
            "is still running. Run that command again."
        )
    return manifest


def require_known_format(folder: UPath, manifest: Manifest) -> None:
    known = KINDS[manifest["kind"]].format
    if manifest.get("format") not in range(1, known + 1):
        raise InputError(
            f"{folder} has format version {manifest.get('format')}, and this release reads up to "
            f"{known}. Upgrade dimred-dask."
        )
