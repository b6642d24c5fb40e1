"""A failure at each write of each job in turn spares the earlier result, and a rerun mends it."""

import errno
import os
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

from dimred_dask import fit, load_model, read, search
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.data.store import ingest
from dimred_flows import Application, Ingestion
from tests.samples import blobs, write_table

pytestmark = pytest.mark.slow

X, Y = blobs(24, 4)
SMALL = {"validation": {"holdout": 0.3, "inner": 1}, "classifiers": ["1nn"], "preprocess": []}
ERRORS = (OSError(errno.ENOSPC, "No space left"), OSError(errno.EIO, "I/O error"), MemoryError())


def ingested(data, out, model):
    ingest(data, out, Ingestion(data=data, out=out))


def applied(data, out, model):
    apply_model(Application(model=model, data=data, out=out / "labels.csv", overwrite=True))


def model_of(out):
    return load_model(out).transform(X).tobytes()


JOBS = {
    "search": (
        lambda data, out, _: search(data, methods={"lda": {"reg": 1}}, out=out, **SMALL),
        lambda out: (model_of(out), (out / "predictions.csv").read_text()),
    ),
    "fit": (lambda data, out, _: fit(data=data, method="pca", out=out), model_of),
    "ingest": (ingested, lambda out: np.asarray(read(out).X[:]).tobytes()),
    "apply": (applied, lambda out: (out / "labels.csv").read_text()),
}


class Saboteur:
    """Fails the n-th opening of a file for writing, whichever library or thread asks for it."""

    def __init__(self):
        self.folder = None
        sys.addaudithook(self.hear)  # A hook stays for good, so it is idle until armed.

    def arm(self, folder, fatal, error):
        self.calls, self.fatal, self.error, self.struck = count(), fatal, error, False
        self.folder = str(folder)

    def hear(self, event, arguments):
        if self.folder and event == "open" and str(arguments[0]).startswith(self.folder):  # noqa: SIM102
            if arguments[2] & (os.O_WRONLY | os.O_RDWR) and next(self.calls) == self.fatal:
                self.struck = True
                raise self.error


@pytest.fixture(scope="module")
def saboteur():
    return Saboteur()


@pytest.mark.parametrize("name", JOBS)
def test_a_failure_at_each_write(name, saboteur, tmp_path, no_report, monkeypatch):
    monkeypatch.setattr("dimred_dask.storage.publishing.flush", lambda path: None)
    old, new = (write_table(tmp_path / f"{n}.csv", X[n::2], Y[n::2]) for n in (0, 1))
    fit(data=old, method="lda", out=(model := tmp_path / "model"))
    (job, result), errors = JOBS[name], random.Random(0)
    job(old, tmp_path / "before", model)
    job(new, tmp_path / "calm", model)
    before, calm = result(tmp_path / "before"), result(tmp_path / "calm")
    assert before != calm
    for fatal in count():
        out = shutil.copytree(tmp_path / "before", tmp_path / f"out{fatal}")
        saboteur.arm(out, fatal, errors.choice(ERRORS))
        try:
            job(new, out, model)
            expected = calm
        except (OSError, MemoryError):
            expected = before
        finally:
            saboteur.folder = None
        assert result(out) == expected
        if not saboteur.struck:
            break
        job(new, out, model)
        assert result(out) == calm
    assert fatal > 0


def test_two_runs_share_their_work_at_once(tmp_path, no_report):
    def run(number):
        methods = {"pca": {"n_components": [1, 2, 3]}, "lda": {}}
        summary = search(data, methods=methods, out=tmp_path / str(number), work=tmp_path / "work")
        return summary["estimate"], summary["best"]

    data = write_table(tmp_path / "data.csv", X, Y)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, range(2))
    assert first == second == run(2)
