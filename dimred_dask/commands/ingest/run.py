"""Write a dataset store."""

from dimred_dask.commands.base import Printout, StepRunner, directly
from dimred_dask.data.store import ingest
from dimred_dask.progress import warn_user
from dimred_dask.report.digest import Note, Paragraph
from dimred_dask.settings.job import Ingestion


def run(settings: Ingestion, step: StepRunner = directly) -> Printout:
    settings = settings.anchored()
    return step("write the store", _ingest, settings)


def _ingest(settings: Ingestion) -> Printout:
    data = ingest(settings.data, settings.out, settings)
    notes: list[str] = []
    warn_user(notes, *data.notes)
    n_samples, n_features = data.X.shape
    text = f"Wrote {n_samples:,} samples by {n_features:,} features to {settings.out}"
    return Printout([*map(Note, notes), Paragraph(text)])
