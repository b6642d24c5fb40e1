"""Refusals that a user may overrule with `--allow`, and the alarms that then head the result."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from dimred_dask.errors import DimredWarning, InputError, unknown

Check = Literal["confounding", "shift", "position", "depth", "overlap"]
CHECKS: tuple[Check, ...] = get_args(Check)


class AlarmWarning(DimredWarning):
    """What a reader must know before trusting a result. The command prints these by itself."""


@dataclass
class Guard:
    """One job's allowances, and the alarms of those that were needed."""

    allowed: list[Check] = field(default_factory=list)
    tolerated: list[Check] = field(default_factory=list)  # by the job itself, which measures them
    alarms: list[str] = field(default_factory=list)
    classes_are: str = ""  # where they only stand in for the outcome

    def refuse(self, check: Check, cause: str, way_on: str) -> None:
        """Raise `InputError`, unless the user has allowed this."""
        if self.classes_are and "classes" in cause:
            cause += f" The classes here are {self.classes_are}."
        if check in self.allowed:
            self.alarms.append(f"Warning: --allow {check} was given. {cause}")
        elif check in self.tolerated:
            self.alarms.append(f"Warning: {cause} {way_on}")
        else:
            raise InputError(f"{cause} {way_on} To go on regardless, give --allow {check}.")


def checked_allowances(given: str | Iterable[str] | None) -> list[Check]:
    """Read names of checks, from a list or from between commas."""
    names = given.split(",") if isinstance(given, str) else list(given or ())
    wanted = {str(name).strip().lower() for name in names} - {""}
    for name in wanted.difference(CHECKS):
        raise unknown("check", name, CHECKS)
    return [check for check in CHECKS if check in wanted]


def sound(alarms: Iterable[str]) -> None:
    """Show a Python program what the command would print in red."""
    for alarm in alarms:
        warnings.warn(alarm.removeprefix("Warning: "), AlarmWarning, stacklevel=4)
