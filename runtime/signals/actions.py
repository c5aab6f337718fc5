"""From what a network gives to actions, and from those to duties."""

import math
from collections.abc import MutableSequence, Sequence
from types import ModuleType

import numpy as np

from firmware_protocol.onboard.program import COMPENSATION_RAMP
from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.signals import floats
from runtime.signals.spec import Output, PolicySpec
from runtime.util.arrays import Floats, Reals

KNEES = (-1.0, -COMPENSATION_RAMP, 0.0, COMPENSATION_RAMP, 1.0)  # between which the duty is linear


def unrounded_duty(
    maths: ModuleType, action: Reals, max_duty: Reals, backwards: Reals, forwards: Reals
) -> Reals:
    """In thousandths. `backwards` and `forwards` are the dead band, and the action is finite.

    `maths` is `floats`, or else a tape on which a designed controller's graph is being written.
    """
    action = maths.clip(action, -1.0, 1.0)
    band = maths.where(action < 0, backwards, forwards)
    onset = maths.clip(action / COMPENSATION_RAMP, -1.0, 1.0)
    return (band * onset + (max_duty - band) * action) * FULL_DUTY


def duty_of(output: Output, action: float) -> int:
    """In thousandths."""
    return round(unrounded_duty(floats, action, output.max_duty, *output.dead_band_duty))


def actions_for(outputs: Sequence[Output], duties: Floats) -> Floats:
    """The actions, (duties, outputs), that give these shares of full duty."""
    at_knees = [[duty_of(output, knee) / FULL_DUTY for knee in KNEES] for output in outputs]
    return np.column_stack([np.interp(duties, known, KNEES) for known in at_knees])


def action_levels(spec: PolicySpec) -> Floats:
    """(levels, outputs): the actions that give the task's duty levels."""
    return actions_for(spec.outputs, np.array(spec.task.duty_levels))


def rest_level(spec: PolicySpec) -> int:
    return spec.task.duty_levels.index(0) if spec.task.stepped else 0


def are_actions(given: Sequence[float], choices: int) -> bool:
    """Clipping would let NaN through, or make it full power."""
    for value in given:
        if not math.isfinite(value) or (choices and not (0 <= value < choices and value % 1 == 0)):
            return False
    return True


def no_action(choices: int) -> ValueError:
    kind = f"a whole number from 0 to {choices - 1}" if choices else "a finite number"
    return ValueError(f"an action is not {kind}")


def decode(
    actions: MutableSequence[float],
    levels: MutableSequence[int],
    table: Sequence[Sequence[float]],
    stepped: bool,
    given: Sequence[float],
) -> None:
    """Sets each motor's action, and its level if the `table` of `action_levels` has any."""
    for m, value in enumerate(given):
        if len(table):
            level = levels[m] + int(value) - 1 if stepped else int(value)  # down, stay or up
            levels[m] = min(max(level, 0), len(table) - 1)
        actions[m] = table[levels[m]][m] if len(table) else value


class ActionDecoder:
    """From what a network gives to `actions`, which stand until its next step."""

    def __init__(self, spec: PolicySpec) -> None:
        self._choices, self._stepped = spec.choices, spec.task.stepped
        self._table = action_levels(spec).tolist()
        self._levels = [rest_level(spec)] * len(spec.outputs)
        self.actions = [0.0] * len(spec.outputs)

    def choose(self, given: Sequence[float]) -> None:
        """Raises ValueError if it is no action."""
        if not are_actions(given, self._choices):
            raise no_action(self._choices)
        self.actions = self.actions.copy()  # a caller may still hold the last ones
        decode(self.actions, self._levels, self._table, self._stepped, given)
