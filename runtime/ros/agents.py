"""The two that may drive a rig for ROS: commands from another node, or a policy."""

from collections.abc import Callable, Sequence

from runtime.control.agents import PolicyAgent, TaskAgent
from runtime.control.episode import Terminated
from runtime.faults import RigFault
from runtime.rig import Rig, Task
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick
from runtime.signals.actions import ActionDecoder, duty_of
from runtime.signals.observation import Observer
from runtime.signals.probe import LivenessProbe
from runtime.signals.spec import PolicySpec, spec_of
from runtime.util import BadInput

COMMAND_TIMEOUT = "command_timeout"


class Startable(TaskAgent):
    """Its episode begins when it is asked for, which may be long after the reset."""

    on_step: Callable[[list[float], bool], None]  # takes the observation, and whether on target

    def after_reply(self, tick: Tick) -> bool:
        on_target = super().after_reply(tick)
        self.on_step(self.observe(), on_target)
        return on_target

    def prepare(self) -> None:
        self.start.wait_until_ready(self._robot, self._operator)
        self._reset()
        self.start.cue(self._robot, self._operator)

    def observe(self) -> list[float]:
        return self._observer.observe()

    def observe_at_rest(self) -> list[float]:
        """What an episode that began now would see first."""
        actions = [0.0] * len(self._duties)
        self._observer.catch_up(self._robot.from_zero(), 0, actions, self._setpoints())
        return self.observe()


class RosPolicyAgent(Startable, PolicyAgent):
    pass


class CommandAgent(Startable):
    """`take` gives the newest command once. One stands until the next, or for `timeout_s`."""

    def __init__(
        self,
        robot: Robot,
        operator: Operator,
        rig: Rig,
        task: Task,
        setpoints: Callable[[], Sequence[float]],
        take: Callable[[], list[float] | None],
        timeout_s: float,
    ) -> None:
        self._spec, self._take, self._timeout_s = spec_of(rig.settings, task), take, timeout_s
        super().__init__(robot, operator, rig, task, list(task.goals), setpoints)

    def _renew(self) -> Observer:
        settings, self._decoder = self._robot.settings, ActionDecoder(self._spec)
        self._probe, self._actions = LivenessProbe(settings), self._decoder.actions
        return Observer(self._spec, settings)

    def begin(self, tick: Tick) -> None:
        super().begin(tick)
        self._last_tick, self._heard_s = tick.number, tick.time_s

    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]:
        ticks, self._last_tick = tick.number - self._last_tick, tick.number
        self._observer.catch_up(self._robot.from_zero(), ticks, self._actions, setpoints)
        self._probe.update(self._robot.from_zero(), ticks)
        if (command := self._take()) is not None:
            self._decoder.choose(command)
            self._heard_s = tick.time_s
        elif round(tick.time_s - self._heard_s, 6) >= self._timeout_s:
            # A duty of zero would leave a stepper at its speed, so the episode ends.
            raise Terminated(COMMAND_TIMEOUT)
        self._actions = self._probe.override(self._decoder.actions)
        return list(map(duty_of, self._spec.outputs, self._actions))

    def _watch(self, tick: Tick) -> None:
        """It never takes over from another."""

    def after_reply(self, tick: Tick) -> bool:
        if dead := self._probe.unanswered:
            raise RigFault("frozen_encoder", self._robot.names[dead[0]])
        return super().after_reply(tick)


def checked_command(values: Sequence[float], spec: PolicySpec) -> list[float]:
    """Raises BadInput unless it is an action of the task's simulated environment."""
    motors, choices = [output.motor for output in spec.outputs], spec.choices
    sound = all(v in range(choices) if choices else -1 <= v <= 1 for v in values[: len(motors)])
    if len(values) != len(motors) or not sound:
        kind = f"a whole number from 0 to {choices - 1}" if choices else "a number from -1 to 1"
        given = ", ".join(f"{value:g}" for value in values[: len(motors) + 1])
        raise BadInput(f"The command [{given}] is refused; give {kind} for {', '.join(motors)}.")
    return list(map(float, values))
