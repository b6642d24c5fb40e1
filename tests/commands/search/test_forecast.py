"""What a dry run counts. How near its times come is for the benchmarks."""

import anndata
import pytest
from scipy import sparse

from dimred_dask import Study, search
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
    found = forecast(Study(**places, methods=["none"], preprocess=["none"]))
    assert found.process_bytes > 2 * 8 * 3000 * 50_000
