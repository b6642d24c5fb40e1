"""panel.csv and features.csv: the features on which models rest."""

from collections.abc import Container, Iterable, Sequence

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Entrywise
from dimred_dask.data.dataset import Dataset, feature_names
from dimred_dask.engine.trials import FoldResult
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.stages import labelled
from dimred_dask.model.chain import feature_table
from dimred_dask.model.model import Model
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.preprocessing.panels import PANEL
from dimred_dask.steps.samples import Samples

_FEATURE_COLUMNS = ["method", "feature", "rank", "score", "frequency"]
_MOST_IMPORTANT = 100  # are listed of a model that selects none


def chosen_shares(fold_results: Sequence[FoldResult], n_features: int) -> np.ndarray:
    """For each feature, the share of these folds that chose it; NaN if none made a choice."""
    chosen = [fold_result.chosen for fold_result in fold_results if fold_result.chosen is not None]
    if not chosen:
        return np.full(n_features, np.nan)
    return np.bincount(np.concatenate(chosen), minlength=n_features) / len(fold_results)


def rankings_table(fits: Iterable[tuple[Model, Sequence[FoldResult]]]) -> pd.DataFrame:
    """features.csv: each model's ranking, if it has one, with how often its folds chose each."""
    parts = [
        feature_table(model).assign(
            frequency=chosen_shares(fold_results, model.n_features)[model._ranked.columns]
        )
        for model, fold_results in fits
        if model._ranked is not None
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_FEATURE_COLUMNS)


def panel_columns(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The features to list and their weights, the most important first."""
    assert model._shift.profile is not None
    used = used_columns(model._steps, model.n_features)
    weights = model._shift.profile.weights
    order = np.argsort(-weights, kind="stable")
    selects = model._ranked is not None and model._ranked.n_chosen == len(used)
    selects |= any(step.startswith(PANEL) for step in model.preprocess)
    order = order if selects else order[weights[order] > 0][:_MOST_IMPORTANT]
    return used[order], weights[order]


def panel(model: Model, train: Samples, data: Dataset, frequency: np.ndarray) -> pd.DataFrame:
    columns, weights = panel_columns(model)
    train = train.as_classes()
    present = train.classes.present_strata
    classes = np.array(train.classes.names, dtype=object)[present]
    means = np.zeros((len(present), 0))
    if len(columns):
        ascending = np.sort(columns)
        means = _class_means(model, train, ascending)[:, ascending.searchsorted(columns)]
    figures = {"higher_in": classes[np.nan_to_num(means, nan=-np.inf).argmax(axis=0)]}
    figures |= {f"mean_{name}": row for name, row in zip(classes, means, strict=True)}
    figures |= {"weight": weights, "frequency": frequency[columns]}
    names = {"feature": feature_names(data, columns)}
    return pd.DataFrame(names | annotation_beside(names | figures, data, columns) | figures)


def annotation_beside(
    headings: Container[str], data: Dataset, columns: np.ndarray
) -> dict[str, np.ndarray]:
    """What the file says of these features, under headings that ours do not have already."""
    return {
        f"{name}_in_file" if name in headings else name: values[columns]
        for name, values in data.annotation.items()
    }


def _class_means(model: Model, train: Samples, columns: np.ndarray) -> np.ndarray:
    """In the file's units; but counts per million, since reads depend on each sample's depth."""
    if "log_cpm" in model.preprocess:
        steps = model._steps[: model.preprocess.index("log_cpm") + 1]
        train = train.through(steps)
        train = train.with_matrix(train.matrix.then(Entrywise(_unlogged, keeps_zeros=True)))
        columns = used_columns(steps, model.n_features).searchsorted(columns)
    known = labelled(train.with_matrix(train.matrix.take(columns=columns)))
    sums, shares = (
        column_moments(known.matrix.then(Entrywise(func)), known.y).means
        for func in (np.nan_to_num, _is_known)
    )
    return np.where(shares > 0, sums * reciprocal(shares), np.nan)


def _unlogged(values: np.ndarray) -> np.ndarray:
    return np.exp2(values) - 1


def _is_known(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).astype(np.float64)
