"""Whether a task's success terms hold, and whether one of its terminations has come."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.rig import Rig
from runtime.rig.mjcf import joint_names, parse_model
from runtime.rig.schema.task import Grasp, Task
from runtime.rig.schema.terms import End, Limit, Success
from runtime.signals.observation import ScalarObserver
from runtime.task.functions import load_functions
from runtime.task.state import Measured, TaskState, by_name, tilt_rad
from runtime.util import BadInput
from runtime.util.arrays import ALL, Flags, Floats, Integers, Rows

TERMINATIONS = ("", "episode_end", "drop", "grip_overload")
EPISODE_END, DROP, GRIP_OVERLOAD = 1, 2, 3
LET_GO_S = 0.5  # longer than it takes to close on the object
LET_GO_SHARE = 0.9  # of closed_m's lowest
OVERLOAD_S = 0.1
ROUNDING_S = 1e-9


class Conditions:
    def __init__(self, rig: Rig, task: Task, rigs: int = 1) -> None:
        self._task, self._joints = task, rig.settings.joints
        self._weights = {name: goal.weights(self._joints) for name, goal in task.goals.items()}
        self._motor_of = {motor.joint: name for name, motor in rig.settings.motors.items()}
        tests: tuple[Success | End, ...] = (*task.successes, *task.ends)
        self.functions = load_functions(rig, {test.function for test in tests if test.function})
        self._successes = [(test, None if test.function else test.limit) for test in task.successes]
        self._ends = [(test, None if test.function else test.limit) for test in task.ends]
        terminations = [(EPISODE_END, end.for_s) for end in task.ends]
        if task.grasp:
            terminations += [(DROP, 0.0), (DROP, LET_GO_S), (GRIP_OVERLOAD, OVERLOAD_S)]
        self.termination_kinds = np.array([kind for kind, _ in terminations], np.int64)
        self.patience_s = np.array([for_s - ROUNDING_S for _, for_s in terminations])
        self._since_s = np.full((rigs, len(terminations)), np.inf)  # when each began to hold

    def reset(self, rows: Rows = ALL) -> None:
        self._since_s[rows] = np.inf

    def on_target(self, state: TaskState) -> Flags:
        """(rigs, success terms), whatever the time."""
        return np.column_stack(self.successes_holding(state))

    def terminations(self, state: TaskState) -> Integers:
        """For each rig, an index into TERMINATIONS. Call it once for each tick."""
        if not (holding := self.terminations_holding(state)):
            return np.zeros(len(state.time_s), np.int64)
        now_s = state.time_s[:, None]
        self._since_s = np.where(np.column_stack(holding), np.fmin(self._since_s, now_s), np.inf)
        due = now_s - self._since_s >= self.patience_s
        return np.asarray((due * self.termination_kinds).max(axis=1))

    def grip_duty(self, grasp: Grasp, state: TaskState) -> Floats:
        first, second = (state.duties[self._motor_of[finger]] for finger in grasp.fingers)
        return (first - second) / 2

    def goal_error(self, name: str, state: TaskState) -> Floats:
        followed = state.speeds if self._task.goals[name].of_speed else state.positions
        return abs(state.goals[name] - sum(w * followed[j] for j, w in self._weights[name].items()))

    def from_zero(self, joint: str, state: TaskState) -> Floats:
        position = state.positions[joint]
        return abs(position) if self._joints[joint].travel else tilt_rad(position)

    def successes_holding(self, state: TaskState) -> list[Flags]:
        return [self._holds(*term, state) for term in self._successes]

    def terminations_holding(self, state: TaskState) -> list[Flags]:
        """Whether each termination's condition holds now, however briefly."""
        holding = [self._holds(*term, state) for term in self._ends]
        if grasp := self._task.grasp:
            closed_m = state.positions[grasp.fingers[0]] - state.positions[grasp.fingers[1]]
            holding += [closed_m > grasp.closed_m[1], closed_m < LET_GO_SHARE * grasp.closed_m[0]]
            holding += [self.grip_duty(grasp, state) > grasp.max_grip_duty]
        return holding

    def _holds(self, test: Success | End, limit: Limit | None, state: TaskState) -> Flags:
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


