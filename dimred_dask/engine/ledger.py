"""Finished fits, stored at once so that a run can resume, a grid can widen, or a score change."""

import io
import json
import time
import uuid

import numpy as np
from upath import UPath

from dimred_dask.engine.folds import Fold
from dimred_dask.engine.trials import FoldResult, Scoring
from dimred_dask.steps.protocol import ClassPrediction
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.arrays import DAMAGE
from dimred_dask.storage.fingerprints import code_fingerprint, digest
from dimred_dask.storage.paths import entries, write_atomically

_WORK_PER_CHECK = 20  # Confirming a user's Zarr array lists all its chunks.


class Ledger:
    """The work folder's part for one data set and one version of the code.

    It has a folder for each fold, and a file for each batch of fits.
    """

    def __init__(self, work: UPath, samples: Samples) -> None:
        self.folder = work / "fits" / digest(code_fingerprint(), samples.key)[:16]
        self._edition = samples.edition
        self._pending: list[tuple[UPath, bytes]] = []
        self._due = 0.0

    def confirm(self) -> None:
        """Refuse to keep anything if the data is no longer that for which this folder is named."""
        if self._edition is not None:
            self._edition.confirm()

    def flush(self) -> None:
        """Write the batches that wait for the data to be confirmed."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        start = time.monotonic()
        self.confirm()
        self._due = start + _WORK_PER_CHECK * (time.monotonic() - start)
        for file, content in pending:
            write_atomically(file, content)

    def model(self, fold: Fold, candidate_key: str) -> UPath:
        return self.folder / "models" / digest(fold.key, candidate_key)[:16]

    def record(self, fold: Fold, fold_results: dict[str, FoldResult]) -> None:
        rows, labels, probabilities, chosen = [], [], [], []
        for key, o in fold_results.items():
            shares = None if o.predictions is None else o.predictions.probabilities
            n_chosen = None if o.chosen is None else len(o.chosen)
            kept = o.score is not None, shares is not None, n_chosen, o.brief, o.approximation
            rows.append([key, o.seconds, o.message, *kept, o.width, o.fit_seconds])
            labels += [] if o.predictions is None else [o.predictions.labels]
            probabilities += [] if shares is None else [shares]
            chosen += [] if o.chosen is None else [o.chosen]
        content = io.BytesIO()
        np.savez(
            content,
            rows=np.frombuffer(json.dumps(rows).encode(), np.uint8),
            labels=labels,
            probabilities=probabilities,
            chosen=np.concatenate([np.zeros(0, int), *chosen]),
        )
        file = self._folder_of(fold) / f"{uuid.uuid4().hex[:16]}.npz"
        self._pending.append((file, content.getvalue()))
        if time.monotonic() >= self._due:
            self.flush()

    def recall(self, fold: Fold, y: np.ndarray, scoring: Scoring) -> dict[str, FoldResult]:
        """What earlier runs finished on this fold, by candidate key, scored afresh against `y`."""
        known: dict[str, FoldResult] = {}
        for file in (file for file in entries(self._folder_of(fold)) if file.suffix == ".npz"):
            try:
                saved = dict(np.load(io.BytesIO(file.read_bytes())))
            except DAMAGE:
                continue  # Its fits are computed again.
            labels, probabilities = iter(saved["labels"]), iter(saved["probabilities"])
            chosen = saved["chosen"]
            for row in json.loads(saved["rows"].tobytes()):
                key, seconds, message, worked, has_shares, n_chosen, brief, rough, *costs = row
                if not worked:
                    known[key] = FoldResult(None, seconds, message)
                    continue
                guesses = ClassPrediction(next(labels), next(probabilities) if has_shares else None)
                own, chosen = (None, chosen) if n_chosen is None else np.split(chosen, [n_chosen])
                if not (brief and (scoring.needs_probabilities or key in known)):
                    known[key] = FoldResult(
                        scoring(y, guesses), seconds, message, guesses, own, brief, rough, *costs
                    )
        return known

    def _folder_of(self, fold: Fold) -> UPath:
        return self.folder / ("outer" if fold.inner is None else "inner") / fold.key[:16]
