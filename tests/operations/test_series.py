"""What a schedule does to its folders, without a server."""

import os
import time

import numpy as np
import pytest
from upath import UPath

from dimred_dask import InputError, Study, evaluate, load_model, search
from dimred_dask.settings.model_use import Inbox
from dimred_tasks.inbox import arrivals, held_arrivals, remembered
from dimred_tasks.series import history_of, next_run, scheduled_study
from tests.samples import blobs, write_table


def test_runs_of_one_study_exclude_each_other(tmp_path):
    study = Study(data="sample:iris", out=tmp_path)
    with next_run(study), pytest.raises(InputError, match="Another run"), next_run(study):
        pass


def test_only_success_moves_latest_and_no_copy_of_the_data_stays(tmp_path):
    def run(error=None):
        with next_run(Study(data="sample:iris", out=tmp_path)) as study:
            (UPath(study.out) / "work" / "data").mkdir(parents=True)
            if error:
                raise error
        return study.out

    first = run()
    time.sleep(1)  # Runs are named by the second.
    with pytest.raises(OSError, match="full"):
        run(OSError("The disk is full."))
    assert str((tmp_path / "latest").resolve()) == first
    assert [list(folder.iterdir()) for folder in (tmp_path / "runs").iterdir()] == [[], []]


def test_a_clearly_worse_run_is_held_back(tmp_path, no_report):
    def run(y):
        time.sleep(1)
        data = write_table(tmp_path / "data.csv", X, y)
        with next_run(Study(data=data, methods=["ridge"], out=tmp_path / "series")) as study:
            return search(study).folder

    X, y = blobs(90, 12)
    good = run(y)
    run(np.random.default_rng(0).permutation(y))
    history = history_of(UPath(tmp_path / "series"))
    assert list(history["held_back"]) == [False, True]
    assert history["change"][1] == pytest.approx(history["score"].diff()[1])
    checked = evaluate(tmp_path / "series", X + 0.1, labels=y, out=tmp_path / "check")
    assert checked["model"]["path"] == str(good)
    (tmp_path / "series" / "latest").unlink()
    accepted = run(np.random.default_rng(0).permutation(y))
    assert (tmp_path / "series" / "latest").resolve().name == accepted.name


def test_the_study_file_names_the_folder_at_each_run(tmp_path):
    file = UPath(tmp_path / "study.toml")
    file.write_text('data = "sample:iris"')
    assert scheduled_study(file, None).out == str(tmp_path / "study-runs")
    file.write_text('data = "sample:iris"\nout = "elsewhere"')
    assert scheduled_study(file, None).out == str(tmp_path / "elsewhere")
    assert scheduled_study(file, "/given").out == "/given"


def test_latest_is_a_file_where_links_are_not_allowed(tmp_path, monkeypatch, no_report):
    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    with next_run(Study(data="sample:iris", methods=["pca"], out=tmp_path)) as study:
        search(study)
    assert (tmp_path / "latest").is_file()
    assert load_model(tmp_path / "latest").method == "pca"


def test_a_corrected_file_is_labelled_again_though_it_keeps_an_older_time(tmp_path):
    (file := tmp_path / "new.csv").write_text("a\n1\n")
    inbox = Inbox(data=tmp_path, model="model", out=tmp_path / "out", settle_seconds=0)
    with held_arrivals(inbox) as (job,), remembered(job):
        UPath(job.out).write_text("labels")
    assert arrivals(inbox) == []
    file.write_text("a\n2\n")
    os.utime(file, (time.time() - 1000,) * 2)
    assert arrivals(inbox) == [job]


def test_arrivals_are_whole_files_without_a_newer_result(tmp_path):
    ages = {"new.csv": 100, "copying.csv": 0, ".hidden.csv": 100, "next.csv.part": 100}
    ages |= {"done.csv": 300, "out/done.csv.labels.csv": 200}
    ages |= {"changed.csv": 100, "out/changed.csv.labels.csv": 200}
    (tmp_path / "out").mkdir()
    for name, age in ages.items():
        (tmp_path / name).write_text("a\n1\n")
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    inbox = Inbox(data=tmp_path, model="model", out=tmp_path / "out", id_column="id")
    assert [(UPath(job.out).name, job.id_column) for job in arrivals(inbox)] == [
        ("changed.csv.labels.csv", "id"),
        ("new.csv.labels.csv", "id"),
    ]
    with pytest.raises(InputError, match="would pass for new files"):
        arrivals(inbox.model_copy(update={"out": str(tmp_path)}))
