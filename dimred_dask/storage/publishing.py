"""A result is written beside its place and swapped in whole. Until then the old one works.

A folder cannot be renamed in an object store, nor while it is a mount or a shell's place. So a new
result is written to a draft inside the folder. One write of the manifest, which names that draft,
makes it the result; its parts then move into place. A reader takes each part from the draft while
it is there, and whoever next holds the folder finishes a move that was cut short.
"""

import json
import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from upath import UPath

from dimred_dask.errors import InputError
from dimred_dask.storage import keeping
from dimred_dask.storage.claims import require_claimable
from dimred_dask.storage.lock import LOCK_NAMES, locked
from dimred_dask.storage.manifests import (
    KINDS,
    MANIFEST,
    WORK,
    Manifest,
    manifest_of,
    mark,
    require,
)
from dimred_dask.storage.paths import (
    Location,
    copy_objects,
    entries,
    flush,
    flush_entries,
    is_litter,
    is_local,
    remove,
    write_atomically,
)

T = TypeVar("T")

_DRAFT = ".draft-"
_READ_ATTEMPTS = 20


@dataclass(frozen=True)
class Draft:
    """Where a new result's parts are written, and what its manifest will say of it."""

    path: UPath
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Folder:
    """A folder that this process alone may write to."""

    path: UPath
    kind: str
    confirm_lock: Callable[[], None]

    @contextmanager
    def publishing(self, recipe: str | None = None) -> Iterator[Draft]:
        """Give a draft to write, which becomes the result if no error is raised.

        `recipe` names all that the result was made from. One of another recipe goes to earlier/.
        """
        self.tidy()
        edition = uuid.uuid4().hex[:8]
        draft = Draft(self.path / f"{_DRAFT}{edition}")
        try:
            if is_local(draft.path):
                draft.path.mkdir()
            yield draft
            fields: dict[str, Any] = draft.fields | {"edition": edition, "recipe": recipe}
            fields["written"] = written = keeping.listed(draft.path, self.kind)
            flush(draft.path)
            self._keep_what_is_there(draft.path, written, recipe)
            fields["parts"] = [entry.name for entry in entries(draft.path)]
            # Both manifests are written first, so that the swap needs no more space.
            mark(draft.path, self.kind, complete=True, **fields)
            mark(draft.path / _DRAFT, self.kind, complete=True, **fields, draft=draft.path.name)
            flush(draft.path / MANIFEST)
            flush(draft.path / _DRAFT)
            self.confirm_lock()
            _move(draft.path / _DRAFT / MANIFEST, self.path / MANIFEST)
            self.tidy()
        except BaseException:
            with suppress(Exception):
                self.tidy()
            raise

    def note_written(self, paths: list[str]) -> None:
        """Record that these files, written since the result was published, are ours too."""
        manifest = manifest_of(self.path) or {}
        if "written" in manifest and not set(paths) <= set(manifest["written"]):
            manifest["written"] = sorted({*manifest["written"], *paths})
            write_atomically(self.path / MANIFEST, json.dumps(manifest, indent=1))

    def _keep_what_is_there(self, draft: UPath, written: list[str], recipe: str | None) -> None:
        """A user's file joins the new result; or if that has its name, stays with the old one."""
        old = manifest_of(self.path)
        if old is None:
            return
        users = keeping.users_own(self.path, old)
        for path in set(users).difference(written):
            keeping.copy(self.path / path, draft / path)
            flush(draft / path)
        is_other = old.get("complete") and old.get("recipe") != recipe
        if recipe is None or not (is_other or set(users) & set(written)):
            return
        place = keeping.place_in_earlier(self.path, old)
        if place is None:
            return
        if is_local(place):
            keeping.copy_result(self.path, self.kind, draft / keeping.EARLIER)
            flush(draft / keeping.EARLIER)
            place.parent.mkdir(exist_ok=True)
            os.replace((draft / keeping.EARLIER).path, place.path)
            flush_entries(place.parent.path)
        else:
            keeping.copy_result(self.path, self.kind, place)
        logging.getLogger("dimred_dask").info(f"The result that this one replaces is in {place}.")

    def tidy(self) -> None:
        """Move the parts of a published draft into place, and delete every other draft."""
        self.confirm_lock()
        manifest = manifest_of(self.path) or {}
        if "draft" in manifest:
            draft = self.path / manifest["draft"]
            for name in KINDS[self.kind].parts:
                if name not in manifest["parts"]:
                    remove(self.path / name)
                elif (draft / name).exists():
                    _move(draft / name, self.path / name)
            _move(draft / MANIFEST, self.path / MANIFEST)
        for entry in entries(self.path):
            if entry.name.startswith(_DRAFT):
                remove(entry)


