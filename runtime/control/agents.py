"""A policy or a function as an agent: run by the host, or by the board as the host looks on."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from firmware_protocol.protocol.messages import Mode
from runtime.control.episode import LOST_STEPS, Agent, Terminated
from runtime.control.lost_steps import LostStepsWatch, trained_pole_weights
from runtime.control.starts import start_of
from runtime.embedding.program import fingerprint_of, goal_scale
from runtime.faults import RigFault
from runtime.motion.homing import steady_links
from runtime.motion.pole_response import calm_pole
from runtime.policy.compatibility import own_task
from runtime.policy.controller import Explore
from runtime.policy.file import Policy, controller_of, metadata_of, original_of
from runtime.policy.function import ControlFunction, FunctionController, Reading
from runtime.policy.gains import Gains
from runtime.rig import Rig, Task
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick
from runtime.robot.round_trip import refuse_slow_link
from runtime.signals.observation import Observer
from runtime.task.conditions import Conditions, EpisodeJudge
from runtime.util import BadInput
from runtime.util.deadline import Caller, Overdue

HUNG_S = 3.0  # the board has stopped the motors long before
T = TypeVar("T")


class TaskAgent(Agent):
    """It starts, judges and ends episodes as `task` says. A subclass gives the duties.

    `setpoints` is called at each tick, and gives them in the order of `goals`.
    """

    gains: Gains | None = None
    _observer: Observer
    _lost_steps = False

    def __init__(
        self,
        robot: Robot,
        operator: Operator,
        rig: Rig,
        task: Task,
        goals: Sequence[str],
        setpoints: Callable[[], Sequence[float]],
    ) -> None:
        self._robot, self._operator, self._setpoints = robot, operator, setpoints
        self.start = start_of(task, Conditions(rig, task))
        self._conditions = EpisodeJudge(rig, task, goals)
        self._reset()
        # A function of the user's that fails should do so before a motor moves.
        self._conditions.on_target(*self._seen)
        self._conditions.termination(*self._seen)

    @abstractmethod
    def _renew(self) -> Observer:
        """Makes a controller for a new episode, and returns its observer."""

    @abstractmethod
    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]: ...

    @abstractmethod
    def _watch(self, tick: Tick) -> None:
        """Takes a tick that another agent has answered, with `_duties`."""

    def check_board(self) -> None:
        """Raises BadInput unless the board and its link can serve it."""

    def close(self) -> None:
        """The run is over."""

    def _reset(self) -> None:
        self._observer, self._duties = self._renew(), [0] * len(self._robot.settings.motors)
        self._seen = 0.0, self._observer, self._duties
        self._conditions.reset()

    def prepare(self) -> None:
        self.start.prepare(self._robot, self._operator, by_hand=not self.mode)
        self._reset()
        self.start.cue(self._robot, self._operator)

    def begin(self, tick: Tick) -> None:
        self._began_s = tick.time_s
        self.start.begin(self._operator)

    def act(self, tick: Tick) -> Sequence[int]:
        self._seen = tick.time_s - self._began_s, self._observer, self._duties
        self._duties = self._decide(tick, self._setpoints())
        if reason := self._conditions.termination(*self._seen) or LOST_STEPS * self._lost_steps:
            raise Terminated(reason)
        return self._duties

    def after_reply(self, tick: Tick) -> bool:
        tick.goals = self._observer.goals
        return self._conditions.on_target(*self._seen)

    def follow(self, leader: "TaskAgent", tick: Tick, afresh: bool) -> None:
        """Watches another agent's episode, so that it can take over."""
        if afresh:
            self._reset()
        self._began_s, self._duties = leader._began_s, leader._duties
        self._watch(tick)

    def recover(self, reason: str) -> None:
        robot = self._robot
        if any(z is None and not j.swept for z, j in zip(robot.zeros, robot.joints, strict=True)):
            robot.clear()
            self.start.home(robot, self._operator, by_hand=False)  # steps were lost
        if self.start.task.held:  # so a person is at hand
            steady_links(robot, self._operator)
        self._calm()
        self.start.recover(robot)

    def _calm(self) -> None:
        """Takes the swing out of the rig, if it knows how."""


