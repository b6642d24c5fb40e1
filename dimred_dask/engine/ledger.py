"""Finished fits, stored at once so that a run can resume, a grid can widen, or a score change."""

import io
import json
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from upath import UPath

from dimred_dask.engine.folds import Fold
from dimred_dask.engine.trials import FoldResult
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.arrays import DAMAGE
from dimred_dask.storage.fingerprints import code_fingerprint, digest
from dimred_dask.storage.paths import entries, write_atomically
from dimred_dask.targets.target import Target

_WORK_PER_CHECK = 20  # Confirming a user's Zarr array lists all its chunks.
_WIDEST_INNER_PREDICTION = 200  # Wider ones are sooner computed again than stored.
_CHOSEN = "chosen_features"
_PLAIN_FIELDS = ("seconds", "message", "brief", "approximation", "width", "fit_seconds")


class Ledger:
    """The work folder's part for one data set and one version of the code.

    It has a folder for each fold, and a file for each batch of fits.
    """

    def __init__(self, work: UPath, samples: Samples) -> None:
        self.folder = work / "fits" / digest(code_fingerprint(), samples.key)[:16]
        self._is_bulky = samples.target.prediction_width > _WIDEST_INNER_PREDICTION
        self._edition = samples.edition
        self._pending: list[tuple[UPath, bytes]] = []
        self._due = 0.0

    def confirm(self) -> None:
        """Refuse to keep anything if the data is no longer that for which this folder is named."""
        if self._edition is not None:
            self._edition.confirm()

    def flush(self) -> None:
        """Write the batches that wait for the data to be confirmed."""
        pending = self._pending
        self._pending = []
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
        """A batch's arrays of one name lie end to end, and each row says how long its own are."""
        rows = []
        parts: dict[str, list[np.ndarray]] = {}
        for key, result in fold_results.items():
            if fold.inner is not None and self._is_bulky and result.prediction is not None:
                brief = result.prediction.brief()
                result = replace(
                    result, prediction=brief, brief=result.brief or brief is not result.prediction
                )
            arrays = {} if result.prediction is None else result.prediction.arrays()
            if result.chosen is not None:
                arrays[_CHOSEN] = result.chosen
            for name, array in arrays.items():
                parts.setdefault(name, []).append(array)
            lengths = {name: len(array) for name, array in arrays.items()}
            rows.append([key, lengths, *(getattr(result, name) for name in _PLAIN_FIELDS)])
        joined: dict[str, Any] = {name: np.concatenate(arrays) for name, arrays in parts.items()}
        content = io.BytesIO()
        np.savez(content, rows=np.frombuffer(json.dumps(rows).encode(), np.uint8), **joined)
        file = self._folder_of(fold) / f"{uuid.uuid4().hex[:16]}.npz"
        self._pending.append((file, content.getvalue()))
        if time.monotonic() >= self._due:
            self.flush()

    def recall(self, fold: Fold, tested: Target, metric: Metric) -> dict[str, FoldResult]:
        """What earlier runs finished on this fold, by candidate key, scored afresh."""
        known: dict[str, FoldResult] = {}
        for file in entries(self._folder_of(fold)):
            for key, arrays, result in _read_batch(file):
                if result.brief and (metric.needs_probabilities or key in known):
                    continue
                chosen = arrays.pop(_CHOSEN, None)
                if arrays:
                    prediction = tested.prediction_type(**arrays)
                    score = metric(tested, prediction)
                    result = replace(result, score=score, prediction=prediction, chosen=chosen)
                known[key] = result
        return known

    def _folder_of(self, fold: Fold) -> UPath:
        return self.folder / ("outer" if fold.inner is None else "inner") / fold.key[:16]


def _read_batch(file: UPath) -> Iterator[tuple[str, dict[str, np.ndarray], FoldResult]]:
    """Each fit's key, arrays and other fields. A damaged file has none, so they are done again."""
    if file.suffix != ".npz":
        return
    try:
        saved = dict(np.load(io.BytesIO(file.read_bytes())))
    except DAMAGE:
        return
    starts = dict.fromkeys(saved, 0)
    for key, lengths, *values in json.loads(saved["rows"].tobytes()):
        arrays = {}
        for name, length in lengths.items():
            arrays[name] = saved[name][starts[name] : starts[name] + length]
            starts[name] += length
        yield key, arrays, FoldResult(None, **dict(zip(_PLAIN_FIELDS, values, strict=True)))
