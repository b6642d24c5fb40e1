"""DAG-DA: its toy problem, and 1-NN accuracy on Yale and ORL."""

from math import inf
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.commands.replicate.claims import Beats
from dimred_dask.commands.replicate.experiments import (
    Entry,
    Experiment,
    Measurement,
    Paper,
    PaperTable,
    baselines,
    grid,
)
from dimred_dask.commands.replicate.sources import ORL, YALE
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.graph.dagda import DAGDA
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes

_WIDTHS = [1.0, 0.25, 4.0]
_TOY_DRAWS = 20
_TOY_CLASS_SIZE = 100

_FACES = PaperTable(
    "Faces",
    "1-NN accuracy on raw pixels, with 60% of each person's images to train and three neighbours. "
    "The paper's figures are lost, as is the size of its first PCA; ours keeps every direction. "
    "The ridge is our addition, so DAG-DA and SLDA are also shown without it.",
    [
        Beats("DAG-DA beats SLDA and DNE", ["DAG-DA"], ["SLDA", "DNE"]),
        Beats("SLDA and DNE beat LPP", ["SLDA", "DNE"], ["LPP"]),
        Beats("Without a ridge, DAG-DA beats SLDA", ["DAG-DA, no ridge"], ["SLDA, no ridge"]),
        Beats("Without a ridge, SLDA beats LPP", ["SLDA, no ridge"], ["LPP"]),
        Beats("DAG-DA beats LDA (not in the paper)", ["DAG-DA"], ["LDA"]),
    ],
)


def paper(full: bool) -> Paper:
    entries = {_FACES: _entries(full)}
    split = Validation(holdout=0.4)
    faces = [Experiment(source.name, source, split, 20, entries) for source in (YALE, ORL)]
    toy = Measurement(
        "Toy problem",
        f"Two classes of {_TOY_CLASS_SIZE} points, uniform on the squares [0, 1] and [0.7, 1.7], "
        "reduced to one direction. The separation is the sum of distances between the classes over "
        f"that within them, as a mean of {_TOY_DRAWS} draws. The paper has DAG-DA above SLDA.",
        _separations,
        generate=_toy,
    )
    return Paper("DAG-DA", DAGDA._citation, faces, [toy])


def _entries(full: bool) -> list[Entry]:
    dimensions = range(1, 81) if full else range(10, 81, 10)
    plain = grid(n_components=[None, *dimensions])
    weighted = grid(*plain, t=_WIDTHS, sigma=_WIDTHS)
    ridges = [0.1, 0.01, 1.0, inf] if full else [0.1]
    # A PCA that keeps every direction changes no distance, and the methods do it themselves.
    return [
        Entry("DAG-DA", "dagda", grid(*weighted, reg=ridges)),
        Entry("SLDA", "slda", grid(*weighted, reg=ridges)),
        Entry("DAG-DA, no ridge", "dagda", grid(*weighted, reg=[0.0])),
        Entry("SLDA, no ridge", "slda", grid(*weighted, reg=[0.0])),
        Entry("DAG-DNE", "dagdne", plain),
        Entry("DNE", "dne", plain),
        Entry("LPP", "lpp", grid(*plain, t=_WIDTHS, reg=ridges)),
        Entry("NPE", "npe", grid(*plain, reg=ridges)),
        Entry("UDP", "udp", grid(*plain, reg=ridges)),
        *baselines(dimensions, dimensions),
    ]


def _toy() -> Samples:
    """All the draws, end to end."""
    y = np.tile(np.repeat([0, 1], _TOY_CLASS_SIZE), _TOY_DRAWS)
    X = np.random.default_rng(0).random((len(y), 2)) + 0.7 * y[:, None]
    return Samples(Matrix.holding(X), Classes.numbered(y))


def _separations(samples: Samples) -> list[dict[str, Any]]:
    parts = np.split(samples.matrix.read(), _TOY_DRAWS), np.split(samples.y, _TOY_DRAWS)
    draws = list(zip(*parts, strict=True))
    methods = {"DAG-DA": "dagda", "SLDA": "slda", "LDA": "lda", "PCA": "pca"}
    return [
        {"method": name, "separation": float(np.mean([_separation(key, *d) for d in draws]))}
        for name, key in methods.items()
    ]


def _separation(method: str, X: np.ndarray, y: np.ndarray) -> float:
    distances = pdist(METHODS[method](n_components=1).fit(X, y).transform(X))
    between = pdist(y[:, None]) > 0
    return distances[between].sum() / distances[~between].sum()