class PolicyAgent(TaskAgent):
    def __init__(
        self,
        robot: Robot,
        operator: Operator,
        policy: Policy,
        rig: Rig,
        setpoints: Callable[[], Sequence[float]],
        explore: Explore | None = None,
    ) -> None:
        self._policy, self._explore, self._trained = policy, explore, metadata_of(policy).spec.task
        self.gains = None if self.mode == Mode.POLICY else Gains(policy)
        goals = list(self._trained.goals)
        super().__init__(robot, operator, rig, own_task(policy, rig), goals, setpoints)

    def check_board(self) -> None:
        if self.mode:
            refuse_slow_link(self._robot, metadata_of(self._policy).longest_delay_s)

    def _renew(self) -> Observer:
        robot, changes = self._robot, self.gains.changes if self.gains else None
        self._controller = controller_of(self._policy, robot.settings, self._explore, changes)
        self._steps_watch = LostStepsWatch(robot, metadata_of(self._policy))
        self._lost_steps = False
        return self._controller.observer

    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]:
        try:
            return self._controller(tick.number, self._robot.from_zero(), setpoints)
        except ValueError as error:
            raise RigFault("non_finite_action") from error

    def _watch(self, tick: Tick) -> None:
        self._decide(tick, self._setpoints())
        self._controller.assume(self._duties)

    def after_reply(self, tick: Tick) -> bool:
        if (dead := self._controller.probe.unanswered) and self.mode:
            raise RigFault("frozen_encoder", self._robot.names[dead[0]])
        self._lost_steps = bool(self.mode) and self._steps_watch.is_lost()
        return super().after_reply(tick)

    def _calm(self) -> None:
        if (weights := trained_pole_weights(self._robot, metadata_of(self._policy))) is not None:
            self.start.recover(self._robot, check_zeros=False)
            calm_pole(self._robot, 0, weights)


class FunctionAgent(TaskAgent):
    """The motors get just what the function asks for, so there is no liveness probe."""

    def __init__(
        self,
        robot: Robot,
        operator: Operator,
        function: ControlFunction,
        rig: Rig,
        setpoints: Callable[[], Sequence[float]],
        dry_run: bool = False,
    ) -> None:
        self._function, task = function, rig.task(function.task)
        self._caller: Caller | None = None
        if dry_run:
            self.phase, self.mode = DryRunAgent.phase, DryRunAgent.mode
        super().__init__(robot, operator, rig, task, list(task.goals), setpoints)

    def close(self) -> None:
        if self._caller:
            self._caller.close()

    def _renew(self) -> Observer:
        self._in_time(self._function.reset)
        self._controller = FunctionController(self._function, self._duties_for)
        return self._controller.observer

    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]:
        return self._controller(tick.number, self._robot.from_zero(), setpoints, tick.counts)

    def _watch(self, tick: Tick) -> None:
        self._controller.follow(tick.number, self._robot.from_zero(), self._setpoints())

    def _duties_for(self, reading: Reading) -> list[int]:
        robot, began_s = self._robot, self._robot.now_s()
        duties = self._in_time(partial(self._function.duties, reading))
        took_s, most_s = robot.now_s() - began_s, robot.settings.safety.command_timeout_s
        if took_s > most_s and self.mode:
            raise self._function.fault(
                f"took {1000 * took_s:.0f} ms, and the board stops the motors after "
                f"{1000 * most_s:g}. Do imports, files and other slow work outside it"
            )
        return duties

    def _in_time(self, call: Callable[[], T]) -> T:
        self._caller = self._caller or Caller()
        try:
            return self._caller.call(call, HUNG_S)
        except Overdue as hang:
            raise self._function.fault(f"has hung for {HUNG_S:g} s", hang.stack) from None


class DryRunAgent(PolicyAgent):
    phase, mode = "dry_run", None


class OnboardAgent(PolicyAgent):
    """It passes on the setpoints, and observes the rig only for the task's conditions."""

    mode = Mode.POLICY

    def check_board(self) -> None:
        fingerprint = fingerprint_of(original_of(self._policy), self._robot.settings)
        if not self._robot.has_policy(fingerprint):
            raise BadInput(
                "The board does not hold this policy for this calibration, or it failed its "
                "self-check.\nFlash it with `poise embed`, or leave out --on-board."
            )

    def prepare(self) -> None:
        super().prepare()
        self._last_tick: int | None = None
        self._send(self._setpoints())

    def _decide(self, tick: Tick, setpoints: Sequence[float]) -> list[int]:
        """The duties that the board has in force."""
        ticks = 0 if self._last_tick is None else tick.number - self._last_tick
        self._last_tick, actions = tick.number, [0.0] * len(self._duties)
        self._controller.observer.catch_up(self._robot.from_zero(), ticks, actions, setpoints)
        self._send(setpoints)
        return list(tick.state.duties)

    def _send(self, setpoints: Sequence[float]) -> None:
        for g, (name, setpoint) in enumerate(zip(self._trained.goals, setpoints, strict=True)):
            scale = goal_scale(self._trained, name, self._robot.settings)
            self._robot.aim(g, round(setpoint * scale))

    def after_reply(self, tick: Tick) -> bool:
        tick.command = None  # the board took that only as a sign of life
        return super().after_reply(tick)
