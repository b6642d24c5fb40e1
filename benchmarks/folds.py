"""The leading axes of 24 folds of a store: advancing together, beside one fold at a time."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from benchmarks import inputs
from benchmarks.measure import Row, cpu_ratio, measure, warm_up
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import connect
from dimred_dask.blocks.together import together
from dimred_dask.data.store import ingest
from dimred_dask.methods.core.leading import leading
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.splits import make_splits


def run(tiny: bool) -> list[Row]:
    X, y = inputs.counts(*((600, 100) if tiny else (20_000, 10_000)))
    with tempfile.TemporaryDirectory() as name, connect(workers=2, memory_limit="2GiB") as client:
        cells = inputs.write_counts(Path(name) / "cells.h5ad", X, y)
        stored = as_matrix(ingest(cells, f"{name}/store", ReadOptions()).X)
        samples = Samples(stored, Classes.numbered(y))
        splits = make_splits(samples, Validation())
        folds = [*splits.inner_folds, *(nest.fold for nest in (*splits.outer, splits.final))]
        assert len(folds) == 24
        trains = [samples.take(fold.train) for fold in folds[: 2 if tiny else None]]
        warm_up(client)
        _values(trains[:1])
        ours = measure(partial(_values, trains))
        apart = measure(lambda: [values for train in trains for values in _values([train])])
    assert_array_equal(ours.result, apart.result)
    return [cpu_ratio("50 axes of 24 folds, 20,000 x 10,000", "apart", apart, ours, 5)]


def _values(trains: list[Samples]) -> list[np.ndarray]:
    found = dict(together(trains[0].matrix.source, [_leading(train) for train in trains]))
    return [found[number] for number in range(len(trains))]


def _leading(train: Samples) -> Iterator[np.ndarray]:
    with train:
        for step in ("log_cpm", "standardize"):
            train = train.with_matrix(Preprocess(step).fit(train).apply(train))
        yield leading(train, 50).values
