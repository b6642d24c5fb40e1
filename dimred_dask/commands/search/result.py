"""A search's result: its digest, its page, and what a program reads of it."""

import tomllib
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dimred_dask.commands.common.folder_result import FolderResult, ResultSource
from dimred_dask.commands.search import figures, page_tables
from dimred_dask.commands.search.inner_scores import deciding_scores, first_round_scores
from dimred_dask.commands.search.methods_paragraph import methods_paragraph
from dimred_dask.commands.search.settings_maps import SettingsMap, settings_maps
from dimred_dask.commands.search.verdict import (
    STOPPED_TEXT,
    assay_rows,
    fold_winners,
    method_rows,
    ranked_methods,
    search_alarms,
    search_verdict,
)
from dimred_dask.methods.controls import is_control
from dimred_dask.model.model import Model
from dimred_dask.report import sample_figures, score_figures
from dimred_dask.report.canvas import Picture
from dimred_dask.report.convergence import convergence
from dimred_dask.report.digest import Digest, Paragraph, ResultTable
from dimred_dask.report.predictions import (
    PREDICTION_NUMBERS,
    main_figure,
    prediction_figures,
    prediction_values,
)
from dimred_dask.report.tables import (
    FEATURE_NUMBERS,
    feature_titles,
    method_glossary,
    ranking_rows,
    top_features,
)
from dimred_dask.report.verification import verification_rows
from dimred_dask.report.views import Views
from dimred_dask.report.wording import WHOLE_SEARCH, Summary, class_titles, scale_of, settings_text
from dimred_dask.storage.upgrade import upgraded_progress, upgraded_run

_RESULT_NUMBERS = "repeat|outer_fold|inner_fold|subsample|score|seconds"


