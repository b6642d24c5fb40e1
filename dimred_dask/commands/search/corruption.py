"""`--corrupt`: give a search's samples their corrupted form."""

from dataclasses import replace
from functools import partial

import numpy as np
from upath import UPath

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.data.corruption import Corruption
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.images.embedding import embeddings_of
from dimred_dask.data.images.pictures import Corrupted
from dimred_dask.errors import InputError
from dimred_dask.settings.study import Study
from dimred_dask.steps.preprocessing.transforms import LOGS
from dimred_dask.steps.samples import Samples


def with_corruption(
    samples: Samples, data: Dataset, study: Study, steps: list[str], kept: UPath
) -> tuple[Samples, Corrupted | None]:
    """Corrupt the same samples in the same way for every method, evenly by class and side."""
    if study.corrupt is None:
        return samples, None
    corruption = Corruption.parse(study.corrupt)
    seed = study.validation.seed
    salts = corruption.salts(2 * samples.target.strata + samples.columns.get("test", 0), seed)
    network = data.origin.network
    pictures = data.origin.pictures
    floored = False
    if network is None:
        matrix = corruption.on_matrix(samples.matrix, salts, data.image_shape, data.image_order)
        if floored := not {*LOGS, "drop_rare"}.isdisjoint(steps):
            matrix = matrix.then(Entrywise(partial(np.maximum, 0.0)))
        matrix = materialize(matrix) if is_small(*matrix.shape) else matrix
    elif pictures is None:
        raise InputError(
            "--corrupt changes pictures before the network sees them, and this store holds only "
            "their features. Search the pictures themselves, with --embed."
        )
    else:
        pictures = replace(pictures, corruption=(corruption, salts))
        matrix = Matrix.holding(embeddings_of(pictures, network, kept, download=True))
    samples = replace(samples, corruption=f"{corruption} {study.corrupt_in} {seed} {floored}")
    samples = replace(samples, columns={**samples.columns, "salt": salts})
    if study.corrupt_in == "all":
        return samples.with_matrix(matrix), Corrupted(salts > 0, matrix, pictures)
    return replace(samples, as_tested=matrix), Corrupted(salts > 0, matrix, pictures)
