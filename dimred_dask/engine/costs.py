"""Rough time of candidates, to size tasks and to tell the user what to expect."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from dimred_dask.engine.candidates import Candidate
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.preprocessing.transforms import Preprocess

_WORTH_SHARING = 6  # times their time
_NEXT_TO_NOTHING = 0.02
_STAGES = ""  # names what methods compute from an input, beside the steps that made it
_LONGEST_KIN = 300  # seconds, if none of them coincided


@dataclass(frozen=True, eq=False)
class Unit:
    """Candidates that the same solves serve. They are computed together."""

    candidates: list[Candidate]
    seconds: float
    method_seconds: float  # paid once by each task that holds units of this method
    common: dict[tuple[str, ...], float]  # and once by each that needs this input

    @property
    def shared_seconds(self) -> float:
        return self.method_seconds + sum(self.common.values())

    @property
    def seconds_alone(self) -> float:
        return self.seconds + self.shared_seconds

    @cached_property
    def kin(self) -> Hashable:
        """Equal for units that may prove to be the same solve; None if it shares none."""
        first = self.candidates[0]
        kins = tuple(step.kin for step in first.transforms if step.kin is not None)
        return (first.name, *first.preprocess, *kins) if kins else None


def units_of(candidates: Sequence[Candidate], size: Size) -> list[Unit]:
    """Group candidates by their solves, in order of first appearance."""
    groups: dict[tuple, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(candidate.families, []).append(candidate)
    return [_unit(group, size) for group in groups.values()]


def total_seconds(units: Sequence[Unit]) -> float:
    """The time on one core for all these units on one fold."""
    return sum(_charges(units))


def seconds_by_key(candidates: Sequence[Candidate], size: Size) -> dict[str, float]:
    """The time for each candidate's key, if they run in turn and the first pays what is shared."""
    units = units_of(candidates, size)
    seconds = {candidate.key: 0.0 for candidate in candidates}
    return seconds | dict(zip((u.candidates[0].key for u in units), _charges(units), strict=True))


def _charges(units: Sequence[Unit]) -> Iterator[float]:
    paid: set[Hashable] = set()
    for unit in units:
        shared = _shared_by_key(unit)
        yield unit.seconds + sum(seconds for key, seconds in shared.items() if key not in paid)
        paid.update(shared)


def _unit(candidates: list[Candidate], size: Size) -> Unit:
    seconds = 0.0
    shared = 0.0
    common = {}
    solved = set()
    for candidate in candidates:
        keys: tuple[str, ...] = ()
        is_early = True  # until a reducer makes the input this unit's own
        for step, arriving in zip(candidate.scored_steps, candidate.sizes(size), strict=False):
            if (solve := (*keys, step.family)) not in solved:
                solved.add(solve)
                cost = step.cost(arriving)
                seconds += cost.each + (0 if is_early else cost.shared + cost.common)
                shared += cost.shared if is_early else 0
                if is_early and cost.common:
                    part = step.key if isinstance(step, Preprocess) else _STAGES
                    common[*keys, part] = cost.common
            keys = (*keys, step.key)
            is_early = is_early and isinstance(step, Preprocess)
    return Unit(candidates, seconds, shared, common)


def batches_of(units: Sequence[Unit], length: float, share: float) -> Iterator[list[Unit]]:
    """Pack units into tasks of about `length` seconds, or longer to be worth their shared stages.

    None grows past a worker's `share` of all the work, unless by a unit that costs next to nothing.
    """
    batch: list[Unit] = []
    paid: set[Hashable] = set()
    seconds = 0.0
    for group in _sharers(units):
        for number, unit in enumerate(group):
            shared = _shared_by_key(unit)
            added = unit.seconds + sum(cost for key, cost in shared.items() if key not in paid)
            limit = max(length, min(_WORTH_SHARING * unit.shared_seconds, share))
            if number > 0 and unit.kin is not None:
                limit = max(limit, min(_LONGEST_KIN, share / 2))
            # A group that would not fit whole starts a task of its own.
            coming = added if number > 0 else added + sum(other.seconds for other in group[1:])
            if (
                batch
                and seconds + coming > limit
                and coming > _NEXT_TO_NOTHING * unit.seconds_alone
            ):
                yield batch
                batch = []
                paid = set()
                seconds = 0.0
                added = unit.seconds_alone
            batch.append(unit)
            paid.update(shared)
            seconds += added
    if batch:
        yield batch


def _sharers(units: Sequence[Unit]) -> list[list[Unit]]:
    """Groups of kin, or else of those that need the same stages; in order of first appearance."""
    groups: dict[Hashable, list[Unit]] = {}
    for unit in units:
        uses_common_stage = any(key[-1] == _STAGES for key in unit.common)
        stages = tuple(unit.common) if uses_common_stage else unit
        groups.setdefault(unit.kin or stages, []).append(unit)
    return list(groups.values())


def _shared_by_key(unit: Unit) -> dict[Hashable, float]:
    shared: dict[Hashable, float] = {unit.candidates[0].name: unit.method_seconds}
    shared.update(unit.common.items())
    return shared
