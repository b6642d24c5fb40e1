"""Class labels, and predictions of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dimred_dask.targets.target import Prediction, RowSelection, Target, group_means

UNLABELLED = -1

_NEGATIVE_NAMES = {
    "control", "controls", "ctrl", "normal", "healthy", "benign", "negative", "neg",
    "no", "false", "0", "-1", "wt", "wild type", "untreated",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class ClassPrediction(Prediction):
    labels: np.ndarray  # class codes, and -1 for a sample that is given no class
    probabilities: np.ndarray | None = None  # (n_samples, n_classes)

    @property
    def is_unknown(self) -> np.ndarray:
        return self.labels == UNLABELLED

    def shares(self, n_classes: int) -> np.ndarray:
        """The probabilities, or else 1 for the predicted class."""
        if self.probabilities is not None:
            return self.probabilities
        return (self.labels[:, None] == np.arange(n_classes)).astype(np.float64)

    def pooled(self, groups: np.ndarray, weights: np.ndarray, width: int) -> Self:
        """Bare labels are votes."""
        shares = group_means(self.shares(width), groups, weights)
        shares[~shares.any(axis=1)] = 1 / width
        return type(self)(shares.argmax(axis=1), shares)

    def brief(self) -> Self:
        if self.probabilities is None:
            return self
        return replace(self, probabilities=None)

    def compact(self) -> Self:
        largest = int(self.labels.max(initial=0))
        return replace(self, labels=self.labels.astype(np.min_scalar_type(-largest - 2)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Beside probabilities, a bare label counts as certain."""
        labels = np.concatenate([part.labels for part in parts])
        widths = [part.probabilities.shape[1] for part in parts if part.probabilities is not None]
        if not widths:
            return cls(labels)
        return cls(labels, np.concatenate([part.shares(widths[0]) for part in parts]))


@dataclass(frozen=True, eq=False)
class Classes(Target):
    codes: np.ndarray  # from 0, and -1 for an unlabelled row
    names: tuple[str, ...]
    memberships: np.ndarray | None = None  # (n_samples, n_classes) soft labels; 0 if unlabelled
    positive: int | None = None  # of two classes, the one that F1 and the like are about

    outcome = "classes"
    prediction_type = ClassPrediction

    @classmethod
    def numbered(cls, codes: np.ndarray, memberships: np.ndarray | None = None) -> Self:
        """Classes that have no names but their codes."""
        n_classes = int(codes.max()) + 1 if memberships is None else memberships.shape[1]
        return cls(codes, tuple(map(str, range(n_classes))), memberships)

    @property
    def strata(self) -> np.ndarray:
        return self.codes

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def content(self) -> tuple:
        return self.codes, self.names, self.memberships

    @property
    def prediction_width(self) -> int:
        return len(self.names)

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the labelled rows."""
        sizes = self.stratum_sizes
        return sizes / sizes.sum()

    @property
    def scored_classes(self) -> np.ndarray:
        """Those that a score of one class against the rest is about: the positive one, or all."""
        return self.present_strata if self.positive is None else np.array([self.positive])

    def take(self, rows: RowSelection) -> Self:
        memberships = None if self.memberships is None else self.memberships[rows]
        return type(self)(self.codes[rows], self.names, memberships, self.positive)

    def with_positive_class(self, shares: np.ndarray) -> Self:
        """Settle it once, by the classes' shares in training, so that every fold has the same."""
        return replace(self, positive=positive_class(self.names, shares))

    def featureless(self) -> ClassPrediction:
        shares = self.shares
        labels = np.full(len(self), shares.argmax())
        return ClassPrediction(labels, np.tile(shares, (len(self), 1)))

    def perfect(self) -> ClassPrediction:
        return ClassPrediction(self.codes)

    def hits(self, prediction: ClassPrediction) -> np.ndarray:
        return prediction.labels == self.codes

    def credits(self, prediction: ClassPrediction) -> np.ndarray:
        return self.hits(prediction).astype(np.int8)

    def columns(self, prediction: ClassPrediction) -> dict[str, Any]:
        names = np.array([*self.names, None], dtype=object)
        columns = {"label": names[self.codes], "predicted": names[prediction.labels]}
        if prediction.probabilities is not None:
            for name, column in zip(self.names, prediction.probabilities.T, strict=True):
                columns[f"probability_{name}"] = column
        return columns


def positive_class(names: Sequence[str], shares: np.ndarray) -> int | None:
    """Of two classes, that which is not called a control; or the rarer; or else the second."""
    present: list[int] = np.flatnonzero(shares > 0).tolist()
    if len(present) != 2:
        return None

    def rank(code: int) -> tuple:
        return names[code].strip().casefold() in _NEGATIVE_NAMES, shares[code], -code

    return min(present, key=rank)
