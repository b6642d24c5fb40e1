"""A new result loses neither the one that it replaces nor a user's files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from dimred_dask import InputError, compare, fit, load_model, search
from dimred_dask.data import store
from dimred_dask.engine.engine import Engine
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.storage.paths import data_stem
from dimred_flows.cli import main
from tests.samples import blobs, write_table

RELEASE = Path(__file__).parents[1] / "formats" / "release-0.2"
X, Y = blobs(36, 6, spread=2)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {str(path.relative_to(folder)): path.read_bytes() for path in files}
    return {
        name: data for name, data in found.items() if not name.startswith(("work", "earlier", "."))
    }


@pytest.mark.parametrize(
    "change", [{"X": X + 1}, {"y": Y[::-1]}, {"methods": ["pca"]}, {"scoring": "accuracy"}]
)
def test_a_run_of_other_data_labels_or_settings_keeps_the_earlier_one_whole(
    change, tmp_path, no_report
):
    def run(X=X, y=Y, **settings):
        search(
            write_table(tmp_path / "x.csv", X, y), **({"methods": ["lda"], "out": out} | settings)
        )

    out = tmp_path / "run"
    run()
    run()
    assert not (out / "earlier").exists()
    first = contents(out)
    run(**change)
    (kept,) = (out / "earlier").iterdir()
    assert contents(kept) == first
    assert load_model(kept).method == "lda"


def test_models_made_within_one_second_are_all_kept(tmp_path):
    data = write_table(tmp_path / "x.csv", X, Y)
    for width in (1, 2, 3):
        fit(data=data, method="pca", params={"n_components": width}, out=tmp_path / "m")
    assert sorted(
        load_model(kept).params["n_components"] for kept in tmp_path.glob("m/earlier/*")
    ) == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("from_a_release", [False, True])
def test_a_users_files_stay_and_our_stale_figures_go(from_a_release, tmp_path):
    out = tmp_path / "run"
    if from_a_release:
        shutil.copytree(RELEASE / "run", out)
    else:
        search(X, labels=Y, methods=["fisher+lda"], out=out)
        assert main(["report", str(out)]) == 0
    own = ["figures/figure-2.svg", "figures/drafts/a.txt", "model/notes.txt", "notes.txt"]
    for name in own:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(name)
    assert (out / "figures/features.svg").exists()
    for _ in range(2):
        search(X, labels=Y, methods=["ridge"], out=out)
        assert [(out / name).read_text() for name in own] == own
    assert not (out / "figures/features.svg").exists()
    (kept,) = (out / "earlier").iterdir()
    assert main(["report", str(kept)]) == 0


def test_a_users_file_with_one_of_our_names_is_kept_with_the_earlier_result(tmp_path):
    data, out = write_table(tmp_path / "x.csv", X, Y), tmp_path / "model"
    fit(data=data, method="pca", out=out)
    (out / "features.csv").write_text("mine")
    fit(data=data, method="pca", out=out)
    assert (out / "features.csv").read_text() == "mine"
    fit(data=data, method="fisher", out=out)
    assert [file.read_text() for file in out.glob("earlier/*/features.csv")] == ["mine"]


def test_a_forms_folder_is_named_for_all_of_the_files_name():
    names = ["wbc.csv", "wbc.v2.csv", "s3://b/wbc.v2.csv.gz", "sample:iris", "/faces/"]
    assert list(map(data_stem, names)) == ["wbc", "wbc.v2", "wbc.v2", "iris", "faces"]


@pytest.mark.slow
def test_runs_on_other_labels_share_no_column_and_no_rank(tmp_path, no_report):
    for name, labels in (("lda", Y), ("pca", np.arange(36) % 3), ("none", Y)):
        search(write_table(tmp_path / "x.csv", X, labels), methods=[name], out=tmp_path / name)
    summary = compare([tmp_path / name for name in ("lda", "pca", "none")], out=tmp_path / "all")
    assert [list(column["cells"]) for column in summary["columns"]] == [["lda", "none"], ["pca"]]
    assert (summary["n_sets"], summary["mean_ranks"]) == (2, {})


@pytest.mark.parametrize("kind", ["store", "zarr"])
def test_data_that_is_replaced_under_a_search_stops_it_and_leaves_no_fit(
    kind, tmp_path, monkeypatch, no_report
):
    def put(values):
        if kind == "store":
            store.ingest(write_table(tmp_path / "x.csv", values), path, ReadOptions())
        elif path.exists():
            zarr.open_array(path)[:] = values
        else:
            zarr.create_array(path, data=values, chunks=(12, 6))

    def replacing(engine, *arguments, **options):
        put(X[::-1])
        monkeypatch.setattr(Engine, "run", plain)
        plain(engine, *arguments, **options)

    def run(out):
        return search(path, labels=tmp_path / "y.txt", methods=["lda"], out=tmp_path / out)

    path, plain = tmp_path / "data.zarr", Engine.run
    (tmp_path / "y.txt").write_text("\n".join(map(str, Y)))
    monkeypatch.setattr(store, "is_small", lambda *shape: False)
    put(X)
    monkeypatch.setattr(Engine, "run", replacing)
    with pytest.raises(InputError, match="was changed while this job read it"):
        run("run")
    put(X)
    again = run("run")
    assert (again["fits"]["reused"], again["estimate"]) == (0, run("calm")["estimate"])
