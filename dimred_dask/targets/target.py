"""All that splits, the engine and the metrics know of what is predicted, and of predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np

RowSelection = np.ndarray | slice


class Prediction:
    """Named arrays with a row for each sample. A subclass is a dataclass of those arrays."""

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that are set, from which the class's constructor makes it again."""
        names = [field.name for field in fields(self)]  # type: ignore[arg-type]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def take(self, rows: RowSelection) -> Self:
        return type(self)(**{name: array[rows] for name, array in self.arrays().items()})

    def pooled(self, groups: np.ndarray, weights: np.ndarray, width: int) -> Self:
        """The weighted mean for each group, by its code. `width` is the number of any classes."""
        raise NotImplementedError

    def brief(self) -> Self:
        """Less any arrays that a large grid has no room for; itself if it has none."""
        return self

    def compact(self) -> Self:
        """The same values, in the least room."""
        return self

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """End to end, with the arrays that all of them have."""
        arrays = [part.arrays() for part in parts]
        names = set.intersection(*map(set, arrays))
        return cls(**{name: np.concatenate([part[name] for part in arrays]) for name in names})


class Target(ABC):
    """The truth about each sample, where it is known."""

    outcome: ClassVar[str | None] = None  # as `--outcome` names it
    prediction_type: ClassVar[type[Prediction]]

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """Codes from 0 that splits and subsamples keep in proportion; -1 if unlabelled."""

    @property
    @abstractmethod
    def stratum_names(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def content(self) -> tuple:
        """Everything of it on which a fit can depend, for a fingerprint."""

    @abstractmethod
    def take(self, rows: RowSelection) -> Self: ...

    def __len__(self) -> int:
        return len(self.strata)

    @property
    def known(self) -> np.ndarray:
        """A mask of the labelled rows."""
        return self.strata >= 0

    @property
    def stratum_sizes(self) -> np.ndarray:
        return np.bincount(self.strata[self.known], minlength=len(self.stratum_names))

    @property
    def present_strata(self) -> np.ndarray:
        """The codes that some row has."""
        return np.flatnonzero(self.stratum_sizes)

    @property
    def prediction_width(self) -> int:
        """How many numbers a prediction holds for one sample."""
        return 1

    @property
    def identities(self) -> np.ndarray:
        """Codes that are equal for rows with the same truth."""
        return self.strata

    def as_classes(self) -> "Target":
        """Classes that stand in for it in the checks of a design, and in figures."""
        return self

    def facts(self) -> dict[str, Any]:
        """What a summary says of it."""
        return {}

    def permuted(self, order: np.ndarray) -> Self:
        """Give each row the truth of the row that `order` names."""
        return self.take(order)

    def featureless(self) -> Prediction:
        """The best prediction that knows nothing of the features, which gives the chance level."""
        raise NotImplementedError

    def perfect(self) -> Prediction:
        raise NotImplementedError

    def credits(self, prediction: Any) -> np.ndarray:
        """What each row adds to a score, where a right class earns 1 and a wrong one 0."""
        raise NotImplementedError

    def columns(self, prediction: Any) -> dict[str, Any]:
        """What a table says of each of these rows: its truth and its prediction."""
        raise NotImplementedError


def group_means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column. A row of weight 0 may hold anything, and a group of such rows gets 0."""
    sums = np.zeros((groups.max() + 1, values.shape[1]))
    np.add.at(sums, groups, np.where(weights[:, None] > 0, values, 0) * weights[:, None])
    return sums / np.maximum(np.bincount(groups, weights), 1e-300)[:, None]
