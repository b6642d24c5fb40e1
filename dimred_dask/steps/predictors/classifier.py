"""What a classifier is: settings as fields, and `learn`, which gives plain arrays."""

from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.core.parameters import Rule
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.target import Prediction

NAMED: dict[str, type["Classifier"]] = {}
_MOST_SENT_BYTES = 32 * 2**20


@dataclass(frozen=True)
class ClassifierOptions:
    """What a job tells all of its classifiers."""

    max_gallery: int = 20_000
    seed: int = 0
    balanced: bool = True  # whether classes weigh equally
    outcome: str = "classes"

    def gallery_rows(self, train: TrainingSet) -> np.ndarray:
        return stratified_sample(train.target.strata, self.max_gallery, self.seed)

    def gallery(self, train: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
        """The reduced training rows that a classifier learns from, and their class codes."""
        return _gallery(train, self.max_gallery, self.seed)


class Labeller(Fitted):
    """A fitted classifier, or a regression."""

    def label(self, block: np.ndarray) -> Any:
        raise NotImplementedError

    def predict(self, rows: Samples) -> Any:
        held = sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))
        if rows.matrix.is_read_here or held <= _MOST_SENT_BYTES:
            parts = rows.matrix.reduce_rows(partial(_labelled_block, self))
        else:  # Every task would need a copy of it, so the rows come here instead.
            step = max(1, 4 * _MOST_SENT_BYTES // (8 * rows.shape[1]))
            pieces = (
                rows.matrix.take(slice(at, at + step)) for at in range(0, rows.shape[0], step)
            )
            parts = [self.label(piece.collect()) for piece in pieces]
        return parts[0] if len(parts) == 1 else type(parts[0]).joined(parts)


@dataclass(frozen=True, eq=False)
class Classifier(Step):
    """A subclass gives its `name` in its class line, and declares each setting by `parameter`."""

    classifier_options: ClassifierOptions

    wording: ClassVar[str]  # completes "with ...", and may hold its parameters in braces
    gives_probabilities: ClassVar[bool] = True
    predicts_classes: ClassVar[bool] = True  # or else a measure or a risk
    holds_samples: ClassVar[bool] = False  # one by one, so that its model would give them away

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls.name = name
            NAMED[name] = cls

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        """The values that each parameter may take."""
        return {f.name: f.metadata["rule"] for f in fields(cls) if "rule" in f.metadata}

    @property
    def params(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = {f.name: (getattr(self, f.name), f.default) for f in fields(self)}
        return {name: new for name, (new, usual) in values.items() if usual not in (MISSING, new)}

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        return f"{self.name}{self.params!r}{self.classifier_options!r}"

    def described(self) -> str:
        return self.wording.format_map(vars(self))

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> Labeller:
        """Fit on reduced rows and their class codes, among which some classes may be absent."""
        raise NotImplementedError

    def seconds(self, size: Size) -> float:
        """Roughly, to learn from a gallery of this size and to label half as many rows."""
        return 2e-4 + size.product

    def fit(self, train: Samples) -> Fitted:
        return self.learn(*self.classifier_options.gallery(train), len(train.classes.names))

    def peak_bytes(self, size: Size) -> int:
        """The gallery with two working copies, and a few squares of its shorter side."""
        n_rows = min(size.n_samples, self.classifier_options.max_gallery)
        return 3 * 8 * (n_rows * size.n_features + min(n_rows, size.n_features) ** 2)

    def cost(self, size: Size) -> Cost:
        share = min(1.0, self.classifier_options.max_gallery / size.n_samples)
        gallery = Size(round(share * size.n_samples), size.n_features, size.n_classes)
        return Cost(0, self.seconds(gallery) + size.scan)


def parameter(default: Any, rule: Rule) -> Any:
    """Declare a classifier's setting."""
    return field(default=default, metadata={"rule": rule})


def _labelled_block(labeller: Labeller, block: np.ndarray) -> list[Prediction]:
    return [labeller.label(block)]


@stage
def _gallery(train: TrainingSet, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = train.target.strata
    rows = stratified_sample(labels, size, seed)
    matrix = train.matrix if len(rows) == train.shape[0] else train.matrix.take(rows)
    return matrix.collect(), labels[rows]
