"""Draw a folder's report again; and leave what a stopped search needs for that."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from upath import UPath

from dimred_dask.commands.common.views import views_text
from dimred_dask.data.output import csv_bytes
from dimred_dask.errors import InputError
from dimred_dask.report.evidence import VIEWS, Views, expecting_our_files
from dimred_dask.report.page import figure_files, write_report
from dimred_dask.storage.lock import locked
from dimred_dask.storage.manifests import KINDS, WORK, manifest_of, require_known_format
from dimred_dask.storage.paths import Location, followed, locate, write_atomically
from dimred_dask.storage.publishing import Folder

SO_FAR = f"{WORK}/so-far"
_LEAST_SECONDS, _WORK_PER_WRITE = 10, 50


def redraw(path: Location) -> UPath:
    """Write report.html and figures/ afresh, and return the report's path."""
    folder = followed(locate(path))
    manifest = manifest_of(folder)
    if manifest is None or VIEWS not in KINDS[manifest["kind"]].parts:
        problem = (
            "was not written by search, evaluate, explore or compare"
            if folder.exists()
            else "does not exist"
        )
        raise InputError(f"{folder} {problem}. Check the path.")
    require_known_format(folder, manifest)
    if not manifest["complete"] and not (folder / SO_FAR / VIEWS).exists():
        raise InputError(f"The {manifest['kind']} in {folder} stopped before it had any result.")
    with expecting_our_files(folder):
        if manifest["complete"]:
            with locked(folder) as confirm:
                held = Folder(folder, manifest["kind"], confirm)
                held.tidy()
                held.note_written(figure_files(write_report(folder)))
        else:  # It may still be going, and hold the lock.
            write_report(folder / SO_FAR, folder)
    return folder / "report.html"


@dataclass
class SoFar:
    """Writes a search's results while it goes, so seldom that this costs it little."""

    run: UPath
    name: str
    summary: dict[str, Any]
    results: Callable[[], pd.DataFrame]
    due: float = field(default_factory=lambda: time.monotonic() + _LEAST_SECONDS)

    def write_if_due(self) -> None:
        if time.monotonic() > self.due:
            self.write()

    def write(self) -> None:
        start, folder = time.monotonic(), self.run / SO_FAR
        write_atomically(folder / "results.csv", csv_bytes(self.results()))
        write_atomically(folder / "summary.json", json.dumps(self.summary))
        write_atomically(folder / VIEWS, views_text(Views(self.name)))
        self.due = start + max(_LEAST_SECONDS, _WORK_PER_WRITE * (time.monotonic() - start))
