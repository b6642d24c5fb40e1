"""A result that is a folder with a report. The report is drawn from that folder's files alone."""

import json
import textwrap
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any, ClassVar, Self

import pandas as pd
from matplotlib.figure import Figure
from upath import UPath

from dimred_dask.commands.base import Result
from dimred_dask.data.output import csv_bytes, read_result_table
from dimred_dask.errors import InputError, unknown
from dimred_dask.model.files import save_model
from dimred_dask.model.model import Model
from dimred_dask.refusals import sound
from dimred_dask.report.canvas import Picture
from dimred_dask.report.digest import REPORT, Alarm, Digest, Illustration, Link, Note, Verdict
from dimred_dask.report.page import page_html, write_figures
from dimred_dask.report.views import VIEWS, Views
from dimred_dask.report.wording import Summary, outcome_name
from dimred_dask.storage.manifests import KINDS
from dimred_dask.storage.paths import last_part, write_atomically
from dimred_dask.storage.publishing import Folder, Published
from dimred_dask.storage.upgrade import stored_views

Files = Mapping[str, str | pd.DataFrame | Model]  # by name
ResultSource = UPath | Published

SUMMARY = "summary.json"


class FolderResult(Result, dict[str, Any]):
    """It is the content of summary.json, as a dict."""

    _template: ClassVar[str]
    # Each table that the report reads, and a pattern for its columns of numbers.
    _numeric_columns: ClassVar[dict[str, str]] = {}

    def __init__(
        self, summary: Summary, tables: dict[str, pd.DataFrame], views: Views, folder: UPath
    ) -> None:
        dict.__init__(self, summary)
        self.folder = folder
        self._tables = tables
        self._views = views

    def __repr__(self) -> str:
        sentences = " ".join([*self._alarms(), *self._verdict()[:3]])
        return f"{type(self).__name__} in {self.folder}\n{textwrap.fill(sentences, 100)}"

    def figure(self, name: str) -> Figure:
        """Return one of the report's figures, by the name of its files in figures/."""
        if name not in self._pictures:
            raise unknown("figure", name, self._pictures)
        return self._pictures[name].figure

    def digest(self) -> Digest:
        """Return the result in brief, as the blocks that a terminal or a notebook lays out."""
        return [
            *self._overview(),
            *map(Alarm, self._alarms()),
            Verdict(self._verdict()),
            *map(Note, self["notes"]),
            *self._closing(),
            Link("Report", self.folder / REPORT),
            *([Link("Model", self.folder / "model")] if self._has_model else []),
        ]

    @classmethod
    def publish(
        cls, folder: Folder, recipe: str, summary: Summary, views: Views, files: Files
    ) -> Self:
        """Replace the folder's result whole. `recipe` names all that this one was made from."""
        summary = {"format": KINDS[folder.kind].format} | summary
        with folder.publishing(recipe) as draft:
            write_result_files(draft.path, summary, views, files)
            result = cls.read(draft.path, folder.path)
            result.write_page(draft.path)
        sound(result._alarms())
        return result

    @classmethod
    def read(cls, source: ResultSource, folder: UPath) -> Self:
        """From the files in `source`, of any release."""
        tables = {
            name: read_result_table(source / f"{name}.csv", numbers=numbers)
            for name, numbers in cls._numeric_columns.items()
            if (source / f"{name}.csv").exists()
        }
        summary = cls._upgraded(json.loads((source / SUMMARY).read_bytes()), tables, source)
        views = Views(**stored_views(source / VIEWS, summary, last_part(str(folder))))
        return cls(summary, tables, views, folder)

    @classmethod
    def redraw(cls, folder: UPath) -> list[str]:
        return cls.read(folder, folder).write_page(folder)

    def write_page(self, folder: UPath) -> list[str]:
        """Write report.html and figures/, and return the figures' paths in the folder."""
        written = write_figures(self._pictures, folder)
        page = page_html(
            self._template,
            self.digest(),
            summary=dict(self),
            title=self._title,
            views=self._views,
            pictures=self._pictures,
            **self._page_values(),
        )
        write_atomically(folder / REPORT, page)
        return written

    @property
    def _title(self) -> str:
        name = outcome_name(self) if "outcome_facts" in self else None
        return f"{name} in {self._views.data_name}" if name else self._views.data_name

    @property
    def _has_model(self) -> bool:
        return False

    @cached_property
    def _pictures(self) -> dict[str, Picture]:
        return {name: drawn for name, drawn in self._figures().items() if drawn is not None}

    def _illustration(self, name: str, title: str) -> Illustration:
        return Illustration(title, lambda: self._pictures.get(name))

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return summary

    def _overview(self) -> Digest:
        """The blocks that lead up to the verdict."""
        return []

    def _alarms(self) -> list[str]:
        return []

    @abstractmethod
    def _verdict(self) -> list[str]: ...

    def _closing(self) -> Digest:
        return []

    def _figures(self) -> dict[str, Picture | None]:
        """By the name of their files; None for one that has nothing to show."""
        return {}

    @abstractmethod
    def _page_values(self) -> dict[str, Any]:
        """What the template shows besides the digest, the summary, the views and the figures."""


def write_result_files(folder: UPath, summary: Summary, views: Views, files: Files) -> None:
    for name, content in files.items():
        if isinstance(content, Model):
            save_model(content, folder / name)
        elif isinstance(content, pd.DataFrame):
            write_atomically(folder / name, csv_bytes(content))
        else:
            write_atomically(folder / name, content)
    write_atomically(folder / SUMMARY, json.dumps(summary, indent=1))
    write_atomically(folder / VIEWS, json.dumps(asdict(views)))


@contextmanager
def expecting_our_files(folder: UPath) -> Iterator[None]:
    """Blame the folder for whatever goes wrong in reading it."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"A file in {folder} is missing or was changed ({error!r}). Run its command again."
        ) from error
