"""A task's verdicts on one rig, from its encoders, in plain floats."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from firmware_protocol.integers import FULL_DUTY
from runtime.policy.single import SingleObserver
from runtime.rig import Rig
from runtime.rig.mjcf import joint_names, parse_model
from runtime.rig.task import Task
from runtime.task.judge import ENDINGS, Judge
from runtime.task.state import Measured, State, by_name


class SingleJudge:
    """The terms are Judge's own. `goals` names them in the observer's order."""

    def __init__(self, rig: Rig, task: Task, goals: Iterable[str]) -> None:
        self._judge = judge = Judge(rig, task)
        self._joints, self._motors = list(rig.settings.joints), list(rig.settings.motors)
        self._goals = list(goals)
        self._modelled = joint_names(parse_model(rig.model_path, rig.model_xml))
        self._endings, self._patience_s = judge.ending_kinds.tolist(), judge.patience_s.tolist()
        self._state_in_floats: Any = State(np.zeros(1), {}, {}, {}, {})
        self.reset()

    def reset(self) -> None:
        self._since_s = [math.inf] * len(self._endings)  # when each began to hold

    def ending(self, time_s: float, observer: SingleObserver, duties: Sequence[int]) -> str:
        """Its name, if one has come. Call it once for each tick, with the last command."""
        if not self._endings:
            return ""
        due, state = 0, self._state(time_s, observer, duties)
        for e, holds in enumerate(self._judge.endings_holding(state)):
            self._since_s[e] = min(self._since_s[e], time_s) if holds else math.inf
            if time_s - self._since_s[e] >= self._patience_s[e]:
                due = max(due, self._endings[e])
        return ENDINGS[due]

    def on_target(self, time_s: float, observer: SingleObserver, duties: Sequence[int]) -> bool:
        """Whether every success term holds."""
        return all(self._judge.successes_holding(self._state(time_s, observer, duties)))

    def _state(self, time_s: float, observer: SingleObserver, duties: Sequence[int]) -> State:
        if self._judge.functions:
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
        self, time_s: float, observer: SingleObserver, duties: Sequence[int]
    ) -> State:
        """As the user's functions are promised."""
        return State(
            np.array([time_s]),
            Measured(self._modelled, by_name(self._joints, np.array([observer.positions]))),
            Measured(self._modelled, by_name(self._joints, np.array([observer.speeds]))),
            by_name(self._goals, np.array([observer.goals.positions])),
            by_name(self._motors, np.array([duties]) / FULL_DUTY),
        )
