"""`--panel-size`: choose the features first, so that all later steps need no others.

The choice is made on prepared values, but the panel's raw ones are passed on. So counts are then
normalised within the panel, in validation as in use.
"""

from dataclasses import replace

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import reciprocal, row_sums
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.controls import CONTROL
from dimred_dask.methods.core.results import Ranking
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    column_spread,
    covariances,
    labelled,
    squared_correlations,
)
from dimred_dask.methods.core.training import stage
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.preprocessing.thinning import THIN, Thin, tenth_percentile
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.reductions import Select
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Samples

PANEL = "panel"
_CANDIDATES = 2000
_MOST_ROWS = 5000
_RIDGE = 1.0  # of the forward selection, in variances of a feature


class Panel(Preprocess):
    """After the features that must be there, classes take turns to pick a marker.

    Given a selector, each class picks one, and the selector's ranking fills the rest. The random
    control gets no markers.
    """

    preparing: tuple[str, ...]

    def __init__(
        self,
        size: int,
        included: tuple[int, ...],
        preparing: tuple[str, ...],
        selector: Reducer | None,
    ) -> None:
        super().__init__(f"{PANEL}:{size}")
        self.count = size
        self.size = size
        self.included = included
        self.preparing = preparing
        self.selector = selector
        self.key = f"{self.name}{included}{preparing}{selector and selector.key}"

    @property
    def supervised(self) -> bool:
        return True

    @property
    def has_more_to_show(self) -> bool:
        return True

    def fit(self, train: Samples) -> Select:
        prepared, columns = _prepared(train, self.preparing)
        given = np.flatnonzero(np.isin(columns, self.included))
        markers = _markers(taught(prepared, takes_numbers=True), tuple(given), self.size)
        if self.selector is not None:
            ranking = self.selector.fit(prepared).ranking()
            assert ranking is not None
            serves_classes = train.has_classes and self.selector.method is not METHODS[CONTROL]
            n_markers = len(train.target.present_strata) if serves_classes else 0
            markers = np.r_[markers[:n_markers], ranking.columns]
        order = np.array(
            list(dict.fromkeys([*self.included, *columns[markers].tolist()])), dtype=int
        )
        if len(order) < self.size:
            raise InputError(
                f"--panel-size is {self.size}, but only {len(order)} features are of use."
            )
        order = order[: self.size]
        scores = np.zeros(train.shape[1])
        scores[order] = np.arange(self.size, 0, -1)
        return Select(Ranking(scores, order, self.size))

    def routed(self, routing: Routing, size: Size) -> "Panel":
        selector = self.selector and self.selector.routed(routing, size)
        return Panel(self.size, self.included, self.preparing, selector)

    def cost(self, size: Size) -> Cost:
        scanning = Cost(0, 0, (4 + 3 * len(self.preparing)) * size.scan)
        if self.selector is None:
            return scanning
        return replace(scanning, each=self.selector.cost(size).total)


class ThinPanel(Preprocess):
    """A whole library's depth means nothing in a panel, so it is taken from the panel's totals."""

    def __init__(self) -> None:
        super().__init__(THIN)

    def fit(self, train: Samples) -> Thin:
        return Thin(tenth_percentile(row_sums(train.matrix), train.target.strata))


@stage
def _prepared(train: Samples, names: tuple[str, ...]) -> tuple[Samples, np.ndarray]:
    """The samples after these steps, and the original column behind each of theirs."""
    rows = train
    fitted = []
    for name in names:
        fitted.append(Preprocess(name).fit(rows))
        rows = rows.through(fitted[-1:])
    return rows.materialized(), used_columns(fitted, train.shape[1])


@stage
def _markers(train: Samples, given: tuple[int, ...], count: int) -> np.ndarray:
    """Each pick rises most with what a ridge on the earlier picks leaves of a class.

    For a number, picks rise and fall with it in turn.
    """
    data = labelled(train)
    correlations = np.sign(covariances(data)) * np.sqrt(squared_correlations(data))
    if not data.has_classes:
        correlations = np.vstack([correlations, -correlations])
    varies = column_spread(data).within > 0
    each = max(_CANDIDATES, 2 * count) // len(correlations) + 1
    best = np.argsort(-np.where(varies, correlations, -2), axis=1, kind="stable")[:, :each]
    pool = np.union1d(best[varies[best]], given).astype(int)
    X = data.matrix.take(stratified_sample(data.target.strata, _MOST_ROWS, 0), pool).collect()
    X = (X - X.mean(axis=0)) * reciprocal(X.std(axis=0)) / np.sqrt(len(X))
    left = correlations[:, pool]
    picks = pool.searchsorted(given).astype(int).tolist()
    explained = np.zeros((min(count, len(pool)), len(pool)))
    for turn in range(len(explained)):
        if turn == len(picks):
            pulls = left[(turn - len(given)) % len(left)].copy()
            pulls[picks] = -np.inf
            picks.append(int(pulls.round(12).argmax()))
        pick = picks[turn]
        shared = X[:, pick] @ X - explained[:turn, pick] @ explained[:turn]
        root = np.sqrt(shared[pick] + _RIDGE)
        explained[turn] = shared / root
        left = left - np.outer(left[:, pick] / root, explained[turn])
    return pool[picks[len(given) :]]
