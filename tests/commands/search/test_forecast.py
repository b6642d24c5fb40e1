"""What a dry run counts. How near its times come is for the benchmarks."""

import anndata
import pytest
from scipy import sparse

from dimred_dask import Study, search
from dimred_dask.commands import commands
from dimred_dask.commands.common import forecast as common
from dimred_dask.commands.search import forecast as of_a_search
from dimred_dask.commands.search.forecast import run as forecast
from tests.samples import blobs

X, Y = blobs(60, 6)
REGS = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0]

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def study(tmp_path):
    rows = (",".join(map(str, [*row, label])) for row, label in zip(X, Y, strict=True))
    (tmp_path / "data.csv").write_text("\n".join(["a,b,c,d,e,f,label", *rows]))
    places = {"data": str(tmp_path / "data.csv"), "out": str(tmp_path / "run")}
    return lambda regs, **more: Study(
        **places, methods={"lda": {"reg": regs}}, classifiers=["centroid"], **more
    )


@pytest.mark.parametrize("strategy", ["full", "halving"])
def test_it_counts_the_fits_that_are_left(study, strategy):
    asked = study(REGS, strategy=strategy)
    assert forecast(asked).n_fits == search(asked)["fits"]["computed"]
    assert forecast(asked).n_fits == 0


def test_a_wider_grid_costs_its_new_points(study):
    search(study(REGS[:4]))
    assert forecast(study(REGS)).n_fits == 2 * 6 * 3


def test_permutations_and_a_budget_count(study):
    plain, shuffled = (forecast(study(REGS, validation={"permutations": n})) for n in (0, 200))
    assert shuffled.n_fits == plain.n_fits + 200 * 6 * 5 * 3
    assert forecast(study(REGS, validation={"permutations": 200}, time_budget=1)).wall_seconds == 1


def test_memory_includes_a_classifiers_dense_rows(tmp_path):
    cells = anndata.AnnData(sparse.random(3000, 50_000, 1e-4, "csr", rng=0))
    cells.obs["label"] = ["a", "b"] * 1500
    cells.write_h5ad(tmp_path / "cells.h5ad")
    places = {"data": str(tmp_path / "cells.h5ad"), "out": str(tmp_path / "run")}
    dense, iterative = (
        forecast(Study(**places, methods=["none"], preprocess=["none"], classifiers=[name]))
        for name in ("knn", "linear")
    )
    most = [max(found.process_bytes, found.worker_bytes) for found in (dense, iterative)]
    assert most[0] > 2 * 8 * 3000 * 50_000 > most[1]


def test_workers_that_are_too_small_get_a_warning(study, monkeypatch):
    monkeypatch.setattr(common, "task_memory", lambda: 2**20)
    assert not forecast(study(REGS)).alarms
    monkeypatch.setattr(of_a_search, "is_worth_a_cluster", lambda seconds: True)
    assert "may run out of memory" in forecast(study(REGS)).alarms[0]


@pytest.mark.parametrize(("name", "more"), [("fit", {"method": "lda"}), ("explore", {})])
def test_fit_and_explore_have_a_dry_run_that_writes_nothing(name, more, study, tmp_path):
    command = commands()[name]
    settings = command.settings(data=study(REGS).data, out=str(tmp_path / "out"), **more)
    found = command.forecast(settings)
    assert found.n_fits > 0
    assert 0 < found.wall_seconds < 600
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_a_slow_search_says_so_first_and_how_to_shorten_it(study, monkeypatch, caplog):
    search(study(REGS))
    assert "This will take" not in caplog.text
    for module in (common, of_a_search):
        monkeypatch.setattr(module, "SLOW_SECONDS", 0)
    search(study(REGS))
    assert "To shorten it: --time-budget 10m; --holdout 0.2 --inner 1" in caplog.text
