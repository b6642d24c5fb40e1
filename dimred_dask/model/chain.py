"""What a model is made of: its fitted steps, and what it knows of its training data."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from dimred_dask.data.assembly import Known
from dimred_dask.data.images.networks import Network
from dimred_dask.model.novelty import Novelty
from dimred_dask.model.shift.check import ShiftCheck
from dimred_dask.steps.predictors.calibration import AnyCalibration
from dimred_dask.steps.predictors.classifier import Labeller
from dimred_dask.steps.predictors.matching import MatchThresholds
from dimred_dask.steps.protocol import Fitted, RankedFeatures


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball around the reduced training samples."""

    centre: np.ndarray
    radius: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedChain:
    """The fields of a `Model`, which describes the public ones."""

    method: str
    params: dict[str, Any]
    preprocess: list[str]
    classes: list[str]
    n_features: int
    feature_names: list[str] | None
    diagnostics: dict[str, Any]
    outcome: str | None = None
    positive: str | None = None
    score_by: Literal["sample", "group"] = "sample"
    subset: dict[str, Any] = field(default_factory=dict)
    assays: list[str] = field(default_factory=list)
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"
    _steps: tuple[Fitted, ...]
    _classifier: Labeller | None
    _extent: Extent
    _ranked: RankedFeatures | None
    _calibration: AnyCalibration | None = None
    _roles: dict[str, str] = field(default_factory=dict)  # the columns of labels, batches and so on
    _event_value: str | None = None  # that means an event, if the user had to say
    _symbols: list[str] | None = None  # of the features; "" for one that it does not need
    _network: Network | None = None  # whose features of pictures it takes
    _missing_values: list[str] = field(default_factory=list)  # the codes that training read so
    _shift: ShiftCheck = field(default_factory=ShiftCheck)
    _novelty: Novelty | None = None
    _match_thresholds: MatchThresholds | None = None


def feature_table(model: FittedChain) -> pd.DataFrame:
    """The features of a model that ranks them, best first, by name or else by position from 0."""
    assert model._ranked is not None
    columns = model._ranked.columns
    names = model.feature_names
    features = columns if names is None else np.array(names, dtype=object)[columns]
    ranks = np.arange(1, len(columns) + 1)
    scores = model._ranked.scores
    return pd.DataFrame(
        {"method": model.method, "feature": features, "rank": ranks, "score": scores}
    )


def known_input(model: FittedChain) -> Known:
    symbols = [symbol for symbol in model._symbols or () if symbol]
    names = model.feature_names and [*model.feature_names, *symbols]
    return Known(
        model.feature_names if model.assays else names,
        model._roles,
        model._network,
        bool(model.assays),
    )
