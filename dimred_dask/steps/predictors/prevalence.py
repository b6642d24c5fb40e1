"""`--prevalence`: the class priors for which probabilities are to hold."""

from collections.abc import Sequence

import numpy as np

from dimred_dask.data.names import positions_of
from dimred_dask.errors import InputError, unknown
from dimred_dask.settings.prevalence import named_shares
from dimred_dask.targets.classes import positive_class


def prevalence_of(
    text: str, classes: Sequence[str], training_shares: np.ndarray, positive: int | None = None
) -> np.ndarray:
    """Each class's share. Those that are not named divide the rest as they did in training."""
    named = named_shares(text)
    trained: list[int] = np.flatnonzero(training_shares > 0).tolist()
    if "" in named:
        positive = positive_class(classes, training_shares) if positive is None else positive
        if positive is None:
            raise InputError(
                f"With {len(trained)} classes, --prevalence must name them, as in "
                f"{classes[trained[0]]}={named['']:g}."
            )
        named = {classes[positive]: named[""]}
    shares = np.zeros(len(classes))
    for name, at in zip(named, positions_of(list(named), list(classes)), strict=True):
        if at not in trained:
            raise unknown("class in --prevalence:", name, (classes[code] for code in trained))
        shares[at] = named[name]
    rest = training_shares * (shares == 0)
    left = 1 - shares.sum()
    if rest.any() and left > 1e-9:
        return shares + left * rest / rest.sum()
    if not rest.any() and abs(left) <= 0.011:  # Three shares of 0.33 will do.
        return shares / shares.sum()
    raise InputError(
        f"The shares in --prevalence {text} sum to {shares.sum():g}. Those of all classes must "
        "sum to 1."
    )


def prevalence_note(classes: Sequence[str], shares: np.ndarray) -> str:
    listed = ", ".join(
        f"{name} {100 * share:.3g}%" for name, share in zip(classes, shares, strict=True) if share
    )
    return f"Probabilities hold where the classes occur as {listed}. Labels do not depend on that."
