"""Whether a task's success terms hold, and whether one of its endings has come."""

import numpy as np

from runtime.policy.signals import ALL, Flags, Floats, Integers, Rows
from runtime.rig import Rig
from runtime.rig.task import Grasp, Task
from runtime.rig.terms import End, Limit, Success
from runtime.task.functions import load_functions
from runtime.task.state import State, tilt_rad

ENDINGS = ("", "episode_end", "drop", "grip_overload")
EPISODE_END, DROP, GRIP_OVERLOAD = 1, 2, 3
LET_GO_S = 0.5  # longer than it takes to close on the object
LET_GO_SHARE = 0.9  # of closed_m's lowest
OVERLOAD_S = 0.1
ROUNDING_S = 1e-9


class Judge:
    def __init__(self, rig: Rig, task: Task, rigs: int = 1) -> None:
        self._task, self._joints = task, rig.settings.joints
        self._motor_of = {motor.joint: name for name, motor in rig.settings.motors.items()}
        tests: tuple[Success | End, ...] = (*task.successes, *task.ends)
        self.functions = load_functions(rig, {test.function for test in tests if test.function})
        self._successes = [(test, _limit_of(test)) for test in task.successes]
        self._ends = [(test, _limit_of(test)) for test in task.ends]
        endings = [(EPISODE_END, end.for_s) for end in task.ends]
        if task.grasp:
            endings += [(DROP, 0.0), (DROP, LET_GO_S), (GRIP_OVERLOAD, OVERLOAD_S)]
        self.ending_kinds = np.array([ending for ending, _ in endings], np.int64)
        self.patience_s = np.array([for_s - ROUNDING_S for _, for_s in endings])
        self._since_s = np.full((rigs, len(endings)), np.inf)  # when each began to hold

    def reset(self, rows: Rows = ALL) -> None:
        self._since_s[rows] = np.inf

    def on_target(self, state: State) -> Flags:
        """(rigs, success terms), whatever the time."""
        return np.column_stack(self.successes_holding(state))

    def endings(self, state: State) -> Integers:
        """For each rig, an index into ENDINGS. Call it once for each tick."""
        if not (holding := self.endings_holding(state)):
            return np.zeros(len(state.time_s), np.int64)
        now_s = state.time_s[:, None]
        self._since_s = np.where(np.column_stack(holding), np.fmin(self._since_s, now_s), np.inf)
        due = now_s - self._since_s >= self.patience_s
        return np.asarray((due * self.ending_kinds).max(axis=1))

    def grip_duty(self, grasp: Grasp, state: State) -> Floats:
        first, second = (state.duties[self._motor_of[finger]] for finger in grasp.fingers)
        return (first - second) / 2

    def goal_error(self, name: str, state: State) -> Floats:
        joints = self._task.goals[name].joints
        return abs(state.goals[name] - sum(state.positions[j] for j in joints) / len(joints))

    def from_zero(self, joint: str, state: State) -> Floats:
        position = state.positions[joint]
        return abs(position) if self._joints[joint].travel else tilt_rad(position)

    def successes_holding(self, state: State) -> list[Flags]:
        return [self._holds(*term, state) for term in self._successes]

    def endings_holding(self, state: State) -> list[Flags]:
        """Whether each ending's condition holds now, however briefly."""
        holding = [self._holds(*term, state) for term in self._ends]
        if grasp := self._task.grasp:
            closed_m = state.positions[grasp.fingers[0]] - state.positions[grasp.fingers[1]]
            holding += [closed_m > grasp.closed_m[1], closed_m < LET_GO_SHARE * grasp.closed_m[0]]
            holding += [self.grip_duty(grasp, state) > grasp.max_grip_duty]
        return holding

    def _holds(self, test: Success | End, limit: Limit | None, state: State) -> Flags:
        """A limit is tested with operators alone, so that it serves plain floats too."""
        if limit is None:
            return np.asarray(self.functions[test.function or ""](state) != 0)
        if test.joint is None:
            size = self.goal_error(test.goal or "", state)
        elif limit.of_speed:
            size = abs(state.speeds[test.joint])
        else:
            size = self.from_zero(test.joint, state)
        return size <= limit.value if isinstance(test, Success) else size > limit.value


def _limit_of(test: Success | End) -> Limit | None:
    return None if test.function else test.limit
