"""Would other samples give the same list of features?

Folds cannot tell, since they share most of their samples. So the list is made again on disjoint
halves (Shah and Samworth, 2013).
"""

from dataclasses import dataclass

import numpy as np

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold
from dimred_dask.validation.splits import k_parts, roles_for


@dataclass(frozen=True, eq=False)
class Stability:
    frequencies: np.ndarray  # the share of the halves that list each feature
    overlap: float  # of two disjoint halves' lists, beyond chance: 0 for noise, and at most 1
    list_size: int
    n_pairs: int


def stability_of(
    engine: Engine, whole: Fold, candidate: Candidate, n_pairs: int, seed: int
) -> Stability | None:
    """None if halves of the samples give no lists."""
    samples = engine.samples
    in_use = whole.roles > 0
    pairs = []
    for number in range(n_pairs):
        parts = k_parts(samples, in_use, 2, seed + number)
        if len(parts) == 2:
            pairs.append([Fold(roles_for(samples, in_use, test), number) for test in parts])
    halves_engine = Engine(samples, engine.trial, engine.work, engine.scratch)
    halves_engine.run([(fold, [candidate]) for pair in pairs for fold in pair], "stability")
    lists = [[halves_engine.fold_result(fold, candidate).chosen for fold in pair] for pair in pairs]
    found = [(a, b) for a, b in lists if a is not None and b is not None and len(a) and len(b)]
    if not found:
        return None
    n_features = samples.shape[1]
    overlaps = []
    for one, other in found:
        by_chance = len(one) * len(other) / n_features
        room = min(len(one), len(other)) - by_chance
        overlaps.append((len(np.intersect1d(one, other)) - by_chance) / room if room > 0 else 0.0)
    listed = np.concatenate([half for pair in found for half in pair])
    frequencies = np.bincount(listed, minlength=n_features) / (2 * len(found))
    return Stability(frequencies, float(np.mean(overlaps)), round(frequencies.sum()), len(found))
