"""Fit candidates on one training set. Those that begin alike share those steps, as a tree does."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

from dimred_dask.blocks.packing import packed
from dimred_dask.methods.core.training import Spent
from dimred_dask.steps.protocol import Failure, Fitted, Step, attempt
from dimred_dask.steps.samples import Samples

T = TypeVar("T")
Path = tuple[T, Sequence[Step]]  # anything that names a candidate, and its steps


@dataclass(frozen=True, eq=False)
class Node:
    """Training and test rows after some steps, with those steps as fitted."""

    train: Samples
    test: Samples | None
    fitted: tuple[Fitted, ...] = ()
    spent: Spent = field(default_factory=dict)  # on fitting them

    def through(self, step: Fitted, spent: Spent | None = None) -> "Node":
        test = None if self.test is None else self.test.with_matrix(step.apply(self.test))
        train = step.for_training(self.train)
        return Node(train, test, (*self.fitted, step), self.spent | (spent or {}))

    @cached_property
    def materialized(self) -> "Node":
        test = None if self.test is None else self.test.materialized()
        return replace(self, train=self.train.materialized(), test=test)

    @cached_property
    def packed(self) -> "Node | None":
        """Large sparse rows, with the steps so far applied once.

        None for any others: a node that remembered itself would hold its rows past its task's end.
        """
        if (matrix := packed(self.train.matrix)) is self.train.matrix:
            return None
        test = None if self.test is None else self.test.with_matrix(packed(self.test.matrix))
        return replace(self, train=self.train.with_matrix(matrix), test=test)


@dataclass(frozen=True, eq=False)
class Leaf:
    """A path's last step as fitted, and what it was fitted on."""

    node: Node
    last: Fitted
    spent: Spent  # on the last

    @property
    def seconds(self) -> float:
        return sum((self.node.spent | self.spent).values())

    @property
    def fitted(self) -> tuple[Fitted, ...]:
        return *self.node.fitted, self.last


def grow(node: Node, paths: Sequence[Path[T]]) -> Iterator[tuple[T, Leaf | Failure]]:
    """Fit every path, depth first, so that only one branch's rows are held at a time."""
    families: dict[Hashable, dict[str, list[Path[T]]]] = {}
    for path in paths:
        step = path[1][0]
        families.setdefault(step.family, {}).setdefault(step.key, []).append(path)
    for branches in families.values():
        members = [branch[0][1][0] for branch in branches.values()]
        start = attempt(_input_for, members[0], node)
        fits = [start] * len(members)
        spent = Spent()
        if isinstance(start, Node):
            fit = partial(members[0].fit_many, start.train, members)
            fits, spent = start.train.cache.timing(fit)  # type: ignore[arg-type]
        for branch, fitted in zip(branches.values(), fits, strict=True):
            yield from _branch(start, fitted, spent, branch)  # type: ignore[arg-type]


def _input_for(step: Step, node: Node) -> Node:
    if step.reads_often(node.train.matrix):
        return node.materialized
    if step.needs_raw_values:
        return node
    return node.packed or node


def _branch(
    node: Node, fitted: Fitted | Failure, spent: Spent, paths: list[Path[T]]
) -> Iterator[tuple[T, Leaf | Failure]]:
    end = fitted if isinstance(fitted, Failure) else Leaf(node, fitted, spent)
    yield from ((name, end) for name, steps in paths if len(steps) == 1)
    if longer := [(name, steps[1:]) for name, steps in paths if len(steps) > 1]:
        after = fitted if isinstance(fitted, Failure) else attempt(node.through, fitted, spent)
        if isinstance(after, Failure):
            yield from ((name, after) for name, _ in longer)
        else:
            yield from grow(after, longer)
