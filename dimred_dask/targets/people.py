"""Classes of which the tested ones are not those that train; and how their samples match."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dimred_dask.targets.classes import Classes
from dimred_dask.targets.target import Prediction

FALSE_RATES = 10 ** (-np.arange(21) / 4)  # from 1 to one in 100,000
N_RANKS = 20


@dataclass(frozen=True, eq=False)
class Matches(Prediction):
    """A figure of pairs is no one sample's, so each holds its person's jackknife pseudo-value.

    Their mean is the fold's figure, and moves as that does when a person is left out.
    """

    equal_error: np.ndarray
    found_within: np.ndarray  # (samples, ranks); NaN for a person's only sample
    true_accepts: np.ndarray | None = None  # (samples, FALSE_RATES); NaN if pairs are too few


@dataclass(frozen=True, eq=False)
class People(Classes):
    prediction_type = Matches  # type: ignore[assignment]

    @property
    def content(self) -> tuple:
        return "unseen", *super().content

    @property
    def prediction_width(self) -> int:
        return 1

    def columns(self, prediction: Any) -> dict[str, Any]:
        names = np.array([*self.names, None], dtype=object)
        return {"label": names[self.codes], "rank1": prediction.found_within[:, 0]}
