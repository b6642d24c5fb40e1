"""Any scikit-learn transformer or classifier as a step. It is given its rows in memory."""

import copy
import inspect
import re
import socket
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from types import CodeType
from typing import Any, Self

import numpy as np
from scipy import sparse

from dimred_dask.blocks.arrays import frame_of, framed
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError, MissingCodeError
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.steps.external.source_code import (
    Parcel,
    SourceFile,
    identity,
    importable,
    parts_of,
    sources_of,
)
from dimred_dask.steps.predictors.classifier import ClassifierOptions, Labeller
from dimred_dask.steps.predictors.regression import numeric_prediction
from dimred_dask.steps.protocol import Fitted, RankedFeatures, Step
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.upgrade import upgraded_estimator
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.numeric import NumericPrediction, NumericTarget
from dimred_dask.targets.survival import Survival

_KNOWN_PACKAGES = ("sklearn", "dimred_dask")
_HISTORIES = ("history_", "loss_curve_", "objective_", "error_")


class _Carried:
    """Holds an estimator, which takes its user's source along to other processes."""

    estimator: Any

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        if "estimator" in attributes:
            attributes["parcel"] = Parcel.of(attributes.pop("estimator"))
        return attributes

    def __getattr__(self, name: str) -> Any:
        # Opened on first use, so that Dask's scheduler, which unpickles tasks too, runs none of it.
        if name != "estimator" or "parcel" not in vars(self):
            raise AttributeError(name)
        with _blamed("The estimator"):
            return vars(self).setdefault("estimator", vars(self)["parcel"].opened())


class ForeignFit(_Carried, Fitted):
    runs_foreign_code = True

    def state(self) -> dict[str, Any]:
        import skops.io

        with _blamed(f"Saving {type(self.estimator).__name__}"):
            content = skops.io.dumps(self.estimator)
        sources = [asdict(source) for source in sources_of(self.estimator)]
        return super().state() | {"estimator": content, "sources": sources}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        import skops.io

        sources = [SourceFile(**source) for source in state.pop("sources")]
        content = upgraded_estimator(state.pop("estimator"))
        types = skops.io.get_untrusted_types(data=content)
        try:
            with importable(sources):
                state["estimator"] = skops.io.loads(content, trusted=types)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The estimator needs code that is not here: {error}. Install it or, if a notebook "
                "defined it, define it again first. A class in a .py file is saved with the model."
            ) from error
        return cls(**state)


@dataclass(eq=False)
class ForeignTransform(ForeignFit, kind="foreign_transformer"):
    estimator: Any

    mixes = True

    def apply(self, rows: Samples) -> Matrix:
        with _blamed(type(self.estimator).__name__):
            X = _given_to(self.estimator, rows.matrix)
            output = framed(self.estimator.transform(X))
            if output.shape[0] != rows.shape[0]:
                raise ValueError(f"it made {output.shape[0]} rows of {rows.shape[0]}")
        return output

    def details(self) -> dict[str, Any]:
        """Its convergence, if it keeps a history as our methods do, or one value an iteration."""
        kept = (getattr(self.estimator, name, None) for name in _HISTORIES)
        history = next((values for values in kept if values is not None), None)
        if not (isinstance(history, np.ndarray) and history.dtype.names):
            try:
                values = np.asarray(history, dtype=float).reshape(-1)
            except (TypeError, ValueError):
                return {}
            changes = np.abs(np.diff(values)) * reciprocal(np.abs(values[1:]))
            history = changes.astype([("change", float)])
        if len(history) < 2 or not all(
            np.isfinite(history[n]).all() for n in history.dtype.names or ()
        ):
            return {}
        return {"history": history, "converged": bool(getattr(self.estimator, "converged_", True))}

    def ranking(self) -> RankedFeatures | None:
        """A selector's chosen features first, and among those by any `scores_`."""
        if not hasattr(self.estimator, "get_support"):
            return None
        chosen = np.asarray(self.estimator.get_support(), dtype=bool)
        scores: Any = getattr(self.estimator, "scores_", None)
        scores = np.asarray(scores if np.shape(scores) == chosen.shape else chosen, dtype=float)
        order = np.lexsort((-scores, ~chosen))
        return RankedFeatures(order, scores[order], int(chosen.sum()))