class SearchResult(FolderResult):
    """What `search` returns. It is the content of summary.json, as a dict.

    Attributes
    ----------
    scores : DataFrame
        The nested `score` of each `method`, with the `low` and `high` ends of its 95% confidence
        interval. The first row is that of the whole search, which is the one to quote.
    predictions : DataFrame
        Each sample's out-of-fold prediction, as in predictions.csv.
    panel : DataFrame
        The features on which the model rests, as in panel.csv.
    model : Model
        The saved model.
    folder : path
        The run folder.
    """

    predictions: pd.DataFrame
    panel: pd.DataFrame
    model: Model

    _template = "commands/search/page.html.jinja"
    _numeric_columns: ClassVar = {
        "results": _RESULT_NUMBERS,
        "predictions": PREDICTION_NUMBERS,
        "features": FEATURE_NUMBERS,
        "panel": "weight|frequency",  # Its first columns are the user's, whatever they are called.
        "stable": "frequency|q_value",
        "choices": "repeat|fold|score|n_dimensions|fit_seconds",
    }

    @property
    def scores(self) -> pd.DataFrame:
        entries = {WHOLE_SEARCH: self["estimate"]} | ranked_methods(self)
        table = pd.DataFrame(entries.values())[["score", "low", "high"]].astype(float)
        table.insert(0, "method", list(entries))
        return table

    @property
    def _has_model(self) -> bool:
        return True

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return upgraded_run(summary, tables, read_study(source))

    def _overview(self) -> Digest:
        rows = method_rows(self)
        brief = ("method", "score", "95% interval", "folds chose", "tuning stopped")
        blocks: Digest = [ResultTable("methods", rows, in_terminal=brief)]
        if self._has_stopped_methods:
            blocks.append(Paragraph(STOPPED_TEXT))
        if self["by_assay"]:
            blocks.append(
                ResultTable(
                    "matrices", assay_rows(self), in_terminal=("matrix", "score", "gain of joining")
                )
            )
        if self["approximations"]:
            names = ", ".join(self["approximations"])
            blocks.append(
                Paragraph(f"Approximate: {names}. The report says how, and with what error.")
            )
        return blocks

    def _alarms(self) -> list[str]:
        return search_alarms(self)

    def _verdict(self) -> list[str]:
        return search_verdict(self)

    def _closing(self) -> Digest:
        fits = ", ".join(f"{count:,} {kind}" for kind, count in self["fits"].items())
        return [
            top_features(self._tables["features"]),
            self._illustration("methods", "Scores by method"),
            self._illustration(*main_figure(self)),
            Paragraph(f"Fits:   {fits}"),
        ]

    def _figures(self) -> dict[str, Picture | None]:
        views = _with_class_titles(self._views, class_titles(self))
        panel = self._findings_panel
        pixel_ranks = {
            name: np.array(found["pixels"])
            for name, found in views.diagnostics.items()
            if "pixels" in found
        }
        heat = None if panel is None else sample_figures.panel_heat(views, feature_titles(panel))
        return prediction_figures(self, self._tables["predictions"]) | {
            "methods": figures.method_intervals(self),
            "folds": score_figures.by_part(self, "fold", self._fold_scores()),
            "groups": score_figures.by_part(self, "group", self["by_group"]),
            "embedding": sample_figures.embedding(views),
            "panel": heat,
            "pixels": sample_figures.pixel_maps(views, pixel_ranks),
            "features": figures.score_by_size(self._grid, self, "n_features_to_select"),
            "bases": sample_figures.basis_images(views),
            **self._figures_of_settings(),
            "learning_curve": figures.learning_curve(self),
            "convergence": convergence(views.diagnostics),
        }

    def _figures_of_settings(self) -> dict[str, Picture | None]:
        """The literature on pictures prints its maps, and its held-out scores by dimension."""
        if self["by_dimension"] is None:
            return {"dimensions": figures.score_by_size(self._grid, self, "n_components")}
        drawn = {"dimensions": figures.held_out_by_dimension(self)}
        for number, table in enumerate(self._maps.values(), 1):
            drawn[f"settings-{number}"] = figures.settings_figure(table)
        return drawn

    def _page_values(self) -> dict[str, Any]:
        results = self._tables["results"]
        panel = self._findings_panel
        n_points = len(results[["method", "params"]].drop_duplicates())
        return prediction_values(self, self._tables["predictions"], self._pictures, self._views) | {
            "scale": scale_of(self),
            "winners": fold_winners(self),
            "setting": settings_text(self["best"]["params"]),
            "methods": method_rows(self),
            "assays": assay_rows(self),
            "verification": verification_rows(self),
            "stable": page_tables.stable_rows(self._tables.get("stable"), self._views),
            "glossary": method_glossary(self),
            "has_formula": self["design"].get("has_formula", False),
            "has_panel": "panel" in self._tables,
            "panel": [] if panel is None else page_tables.panel_rows(panel, self._views),
            "rankings": ranking_rows(self._tables["features"].assign(frequency=None), self._views),
            "stopped": STOPPED_TEXT if self._has_stopped_methods else "",
            "ties": page_tables.tie_rows(self),
            "maps": self._maps,
            "has_frame": any(table.has_chosen for table in self._maps.values()),
            "approximations": self["approximations"],
            "subclasses": page_tables.subclass_rows(self._views.diagnostics),
            "failures": page_tables.message_rows(results, "failed"),
            "warnings": page_tables.message_rows(results, "ok"),
            "paragraph": methods_paragraph(self, n_points),
        }

    @property
    def _has_stopped_methods(self) -> bool:
        return any(entry.get("stopped") for entry in self["methods"].values())

    @cached_property
    def _grid(self) -> pd.DataFrame:
        is_race = self["design"]["strategy"] == "racing"
        return (first_round_scores if is_race else deciding_scores)(self._tables["results"])

    @cached_property
    def _maps(self) -> dict[str, SettingsMap]:
        return settings_maps(self._grid, self["best"], scale_of(self))

    @property
    def _findings_panel(self) -> pd.DataFrame | None:
        """The control's features are no finding."""
        return None if is_control(self["best"]["method"]) else self._tables.get("panel")

    def _fold_scores(self) -> dict[str, float | None]:
        scores = {}
        for fold in self["by_fold"]:
            name = f"fold {fold.get('name', fold['fold'] + 1)}"
            if self["folds"]["repeats"] > 1:
                name = f"repeat {fold['repeat'] + 1}, {name}"
            scores[name] = fold["score"]
        return scores


class StoppedSearch(FolderResult):
    """What a search had finished when it last wrote its progress."""

    _template = "commands/search/stopped.html.jinja"
    _numeric_columns: ClassVar = {"results": _RESULT_NUMBERS}

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return upgraded_progress(summary)

    def _alarms(self) -> list[str]:
        return ["This run was stopped, or is still going. It has no verdict and no model yet."]

    def _verdict(self) -> list[str]:
        return ["Run the same command again: it goes on from the fits that were finished."]

    def _page_values(self) -> dict[str, Any]:
        results = self._tables["results"]
        return {
            "progress": page_tables.progress_rows(results, self),
            "failures": page_tables.message_rows(results, "failed"),
        }


def _with_class_titles(views: Views, titles: dict[str, str]) -> Views:
    def titled(table: dict[str, list] | None) -> dict[str, list] | None:
        return table and table | {"label": [titles.get(name, name) for name in table["label"]]}

    return replace(views, embedding=titled(views.embedding), heat=titled(views.heat))


def read_study(source: ResultSource) -> dict[str, Any]:
    """A run's study.toml as it stands, which loads none of the user's code."""
    return tomllib.loads((source / "study.toml").read_text("utf-8"))
