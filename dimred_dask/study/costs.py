"""Rough time and memory of recipes, to size tasks and to tell the user what to expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from dimred_dask.blocks.layout import block_bytes
from dimred_dask.methods.sizes import Size
from dimred_dask.study.classifiers import classifier_seconds
from dimred_dask.study.recipes import Recipe
from dimred_dask.study.samples import PROCESS_BYTES, Samples


@dataclass(frozen=True, eq=False)
class Unit:
    """Recipes that the same solves serve. They are computed, and stored, together."""

    recipes: list[Recipe]
    seconds: float
    shared_seconds: float  # paid once by each task that holds units of this method


def units_of(recipes: Sequence[Recipe], size: Size, max_gallery: int) -> list[Unit]:
    """Group recipes by their solves, in order of first appearance."""
    groups: dict[tuple, list[Recipe]] = {}
    for recipe in recipes:
        groups.setdefault(recipe.solves, []).append(recipe)
    return [_unit(group, size, max_gallery) for group in groups.values()]


def total_seconds(units: Sequence[Unit]) -> float:
    """The time on one core for all these units on one fold."""
    runs = [list(run) for _, run in groupby(units, key=lambda unit: unit.recipes[0].name)]
    return sum(run[0].shared_seconds + sum(unit.seconds for unit in run) for run in runs)


def worker_bytes(samples: Samples, recipes: Sequence[Recipe]) -> int:
    """The memory that a worker needs, if it holds whole folds or else only blocks."""
    data = 6 * samples.matrix.nbytes if samples.fits_in_a_task() else 24 * block_bytes()
    return PROCESS_BYTES + data + largest_solve(recipes, samples.size).solver_bytes


def largest_solve(recipes: Sequence[Recipe], size: Size) -> Size:
    """The size at the step, among all these, that needs the largest square matrix."""
    sizes = [
        arriving
        for recipe in recipes
        for step, arriving in zip(recipe.steps, recipe.sizes(size), strict=False)
        if step.method._needs_square
    ]
    return max(sizes, key=lambda arriving: arriving.short, default=size.with_features(1))


def _unit(recipes: list[Recipe], size: Size, max_gallery: int) -> Unit:
    seconds, shared, solved = 0.0, 3 * size.scan, set()
    for recipe in recipes:
        *sizes, last = recipe.sizes(size)
        seconds += classifier_seconds(recipe.classifier, last, max_gallery)
        for position, (step, arriving) in enumerate(zip(recipe.steps, sizes, strict=True)):
            if (solve := (*recipe.steps[:position], step.family)) not in solved:
                solved.add(solve)
                cost = step.build()._cost(arriving)
                seconds += cost.each + (cost.shared if position else 0)
                shared += 0 if position else cost.shared
    return Unit(recipes, seconds, shared)
