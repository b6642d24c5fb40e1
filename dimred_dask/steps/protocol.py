"""What the engine knows of a step, and of a step once fitted."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError, MissingCodeError
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.target import Prediction

T = TypeVar("T")

FITTED_KINDS: dict[str, type["Fitted"]] = {}


@dataclass(frozen=True)
class Failure:
    """Why a setting could not be fitted."""

    message: str


def attempt(func: Callable[..., T], *args: Any) -> T | Failure:
    """Catch what a setting can be to blame for. A failing disk or cluster must stop the run."""
    try:
        return func(*args)
    except MissingCodeError:
        raise
    except (InputError, np.linalg.LinAlgError) as error:
        return Failure(str(error) or repr(error))


@dataclass(frozen=True, eq=False)
class RankedFeatures:
    """Columns, best first, of which the first `n_chosen` are used."""

    columns: np.ndarray
    scores: np.ndarray
    n_chosen: int


class Fitted:
    """What a step learnt. A subclass is a dataclass, and names its `kind` to be saved.

    The kind, and the fields whose names have no leading underscore, are the model's file format.
    """

    kind: ClassVar[str]
    row_wise: ClassVar[bool] = False  # whether a feature's new value depends on the others
    mixes: ClassVar[bool] = False  # whether its columns are no longer the features
    runs_foreign_code: ClassVar[bool] = False

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind = kind
            FITTED_KINDS[kind] = cls

    def apply(self, rows: Samples) -> Matrix:
        """Transform any samples, as every step but the last does."""
        raise NotImplementedError

    def for_training(self, train: Samples) -> Samples:
        """What the next step learns from."""
        return train.through([self])

    def predict(self, rows: Samples) -> Prediction:
        """Label any samples, as the last step does."""
        raise NotImplementedError

    def kept_columns(self) -> np.ndarray | None:
        """The columns that it passes on, if it drops any."""
        return None

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray | None:
        """If it is linear: the weights on its `width` inputs that act as these on its outputs.

        None stands for no known weights, as where all outputs count alike in a distance.
        """
        return None

    def ranking(self) -> RankedFeatures | None:
        return None

    def warnings(self) -> tuple[str, ...]:
        return ()

    def details(self) -> dict[str, Any]:
        """What the solver recorded, such as its history."""
        return {}

    def state(self) -> dict[str, Any]:
        """Arrays, bytes and values that JSON can hold, from which `restored` makes it again."""
        names = [field.name for field in fields(self)]  # type: ignore[arg-type]
        return {name: getattr(self, name) for name in names if not name.startswith("_")}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


def approximations_of(steps: Iterable[Fitted]) -> dict[str, Any]:
    """Each approximate part of these fits: how it was done, and its measured error."""
    return {k: v for step in steps for k, v in step.details().get("approximation", {}).items()}


class Step:
    """A preprocessor, reducer or classifier with its settings, ready to be fitted on any fold."""

    key: str  # by content: steps with equal keys give equal results
    name: str
    preparing: tuple[str, ...] | None = None  # steps that it takes before it chooses features

    @property
    def family(self) -> Hashable:
        """Equal for steps that one solve serves, such as the widths of a projection."""
        return self.key

    @property
    def kin(self) -> Hashable:
        """Equal for steps that may prove to be the same solve; None if it shares none."""
        return None

    @property
    def supervised(self) -> bool:
        return False

    @property
    def may_mix(self) -> bool:
        """Whether its columns may no longer be the features."""
        return True

    @property
    def has_more_to_show(self) -> bool:
        """Whether its fit leaves a ranking, a history or subclasses for the report."""
        return False

    def fit(self, train: Samples) -> Fitted:
        """Learn, or raise `InputError` if these settings cannot."""
        raise NotImplementedError

    def fit_many(self, train: Samples, members: Sequence[Any]) -> list[Fitted | Failure]:
        """Fit each of some members of this step's family."""
        return [attempt(member.fit, train) for member in members]

    def routed(self, routing: Routing, size: Size) -> "Step":
        """This step, with what it left open settled for data of this size."""
        return self

    def abridged(self) -> "Step":
        """This step with only its first few iterations; itself, if those would tell nothing."""
        return self

    def reads_often(self, matrix: Matrix) -> bool:
        """Whether a view of its input should be copied out first, and so computed only once."""
        return matrix.is_held_dense or is_small(*matrix.shape)

    @property
    def needs_raw_values(self) -> bool:
        """Whether it comes before the view of sparse data is worth packing."""
        return False

    @property
    def n_copies(self) -> int:
        """How many rows later steps learn from, for each of its own training rows."""
        return 1

    def leaving(self, size: Size) -> Size:
        """The size of its output in training, for planning."""
        size = size.with_features(self.width(size))
        return (
            size if self.n_copies == 1 else replace(size, n_samples=self.n_copies * size.n_samples)
        )

    def width(self, size: Size) -> int:
        """How many columns its output has, for planning."""
        return size.n_features

    def cost(self, size: Size) -> Cost:
        raise NotImplementedError
