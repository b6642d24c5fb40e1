"""What a new result must not destroy: the result that it replaces, and the user's own files."""

import re
import shutil
from itertools import count

from upath import UPath

from dimred_dask.storage.manifests import KINDS, MANIFEST, Manifest, manifest_of
from dimred_dask.storage.paths import copy_objects, entries, is_litter, is_local

EARLIER = "earlier"

# Parts in which people look around, and so may leave files.
_OPEN_PARTS = ("figures", "model")
# Before manifests listed what was written, this is all that it could be in those parts.
_ONCE_WRITTEN = re.compile(
    r"model/(model\.json|dimred\.json|arrays\.zarr|estimators)"
    r"|figures/(roc|classes|batches|confusion|methods|folds|groups|embedding|panel|pixels|features"
    r"|dimensions|convergence|ranks|curve-\d+|excess|markers)\.(svg|pdf|csv)"
)


def listed(folder: UPath, kind: str) -> list[str]:
    """The parts that a folder holds; and for an open part, what that holds."""
    paths = []
    for part in (entry.name for entry in entries(folder) if entry.name in KINDS[kind].parts):
        if part in _OPEN_PARTS and (folder / part).is_dir():
            paths += [f"{part}/{entry.name}" for entry in entries(folder / part)]
        else:
            paths.append(part)
    return paths


def users_own(folder: UPath, manifest: Manifest) -> list[str]:
    """The paths among a result's parts that we did not write."""
    kind = manifest["kind"]
    paths = [path for path in listed(folder, kind) if not is_litter(path.rpartition("/")[2])]
    if "written" in manifest:
        return [path for path in paths if path not in manifest["written"]]
    parts = manifest.get("parts", KINDS[kind].parts) if manifest.get("complete") else ()
    return [path for path in paths if path not in parts and not _ONCE_WRITTEN.fullmatch(path)]


def place_in_earlier(folder: UPath, manifest: Manifest) -> UPath | None:
    """Named for when the result was made; None if a run that was cut short has kept it already."""
    made = folder.fs.modified((folder / MANIFEST).path)
    name = f"{made:%Y-%m-%dT%H%M%SZ}"
    for number in count(1):
        place = folder / EARLIER / (name if number == 1 else f"{name}-{number}")
        kept = manifest_of(place)
        if kept == manifest:
            return None
        if kept is None and (not is_local(place) or not place.exists()):
            return place
    raise AssertionError


def copy_result(folder: UPath, kind: str, target: UPath) -> None:
    """The manifest comes last, so that the copy is a result only once it is whole."""
    present = [entry.name for entry in entries(folder) if entry.name in KINDS[kind].parts]
    for name in (*present, MANIFEST):
        copy(folder / name, target / name)


def copy(source: UPath, target: UPath) -> None:
    """A file, a link or a folder."""
    if not is_local(source):
        copy_objects(source, target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source.path, target.path, symlinks=True)
    else:
        shutil.copy2(source.path, target.path, follow_symlinks=False)
