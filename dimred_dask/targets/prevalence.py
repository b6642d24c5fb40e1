"""`--prevalence`: the class shares for which probabilities are to hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dimred_dask.data.names import folded, positions_of
from dimred_dask.errors import InputError, unknown

_NEGATIVE = {
    *("control", "controls", "ctrl", "normal", "healthy", "benign", "negative", "neg"),
    *("no", "false", "0", "-1", "wt", "wild type", "untreated"),
}


def prevalence_text(given: Any) -> str | None:
    """Check the form of a share, or of shares by class, and write it as the flag takes it."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        given = ",".join(f"{name}={share}" for name, share in given.items())
    _shares(text := str(given).strip())
    return text


def prevalence_of(text: str, classes: Sequence[str], training_shares: np.ndarray) -> np.ndarray:
    """Each class's share. Those that are not named divide the rest as they did in training."""
    named = _shares(text)
    trained: list[int] = np.flatnonzero(training_shares > 0).tolist()
    if "" in named:
        if len(trained) != 2:
            raise InputError(
                f"With {len(trained)} classes, --prevalence must name them, as in "
                f"{classes[trained[0]]}={named['']:g}."
            )
        named = {classes[_positive(classes, trained, training_shares)]: named[""]}
    shares = np.zeros(len(classes))
    for name, at in zip(named, positions_of(list(named), list(classes)), strict=True):
        if at not in trained:
            raise unknown("class in --prevalence:", name, (classes[code] for code in trained))
        shares[at] = named[name]
    rest, left = training_shares * (shares == 0), 1 - shares.sum()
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


def _positive(classes: Sequence[str], two: list[int], training_shares: np.ndarray) -> int:
    """The class that is not called a control; or else the rarer; or else the second."""
    return min(
        two, key=lambda code: (folded(classes[code]) in _NEGATIVE, training_shares[code], -code)
    )


def _shares(text: str) -> dict[str, float]:
    """By class; a bare share stands under ""."""
    shares = {}
    for part in text.split(","):
        name, _, number = part.rpartition("=")
        number = number.strip()
        try:
            share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            share = np.nan
        is_bare = not name.strip()
        if not 0 < share < 1 or (is_bare and "," in text):
            raise InputError(
                f"--prevalence {text!r} must be a share between 0 and 1, like 0.05 or 5%; or "
                "shares by class, like case=0.05,control=0.95."
            )
        shares[name.strip()] = share
    return shares
