"""Rough time and memory of candidates, to size tasks and to tell the user what to expect."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from dimred_dask.blocks.cluster import machine_memory, task_memory
from dimred_dask.blocks.layout import block_bytes, is_small, most_small_bytes
from dimred_dask.engine.candidates import Candidate
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.classifier import Classifier
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples

PROCESS_BYTES = 350 * 2**20  # Python with our libraries loaded
# A task holds the data, a fold of it, its preprocessed and centred forms, and a solver's state.
_COPIES_IN_A_TASK = 10
_MAX_LOADED_BYTES = 2**30
_SAMPLED_BYTES = 512 * 2**20  # for the checks, the model's profile and the report
# In the sizes of a pass's result: a fold's bases, and the partial sums that a worker holds.
_RESULTS_IN_A_FOLD = 30
_RESULTS_IN_A_TASK = 6
_BYTES_A_ROW = 100
_BYTES_A_REDUCED_ROW = 2400
_MOST_FOLDS_AT_ONCE = 24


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
        shared = {unit.candidates[0].name: unit.method_seconds} | unit.common
        yield unit.seconds + sum(seconds for key, seconds in shared.items() if key not in paid)
        paid.update(shared)


def fits_in_a_task(samples: Samples) -> bool:
    """Whether a fold is best solved inside one task, and not by passes over the cluster."""
    n_bytes = samples.matrix.nbytes
    need = PROCESS_BYTES + _COPIES_IN_A_TASK * n_bytes + samples.size.solver_bytes
    return samples.matrix.in_memory or (n_bytes <= _MAX_LOADED_BYTES and need <= task_memory())


def folds_at_once(samples: Samples, candidates: Sequence[Candidate]) -> int:
    """How many streamed folds can share their passes, in this process's memory and a worker's."""
    here, in_a_task = _fold_bytes(samples.size, candidates)
    room = min(machine_memory() // (2 * here), (task_memory() - PROCESS_BYTES) // (2 * in_a_task))
    return max(1, min(room, _MOST_FOLDS_AT_ONCE))


def memory_needed(
    samples: Samples, candidates: Sequence[Candidate], n_folds: int, n_slots: int
) -> tuple[int, int]:
    """The most that the job's own process would hold, and a worker, if there are `n_slots`."""
    size = samples.size
    learning = classifier_bytes(candidates, samples.size)
    held = PROCESS_BYTES + min(3 * samples.matrix.nbytes, _SAMPLED_BYTES)
    if fits_in_a_task(samples):
        fold = 6 * samples.matrix.nbytes + largest_solve(candidates, size).solver_bytes
        return (held, PROCESS_BYTES + fold) if n_slots else (held + fold, 0)
    count = min(folds_at_once(samples, candidates), max(n_folds, 1))
    here, in_a_task = _fold_bytes(size, candidates)
    # A classifier's rows stay with their fold, while its working copies soon go.
    held += count * (here + learning // 3) + 2 * learning // 3
    # Reduced rows on their way to this process are shared among the workers.
    in_a_task += min(_BYTES_A_REDUCED_ROW * size.n_samples, most_small_bytes()) // max(n_slots, 1)
    return held, PROCESS_BYTES + 32 * block_bytes() + count * in_a_task + 2 * learning // 3


def _fold_bytes(size: Size, candidates: Sequence[Candidate]) -> tuple[int, int]:
    """What a streamed fold holds in this process, and in each task of a pass."""
    square = largest_solve(candidates, size)
    result = 8 * max(square.short**2, size.n_features * max(64, size.n_classes))
    bases = _RESULTS_IN_A_FOLD * 8 * size.n_features * max(64, size.n_classes)
    reduced = min(_BYTES_A_REDUCED_ROW * size.n_samples, 32 * block_bytes())  # More is stored.
    rows = _BYTES_A_ROW * size.n_samples + reduced
    return square.solver_bytes + bases + rows, _RESULTS_IN_A_TASK * result


def classifier_bytes(candidates: Sequence[Candidate], size: Size) -> int:
    """The most that any of their classifiers holds while it learns; 0 if the data is small."""
    if is_small(size.n_samples, size.n_features):
        return 0
    last = ((c.classifier, c.sizes(size)[-1]) for c in candidates)
    return max(
        (step.peak_bytes(size) for step, size in last if isinstance(step, Classifier)), default=0
    )


def largest_solve(candidates: Sequence[Candidate], size: Size) -> Size:
    """The size at the step, among all these, that needs the largest square matrix."""
    sizes = [
        arriving
        for candidate in candidates
        for step, arriving in zip(candidate.transforms, candidate.sizes(size), strict=False)
        if isinstance(step, Reducer) and step.holds_square
    ]
    return max(sizes, key=lambda arriving: arriving.short, default=size.with_features(1))


def _unit(candidates: list[Candidate], size: Size) -> Unit:
    seconds = 0.0
    shared = 0.0
    common = {}
    solved = set()
    for candidate in candidates:
        keys: tuple[str, ...] = ()
        is_early = True  # until a reducer makes the input this unit's own
        for step, arriving in zip(candidate.scored_steps, candidate.sizes(size), strict=True):
            if (solve := (*keys, step.family)) not in solved:
                solved.add(solve)
                cost = step.cost(arriving)
                seconds += cost.each + (0 if is_early else cost.shared + cost.common)
                shared += cost.shared if is_early else 0
                if is_early and cost.common:
                    common[*keys, step.key if isinstance(step, Preprocess) else ""] = cost.common
            keys = (*keys, step.key)
            is_early = is_early and isinstance(step, Preprocess)
    return Unit(candidates, seconds, shared, common)
