"""A run: episodes of the policy, with a safety reset between them, until time is up or a fault."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from firmware_protocol.messages import Fault, Mode, Status
from runtime.control import homing
from runtime.control.creep import recentre
from runtime.control.machine import Machine
from runtime.control.operator import Operator
from runtime.faults import RigFault, fault_name
from runtime.policy.file import Policy, card_of, fresh_controller
from runtime.rig.task import StartUpright

RECOVERABLE = (Fault.TRAVEL, Fault.SPEED)
BRAKING_S = 0.6
STEADY_S = 0.3  # a pole passing through upright is not being held there


@dataclass
class Outcome:
    """What a run did. It is kept up to date, so that it is right however the run ends."""

    fault: str | None = None
    error: str | None = None  # the fault's cause and remedy
    interrupted: bool = False
    seconds: float = 0.0  # since the policy's first tick
    rig_seconds: float = 0.0  # homing included
    episodes: int = 0
    resets: list[str] = field(default_factory=list)  # why each episode ended
    upright_s: float = 0.0  # for how long, at the end, the task's success test had held
    ticks: int = 0
    missed_ticks: int = 0

    def record(self, fault: RigFault) -> None:
        self.fault, self.error = fault.name, str(fault)

    def summary(self) -> str:
        return (
            f"Ran {self.seconds:.1f} s, upright for the last {self.upright_s:.1f} s. "
            f"Safety resets: {', '.join(self.resets) or 'none'}. Fault: {self.fault or 'none'}. "
            f"Missed ticks: {self.missed_ticks}."
        )


class _TimeIsUp(Exception):
    pass


class Supervisor:
    def __init__(
        self,
        machine: Machine,
        policy: Policy,
        operator: Operator,
        outcome: Outcome,
        dry_run: bool = False,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._outcome = outcome
        self._machine, self._policy, self._operator = machine, policy, operator
        self._dry_run, self._say = dry_run, say
        # The rig's own task comes first: its angles are the user's limits.
        trained_task = card_of(policy).rig.settings.tasks[policy.task]
        self._task = machine.settings.tasks.get(policy.task, trained_task)
        self._first_tick_s: float | None = None

    def run(self, seconds: float | None = None) -> None:
        """Raises RigFault on any fault that a safety reset may not clear. The caller disarms."""
        machine, outcome = self._machine, self._outcome

        def mind_the_time() -> None:
            if self._first_tick_s is not None:
                outcome.seconds = round(machine.tick.time_s - self._first_tick_s, 6)
                if seconds is not None and outcome.seconds >= seconds:
                    raise _TimeIsUp

        try:
            homing.home(machine, self._operator, by_hand=self._dry_run)
            with machine.after_each_read(mind_the_time):
                while True:
                    self._reset(self._episode())
        except _TimeIsUp:
            pass

    def _episode(self) -> str:
        """Runs the policy, and returns why it stopped."""
        machine, outcome, task = self._machine, self._outcome, self._task
        controller = fresh_controller(self._policy, machine.settings)
        if task.start_upright:
            self._wait_until_held(task.start_upright)
        tick = machine.read() if self._dry_run else machine.arm(Mode.RUN)
        outcome.episodes += 1
        tick.phase = machine.phase = "dry_run" if self._dry_run else "policy"
        tick.episode = machine.episode = outcome.episodes
        if self._first_tick_s is None:
            self._first_tick_s = tick.time_s
        if task.start_upright:
            self._operator.ask("release", joint=task.start_upright.joint)
        fallen_s = tick.time_s
        while tick.state.status != Status.FAULT:
            if task.end and self._tilt_deg(task.end.joint) > task.end.beyond_deg:
                return "episode_end"
            try:
                duties = controller(tick.number, machine.from_zero())
            except ValueError as error:
                raise RigFault("non_finite_action") from error
            machine.drive(duties, pretend=self._dry_run)
            if (dead := controller.prod.unanswered[0]).any() and not self._dry_run:
                raise RigFault("frozen_encoder", machine.names[dead.argmax()])

            if self._tilt_deg(task.success.joint) > task.success.within_deg:
                fallen_s = tick.time_s
            outcome.upright_s = round(tick.time_s - fallen_s, 6)
            outcome.ticks += 1
            answered, tick = tick.number, machine.read(tolerate=RECOVERABLE)
            outcome.missed_ticks += tick.number - answered - 1
        return fault_name(tick.state.fault)

    def _reset(self, reason: str) -> None:
        machine, outcome = self._machine, self._outcome
        machine.phase, outcome.upright_s = "reset", 0.0
        machine.forget_spans()
        machine.disarm()
        machine.wait(BRAKING_S, tolerate=RECOVERABLE)
        if self._dry_run:
            return
        # A frozen pole encoder sends the cart into the travel guard, and must not earn a reset.
        homing.check_shaken(machine)
        if len(outcome.resets) >= machine.settings.safety.max_resets:
            raise RigFault("too_many_resets", reason)
        outcome.resets.append(reason)
        self._say(f"Safety reset {len(outcome.resets)} at {outcome.seconds:.1f} s: {reason}")
        machine.clear()
        recentre(machine)
        homing.check_zeros(machine)

    def _wait_until_held(self, start: StartUpright) -> None:
        machine = self._machine
        machine.phase = "waiting"
        self._operator.ask("hold_upright", joint=start.joint)
        steady_since_s = machine.tick.time_s
        while not self._operator.done() or machine.tick.time_s - steady_since_s < STEADY_S:
            machine.read()
            if self._tilt_deg(start.joint) > start.within_deg:
                steady_since_s = machine.tick.time_s

    def _tilt_deg(self, joint: str) -> float:
        angle_rad = self._machine.position(self._machine.names.index(joint))
        return abs(math.degrees(math.remainder(angle_rad, math.tau)))
