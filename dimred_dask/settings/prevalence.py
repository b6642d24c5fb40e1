"""`--prevalence`, as it is typed."""

import math
from collections.abc import Mapping
from typing import Any

from dimred_dask.errors import InputError


def prevalence_text(given: Any) -> str | None:
    """Check the form of a share, or of shares by class, and write it as the flag takes it."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        given = ",".join(f"{name}={share}" for name, share in given.items())
    text = str(given).strip()
    named_shares(text)
    return text


def named_shares(text: str) -> dict[str, float]:
    """By class; a bare share stands under ""."""
    shares = {}
    for part in text.split(","):
        name, _, number = part.rpartition("=")
        number = number.strip()
        try:
            share = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            share = math.nan
        is_bare = not name.strip()
        if not 0 < share < 1 or (is_bare and "," in text):
            raise InputError(
                f"--prevalence {text!r} must be a share between 0 and 1, like 0.05 or 5%; or "
                "shares by class, like case=0.05,control=0.95."
            )
        shares[name.strip()] = share
    return shares
