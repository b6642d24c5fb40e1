"""Scratch folders go, even while a stopped job's tasks still write to them."""

import shutil

import pytest
from upath import UPath

from dimred_dask.blocks.scratch import Temporary
from dimred_dask.blocks.standby import cluster_on_demand


def stop_inside(temporary):
    with temporary as path:
        path.mkdir()
        raise KeyboardInterrupt


def test_a_folder_that_will_not_go_does_not_hide_the_stop(tmp_path, monkeypatch):
    def refuse(path):
        raise OSError(39, "Directory not empty")

    with cluster_on_demand(), monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", refuse)
        with pytest.raises(KeyboardInterrupt):
            stop_inside(Temporary(UPath(tmp_path)))
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_what_a_task_writes_after_the_stop_goes_with_the_cluster(tmp_path):
    with cluster_on_demand():
        with pytest.raises(KeyboardInterrupt):
            stop_inside(temporary := Temporary(UPath(tmp_path)))
        (temporary.path / "data" / "c").mkdir(parents=True)
    assert not list(tmp_path.iterdir())
