"""A comparison's digest and page."""

from typing import Any

import pandas as pd

from dimred_dask.commands.common.folder_result import FolderResult, ResultSource
from dimred_dask.commands.compare import figures, wording
from dimred_dask.report.canvas import Picture
from dimred_dask.report.digest import Digest, Link, Paragraph, ResultTable
from dimred_dask.report.wording import Summary
from dimred_dask.storage.upgrade import upgraded_comparison

_MOST_COLUMNS = 6


class ComparisonResult(FolderResult):
    """What `compare` returns. It is the content of summary.json, as a dict.

    Attributes
    ----------
    scores : DataFrame
        A row for each method, with its score on each data set and its mean rank, as in table.csv.
    folder : path
    """

    _template = "commands/compare/page.html.jinja"

    @property
    def scores(self) -> pd.DataFrame:
        return wording.table(self)

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return upgraded_comparison(summary)

    def _overview(self) -> Digest:
        rows = wording.score_rows(self, self["columns"])
        return [ResultTable("scores", rows, is_wide=True), Paragraph(wording.legend(self))]

    def _verdict(self) -> list[str]:
        return wording.verdict_sentences(self)

    def _closing(self) -> Digest:
        return [
            Link("Table", self.folder / "table-text.csv"),
            Link("LaTeX", self.folder / "table.tex"),
        ]

    def _figures(self) -> dict[str, Picture | None]:
        drawn = {"ranks": figures.ranks(self)}
        for number, curve in enumerate(self["curves"], 1):
            drawn[f"curve-{number}"] = figures.curve(self, curve["axis"], curve["points"])
        return drawn

    def _page_values(self) -> dict[str, Any]:
        parts = wording.in_parts(self["columns"], _MOST_COLUMNS)
        return {
            "legend": wording.legend(self),
            "scores": [wording.score_rows(self, columns) for columns in parts],
            "times": [wording.seconds_rows(self, columns) for columns in parts],
            "pairs": wording.pair_rows(self),
        }
