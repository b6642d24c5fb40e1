"""Feature selectors beside skfeature-chappers, and beside their direct forms.

skfeature's UDFS, MCFS and neighbour graph depart from their papers (see docs/methods), so our
answers are checked against the dense formulas in tests/dense.
"""

import numpy as np
from numpy.testing import assert_allclose
from skfeature.function.similarity_based.lap_score import lap_score
from skfeature.function.sparse_learning_based.MCFS import mcfs
from skfeature.function.sparse_learning_based.UDFS import udfs

from benchmarks import inputs
from benchmarks.measure import Row, cpu_ratio, measure, per_iteration
from dimred_dask import CSPCA, MCFS, UDFS, LaplacianScore, LowRankScore
from tests.dense import scores

_PEER = "skfeature's"


def run(tiny: bool) -> list[Row]:
    columns = slice(150 if tiny else None)
    colon = inputs.public("colon.mat")[0][:, columns].copy()
    prostate = inputs.public("Prostate-GE.mat")[0][:, columns].copy()
    return [_cspca(tiny), _udfs(colon), _laplacian(prostate), _mcfs(prostate), _low_rank(prostate)]


def _cspca(tiny: bool) -> Row:
    X = inputs.classes(200, 1000 if tiny else 100_000)[0]
    _, step = per_iteration(lambda: CSPCA(max_iter=20, tol=0).fit(X))
    ratio = step / measure(lambda: X @ X.T, repeats=3).cpu
    return Row(
        "CSPCA step, 200 x 100,000", "CPU time over one X @ X.T", ratio, None, 12, f"{step:.3g} s"
    )


def _udfs(X: np.ndarray) -> Row:
    ours = measure(lambda: UDFS(n_clusters=2).fit(X), repeats=3)
    theirs = measure(lambda: udfs(X, gamma=1, k=5, n_clusters=2))
    assert_allclose((ours.result.scores_**2).sum(), 2)
    return cpu_ratio("UDFS on colon", _PEER, theirs, ours, 100)


def _laplacian(X: np.ndarray) -> Row:
    ours = measure(lambda: LaplacianScore().fit(X), repeats=7)
    theirs = measure(lambda: lap_score(X.copy()), repeats=7)
    W = scores.heat(X, 5)
    energy = np.einsum("ij,ij->j", X, (np.diag(W.sum(axis=1)) - W) @ X)
    spread = W.sum(axis=1) @ (X - np.average(X, axis=0, weights=W.sum(axis=1))) ** 2
    assert_allclose(ours.result.scores_, -energy / spread, rtol=1e-8)
    return cpu_ratio("Laplacian score on Prostate-GE", _PEER, theirs, ours, 2)


def _mcfs(X: np.ndarray) -> Row:
    count = round(0.2 * X.shape[1])
    ours = measure(lambda: MCFS(n_clusters=2).fit(X), repeats=3)
    theirs = measure(lambda: mcfs(X.copy(), n_selected_features=count, n_clusters=2), repeats=2)
    assert_allclose(ours.result.scores_, scores.mcfs(X, None, 2, count, 5), atol=1e-6)
    return cpu_ratio("MCFS at 20% on Prostate-GE", _PEER, theirs, ours, 3)


def _low_rank(X: np.ndarray) -> Row:
    ours = measure(lambda: LowRankScore(error_weight=1.6).fit(X), repeats=3)
    direct = measure(lambda: scores.low_rank_basis(X, 1.6))
    basis, n_rounds = direct.result
    assert (ours.result.rank_, ours.result.n_iter_) == (basis.shape[1], n_rounds)
    return cpu_ratio("Low-rank score on Prostate-GE", "the direct solver's", direct, ours, 20)
