"""An evaluation's digest and page."""

from typing import Any, ClassVar

import pandas as pd

from dimred_dask.commands.common.folder_result import FolderResult, ResultSource
from dimred_dask.report.canvas import Picture
from dimred_dask.report.digest import Digest, ResultTable
from dimred_dask.report.method_names import recipe
from dimred_dask.report.predictions import PREDICTION_NUMBERS, prediction_figures, prediction_values
from dimred_dask.report.wording import Summary, class_rows, external_validation_sentences
from dimred_dask.storage.upgrade import upgraded_evaluation


class EvaluationResult(FolderResult):
    """What `evaluate` returns. It is the content of summary.json, as a dict.

    Attributes
    ----------
    predictions : DataFrame
        Each sample's label and prediction, as in predictions.csv.
    folder : path
    """

    predictions: pd.DataFrame

    _template = "commands/evaluate/page.html.jinja"
    _numeric_columns: ClassVar = {"predictions": PREDICTION_NUMBERS}

    @classmethod
    def _upgraded(
        cls, summary: Summary, tables: dict[str, pd.DataFrame], source: ResultSource
    ) -> Summary:
        return upgraded_evaluation(summary)

    def _overview(self) -> Digest:
        return [ResultTable("classes", class_rows(self))]

    def _alarms(self) -> list[str]:
        return self["alarms"]

    def _verdict(self) -> list[str]:
        return external_validation_sentences(self)

    def _figures(self) -> dict[str, Picture | None]:
        return prediction_figures(self, self._tables["predictions"])

    def _page_values(self) -> dict[str, Any]:
        values = prediction_values(self, self._tables["predictions"], self._pictures, self._views)
        return values | {"recipe": recipe(self["model"]["method"], self["model"]["params"])}
