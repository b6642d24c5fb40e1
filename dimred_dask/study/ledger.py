"""Finished units of work, stored at once so that a run can resume and a grid can widen."""

import io
import json
import uuid
import zipfile
from dataclasses import astuple

import numpy as np
from upath import UPath

from dimred_dask.blocks.folders import write_atomically
from dimred_dask.blocks.state import digest
from dimred_dask.study.evaluation import Outcome, Scorer
from dimred_dask.study.folds import Fold
from dimred_dask.study.samples import Samples

# Raise this whenever a change alters any method's results, so that nothing stale is reused.
ALGORITHM_VERSION = 1


class Ledger:
    """The work folder's part for one data set and scorer: a folder a fold, a file a batch."""

    def __init__(self, work: UPath, samples: Samples, scorer: Scorer) -> None:
        self.folder = work / "fits" / digest(ALGORITHM_VERSION, samples.key, astuple(scorer))

    def scratch(self, fold: Fold) -> UPath:
        """Where solvers on this fold keep their state."""
        return self.folder / "scratch" / fold.key

    def model(self, fold: Fold, recipe_key: str) -> UPath:
        return self.folder / "models" / digest(fold.key, recipe_key)

    def record(self, fold: Fold, outcomes: dict[str, Outcome]) -> None:
        rows = {key: [o.score, o.seconds, o.message, list(o.arrays)] for key, o in outcomes.items()}
        arrays = {f"{key} {name}": a for key, o in outcomes.items() for name, a in o.arrays.items()}
        content = io.BytesIO()
        np.savez(content, rows=np.frombuffer(json.dumps(rows).encode(), np.uint8), **arrays)  # type: ignore[arg-type]
        write_atomically(self._folder_of(fold) / f"{uuid.uuid4().hex}.npz", content.getvalue())

    def recall(self, fold: Fold) -> dict[str, Outcome]:
        """What earlier runs finished on this fold, by recipe key."""
        found: dict[str, Outcome] = {}
        for file in sorted(self._folder_of(fold).glob("*.npz")):
            try:
                saved = dict(np.load(io.BytesIO(file.read_bytes())))
            except (zipfile.BadZipFile, EOFError, ValueError):
                continue  # cut short by a power loss; its units are computed again
            for key, (score, seconds, message, names) in json.loads(
                saved["rows"].tobytes()
            ).items():
                arrays = {name: saved[f"{key} {name}"] for name in names}
                found[key] = Outcome(score, seconds, message, arrays)
        return found

    def _folder_of(self, fold: Fold) -> UPath:
        return self.folder / ("outer" if fold.inner is None else "inner") / fold.key