@dataclass(eq=False)
class ForeignLabeller(ForeignFit, Labeller, kind="foreign_classifier"):
    estimator: Any
    present: np.ndarray  # the class code behind each of the labels, from 0, that it was taught
    n_classes: int

    def label(self, block: np.ndarray) -> ClassPrediction:
        probabilities = None
        with _blamed(type(self.estimator).__name__):
            if hasattr(self.estimator, "predict_proba"):
                probabilities = np.zeros((len(block), self.n_classes))
                probabilities[:, self.present] = self.estimator.predict_proba(block.copy())
            labels = np.asarray(self.estimator.predict(block.copy())).reshape(len(block))
            return ClassPrediction(self.present[labels.astype(int)], probabilities)


@dataclass(eq=False)
class ForeignRegression(ForeignFit, Labeller, kind="foreign_regressor"):
    """A survival estimator's risks may have any scale, so they are standardised."""

    estimator: Any
    outcome: str
    centre: float = 0.0
    factor: float = 1.0

    def label(self, block: np.ndarray) -> NumericPrediction:
        with _blamed(type(self.estimator).__name__):
            values = np.asarray(self.estimator.predict(block.copy()), float).reshape(len(block))
            if not np.isfinite(values).all():
                raise ValueError("it predicted values that are not finite")
        return numeric_prediction(self.outcome, (values - self.centre) * self.factor)


class ForeignStep(_Carried, Step):
    """A transformer. `params` are set on a copy of it."""

    def __init__(self, estimator: Any, params: dict[str, Any]) -> None:
        self.name = type(estimator).__name__
        self.params = params
        with _blamed(self.name):
            self.estimator = _fresh(estimator)
            if params:
                self.estimator.set_params(**{name: _fresh(v) for name, v in params.items()})
            self.key = f"{self.name} {identity(self.estimator)}"

    @cached_property
    def supervised(self) -> bool:
        # scikit-learn's univariate selectors read labels without being tagged so.
        return any(
            _tags(part).target_tags.required or hasattr(part, "score_func")
            for part in _estimators_in(self.estimator)
        )

    @property
    def has_more_to_show(self) -> bool:
        iterates = any("iter" in name for name in getattr(self.estimator, "__dict__", ()))
        return iterates or hasattr(self.estimator, "get_support")

    def fit(self, train: Samples) -> Fitted:
        matrix = train.matrix
        y = self._labels(train)
        if y is not None and not train.target.known.all():
            # To a user's code, the -1 of an unlabelled row would be one more class.
            is_familiar = all(
                type(part).__module__.partition(".")[0] in _KNOWN_PACKAGES
                for part in _estimators_in(self.estimator)
            )
            if self.supervised or not is_familiar:
                rows = np.flatnonzero(train.target.known)
                matrix = matrix.take(rows)
                y = y[rows]
            else:
                y = None
        estimator = _fresh(self.estimator)
        with _blamed(self.name):
            estimator.fit(_given_to(estimator, matrix), None if y is None else y.copy())
        return ForeignTransform(estimator)

    def _labels(self, train: Samples) -> np.ndarray | None:
        """In the form that its package takes. A method of ours may need classes."""
        parts = _estimators_in(self.estimator)
        if isinstance(train.target, Survival) and any(map(_is_for_survival, parts)):
            return _survival_records(train.target)
        train = taught(train, takes_numbers=not any(map(_needs_classes, parts)))
        return train.values if isinstance(train.target, Continuous) else train.labels

    def reads_often(self, matrix: Matrix) -> bool:
        return False

    def cost(self, size: Size) -> Cost:
        return Cost(0, size.product + 2e-3)


class ForeignClassifier(ForeignStep):
    """A classifier, regressor or survival estimator, taught on the gallery."""

    def __init__(
        self, estimator: Any, params: dict[str, Any], classifier_options: ClassifierOptions
    ) -> None:
        super().__init__(estimator, params)
        self.classifier_options = classifier_options
        self.key += repr(replace(classifier_options, balanced=True))

    def described(self) -> str:
        return self.name

    def fit(self, train: Samples) -> Fitted:
        Z, y = self.classifier_options.gallery(train)
        if isinstance(train.target, NumericTarget):
            return self._regression(
                Z, train.target.take(self.classifier_options.gallery_rows(train))
            )
        present, labels = np.unique(y, return_inverse=True)
        estimator = _fresh(self.estimator)
        with _blamed(self.name):
            estimator.fit(Z.copy(), labels)
        return ForeignLabeller(estimator, present, len(train.classes.names))

    def _regression(self, Z: np.ndarray, target: NumericTarget) -> ForeignRegression:
        """A plain regressor learns survival from the deviance residuals."""
        estimator = _fresh(self.estimator)
        if _tags(estimator).estimator_type == "classifier":
            raise InputError(f"{self.name} is a classifier, and this outcome needs a regressor.")
        y = target.response()
        parts = _estimators_in(estimator)
        is_plain = _tags(estimator).estimator_type == "regressor"
        if isinstance(target, Survival) and (not is_plain or any(map(_is_for_survival, parts))):
            y = _survival_records(target)
        with _blamed(self.name):
            estimator.fit(Z.copy(), y)
        fitted = ForeignRegression(estimator, self.classifier_options.outcome)
        if not isinstance(target, Survival):
            return fitted
        risks = fitted.label(Z).values
        sign = 1 if all(getattr(part, "_predict_risk_score", True) for part in parts) else -1
        factor = sign / float(risks.std() or 1.0)  # Some predict times, and say so.
        return ForeignRegression(estimator, fitted.outcome, float(risks.mean()), factor)