def unmeasured(rig: Rig, task: Task, terms: Iterable[Success | End]) -> Iterator[str]:
    """A sentence for each function that reads a joint which only the simulator knows."""
    kinds = {t.function: "end" if isinstance(t, End) else "success" for t in terms if t.function}
    for name, function in load_functions(rig, kinds).items():
        modelled = joint_names(parse_model(rig.model_path, rig.model_xml))
        joints, goals, motors = (
            by_name(names, np.zeros((1, len(names))))
            for names in (rig.settings.joints, task.goals, rig.settings.motors)
        )
        measured = Measured(modelled, joints)
        with suppress(BadInput):  # which is raised again where the function is used
            function(TaskState(np.zeros(1), measured, measured, goals, motors))
        if measured.missed:
            yield (
                f"No sensor gives {' or '.join(sorted(measured.missed))}, so on a rig the task's "
                f"{kinds[name]} {name} reads NaN and cannot work. Give it a sensor in rig.toml, "
                "or use only joints that have one"
            )


class ScalarConditions:
    """The terms are those of Conditions. `goals` names them in the observer's order."""

    def __init__(self, rig: Rig, task: Task, goals: Iterable[str]) -> None:
        self._conditions = conditions = Conditions(rig, task)
        self._joints, self._motors = list(rig.settings.joints), list(rig.settings.motors)
        self._goals = list(goals)
        self._modelled = joint_names(parse_model(rig.model_path, rig.model_xml))
        self._terminations = conditions.termination_kinds.tolist()
        self._patience_s = conditions.patience_s.tolist()
        self._state_in_floats: Any = TaskState(np.zeros(1), {}, {}, {}, {})
        self.reset()

    def reset(self) -> None:
        self._since_s = [math.inf] * len(self._terminations)  # when each began to hold

    def termination(self, time_s: float, observer: ScalarObserver, duties: Sequence[int]) -> str:
        """Its name, if one has come. Call it once for each tick, with the last command."""
        if not self._terminations:
            return ""
        due, state = 0, self._state(time_s, observer, duties)
        for e, holds in enumerate(self._conditions.terminations_holding(state)):
            self._since_s[e] = min(self._since_s[e], time_s) if holds else math.inf
            if time_s - self._since_s[e] >= self._patience_s[e]:
                due = max(due, self._terminations[e])
        return TERMINATIONS[due]

    def on_target(self, time_s: float, observer: ScalarObserver, duties: Sequence[int]) -> bool:
        """Whether every success term holds."""
        return all(self._conditions.successes_holding(self._state(time_s, observer, duties)))

    def _state(self, time_s: float, observer: ScalarObserver, duties: Sequence[int]) -> TaskState:
        if self._conditions.functions:
            return self._state_in_arrays(time_s, observer, duties)
        # Limits never read the time, so one state serves for every tick.
        state = self._state_in_floats
        for j, name in enumerate(self._joints):
            state.positions[name], state.speeds[name] = observer.positions[j], observer.speeds[j]
        for g, name in enumerate(self._goals):
            state.goals[name] = observer.goals.positions[g]
        for m, name in enumerate(self._motors):
            state.duties[name] = duties[m] / FULL_DUTY
        return state

    def _state_in_arrays(
        self, time_s: float, observer: ScalarObserver, duties: Sequence[int]
    ) -> TaskState:
        """As the user's functions are promised."""
        return TaskState(
            np.array([time_s]),
            Measured(self._modelled, by_name(self._joints, np.array([observer.positions]))),
            Measured(self._modelled, by_name(self._joints, np.array([observer.speeds]))),
            by_name(self._goals, np.array([observer.goals.positions])),
            by_name(self._motors, np.array([duties]) / FULL_DUTY),
        )
