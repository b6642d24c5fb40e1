"""Many small searches, for the benchmarks that count how often an answer is right."""

import tempfile
import time

import pandas as pd

from dimred_dask import Study
from dimred_dask.blocks.cluster import connect
from dimred_dask.commands.base import directly
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.search.findings import Findings
from dimred_dask.commands.search.run import find
from dimred_dask.commands.search.setup import set_up
from dimred_dask.data.memory import Given


def on_workers(func, items) -> list:
    with connect(workers=2) as client:
        return client.gather(client.map(func, list(items), pure=False))


def findings_of(data, sheet: pd.DataFrame | None, **settings) -> Findings:
    """A search, without its report."""
    with tempfile.TemporaryDirectory() as out, workplace(out, "run") as place:
        path = data if isinstance(data, list) else "-"
        study = Study._from_flat({"data": path, "out": out} | settings)
        given = Given(study.data if sheet is None else data, sheet)
        search = set_up(study, place.read(given, study), "X", place, place.work, place.scratch)
        return find(search, time.monotonic(), directly, place.folder.path)
