"""A linear model as one formula on the file's own units, for use without this package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from dimred_dask.errors import InputError
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.coefficients import (
    LinearPart,
    as_reported,
    linear_part,
    not_linear,
    trained_classes,
)
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import needed_columns
from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.predictors.intervals import PredictionInterval, RiskCalibration
from dimred_dask.steps.preprocessing.pictures import AUGMENT, ILLUMINATION
from dimred_dask.steps.preprocessing.scopes import OnAssay
from dimred_dask.steps.preprocessing.transforms import Impute
from dimred_dask.targets.survival import survival_column

INTERCEPT = "(intercept)"
_MOST_ROWS = 10**6
LEVEL = "level"  # the transform of a covariate's category: 1 if it is that one, and otherwise 0
# What each step does to a value x. Two of them depend on all the values of their block.
_WORDING = {
    "": "x",
    "log1p": "ln(1 + x)",
    "log_cpm": "log2(1 + 1e6 x / total)",
    "asinh": "asinh(x / {scale!r})",
    "unit_rows": "x / length",
    LEVEL: "1 or 0",
}
_OBSTACLES = {
    ILLUMINATION: "filters each picture. Give --preprocess unit_rows",
    "thin": "thins the counts at random. Give --allow depth, if library size is no confounder",
    "correct_batches": "corrects each new batch by that batch's own samples. Leave that step out",
}


class NoFormulaError(InputError):
    """Says why, and how to get a model that is one."""


@dataclass(frozen=True, eq=False)
class Block:
    """Terms that pass through one transform."""

    transform: str
    inputs: list[str]  # the name of each term's feature or covariate
    coefficients: np.ndarray  # (terms, scores)
    if_missing: np.ndarray  # the value that stands in; for levels, their shares
    scale: float = 1.0  # of asinh
    levels: list[str] | None = None

    @property
    def wording(self) -> str:
        return _WORDING[self.transform].format(scale=self.scale)

    @property
    def terms(self) -> list[str]:
        return (
            self.inputs
            if self.levels is None
            else [f"{self.inputs[0]}={level}" for level in self.levels]
        )


@dataclass(frozen=True, eq=False)
class Formula:
    """Scores are the intercepts plus each block's transformed values times its coefficients."""

    kind: str  # two_classes, classes, continuous or survival
    classes: list[str]  # of two, the positive one first
    intercepts: np.ndarray
    blocks: list[Block]
    constants: dict[str, Any]  # by which scores become predictions; each kind has its own

    def table(self) -> pd.DataFrame:
        """formula.csv. With over two classes, each has its rows."""
        parts = []
        for number, intercept in enumerate(self.intercepts):
            rows = [pd.DataFrame({"term": [INTERCEPT], "coefficient": intercept})]
            for block in self.blocks:
                columns = {"term": block.terms, "coefficient": block.coefficients[:, number]}
                more = {"of": block.wording, "if_missing": block.if_missing}
                rows.append(pd.DataFrame(columns | more))
            part = pd.concat(rows)
            parts.append(part.assign(**{"class": self.classes[number]}) if self.classes else part)
        return pd.concat(parts, ignore_index=True)


def formula_of(model: FittedChain) -> Formula:
    part = linear_part(model)
    calibration = model._calibration
    if model._classifier is None:
        raise NoFormulaError("This model predicts nothing, and so is no formula. Give it labels.")
    if part is None:
        raise NoFormulaError(
            f"{not_linear(model)}, and so is no formula. Search again with our own methods and "
            "--classifiers linear."
        )
    has_doubt = isinstance(calibration, Calibration) and calibration.doubt > 0
    if model._shift.profile is None or has_doubt:
        raise NoFormulaError("This model is from an earlier release. Fit it again for a formula.")
    if model.score_by == "group":
        raise NoFormulaError(
            "This model averages its predictions over a group, and so is no formula. Give "
            "--score-by sample."
        )
    blocks = _feature_blocks(model, part)
    intercepts = as_reported(model, part.intercepts)
    for block in _covariate_blocks(model, part):
        blocks.append(block)
        intercepts = intercepts - block.if_missing @ block.coefficients
    if not model.classes:
        return Formula(str(model.outcome), [], intercepts, blocks, _numeric_constants(calibration))
    codes = trained_classes(model)
    names = [model.classes[code] for code in codes]
    calibration = calibration if isinstance(calibration, Calibration) else Calibration(power=1.0)
    offsets = calibration.offsets(len(model.classes))[codes]
    if len(codes) > 2:
        return Formula(
            "classes", names, intercepts + offsets, blocks, {"offsets": offsets.tolist()}
        )
    offset = offsets[0] - offsets[1]
    threshold = float(expit(offset + calibration.power * (calibration.cut or 0.0)))
    return Formula("two_classes", names, intercepts + offset, blocks, {"threshold": threshold})


