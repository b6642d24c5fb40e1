"""A replication from start to finish, as steps that a flow can run and name one by one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import pandas as pd
from upath import UPath

from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.replicate.cells import Cell
from dimred_dask.commands.replicate.claims import verdict
from dimred_dask.commands.replicate.experiments import Measurement, PaperTable
from dimred_dask.commands.replicate.page import render
from dimred_dask.commands.replicate.papers import PAPERS
from dimred_dask.commands.replicate.runner import run_experiment
from dimred_dask.commands.replicate.sources import Source
from dimred_dask.data.files import existing
from dimred_dask.data.output import csv_bytes
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.trials import Trial
from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import METRICS
from dimred_dask.progress import report_progress, warn_user
from dimred_dask.settings.replication import Replication
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import KINDS, WORK
from dimred_dask.storage.paths import locate, write_atomically
from dimred_dask.storage.publishing import Folder, holding

KIND = "replication"


def replicate(settings: Replication) -> dict[str, Any]:
    """Run a paper's experiments, write the folder, and return the content of its summary.json."""
    with Replicate.holding(settings) as run:
        run.read()
        run.run_experiments()
        run.run_probes()
        return run.write()


def data_folder(settings: Replication) -> UPath:
    folder = existing(settings.data_dir)
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --data-dir the folder that holds the data.")
    return folder


class Replicate:
    """The steps of a replication, to be called in the order in which they stand."""

    def __init__(self, settings: Replication, folder: Folder) -> None:
        self.settings, self.folder = settings, folder
        self.paper = PAPERS[settings.paper](settings.full)

    @classmethod
    @contextmanager
    def holding(cls, settings: Replication) -> Iterator["Replicate"]:
        """Claim and lock the output folder."""
        settings = settings.anchored()
        with holding(locate(settings.out), KIND) as folder:
            yield cls(settings, folder)

    def read(self) -> None:
        """Read every file now, so that a damaged one does not end a long run half-way."""
        folder, paper = data_folder(self.settings), self.paper
        scale_out()
        wanted = [experiment.source for experiment in paper.experiments]
        wanted += [source for probe in paper.probes for source in probe.sources]
        self.notes: list[str] = []
        self.data: dict[Source, Samples] = {}
        for source in dict.fromkeys(wanted):
            if source.is_in(folder):
                self.data[source] = source.load(folder)
            warn_user(self.notes, *_notes_on(source, self.data.get(source)))

    def run_experiments(self) -> None:
        self.cells: list[Cell] = []
        self.n_computed = 0
        for experiment in self.paper.experiments:
            if (samples := self.data.get(experiment.source)) is not None:
                cells, n_computed = run_experiment(experiment, samples, self.folder.path / WORK)
                self.cells += cells
                self.n_computed += n_computed

    def run_probes(self) -> None:
        self.probes = [
            {"title": probe.title, "about": probe.about, "rows": rows}
            for probe in self.paper.probes
            if (rows := list(self._measured(probe)))
        ]

    def write(self) -> dict[str, Any]:
        """Write the folder, and return its summary."""
        summary = self._summary()
        page, columns = render(summary), [field.name for field in fields(Cell)]
        results = pd.DataFrame(map(asdict, self.cells), columns=columns)
        with self.folder.publishing(digest(self.settings.model_dump(exclude={"out"}))) as draft:
            write_atomically(draft.path / "results.csv", csv_bytes(results))
            write_atomically(draft.path / "report.html", page)
            write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
        return summary

    def _measured(self, probe: Measurement) -> Iterator[dict[str, Any]]:
        found = {source.name: self.data[source] for source in probe.sources if source in self.data}
        found |= {"generated": probe.generate()} if probe.generate else {}
        for done, (name, samples) in enumerate(found.items()):
            report_progress(probe.title, done, len(found))
            for _, rows in Engine(samples, Trial(METRICS["accuracy"])).each([probe.measure]):
                yield from ({"data": name} | row for row in rows)
            report_progress(probe.title, done + 1, len(found))

    def _summary(self) -> dict[str, Any]:
        tables = dict.fromkeys(table for e in self.paper.experiments for table in e.entries)
        filled = {table: [c for c in self.cells if c.table == table.title] for table in tables}
        return {
            "format": KINDS[KIND].format,
            "paper": self.settings.paper,
            "title": self.paper.title,
            "citation": self.paper.citation,
            "full": self.settings.full,
            "tables": [_table_summary(table, cells) for table, cells in filled.items() if cells],
            "probes": self.probes,
            "fits_computed": self.n_computed,
            "notes": self.notes,
        }


def _notes_on(source: Source, samples: Samples | None) -> list[str]:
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