def require_savable(steps: Iterable[Step]) -> None:
    """Refuse, before any work, a user's estimator that no model could be saved with."""
    foreign = {step.key: step for step in steps if isinstance(step, ForeignStep)}
    tried = set()
    for step in foreign.values():
        functions = [part for part in parts_of(step.estimator) if inspect.isfunction(part)]
        if step.name not in tried:
            tried.add(step.name)
            functions += _functions_kept_by(step.estimator)
        for function in functions:
            if "<" in function.__qualname__:
                raise InputError(
                    f"{step.name} holds a lambda or a nested function, {function.__qualname__}, so "
                    "a "
                    "model with it could not be saved. Define it with def, at the top level of its "
                    "file."
                )


def _functions_kept_by(estimator: Any) -> list[Any]:
    """Those among its attributes; after a small trial fit, if its `fit` defines a function."""
    trial = _fresh(estimator)
    constants = getattr(getattr(trial.fit, "__code__", None), "co_consts", ())
    defines_one = any(
        isinstance(code, CodeType) and not re.fullmatch(r"<\w+(comp|expr)>", code.co_name)
        for code in constants
    )
    if defines_one and type(trial).__module__.partition(".")[0] not in _KNOWN_PACKAGES:
        with (
            suppress(Exception),
            warnings.catch_warnings(action="ignore"),
        ):  # It may need other data.
            trial.fit(np.random.default_rng(0).random((40, 20)), np.arange(40) % 2)
    attributes = list(getattr(trial, "__dict__", {}).values())
    return [part for part in parts_of(attributes) if inspect.isfunction(part)]


def _is_for_survival(estimator: Any) -> bool:
    return any(kind.__module__.startswith("sksurv") for kind in type(estimator).__mro__)


def _needs_classes(estimator: Any) -> bool:
    if hasattr(estimator, "_fits_numbers"):  # One of ours; to import its class slows `apply`.
        return not estimator._fits_numbers
    scores_classes = getattr(getattr(estimator, "score_func", None), "__name__", "")
    is_classifier = _tags(estimator).estimator_type == "classifier"
    return is_classifier or scores_classes.endswith(("_classif", "chi2"))


def _survival_records(target: Survival) -> np.ndarray:
    """As scikit-survival takes them."""
    records = np.empty(len(target), dtype=[("event", bool), ("time", float)])
    records["event"] = target.events
    records["time"] = target.times
    return records


def takes_sparse(estimator: Any) -> bool:
    return _tags(estimator).input_tags.sparse


def _given_to(estimator: Any, matrix: Matrix) -> Any:
    """A copy of the rows: as the user's DataFrame, or sparse, where they still are."""
    if (frame := frame_of(matrix)) is not None:
        return frame.copy()
    if matrix.in_memory and takes_sparse(estimator):
        block = matrix.read(keep_sparse=True)
        return sparse.csr_matrix(block, copy=True) if sparse.issparse(block) else block.copy()
    return matrix.collect().copy()


def _fresh(estimator: Any) -> Any:
    from sklearn.base import clone

    return clone(estimator) if hasattr(estimator, "get_params") else copy.deepcopy(estimator)


def _estimators_in(estimator: Any) -> list[Any]:
    return [part for part in parts_of(estimator) if hasattr(part, "fit")]


def _tags(estimator: Any) -> Any:
    from sklearn.base import BaseEstimator

    return (
        estimator if isinstance(estimator, BaseEstimator) else BaseEstimator()
    ).__sklearn_tags__()


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    """Whatever a user's code raises is the failure of one setting."""
    try:
        yield
    except (InputError, MemoryError, OSError):
        raise
    except ImportError as error:
        where = socket.gethostname()
        raise MissingCodeError(f"{name} cannot run on {where}: {error}. Install it.") from error
    except Exception as error:
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error
