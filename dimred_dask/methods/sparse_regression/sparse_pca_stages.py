"""Pose the problem of `sparse_pca_solver` for a training set, and solve it once."""

from dataclasses import replace

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.kernels.eigen import significant
from dimred_dask.kernels.totals import row_norms
from dimred_dask.methods.core.leading import N_AXES, centred_view, leading, scatter_trace, scores_on
from dimred_dask.methods.core.results import Scores, iteration_details
from dimred_dask.methods.core.stages import centred, column_spread, gram, tunes_in_float32
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.sparse_regression import sparse_pca_solver as solver
from dimred_dask.methods.sparse_regression.sparse_pca_axes import Modelled

Penalty = float | str

_AUTO_SHARE = 0.25


def row_norm_scores(
    data: TrainingSet,
    kept: bytes,
    iterates: bool,
    name: str,
    alpha: Penalty,
    beta: Penalty,
    max_iter: int,
    tol: float,
) -> Scores:
    """W's row norms, of all columns or the `kept`. Warnings call alpha by this `name`."""
    problem, alpha_max = _problem(data, kept, iterates)
    alpha, beta = (_AUTO_SHARE * alpha_max if p == "auto" else float(p) for p in (alpha, beta))
    penalties = alpha, beta
    if data.is_tuning and isinstance(problem, solver.Exact):
        penalties = problem.representative(alpha, beta)
    norms, history, converged = _solved(data, kept, iterates, penalties, max_iter, tol)
    varying = column_spread(data).within > 0
    varying = varying[np.frombuffer(kept, dtype=np.intp)] if kept else varying
    notes: tuple[str, ...] = ()
    if alpha >= alpha_max or norms.max() < 10 * solver.DELTA:
        notes = (
            f"At {name}={alpha:g}, beta={beta:g} the exact solution is 0 (alpha_max is "
            f"{alpha_max:.4g}), and only the smoothing orders the features. Lower {name} or beta.",
        )
    elif varying.sum() > 1 and norms[varying].min() > 0.999:
        notes = (
            f"At {name}={alpha:g} every feature rebuilds itself, so all scores are near 1. "
            f"Raise {name} toward alpha_max, {alpha_max:.4g}.",
        )
    details = iteration_details(history, solver.HISTORY, converged) | {"alpha_max": alpha_max}
    return Scores(norms * varying, details, notes)


@stage
def _problem(data: TrainingSet, kept: bytes, iterates: bool) -> tuple[solver.Problem, float]:
    columns = np.frombuffer(kept, dtype=np.intp) if kept else slice(None)
    floor = solver.DELTA * np.sqrt(column_spread(data).within[columns].sum() / data.shape[0])
    problem: solver.Problem
    if iterates:
        problem = (
            _modelled(data).of_columns(columns, floor)
            if kept
            else replace(_modelled(data), floor=floor)
        )
    elif kept:
        problem = _exact(data.with_matrix(materialize(data.matrix.take(columns=columns))), floor)
    else:
        problem = _exact(data, floor)
    return problem, problem.largest_useful_alpha()


def _exact(data: TrainingSet, floor: float) -> solver.Problem:
    X = centred(data)
    if data.matrix.tall:
        scatter_trace(data)  # refuses data without any variation
        return solver.Exact(X, floor, None)
    spectrum = significant(gram(data), cut=1e-12)
    whitened = None
    if tunes_in_float32(data):
        whitened = solver.Whitened.of(X.read(), spectrum)
    return solver.Exact(X, floor, spectrum.vectors * np.sqrt(spectrum.values), whitened)


@stage
def _modelled(data: TrainingSet) -> Modelled:
    found = leading(data, N_AXES)
    X = centred_view(data)
    scores = scores_on(data, found.vectors).collect()
    by_row = row_norms(X) ** 2 - np.einsum("ij,ij->i", scores, scores)
    by_column = column_spread(data).within - found.vectors**2 @ found.values
    data.cache.note(
        "model",
        f"Features were rebuilt from {len(found.values)} axes and their own variance, without "
        "their other correlations.",
        variance_share=float(found.values.sum() / scatter_trace(data)),
    )
    return Modelled(found.vectors, scores, np.maximum(by_row, 0), np.maximum(by_column, 0), 0.0)


@stage
def _solved(
    data: TrainingSet,
    kept: bytes,
    iterates: bool,
    penalties: tuple[float, float],
    max_iter: int,
    tol: float,
) -> tuple[np.ndarray, np.ndarray, bool]:
    return solver.solve(_problem(data, kept, iterates)[0], *penalties, max_iter, tol)
