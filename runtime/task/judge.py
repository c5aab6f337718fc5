"""Whether a task's success terms hold, and whether one of its endings has come."""

import numpy as np

from runtime.policy.signals import ALL, Flags, Floats, Integers, Rows
from runtime.rig import Rig
from runtime.rig.task import Grasp, Task
from runtime.rig.terms import End, Success
from runtime.task.functions import load_functions
from runtime.task.state import State, tilt_rad

ENDINGS = ("", "episode_end", "drop", "grip_overload")
EPISODE_END, DROP, GRIP_OVERLOAD = 1, 2, 3
LET_GO_S = 0.5  # longer than it takes to close on the object
LET_GO_SHARE = 0.9  # of closed_m's lowest
OVERLOAD_S = 0.1


class Judge:
    def __init__(self, rig: Rig, task: Task, rigs: int = 1) -> None:
        self._task, self._joints = task, rig.settings.joints
        self._motor_of = {motor.joint: name for name, motor in rig.settings.motors.items()}
        tests: tuple[Success | End, ...] = (*task.successes, *task.ends)
        self._functions = load_functions(rig, {test.function for test in tests if test.function})
        endings = [(EPISODE_END, end.for_s) for end in task.ends]
        if task.grasp:
            endings += [(DROP, 0.0), (DROP, LET_GO_S), (GRIP_OVERLOAD, OVERLOAD_S)]
        self._endings = np.array([ending for ending, _ in endings], np.int64)
        self._patience_s = np.array([for_s for _, for_s in endings])
        self._since_s = np.full((rigs, len(endings)), np.inf)  # when each began to hold

    def reset(self, rows: Rows = ALL) -> None:
        self._since_s[rows] = np.inf

    def on_target(self, state: State) -> Flags:
        """(rigs, success terms), whatever the time."""
        return np.column_stack([self._holds(term, state) for term in self._task.successes])

    def endings(self, state: State) -> Integers:
        """For each rig, an index into ENDINGS. Call it once for each tick."""
        holding = [self._holds(end, state) for end in self._task.ends]
        if grasp := self._task.grasp:
            closed_m = state.positions[grasp.fingers[0]] - state.positions[grasp.fingers[1]]
            holding += [closed_m > grasp.closed_m[1], closed_m < LET_GO_SHARE * grasp.closed_m[0]]
            holding += [self.grip_duty(grasp, state) > grasp.max_grip_duty]
        if not holding:
            return np.zeros(len(state.time_s), np.int64)
        now_s = state.time_s[:, None]
        self._since_s = np.where(np.column_stack(holding), np.fmin(self._since_s, now_s), np.inf)
        due = now_s - self._since_s >= self._patience_s - 1e-9
        return np.asarray((due * self._endings).max(axis=1))

    def grip_duty(self, grasp: Grasp, state: State) -> Floats:
        first, second = (state.duties[self._motor_of[finger]] for finger in grasp.fingers)
        return (first - second) / 2

    def goal_error(self, name: str, state: State) -> Floats:
        joints = self._task.goals[name].joints
        return np.abs(state.goals[name] - sum(state.positions[j] for j in joints) / len(joints))

    def from_zero(self, joint: str, state: State) -> Floats:
        position = state.positions[joint]
        return np.abs(position) if self._joints[joint].travel else tilt_rad(position)

    def _holds(self, test: Success | End, state: State) -> Flags:
        if test.function:
            return np.asarray(self._functions[test.function](state) != 0)
        limit = test.limit
        if test.joint is None:
            size = self.goal_error(test.goal or "", state)
        elif limit.of_speed:
            size = np.abs(state.speeds[test.joint])
        else:
            size = self.from_zero(test.joint, state)
        return size <= limit.value if isinstance(test, Success) else size > limit.value
