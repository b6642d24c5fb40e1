"""Our methods once fitted: a linear map, or a choice of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.methods.core.results import Projection, Ranking
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.steps.protocol import Fitted, RankedFeatures
from dimred_dask.steps.samples import Samples

_USED_SHARE = 1e-3  # a row of a sparse W counts as chosen above this share of the largest


class Reduction(Fitted):
    result: Projection | Ranking

    def apply(self, rows: Samples) -> Matrix:
        return self.result.apply(rows.matrix)

    def warnings(self) -> tuple[str, ...]:
        return self.result.warnings

    def details(self) -> dict[str, Any]:
        return self.result.details


@dataclass(frozen=True, eq=False)
class Project(Reduction, kind="projection"):
    result: Projection
    whole: Projection | None = None  # a wider one, whose first columns are this one's

    mixes = True

    def apply(self, rows: Samples) -> Matrix:
        if self.whole is None:
            return super().apply(rows)
        return _projected(rows, self.whole).take(columns=slice(self.result.width))

    def for_training(self, train: Samples) -> Samples:
        if self.result.of_training is None:
            return super().for_training(train)
        return train.with_matrix(self.result.of_training)

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray:
        return self.result.components.T if weights is None else self.result.components.T @ weights

    def ranking(self) -> RankedFeatures | None:
        if (scores := self.result.details.get("scores")) is None:
            return None
        order = np.argsort(-scores, kind="stable")
        n_chosen = int(np.count_nonzero(scores > _USED_SHARE * scores.max()))
        return RankedFeatures(order, scores[order], n_chosen)

    def state(self) -> dict[str, Any]:
        return {"mean": self.result.mean, "components": self.result.components}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Project":
        return cls(Projection(**state))


@dataclass(frozen=True, eq=False)
class Select(Reduction, kind="ranking"):
    result: Ranking

    def kept_columns(self) -> np.ndarray:
        return self.result.kept

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray:
        weights = np.eye(self.result.width) if weights is None else weights
        wider = np.zeros((width, weights.shape[1]))
        wider[self.result.kept] = weights
        return wider

    def ranking(self) -> RankedFeatures:
        order = self.result.order
        return RankedFeatures(order, self.result.scores[order], self.result.width)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self.result, name) for name in ("scores", "order", "width")}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Select":
        return cls(Ranking(**state))


@stage
def _projected(rows: TrainingSet, whole: Projection) -> Matrix:
    return whole.apply(rows.matrix)
