"""What a task's terms, and a user's functions, are given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from runtime.util.arrays import Floats, Reals


@dataclass(frozen=True)
class TaskState:
    """Each value is an array with an element for each rig, in metres, radians and seconds."""

    time_s: Floats  # since the episode began
    positions: Mapping[str, Floats]  # by joint; an angle is not wrapped
    speeds: Mapping[str, Floats]
    goals: Mapping[str, Floats]
    duties: Mapping[str, Floats]  # by motor: the last command, from -1 to 1


class Measured(dict[str, Floats]):
    """Gives NaN for a joint that the model has, or may have, but no encoder measures."""

    def __init__(self, modelled: list[str] | None, columns: Mapping[str, Floats]) -> None:
        super().__init__(columns)
        self._modelled = modelled
        self.missed: set[str] = set()  # those that it has given NaN for

    def __missing__(self, name: str) -> Floats:
        if self._modelled is None or name in self._modelled:
            self.missed.add(name)
            return np.array([np.nan])
        raise KeyError(name)


def by_name(names: Iterable[str], table: Floats) -> dict[str, Floats]:
    """The columns of (rigs, names). They are read-only, as every term shares them."""
    columns = table.T
    columns.flags.writeable = False
    return dict(zip(names, columns, strict=True))


def tilt_rad(angle_rad: Reals) -> Reals:
    """The distance from upright, whatever the number of turns."""
    return abs((angle_rad + np.pi) % (2 * np.pi) - np.pi)
