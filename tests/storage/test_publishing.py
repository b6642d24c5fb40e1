"""A result is replaced whole, or not at all, and no command harms what is not its own."""

import errno
import json
import os
import threading
from itertools import count
from pathlib import Path

import pytest

from dimred_dask import InputError, fit, load_model, read, search
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.commands.common.folder_result import FolderResult
from dimred_dask.storage.paths import locate
from dimred_dask.storage.publishing import holding, read_published
from dimred_flows import Application
from tests.samples import blobs, write_table

X, Y = blobs(30, 5, spread=3)
PARTS = ("summary.json", "study.toml", "model/model.json")


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "data.csv", X, Y)


def publish(out, text):
    with holding(locate(out), "run") as folder, folder.publishing() as draft:
        for name in PARTS:
            (draft.path / name).parent.mkdir(exist_ok=True)
            (draft.path / name).write_text(text)


def texts(out):
    def texts_of(run):
        return {(run / p.split("/")[0]).joinpath(*p.split("/")[1:]).read_text() for p in PARTS}

    return read_published(locate(out), "run", texts_of)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "as a power cut"])
def test_a_failure_at_any_rename_leaves_one_whole_result(error, lasting, tmp_path, monkeypatch):
    rename, seen = os.replace, set()
    for fatal in count():
        out, calls = tmp_path / str(fatal), count()
        publish(out, "old")

        def failing(*paths, fatal=fatal, calls=calls):
            if (call := next(calls)) == fatal or (lasting and call > fatal):
                raise error
            rename(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", failing)
            try:
                publish(out, "new")
                break
            except type(error):
                pass
        (text,) = texts(out)
        seen.add(text)
        publish(out, "next")
        assert {(out / name).read_text() for name in PARTS} == {"next"}
        assert not list(out.glob(".draft*"))
    assert seen == {"old", "new"}


def test_a_reader_never_sees_half_of_each(tmp_path):
    publish(tmp_path, "0")
    writer = threading.Thread(target=lambda: [publish(tmp_path, str(n)) for n in range(1, 40)])
    writer.start()
    seen = []
    while writer.is_alive():
        seen.append(texts(tmp_path))
    assert {len(versions) for versions in seen} == {1}
    assert texts(tmp_path) == {"39"}


def test_a_full_disk_in_a_second_run_spares_the_first(table, tmp_path, no_report, monkeypatch):
    out = tmp_path / "run"
    search(table, methods={"lda": {"reg": 1}}, out=out)
    before = {file: file.read_bytes() for file in out.glob("*.*") if file.is_file()}

    def full(*args, **tables):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FolderResult, "write_page", full)
    with pytest.raises(OSError, match="No space"):
        search(table, methods={"pca": {"n_components": 2}}, out=out)
    assert load_model(out).method == "lda"
    assert {file: file.read_bytes() for file in before} == before
    assert json.loads((out / "summary.json").read_text())["best"]["method"] == "lda"


def test_no_command_replaces_its_input_or_a_part_of_a_result(table, tmp_path, no_report):
    run, model = tmp_path / "run", tmp_path / "model"
    search(table, methods={"lda": {"reg": 1}}, out=run)
    fit(data=table, method="fisher", out=model)
    with pytest.raises(InputError, match="would replace the input"):
        fit(data=model / "features.csv", method="pca", out=model)
    with pytest.raises(InputError, match="is part of the dimred run folder"):
        fit(data=table, method="pca", out=run / "model")
    with pytest.raises(InputError, match="is part of the dimred run folder"):
        apply_model(Application(model=run, data=table, out=run / "predictions.csv", overwrite=True))
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("label\n" + "a\n" * 30)
    with pytest.raises(InputError, match="input"):
        apply_model(Application(model=run, data=table, labels=sheet, out=sheet, overwrite=True))
    assert Path(sheet).read_text().startswith("label")
    assert (load_model(run).predict(read(table)) == Y.astype(str)).all()
    assert load_model(model).method == "fisher"


@pytest.mark.parametrize("name", [".DS_Store", "Thumbs.db", "desktop.ini", "._model"])
def test_what_a_system_drops_in_a_folder_does_not_make_it_anothers(name, table, tmp_path):
    (out := tmp_path / "model").mkdir()
    (out / name).touch()
    (out / "notes.txt").touch()
    with pytest.raises(InputError, match="--out"):
        fit(data=table, method="pca", out=out)
    (out / "notes.txt").unlink()
    fit(data=table, method="pca", out=out)
    assert load_model(out).method == "pca"
