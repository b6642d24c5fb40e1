"""Stability selection (Meinshausen and Buhlmann, 2010) against decoy features, as in Stabl.

A decoy is a feature with its own part shuffled among the samples. It keeps the part that it shares
with other features, since a bystander of a true marker is the likeliest false discovery. The
elastic net ranks features and decoys together on random halves of the samples. At each frequency,
the decoys that reach it estimate the false discoveries (Hedou et al., 2024).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.linear.elastic_net import ElasticNetSelector
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.target import Target

_DECOY_SETS = 10
_PAIRS = 10  # of halves, for each set
_LIST_SIZES = np.array([5, 10, 20, 50, 100, 200])
_ANCHORS = 500  # the features of most association, with which others may share a part
_NEIGHBOURS = 5
_LEAST_UNITS = 12
_MOST_ROWS = 2000
_MOST_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class StableFeatures:
    columns: np.ndarray  # the most frequent first
    frequencies: np.ndarray
    q_values: np.ndarray  # the least estimated false discovery rate at which each is selected


def independent_rows(samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows, and each one's unit: a group's samples with one label are averaged."""
    rows = rows[samples.target.known[rows]]
    units = np.arange(len(rows))
    if samples.groups is not None:
        pairs = pd.MultiIndex.from_arrays([samples.groups[rows], samples.target.identities[rows]])
        units = pd.factorize(pairs)[0]
    strata = samples.target.strata[rows[np.unique(units, return_index=True)[1]]]
    if len(strata) < _LEAST_UNITS or np.unique(strata, return_counts=True)[1].min() < 2:
        raise InputError(
            f"--fdr needs {_LEAST_UNITS} independent samples or groups, with two of each class, "
            f"and there are {len(strata)} in all."
        )
    return rows, units


def stable_features(
    samples: Samples, rows: np.ndarray, steps: list[str], seed: int
) -> StableFeatures:
    X, target, columns = _table(samples, rows, steps)
    shared = _shared_parts(X, target)
    jobs = [partial(_frequencies, X, shared, target, [seed, n]) for n in range(_DECOY_SETS)]
    found = np.array(run_jobs(jobs, here=current_client() is None))
    frequencies = found[:, 0].mean(axis=0)
    order = np.argsort(-frequencies, kind="stable")
    order = order[frequencies[order] > 0]
    levels = frequencies[order]
    decoys = np.sort(found[:, 1].ravel())
    n_false = (1 + len(decoys) - decoys.searchsorted(levels - 1e-12)) / _DECOY_SETS
    rates = n_false / np.searchsorted(-levels, -levels + 1e-12, "right")
    q_values = np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)
    return StableFeatures(columns[order], levels, q_values)


def _table(
    samples: Samples, rows: np.ndarray, steps: list[str]
) -> tuple[np.ndarray, Target, np.ndarray]:
    """Standardised features of independent units, their target, and those features' columns.

    Only steps that read no labels prepare them.
    """
    rows, units = independent_rows(samples, rows)
    prepared = samples.take(rows)
    fitted = []
    for step in (step for step in map(Preprocess, steps) if not step.supervised):
        fitted.append(step.fit(prepared))
        prepared = prepared.through(fitted[-1:])
    firsts = np.unique(units, return_index=True)[1]
    count = min(_MOST_ROWS, max(100, _MOST_VALUES // prepared.shape[1]))
    kept = stratified_sample(prepared.target.strata[firsts], count, 0)
    members = np.flatnonzero(np.isin(units, kept))
    if len(members) == len(kept):
        X = prepared.matrix.take(members).collect()
    else:
        X = column_moments(prepared.matrix.take(members), kept.searchsorted(units[members])).means
    varies = np.ptp(X, axis=0) > 0
    X = (X[:, varies] - X[:, varies].mean(axis=0)) / X[:, varies].std(axis=0)
    target = taught(prepared.take(firsts[kept]), takes_numbers=True).target
    return X, target, used_columns(fitted, samples.shape[1])[varies]


def _shared_parts(X: np.ndarray, target: Target) -> np.ndarray:
    """Each feature regressed on the few anchors with which it clearly correlates, outcome aside."""
    n_rows = len(X)
    if isinstance(target, Continuous):
        design = np.column_stack([np.ones(n_rows), target.values])
    else:
        design = target.strata[:, None] == target.present_strata
    rest = X - design @ np.linalg.lstsq(design.astype(float), X, rcond=None)[0]
    lengths = np.linalg.norm(rest, axis=0)
    anchors = np.argsort(lengths, kind="stable")[:_ANCHORS]
    units = rest * reciprocal(lengths)
    correlations = units.T @ units[:, anchors]
    correlations[anchors, np.arange(len(anchors))] = 0
    nearest = np.argsort(-np.abs(correlations), axis=1, kind="stable")[:, :_NEIGHBOURS]
    pulls = np.take_along_axis(correlations, nearest, axis=1)
    by_luck = np.sqrt(2 * np.log(len(anchors)) + 2) / np.sqrt(max(n_rows - design.shape[1] - 2, 1))
    is_clear = np.abs(pulls) > np.tanh(by_luck)
    among = correlations[anchors][nearest[:, :, None], nearest[:, None, :]]
    among = among * is_clear[:, :, None] * is_clear[:, None, :] + 1.05 * np.eye(nearest.shape[1])
    slopes = np.linalg.solve(among, (pulls * is_clear)[:, :, None])[:, :, 0]
    slopes *= lengths[:, None] * reciprocal(lengths[anchors])[nearest]
    shared = np.zeros_like(X)
    for neighbours, slope in zip(anchors[nearest].T, slopes.T, strict=True):
        shared += X[:, neighbours] * slope
    return shared


def _frequencies(X: np.ndarray, shared: np.ndarray, target: Target, seed: list[int]) -> np.ndarray:
    """Of the features and of one set of decoys: the share of halves and lists that hold each."""
    rng = np.random.default_rng(seed)
    decoys = shared + (X - shared)[rng.permutation(len(X))]
    both = np.hstack([X, decoys * reciprocal(decoys.std(axis=0))])
    sizes = _LIST_SIZES[max(_LIST_SIZES[0], X.shape[1] // 2) >= _LIST_SIZES]
    selector = ElasticNetSelector(n_features_to_select=1, l1_ratio=0.3)
    counts = np.zeros(both.shape[1])
    for _ in range(_PAIRS):
        order = np.lexsort((rng.random(len(X)), target.strata))
        for half in (np.sort(order[::2]), np.sort(order[1::2])):
            with TrainingSet(Matrix.holding(both[half]), target.take(half)) as data:
                ranking: Any = selector._solve(data)
            for size in sizes:
                counts[ranking.order[:size]] += 1
    return counts.reshape(2, -1) / (2 * _PAIRS * len(sizes))
