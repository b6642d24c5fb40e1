"""The terms in which a paper's experiments are declared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from dimred_dask.commands.replicate.claims import Claim
from dimred_dask.commands.replicate.draws import Change
from dimred_dask.commands.replicate.sources import Source
from dimred_dask.data.corruption import Corruption
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples

Setting = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Entry:
    """A table's row: a method or chain, and the settings to choose from.

    The first setting wins a tie, and is the one used where there are no rows to choose on.
    """

    name: str
    method: str
    settings: Sequence[Setting] = field(default_factory=lambda: [{}])


@dataclass(frozen=True, eq=False)
class PaperTable:
    title: str
    about: str
    claims: Sequence[Claim] = ()
    published: Mapping[tuple[str, str], float] = field(default_factory=dict)  # % by row, column


@dataclass(frozen=True, eq=False)
class Experiment:
    """Entries that meet the same draws of one data set. They fill a column of their tables.

    The split and the corruption are a search's. With no split, the training rows are scored.
    """

    column: str
    source: Source
    split: Validation | None
    n_draws: int
    entries: Mapping[PaperTable, Sequence[Entry]]
    preprocess: tuple[str, ...] = ()
    corruption: Corruption | None = None  # of all rows, afresh in each draw
    changes: Sequence[Change] = ()
    scoring: str = "accuracy"
    n_runs: int | None = None  # of k-means, each scored by itself; by default the best of ten


@dataclass(frozen=True, eq=False)
class Measurement:
    """A table of something other than scores: `measure` gives its rows for each source.

    A row's "diagnostics", if it has them, are drawn as a convergence curve.
    """

    title: str
    about: str
    measure: Callable[[Samples], list[dict[str, Any]]]
    sources: Sequence[Source] = ()
    generate: Callable[[], Samples] | None = None  # stands in for sources


@dataclass(frozen=True, eq=False)
class Paper:
    title: str
    citation: str
    experiments: Sequence[Experiment]
    probes: Sequence[Measurement] = ()


def grid(*variants: Setting, **axes: Sequence[Any]) -> list[Setting]:
    """Every combination of the axes' values, with each of the variants."""
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return [variant | point for variant in variants or [{}] for point in points]


def baselines(dimensions: Sequence[int], n_features: Sequence[int]) -> list[Entry]:
    """What every table shows beside a paper's own methods."""
    return [
        Entry("LDA", "lda"),
        Entry("PCA", "pca", grid(n_components=dimensions)),
        Entry("random features", "random", grid(n_features_to_select=n_features)),
        Entry("no reduction", "none"),
    ]
