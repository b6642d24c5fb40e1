"""The settings that say how samples are split."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dimred_dask.errors import InputError
from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag
from dimred_dask.settings.reading import condition


class Validation(Settings):
    """Nested cross-validation: inner folds tune the settings, and outer ones give the score."""

    _flag_group = "cross-validation"

    outer: int = Field(
        default=5, ge=2, le=100, description="Outer folds, which estimate the score."
    )
    inner: int = Field(
        default=3, ge=1, le=100, description="Inner folds, which tune; 1 is one split."
    )
    repeats: int = Field(default=1, ge=1, le=100, description="Reshuffles of the outer folds.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seeds the folds and any sample.")
    holdout: Annotated[float | None, Flag("SHARE")] = Field(
        default=None, gt=0, lt=1, description="Judge on this share alone, in place of outer folds."
    )
    permutations: int = Field(
        default=0,
        ge=0,
        le=10_000,
        description="A permutation test on so many shuffles of the labels.",
    )
    drop_small_classes: bool = Field(
        default=False, description="Leave out classes that are too small to validate."
    )
    test_where: Annotated[str | None, Flag("COLUMN=VALUE")] = Field(
        default=None,
        description="COLUMN=VALUE: those samples are the only test set, and no model sees them.",
    )
    train_per_class: int | None = Field(
        default=None,
        ge=1,
        description="This many of each class train and the rest test, drawn afresh in each repeat.",
    )

    unseen_classes: bool = Field(
        default=False,
        description="Verification: learn on some people, and match the samples of others.",
    )

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        if len(named := self.single_splits) > 1:
            raise InputError(f"{' and '.join(named)} each choose the test samples. Keep one.")
        if self.test_where is not None and not all(self.test_condition):
            raise InputError(
                f"--test-where {self.test_where!r} must read COLUMN=VALUE, as in cohort=second."
            )
        return self

    @property
    def single_splits(self) -> list[str]:
        """The flags, among those given, that take the place of outer folds."""
        names = ("holdout", "test_where", "train_per_class")
        return [f"--{n.replace('_', '-')}" for n in names if getattr(self, n) is not None]

    @property
    def test_condition(self) -> tuple[str, str]:
        """The column and the value of `test_where`."""
        return condition(self.test_where or "")
