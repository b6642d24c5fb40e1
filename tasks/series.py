"""A study's scheduled runs: a folder each in runs/, fits shared in work/, `latest`, a history."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pandas as pd
from upath import UPath

from dimred_dask.data.output import csv_bytes, read_result_table
from dimred_dask.report.wording import Summary, scale_of
from dimred_dask.settings.study import Study
from dimred_dask.storage.manifests import manifest_of
from dimred_dask.storage.paths import (
    LATEST,
    entries,
    followed,
    is_local,
    locate,
    remove,
    write_atomically,
)
from dimred_dask.storage.publishing import holding

HISTORY = "history.csv"


def scheduled_study(file: UPath, out: str | None) -> Study:
    """Its folder is `out`; or the one that the file names; or else STUDY-runs, beside the file."""
    study = Study.from_toml(file, **({"out": out} if out else {}))
    if "out" in study.model_fields_set:
        return study
    return study.model_copy(update={"out": str(file.with_name(f"{file.stem}-runs"))})


@contextmanager
def next_run(study: Study) -> Iterator[Study]:
    """Lock the study's folder and give the settings of a new run.

    Success makes that `latest`, unless it scores clearly worse than the one that is.
    """
    with holding(folder := locate(study.out), "run"):
        run = f"runs/{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
        work = study.work or str(folder / "work")
        try:
            yield study.model_copy(update={"out": str(folder / run), "work": work})
        finally:
            for earlier in entries(folder / "runs"):
                # Each run stages its own copy of the data, and a stopped one leaves nothing else.
                manifest = manifest_of(earlier)
                remove(earlier if manifest and not manifest["complete"] else earlier / "work")
        entry = _entry(run, _summary_of(folder / run), _summary_of(followed(folder / LATEST)))
        if not entry["held_back"]:
            _point(folder / LATEST, run)
        rows = [*history_of(folder).to_dict("records"), entry]
        write_atomically(folder / HISTORY, csv_bytes(pd.DataFrame(rows)))


def history_of(folder: UPath) -> pd.DataFrame:
    """A row for each run that ended well, the oldest first."""
    if not (folder / HISTORY).exists():
        return pd.DataFrame()
    table = read_result_table(folder / HISTORY, numbers="score|low|high|change")
    return table.assign(held_back=table["held_back"] == "True") if "held_back" in table else table


def _summary_of(run: UPath) -> Summary | None:
    file = run / "summary.json"
    return json.loads(file.read_bytes()) if file.is_file() else None


def _entry(run: str, new: Summary | None, current: Summary | None) -> Summary:
    """Clearly worse is where each score lies outside the other's confidence interval."""
    entry: Summary = {"run": run, "held_back": False}
    if new is None:
        return entry
    estimate = new["estimate"]
    entry |= {
        "method": new["best"]["method"],
        "scoring": new["scoring"],
        **estimate,
        "change": None,
    }
    if current is None or current["scoring"] != new["scoring"]:
        return entry
    before = current["estimate"]
    change = estimate["score"] - before["score"]
    are_apart = not any(
        one["low"] <= other["score"] <= one["high"]
        for one, other in ((estimate, before), (before, estimate))
    )
    return entry | {"change": change, "held_back": are_apart and scale_of(new).sign * change < 0}


def _point(pointer: UPath, target: str) -> None:
    """A link; or a file that holds the name, in an object store or if Windows allows no link."""
    if is_local(pointer):
        remove(draft := pointer.with_name(f".{pointer.name}.partial"))
        with suppress(OSError):
            os.symlink(target, draft.path, target_is_directory=True)
            os.replace(draft.path, pointer.path)
            return
        remove(draft)
        remove(pointer)
    write_atomically(pointer, target)
