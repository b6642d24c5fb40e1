"""An exploration's digest and page."""

from typing import Any, ClassVar

import pandas as pd

from dimred_dask.commands.common.folder_result import FolderResult, ResultSource
from dimred_dask.commands.explore import wording
from dimred_dask.commands.explore.figures import cluster_choice, cluster_evidence
from dimred_dask.model.model import Model
from dimred_dask.report import sample_figures
from dimred_dask.report.canvas import Picture
from dimred_dask.report.digest import Digest, ResultTable
from dimred_dask.report.tables import (
    FEATURE_NUMBERS,
    feature_titles,
    method_glossary,
    ranking_rows,
    shown_names,
    top_features,
)
from dimred_dask.report.wording import Summary
from dimred_dask.storage.upgrade import upgraded_exploration


class ExplorationResult(FolderResult):
    """What `explore` returns. It is the content of summary.json, as a dict.

    Attributes
    ----------
    clusters : DataFrame
        Each sample's cluster, as in clusters.csv.
    markers : DataFrame
        The features that are highest in each cluster, as in markers.csv.
    model : Model
        It gives new samples their nearest cluster.
    folder : path
    """

    clusters: pd.DataFrame
    markers: pd.DataFrame
    model: Model

    _template = "commands/explore/page.html.jinja"
    _numeric_columns: ClassVar = {"features": FEATURE_NUMBERS, "markers": "effect"}

    @property
    def _has_model(self) -> bool:
        return True

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return upgraded_exploration(summary)

    def _overview(self) -> Digest:
        return [ResultTable("methods", wording.method_rows(self))]

    def _alarms(self) -> list[str]:
        return wording.alarms(self)

    def _verdict(self) -> list[str]:
        return wording.verdict_sentences(self)

    def _closing(self) -> Digest:
        return [
            top_features(self._tables["features"]),
            self._illustration("embedding", "The samples"),
        ]

    def _figures(self) -> dict[str, Picture | None]:
        shown = dict(zip(self._tables["markers"]["feature"], self._marker_names, strict=True))
        in_heat = [shown.get(name, name) for name in (self._views.heat or {}).get("features", [])]
        return {
            "embedding": sample_figures.embedding(self._views),
            **{
                f"column-{number}": sample_figures.embedding(self._views, column)
                for number, column in enumerate(self._views.colourings, 1)
            },
            "excess": cluster_evidence(self),
            "count": cluster_choice(self),
            "markers": sample_figures.panel_heat(self._views, in_heat, "cluster"),
        }

    def _page_values(self) -> dict[str, Any]:
        failures = [
            {"method": name, "reason": found["failure"]}
            for name, found in self["methods"].items()
            if found["failure"]
        ]
        return {
            "clusters": wording.cluster_rows(self, self._tables["markers"], self._marker_names),
            "associations": wording.association_rows(self),
            "methods": wording.method_rows(self),
            "failures": failures,
            "rankings": ranking_rows(self._tables["features"], self._views, "halves"),
            "glossary": method_glossary(self),
        }

    @property
    def _marker_names(self) -> list[str]:
        symbols = pd.Series(feature_titles(self._tables["markers"]), dtype=object)
        return shown_names(symbols, self._views)
