"""A candidate is one grid point: preprocessing, a method or a chain of them, and a classifier."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

from dimred_dask.blocks.layout import SURELY_EXACT_SIDE
from dimred_dask.methods.core.routing import MOST_EXACT_ROWS, Routing
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.storage.fingerprints import digest


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str  # as the user wrote it, such as "fisher+lda"
    params: dict[str, Any]  # likewise
    transforms: tuple[Step, ...]
    classifier: Any  # a step; None for a model without labels
    stand_in: Step | None = None  # for the classifier, on test folds: k-means, or a matcher

    @property
    def scored_steps(self) -> tuple[Step, ...]:
        last = self.stand_in or self.classifier
        return self.transforms if last is None else (*self.transforms, last)

    @property
    def saved_steps(self) -> tuple[Step, ...]:
        return self.transforms if self.classifier is None else (*self.transforms, self.classifier)

    @cached_property
    def key(self) -> str:
        steps = (*self.transforms, self.stand_in, self.classifier)
        return digest([step.key for step in steps if step is not None])

    @property
    def preprocess(self) -> list[str]:
        return [step.name for step in self.transforms if isinstance(step, Preprocess)]

    @property
    def checked_steps(self) -> list[str]:
        """The preprocessing as the checks of a design try it: on all features."""
        preparing = self.transforms[0].preparing if self.transforms else None
        return self.preprocess if preparing is None else list(preparing)

    @property
    def families(self) -> tuple[Hashable, ...]:
        """Equal for candidates that the same solves serve."""
        return tuple(step.family for step in self.transforms)

    def has_more_to_show(self, *, has_pixels: bool) -> bool:
        """Whether a report needs its fit. A projection of pixels has basis images."""
        return any(s.has_more_to_show or (has_pixels and s.may_mix) for s in self.transforms)

    def routed(self, routing: Routing, size: Size) -> "Candidate":
        """The same point, with each step's route settled by the size of all samples there."""
        n_rows = size.n_samples * prod(step.n_copies for step in self.transforms)
        is_modest = min(n_rows, size.n_features) <= SURELY_EXACT_SIDE and n_rows <= MOST_EXACT_ROWS
        if is_modest and not routing.exact:
            return self
        steps = []
        for step in self.transforms:
            steps.append(step.routed(routing, size))
            size = steps[-1].leaving(size)
        classifier = self.classifier and self.classifier.routed(routing, size)
        return replace(self, transforms=tuple(steps), classifier=classifier)

    def abridged(self) -> "Candidate":
        """The same point with its solvers stopped early, which is enough to tell good from bad."""
        steps = tuple(step.abridged() for step in self.transforms)
        return self if steps == self.transforms else replace(self, transforms=steps)

    def n_used(self, size: Size) -> int:
        """How many of the features its predictions rest on."""
        arriving = zip(self.transforms, sizes := self.sizes(size), strict=False)
        return next((mixed for step, mixed in arriving if step.may_mix), sizes[-1]).n_features

    def sizes(self, size: Size) -> list[Size]:
        """The size of the data as it reaches each transform, and then the classifier."""
        sizes = [size]
        for step in self.transforms:
            sizes.append(step.leaving(sizes[-1]))
        return sizes
