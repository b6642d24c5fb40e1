"""What a report is drawn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Embedding:
    points: np.ndarray  # (n, 1) or (n, 2)
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Evidence:
    """The summary and tables of a run folder, and what only the fitted models can show."""

    data_name: str
    summary: dict[str, Any]
    grid: pd.DataFrame  # method, params, dimensions, mean inner score
    results: pd.DataFrame
    predictions: pd.DataFrame
    features: pd.DataFrame
    panel: pd.DataFrame
    embedding: Embedding
    pixel_maps: dict[str, np.ndarray]
    diagnostics: dict[str, dict[str, Any]]  # by method
    citations: dict[str, str]