def formula_files(model: FittedChain) -> dict[str, pd.DataFrame]:
    """formula.csv, if the model is a formula, and not one of millions of terms."""
    if len(model.classes) * model.n_features > _MOST_ROWS:
        return {}
    try:
        return {"formula.csv": formula_of(model).table()}
    except NoFormulaError:
        return {}


def _feature_blocks(model: FittedChain, part: LinearPart) -> list[Block]:
    """Follow each feature through the early steps, of which one at most may transform it."""
    profile = model._shift.profile
    assert profile is not None
    alive = np.arange(model.n_features)
    if_missing = np.zeros(model.n_features)
    if_missing[needed_columns(model._steps, model.n_features)] = profile.raw_means
    is_filled = np.zeros(model.n_features, dtype=bool)
    numbers = np.zeros(model.n_features, dtype=int)  # of each feature's transform
    transforms: list[tuple[str, float]] = [("", 1.0)]
    for step in model._steps[: part.n_early]:
        if (kept := step.kept_columns()) is not None:
            alive = alive[kept]
            continue
        if step.kind == AUGMENT:
            continue
        columns = alive[step.columns] if isinstance(step, OnAssay) else alive
        step = step.step if isinstance(step, OnAssay) else step
        if isinstance(step, Impute):
            for number in np.unique(numbers[columns]):
                chosen = (numbers[columns] == number) & ~is_filled[columns]
                if_missing[columns[chosen]] = _undone(step.means[chosen], *transforms[number])
            is_filled[columns] = True
        elif step.kind in _WORDING and not numbers[columns].any():
            numbers[columns] = len(transforms)
            transforms.append((step.kind, getattr(step, "cofactor", 1.0)))
        else:
            cause = _OBSTACLES.get(step.kind, "transforms a feature twice. Use --preprocess auto")
            raise NoFormulaError(f"This model is no formula, since it {cause}.")
    weights = np.zeros((model.n_features, as_reported(model, part.intercepts).size))
    weights[alive] = as_reported(model, part.weights)
    names = np.array(model.feature_names or list(map(str, range(model.n_features))), dtype=object)
    blocks = []
    for number, (transform, scale) in enumerate(transforms):
        is_needed = weights.any(axis=1) | (transform in ("log_cpm", "unit_rows"))
        if len(members := np.flatnonzero((numbers == number) & is_needed)):
            blocks.append(
                Block(transform, list(names[members]), weights[members], if_missing[members], scale)
            )
    return blocks


def _undone(values: np.ndarray, transform: str, scale: float) -> np.ndarray:
    """The raw values behind these. Gaps never reach a transform that depends on a whole block."""
    if transform == "asinh":
        return scale * np.sinh(values)
    return np.expm1(values) if transform == "log1p" else values


def _covariate_blocks(model: FittedChain, part: LinearPart) -> list[Block]:
    blocks = []
    start = 0
    for step in (step for step in model._steps if isinstance(step, WithCovariates)):
        weights = as_reported(model, part.of_covariates)
        for name, levels in zip(step.names, step.levels, strict=True):
            span = slice(start, start + len(levels or [name]))
            start = span.stop
            transform = LEVEL if levels else ""
            blocks.append(Block(transform, [name], weights[span], step.means[span], levels=levels))
    return blocks


def _numeric_constants(calibration: Any) -> dict[str, Any]:
    if isinstance(calibration, PredictionInterval):
        return {"half_width": calibration.half_width}
    if not isinstance(calibration, RiskCalibration):
        return {}
    constants: dict[str, Any] = {"median": calibration.slope * calibration.median}
    if calibration.horizon is not None:
        constants |= {"hazard": calibration.hazard, "column": survival_column(calibration.horizon)}
    return constants
