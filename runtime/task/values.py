"""One row of numbers that holds all that a task's terms read, so that a term is a few indices."""

from collections.abc import Container, Iterable

import numpy as np

from runtime.rig import Rig
from runtime.task.functions import load_functions
from runtime.task.state import TaskState
from runtime.util.arrays import Floats

ZERO = 0  # where the row has a zero


class Values:
    """After the zero come the positions, the speeds, the goals, the duties and the functions."""

    def __init__(self, rig: Rig, goals: Iterable[str], functions: Iterable[str]) -> None:
        self.functions = load_functions(rig, dict.fromkeys(functions))
        self.joints, self.goals = list(rig.settings.joints), list(goals)
        self.motors = list(rig.settings.motors)
        self._of_goals = 1 + 2 * len(self.joints)
        self._of_duties = self._of_goals + len(self.goals)

    def position(self, joint: str) -> int:
        return 1 + self.joints.index(joint)

    def speed(self, joint: str) -> int:
        return self.position(joint) + len(self.joints)

    def goal(self, name: str) -> int:
        return self._of_goals + self.goals.index(name)

    def duty(self, motor: str) -> int:
        return self._of_duties + self.motors.index(motor)

    def function(self, name: str) -> int:
        return self._of_duties + len(self.motors) + list(self.functions).index(name)

    def of(self, state: TaskState, called: Container[str | None] | None = None) -> Floats:
        """(values, rigs). A function that is not among those to be `called` reads as zero."""
        zero = np.zeros(len(state.time_s))
        return np.array(
            [
                zero,
                *(state.positions[name] for name in self.joints),
                *(state.speeds[name] for name in self.joints),
                *(state.goals[name] for name in self.goals),
                *(state.duties[name] for name in self.motors),
                *(
                    function(state) if called is None or name in called else zero
                    for name, function in self.functions.items()
                ),
            ]
        )
