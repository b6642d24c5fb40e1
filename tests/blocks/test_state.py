import dask
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from dimred_dask import RSSDAIE, LowRankScore
from dimred_dask.blocks import matrix as matrix_module
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.execution import add_jobs
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.state import BlockState
from dimred_dask.progress import watching
from dimred_dask.storage.paths import locate
from tests.samples import SHAPES, blobs, small_blocks, stored

SOLVERS = [
    (RSSDAIE(max_iter=8, tol=0), "tall", "components_"),
    (RSSDAIE(max_iter=8, tol=0), "wide", "components_"),
    (LowRankScore(error_weight=0.1, max_iter=8, theta=0), "tall", "scores_"),
]


@pytest.fixture(params=SOLVERS, ids=["admm-tall", "admm-wide", "low-rank"])
def solve(request, tmp_path):
    estimator, route, attribute = request.param
    X, y = blobs(*SHAPES[route])
    length = 10 if route == "tall" else 20
    store = stored(X, tmp_path, length)
    with dask.config.set(small_blocks(X, length)):
        yield lambda: getattr(estimator.fit(store, y), attribute)


def test_running_every_task_twice_changes_nothing(solve, monkeypatch):
    def twice(jobs, *, here, **shared):
        if not here:
            add_jobs(jobs, here=here, **shared)
        return add_jobs(jobs, here=here, **shared)

    once = solve()
    monkeypatch.setattr(matrix_module, "add_jobs", twice)
    assert_array_equal(solve(), once)


def test_an_interrupted_solver_goes_on_from_its_last_iteration(solve, tmp_path):
    def stop_after_five(label, done, *_):
        if done == 5:
            raise KeyboardInterrupt

    whole, work, seen = solve(), locate(tmp_path / "work"), []
    with workspace(work), watching(stop_after_five), pytest.raises(KeyboardInterrupt):
        solve()
    with workspace(work), watching(lambda label, done, *_: seen.append(done)):
        assert_array_equal(solve(), whole)
    assert seen[0] >= 5
    assert list((work / "checkpoints").iterdir()) == []


def test_a_lost_chunk_of_state_is_an_error_and_not_zeros(tmp_path):
    X = np.ones((30, 2))
    with dask.config.set(small_blocks(X)), workspace(locate(tmp_path / "work")):
        state = BlockState(as_matrix(stored(X, tmp_path)), ROWS, 2)
        state.advance(lambda block, old: (old + block, 0))
        assert state.inspect(lambda block, old: old.sum()) == 60
        assert zarr.open_array(str(state.current.path))[:].sum() == 60
        next(tmp_path.glob("work/**/c/1/0")).unlink()
        with pytest.raises(OSError, match=r"Block 1 .* is missing"):
            state.inspect(lambda block, old: old.sum())
