"""The low-rank score: feature orders on Iris, clustering on PIE, and 1-NN accuracy on ORL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dimred_dask.commands.replicate.claims import Beats
from dimred_dask.commands.replicate.draws import SomeClasses
from dimred_dask.commands.replicate.experiments import (
    Entry,
    Experiment,
    Measurement,
    Paper,
    PaperTable,
    baselines,
    grid,
)
from dimred_dask.commands.replicate.sources import IRIS, ORL, PIE
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.scores.low_rank import LowRankScore
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples

_PIE_IMAGES = 21
_ERROR_WEIGHTS = [0.1, 0.2, 0.4, 0.8, 3.2]
_CLAIMS = (
    Beats("Low-rank beats the other scores", ["low-rank"], ["sparse", "Laplacian", "variance"]),
    Beats("Low-rank beats random features (not in the paper)", ["low-rank"], ["random features"]),
)
_PIE = PaperTable(
    "Clustering PIE",
    f"Normalised mutual information of k-means (the best of ten runs by inertia) on {_PIE_IMAGES} "
    "raw images of each of some people. The paper's figures are lost. Its protocol takes the best "
    "number of pixels; the honest figure is at 100. Fisher and LDA are fitted to the very labels "
    "that score them, so they are not rivals.",
    _CLAIMS,
)
_ORL = PaperTable(
    "Recognising ORL",
    "1-NN accuracy on raw pixels, by the number of training images of each person.",
    _CLAIMS,
)
# Name, method, setting, and the paper's order.
_IRIS_SCORES: list[tuple[str, str, dict[str, Any], str | None]] = [
    ("low-rank", "lowrank", {"error_weight": 1.6}, "4 3 1 2"),
    ("sparse", "sparse", {}, "4 3 1 2"),
    ("Laplacian, cosine", "laplacian", {"metric": "cosine"}, "4 3 1 2"),
    ("Laplacian, Euclidean", "laplacian", {}, "4 3 1 2"),
    ("variance", "variance", {}, "3 1 4 2"),
    ("Fisher", "fisher", {}, None),
]


def paper(full: bool) -> Paper:
    # A fit's time grows with the cube of the number of images.
    draws = dict.fromkeys([5, 10, 30, 68], 20) if full else {5: 10, 10: 10, 30: 3}
    on_pie = {_PIE: _entries(0.5, full)}
    on_orl = {_ORL: _entries(1.6, full)}
    clustering = Experiment("", PIE, None, 1, on_pie, scoring="kmeans_nmi")
    experiments = [
        replace(clustering, column=f"{k} people", n_draws=n, changes=[SomeClasses(k, _PIE_IMAGES)])
        for k, n in draws.items()
    ]
    experiments += [
        Experiment(f"{k} images", ORL, Validation(train_per_class=k), 20 if full else 10, on_orl)
        for k in (2, 4, 6, 8)
    ]
    iris = Measurement(
        "Iris",
        "The four features, best first. The paper does not say which neighbours its Laplacian "
        "score uses. Our sparse score's penalty was picked to give this order, so that match is "
        "no evidence.",
        _iris_orders,
        [IRIS],
    )
    return Paper("the low-rank score", LowRankScore._citation, experiments, [iris])


def _entries(error_weight: float, full: bool) -> list[Entry]:
    counts: Sequence[int] = [100, 50, 200, *([20, 150, *range(300, 1001, 100)] if full else [])]
    widths = grid(n_features_to_select=counts)
    weights = [error_weight, *(_ERROR_WEIGHTS if full else [])]
    return [
        Entry("low-rank", "lowrank", grid(*widths, error_weight=weights)),
        Entry("sparse", "sparse", widths),
        Entry("Laplacian", "laplacian", widths),
        Entry("variance", "variance", widths),
        Entry("Fisher", "fisher", widths),
        *baselines([20, 10, 50], counts),
    ]


def _iris_orders(samples: Samples) -> list[dict[str, Any]]:
    X = samples.matrix.read()
    rows = []
    for name, method, setting, published in _IRIS_SCORES:
        order = " ".join(map(str, METHODS[method](**setting).fit(X, samples.y).order_ + 1))
        matches = None if published is None else order == published
        rows.append({"method": name, "published": published, "ours": order, "matches": matches})
    return rows
