"""Rough memory of candidates: it decides where they run, and tells the user what to expect."""

from collections.abc import Sequence

from dimred_dask.blocks.cluster import machine_memory, task_memory
from dimred_dask.blocks.layout import block_bytes, is_small, most_small_bytes
from dimred_dask.blocks.packing import PACKED_SHARE, packed_bytes
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import Unit, units_of
from dimred_dask.kernels.lanczos import BASIS_BYTES
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.classifier import Classifier
from dimred_dask.steps.reducers import Reducer
from dimred_dask.steps.samples import Samples

PROCESS_BYTES = 350 * 2**20  # Python with our libraries loaded
# A task holds the data, a fold of it, its preprocessed and centred forms, and a solver's state.
_COPIES_IN_A_TASK = 10
_MAX_LOADED_BYTES = 2**30
_LONGEST_STREAMING_TASK = 120  # seconds; past this, it is worth spreading each pass
_SAMPLED_BYTES = 256 * 2**20  # for the checks, the model's profile and the report
# In the sizes of a pass's result: a fold's projections, and the partial sums that a worker holds.
_RESULTS_IN_A_FOLD = 4
_RESULTS_IN_A_TASK = 6
_LANCZOS_COLUMNS = 1000
_BYTES_A_ROW = 100
_BYTES_A_REDUCED_ROW = 2400
_MOST_FOLDS_AT_ONCE = 24


def is_held_dense(samples: Samples) -> bool:
    """Whether each worker holds all samples as float64."""
    if samples.size.is_large_and_sparse:
        return False
    n_bytes = samples.matrix.nbytes
    need = PROCESS_BYTES + _COPIES_IN_A_TASK * n_bytes + samples.size.solver_bytes
    return samples.matrix.in_memory or (n_bytes <= _MAX_LOADED_BYTES and need <= task_memory())


def split_by_route(samples: Samples, units: Sequence[Unit]) -> tuple[list[Unit], list[Unit]]:
    """Those that run inside tasks, and those whose passes are spread over the cluster.

    That follows from the workers' memory, and never from their number.
    """
    if samples.matrix.in_memory or is_held_dense(samples):
        return list(units), []
    room = task_memory() - PROCESS_BYTES - _packed_bytes(samples)
    in_tasks = []
    spread = []
    for unit in units:
        need = _fold_bytes(samples.size, unit.candidates)
        need += classifier_bytes(unit.candidates, samples.size)
        if unit.seconds_alone <= _LONGEST_STREAMING_TASK and need <= room:
            in_tasks.append(unit)
        else:
            spread.append(unit)
    return in_tasks, spread


def folds_at_once(samples: Samples, candidates: Sequence[Candidate]) -> int:
    """How many streamed folds can share their passes, in this process's memory and a worker's."""
    here = machine_memory() // (2 * _fold_bytes(samples.size, candidates))
    there = (task_memory() - PROCESS_BYTES) // (2 * _pass_bytes(samples.size, candidates))
    return max(1, min(here, there, _MOST_FOLDS_AT_ONCE))


def memory_needed(
    samples: Samples, candidates: Sequence[Candidate], n_folds: int, n_slots: int
) -> tuple[int, int]:
    """The most that the job's own process would hold, and a worker, if there are `n_slots`."""
    size = samples.size
    in_driver = PROCESS_BYTES + min(3 * samples.matrix.nbytes, _SAMPLED_BYTES)
    units = split_by_route(samples, units_of(candidates, size))
    in_tasks, spread = ([c for unit in some for c in unit.candidates] for some in units)
    task = 0
    if is_held_dense(samples):
        task = 6 * samples.matrix.nbytes + largest_solve(candidates, size).solver_bytes
    elif in_tasks:
        task = _packed_bytes(samples) + 16 * block_bytes() + _fold_bytes(size, in_tasks)
        task += classifier_bytes(in_tasks, size)
    if spread:
        count = min(folds_at_once(samples, spread), max(n_folds, 1))
        learning = classifier_bytes(spread, size)
        # A classifier's rows stay with their fold, while its working copies soon go.
        in_driver += count * (_fold_bytes(size, spread) + learning // 3) + 2 * learning // 3
        task = max(task, 32 * block_bytes() + count * _pass_bytes(size, spread))
    return (in_driver, PROCESS_BYTES + task) if n_slots else (in_driver + task, 0)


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
    sizes = [arriving for step, arriving in _reducers(candidates, size) if step.holds_square]
    return max(sizes, key=lambda arriving: arriving.short, default=size.with_features(1))


def _reducers(candidates: Sequence[Candidate], size: Size) -> list[tuple[Reducer, Size]]:
    return [
        (step, arriving)
        for candidate in candidates
        for step, arriving in zip(candidate.transforms, candidate.sizes(size), strict=False)
        if isinstance(step, Reducer)
    ]


def _packed_bytes(samples: Samples) -> int:
    """Of sparse rows that a task holds while it works on them."""
    if samples.matrix.source.density is None:
        return 0
    n_bytes = packed_bytes(samples.matrix)
    return n_bytes if n_bytes <= PACKED_SHARE * task_memory() else 0


def _projection_bytes(size: Size, candidates: Sequence[Candidate]) -> int:
    """Of the largest map from features to directions, or else of the class means."""
    sizes = [size.n_features * size.n_classes]
    for step, arriving in _reducers(candidates, size):
        if step.may_mix:
            sizes.append(arriving.n_features * step.width(arriving))
    return 8 * max(sizes)


def _fold_bytes(size: Size, candidates: Sequence[Candidate]) -> int:
    """What is held by whoever solves a streamed fold."""
    n_bytes = largest_solve(candidates, size).solver_bytes
    n_bytes += _RESULTS_IN_A_FOLD * _projection_bytes(size, candidates)
    if any(step.iterates for step, _ in _reducers(candidates, size)):
        n_bytes += min(8 * size.n_features * _LANCZOS_COLUMNS, BASIS_BYTES)
    reduced = min(_BYTES_A_REDUCED_ROW * size.n_samples, 32 * block_bytes())  # More is stored.
    return n_bytes + _BYTES_A_ROW * size.n_samples + reduced


def _pass_bytes(size: Size, candidates: Sequence[Candidate]) -> int:
    """What a streamed fold adds to a task of a pass: partial sums, or rows that are gathered."""
    square = 8 * largest_solve(candidates, size).short ** 2
    sums = _RESULTS_IN_A_TASK * max(square, _projection_bytes(size, candidates))
    return max(sums, min(8 * size.n_samples * size.n_features, 2 * most_small_bytes()))
