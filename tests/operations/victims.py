"""Two jobs that last long enough for a fault to strike in their middle."""

from contextlib import contextmanager

import numpy as np
import pandas as pd

from dimred_dask import load_model
from tests.operations.harness import summary_of, until, verdict_of
from tests.samples import blobs, write_table

STUDY = """
data = "small.csv"
classifiers = ["1nn"]
[validation]
outer = 3
inner = 2
[methods.rslda]
lambda1 = [1e-4, 1e-3, 1e-2, 1e-1]
lambda2 = [1e-3, 1e-2, 1e-1]
max_iter = 40
tol = 1e-14
"""


class Victim:
    def __init__(self, processes):
        self.processes, self.folder = processes, processes.folder

    def start(self, out, *flags, env=None, **options):
        settings = {"DASK_DIMRED__BLOCK_BYTES": "100000"} | (env or {})
        command = ("dimred", *self.arguments, "--out", out, *flags)
        return self.processes.start(*command, env=settings, **options)

    @contextmanager
    def midway(self, out, *flags, **options):
        """Start the job, and hold its driver still once some of its work is saved."""
        driver = self.start(out, *flags, **options)
        until(lambda: self.is_midway(out) or driver.poll() is not None, "some work", every=0.01)
        assert driver.poll() is None, driver.log.read_text()
        driver.suspend()
        assert self.is_midway(out)
        yield driver
        if driver.poll() is None:
            driver.resume()


class Grid(Victim):
    """A search whose batches of grid points are Dask tasks."""

    def __init__(self, processes):
        super().__init__(processes)
        write_table(self.folder / "small.csv", *blobs(150, 20, spread=0.4))
        (self.folder / "grid.toml").write_text(STUDY)
        self.arguments = ("search", "--study", self.folder / "grid.toml")

    def is_midway(self, out):
        return any(out.glob("work/fits/*/inner/*/*.npz")) and not any(out.glob("work/fits/*/outer"))

    def result(self, out):
        scores = pd.read_csv(out / "results.csv").drop(columns="seconds")
        return verdict_of(summary_of(out)), scores.to_csv(), (out / "predictions.csv").read_text()

    def resumed(self, out, printed):
        return summary_of(out)["fits"]["reused"] > 0


class Admm(Victim):
    """One fit, each of whose iterations is a pass over blocks on the cluster."""

    def __init__(self, processes):
        super().__init__(processes)
        self.X, y = blobs(3000, 40, spread=0.4)
        data = write_table(self.folder / "tall.csv", self.X, y)
        self.arguments = ("fit", data, "--method", "rslda", "--set=max_iter=25", "--set=tol=1e-14")

    def is_midway(self, out):
        try:
            return any(out.glob("work/scratch/*/checkpoints/*/checkpoint.npz"))
        except FileNotFoundError:  # The job removed a folder while we looked.
            return False

    def result(self, out):
        model = load_model(out)
        return model.diagnostics["history"], np.asarray(model.transform(self.X)).tobytes()

    def resumed(self, out, printed):
        return "Resuming from the last finished iteration" in printed
