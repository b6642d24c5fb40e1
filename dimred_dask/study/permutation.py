"""The permutation test: how often does the whole search do as well on shuffled labels?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.progress import report_progress
from dimred_dask.study.engine import Engine
from dimred_dask.study.evaluation import Scorer
from dimred_dask.study.folds import TRAIN, Splits, make_splits
from dimred_dask.study.ledger import Ledger
from dimred_dask.study.plan import Plan
from dimred_dask.study.samples import Samples
from dimred_dask.study.selection import judge
from dimred_dask.study.uncertainty import Judge


def null_scores(
    samples: Samples,
    splits: Splits,
    given: np.ndarray | None,
    plan: Plan,
    scorer: Scorer,
    work: UPath,
) -> list[float]:
    """The nested score for each of the study's shuffles; one on which all fits fail is skipped."""
    validation, recipes, scores = plan.study.validation, plan.all_recipes, []
    rows = np.flatnonzero((splits.final.fold.roles == TRAIN) & (samples.y >= 0))
    for number in range(validation.permutations):
        shuffled = shuffle_labels(samples, rows, np.random.default_rng([validation.seed, number]))
        nests = make_splits(shuffled, validation, given).outer
        engine = Engine(shuffled, scorer, Ledger(work, shuffled, scorer))
        engine.run([(fold, recipes) for nest in nests for fold in nest.inner], "shuffled labels")
        if choices := judge(engine, nests, {"all": recipes}).get("all"):
            scores.append(Judge(shuffled, scorer.scoring, choices).score(choices))
        report_progress("permutations", number + 1, validation.permutations)
    return scores


def shuffle_labels(samples: Samples, rows: np.ndarray, rng: np.random.Generator) -> Samples:
    """Exchange labels among these rows; among whole groups if each has one, else within groups."""
    donors = rng.permutation(rows)
    if samples.groups is not None:
        groups = pd.factorize(samples.groups[rows])[0]
        firsts = rows[np.unique(groups, return_index=True)[1]]
        if (samples.y[firsts][groups] == samples.y[rows]).all():
            donors = rng.permutation(firsts)[groups]
        else:
            donors[np.argsort(groups, kind="stable")] = rows[
                np.lexsort((rng.random(len(rows)), groups))
            ]
    source = np.arange(len(samples.y))
    source[rows] = donors
    memberships = None if samples.memberships is None else samples.memberships[source]
    return replace(samples, labels=samples.y[source], memberships=memberships)
