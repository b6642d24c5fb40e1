"""Where a command may write: never over its own inputs, another result, or other people's files."""

from collections.abc import Iterable

from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.storage.lock import LOCK_NAMES
from dimred_dask.storage.manifests import (
    KINDS,
    MANIFEST,
    WORK,
    manifest_of,
    require_known_format,
)
from dimred_dask.storage.paths import Location, entries, holds, is_litter, is_local, locate

_DEEPEST_PART = 3  # as in run/model/arrays.zarr/x


def require_claimable(folder: UPath, kind: str, inputs: Iterable[Location] = ()) -> None:
    """Refuse a folder unless it is new, empty or an earlier one of this kind."""
    require_no_part(folder)
    manifest = manifest_of(folder)
    if manifest is not None and manifest["kind"] == kind:
        require_known_format(folder, manifest)
        require_inputs_spared([folder / part for part in KINDS[kind].parts], inputs, folder)
    elif folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a new or empty folder.")
    elif any(not _is_trace(entry.name) for entry in entries(folder)):
        raise InputError(
            f"{folder} is not empty and is not a dimred {kind} folder, so nothing was written. "
            "Give --out a new or empty folder."
        )


def require_inputs_spared(targets: list[UPath], inputs: Iterable[Location], out: UPath) -> None:
    """Refuse to replace `targets` if one of them is, or holds, an input."""
    for given in inputs:
        if any(holds(target, locate(given)) for target in targets):
            raise InputError(
                f"Writing to {out} would replace the input {given}. Choose another --out."
            )


def require_no_part(out: UPath) -> None:
    """Refuse a path that belongs to a result, such as a run's model or its predictions."""
    place = out.resolve() if is_local(out) else out
    for part in [place, *place.parents][:_DEEPEST_PART]:
        if part.name == WORK or part.parent == part:
            return
        manifest = manifest_of(part.parent)
        if manifest and part.name in (MANIFEST, *KINDS[manifest["kind"]].parts):
            raise InputError(
                f"{out} is part of the dimred {manifest['kind']} folder {part.parent}. Choose "
                "another --out."
            )


def _is_trace(name: str) -> bool:
    """Whether an operating system left this, or a command of ours that ended before it began."""
    return is_litter(name) or name in LOCK_NAMES or (name[0] == "." and name.endswith(".partial"))
