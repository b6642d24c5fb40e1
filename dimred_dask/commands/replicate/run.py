"""A replication from start to finish."""

from dataclasses import asdict, fields
from typing import Any

import pandas as pd

from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.workplace import Workplace, workplace
from dimred_dask.commands.replicate.cells import Cell
from dimred_dask.commands.replicate.claims import verdict
from dimred_dask.commands.replicate.experiments import Paper, PaperTable
from dimred_dask.commands.replicate.papers import PAPERS
from dimred_dask.commands.replicate.result import ReplicationResult
from dimred_dask.commands.replicate.runner import run_experiment
from dimred_dask.commands.replicate.sources import PublicSet
from dimred_dask.data.files import existing
from dimred_dask.engine.tasks import Tasks
from dimred_dask.errors import InputError
from dimred_dask.progress import report_progress
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary
from dimred_dask.settings.replication import Replication
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest

PublicSets = dict[PublicSet, Samples]


def run(settings: Replication, step: StepRunner = directly) -> ReplicationResult:
    settings = settings.anchored()
    paper = PAPERS[settings.paper](settings.full)
    with workplace(settings.out, "replication") as place:
        data = step("read the data", _read, paper, settings.data_dir, place)
        cells, n_computed = step("run the experiments", _run_experiments, paper, data, place)
        measured = []
        if paper.measurements:
            measured = step("take the other measurements", _measure, paper, data)
        summary = {
            "paper": settings.paper,
            "title": paper.title,
            "citation": paper.citation,
            "full": settings.full,
            "tables": _tables(paper, cells),
            "probes": measured,
            "fits_computed": n_computed,
            "notes": place.notes,
        }
        results = pd.DataFrame(map(asdict, cells), columns=[field.name for field in fields(Cell)])
        recipe = digest(settings.model_dump(exclude={"out"}))
        views = Views(f"Replication of {paper.title}")
        publish = ReplicationResult.publish
        return step(
            "write the tables",
            publish,
            place.folder,
            recipe,
            summary,
            views,
            {"results.csv": results},
        )


def _read(paper: Paper, data_dir: str, place: Workplace) -> PublicSets:
    """Read every file now, so that a damaged one does not end a long run half-way."""
    folder = existing(data_dir)
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --data-dir the folder that holds the data.")
    scale_out()
    wanted = [experiment.source for experiment in paper.experiments]
    wanted += [source for measurement in paper.measurements for source in measurement.sources]
    data = {}
    for source in dict.fromkeys(wanted):
        if source.is_in(folder):
            data[source] = source.load(folder)
        place.note(*_notes_on(source, data.get(source)))
    return data


def _run_experiments(paper: Paper, data: PublicSets, place: Workplace) -> tuple[list[Cell], int]:
    """All cells, and the number of fits that no earlier run had made."""
    cells = []
    n_computed = 0
    for experiment in paper.experiments:
        if experiment.source in data:
            new, count = run_experiment(experiment, data[experiment.source], place.work)
            cells += new
            n_computed += count
    return cells, n_computed


def _measure(paper: Paper, data: PublicSets) -> list[Summary]:
    measured = []
    for measurement in paper.measurements:
        found = {source.name: data[source] for source in measurement.sources if source in data}
        if measurement.generate:
            found["generated"] = measurement.generate()
        rows = []
        for done, (name, samples) in enumerate(found.items()):
            report_progress(measurement.title, done, len(found))
            new = Tasks(samples).later(measurement.measure).result()
            rows += [{"data": name} | row for row in new]
            report_progress(measurement.title, done + 1, len(found))
        if rows:
            measured.append({"title": measurement.title, "about": measurement.about, "rows": rows})
    return measured


def _tables(paper: Paper, cells: list[Cell]) -> list[Summary]:
    tables = dict.fromkeys(
        table for experiment in paper.experiments for table in experiment.entries
    )
    filled = {table: [cell for cell in cells if cell.table == table.title] for table in tables}
    return [_table_summary(table, found) for table, found in filled.items() if found]


def _notes_on(source: PublicSet, samples: Samples | None) -> list[str]:
    if samples is None:
        return [
            f"{source.name} is skipped: there is no {source.file}. Get it from {source.origin}."
        ]
    if samples.matrix.shape == source.shape:
        return []
    found, usual = ("{:,} x {:,}".format(*shape) for shape in (samples.matrix.shape, source.shape))
    return [f"{source.file} is {found}, not the usual {usual}, so its figures may not compare."]


def _table_summary(table: PaperTable, cells: list[Cell]) -> dict[str, Any]:
    claims = [
        {
            "claim": claim.text,
            "paper_protocol": verdict(claim, cells, "paper_protocol"),
            "honest": verdict(claim, cells, "honest"),
        }
        for claim in table.claims
    ]
    found = {"claims": claims, "cells": [asdict(cell) for cell in cells]}
    return {"title": table.title, "about": table.about} | found