@contextmanager
def holding(path: UPath, kind: str, inputs: Sequence[Location] = ()) -> Iterator[Folder]:
    """Claim and lock a folder. If input is refused before any fit, a new one is taken away."""
    require_claimable(path, kind, inputs)
    existed = path.exists()
    unwanted = False
    try:
        if is_local(path):
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.path).close()
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"Cannot write to {path}: {error}. Choose another --out.") from error
    try:
        with locked(path) as confirm:
            if is_new := manifest_of(path) is None:
                mark(path, kind, complete=False)
            try:
                yield Folder(path, kind, confirm)
            except InputError:
                if unwanted := is_new and not entries(path / WORK / "fits"):
                    for entry in entries(path):
                        if entry.name not in LOCK_NAMES and not is_litter(entry.name):
                            remove(entry)
                raise
    finally:
        if unwanted:  # only now, since an open lock cannot be deleted on Windows or NFS
            with suppress(OSError):
                remove(path / LOCK_NAMES[0] if existed else path)


@dataclass(frozen=True)
class Published:
    """A complete result, to read from. `published / name` is where a part is just now."""

    path: UPath
    manifest: Manifest

    def __truediv__(self, name: str) -> UPath:
        if "draft" in self.manifest:
            part = self.path / self.manifest["draft"] / name
            if name not in self.manifest["parts"] or part.exists():
                return part
        return self.path / name


def read_published(path: UPath, kind: str, read: Callable[[Published], T]) -> T:
    """Return what `read` makes of a result. If that is replaced meanwhile, read the new one."""
    for _ in range(_READ_ATTEMPTS):
        result = Published(path, require(path, kind))
        places = [result / name for name in KINDS[kind].parts]
        try:
            content = read(result)
        except Exception:
            if _is_unchanged(result, places):
                raise
        else:
            if _is_unchanged(result, places):
                return content
    raise OSError(f"{path} keeps being replaced while it is read")


@contextmanager
def published_file(target: UPath) -> Iterator[Path]:
    """Give a local path to write a file or a Zarr group to; it replaces `target` once whole."""
    beside = target.parent.path if is_local(target) else None
    if beside is not None:
        os.makedirs(beside, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".dimred-", beside) as folder:
        draft = Path(folder) / target.name
        yield draft
        if beside is None:
            _upload(draft, target)
        else:
            flush(UPath(draft))
            _move(UPath(draft), target)


def _is_unchanged(result: Published, places: list[UPath]) -> bool:
    now = [result / name for name in KINDS[result.manifest["kind"]].parts]
    return now == places and manifest_of(result.path) == result.manifest


def _move(source: UPath, target: UPath) -> None:
    """Put a file or a folder in place of another. In an object store the source stays."""
    if not is_local(target):
        if source.is_dir():
            remove(target)
        copy_objects(source, target)
    elif target.is_dir():
        old = source.with_name(f"{source.name}.old")
        os.replace(target.path, old.path)
        try:
            os.replace(source.path, target.path)
        except BaseException:
            if source.exists():
                os.replace(old.path, target.path)
            raise
    else:
        os.replace(source.path, target.path)
    if is_local(target):
        flush_entries(target.parent.path)


def _upload(draft: Path, target: UPath) -> None:
    if draft.is_file():
        target.fs.put_file(str(draft), target.path)
        return
    # All is uploaded before the old group goes. Its root's metadata, which opens it, comes last.
    beside = target.with_name(f".dimred-{uuid.uuid4().hex[:8]}.partial")
    names = [file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()]
    try:
        for name in names:
            target.fs.put_file(str(draft / name), (beside / name).path)
        remove(target / "zarr.json")
        remove(target)
        for name in sorted(names, key=lambda name: -name.count("/")):
            copy_objects(beside / name, target / name)
    finally:
        remove(beside)
