"""The same trial for any policy: its task, a step of the setpoint and back, then growing shoves."""

from collections.abc import Callable, Sequence

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.control.agents import PolicyAgent
from runtime.control.episode import Terminated
from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig, Task
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick

STEP_SHARE, GOAL_STEP_SHARE = 0.25, 0.25  # of a joint's reach, and of a goal's range
STEP_S = 4.5
# A shove takes over the first motor, as a hand could not repeat one. Each is a share of its range.
SHOVES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
SHOVE_S, SHOVE_EVERY_S = 0.08, 2.5


class Manoeuvres:
    """What is done when, and how one episode came out."""

    def __init__(self, rig: Rig, task: Task) -> None:
        self.step_at_s, self.shoves_at_s = task.episode_s, task.episode_s + 2 * STEP_S
        self.goal = next(iter(task.goals), None)
        # A policy with no goal keeps its joint at zero, so it is told of a zero that has moved.
        with_ends = [
            name for name in rig.settings.driven_joints if rig.settings.joints[name].travel
        ]
        self.joint = None if self.goal else next(iter(with_ends), None)
        self.step = STEP_SHARE * rig.settings.joints[self.joint].reach if self.joint else 0.0
        if self.goal:
            (low, high), default = task.goals[self.goal].range, task.goals[self.goal].default
            self.step = GOAL_STEP_SHARE * (high - low) * (1 if 2 * default <= low + high else -1)
        self.largest_shove: float | None = None  # after which it stayed on target

    def offset(self, time_s: float) -> float:
        return self.step * (0 <= time_s - self.step_at_s < STEP_S)


class ManoeuvringAgent(PolicyAgent):
    """Its run ends after the last shove, or after one that takes the rig off target."""

    def __init__(
        self,
        manoeuvres: Manoeuvres,
        robot: Robot,
        operator: Operator,
        policy: Policy,
        rig: Rig,
        setpoints: Callable[[], Sequence[float]],
    ) -> None:
        super().__init__(robot, operator, policy, rig, setpoints)
        self._plan, self._has_strayed = manoeuvres, False
        features = metadata_of(policy).features
        self._places = [(f.kind, f.source) == ("position", manoeuvres.joint) for f in features]

    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]:
        plan, time_s, robot = self._plan, tick.time_s - self._began_s, self._robot
        self._offset = plan.offset(time_s)
        if plan.joint:
            self._controller.bias = [-self._offset * is_place for is_place in self._places]
        elif plan.goal:
            setpoints = [setpoints[0] + self._offset, *setpoints[1:]]
        duties = super()._decide(tick, setpoints)
        number, since_s = divmod(round(time_s - plan.shoves_at_s, 6), SHOVE_EVERY_S)
        if self._has_strayed and since_s >= SHOVE_EVERY_S / 2:
            raise Terminated
        if number >= 0 and not self._has_strayed:
            plan.largest_shove = (0.0, *SHOVES)[int(number)]
        if number >= len(SHOVES):
            raise Terminated
        if number >= 0 and since_s < SHOVE_S:
            motor, direction = robot.motors[0], (-1) ** int(number)
            band = motor.dead_bands[direction > 0]
            effort = band + SHOVES[int(number)] * (motor.max_duty - band)
            duties[0] = direction * round(FULL_DUTY * effort)
        return duties

    def after_reply(self, tick: Tick) -> bool:
        on_target, plan = super().after_reply(tick), self._plan
        if plan.joint:
            tick.goals = [self._offset]
        self._has_strayed |= not on_target and tick.time_s - self._began_s >= plan.shoves_at_s
        return on_target
