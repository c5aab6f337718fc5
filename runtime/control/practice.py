"""The time between a learner's episodes: the rig is reset, its motors rest, and none is armed."""

import gc
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from firmware_protocol.onboard.motion import BRAKING_S
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference.board import RECOVERABLE
from runtime.control.session import Session
from runtime.control.starts import start_of
from runtime.motion.anti_sway import Swing, damp_sway
from runtime.motion.recovery import DOUBTFUL, halt
from runtime.rig import Task
from runtime.robot.duty_budget import DutyBudget
from runtime.robot.listener import Listener
from runtime.task.conditions import Conditions

# Of play between checks of the zeros. A person who raises the pole should seldom wait for one.
ZERO_CHECK_S, HELD_ZERO_CHECK_S = 25.0, 120.0


class Practice:
    """Its user adds each episode's length to `played_s`."""

    def __init__(self, session: Session, task: Task, swings: Sequence[Swing]) -> None:
        self._robot, self._operator = session.robot, session.operator
        self._swings, self.start = swings, start_of(task, Conditions(session.rig, task))
        self.budget, self.listener = DutyBudget(session.robot.settings), Listener(session.robot)
        self.played_s = 0.0

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Within it the learner may take its time. Use the robot inside `listener.in_use`."""
        robot = self._robot
        with robot.after_each_read(lambda: self.budget.note(robot.tick)), self.listener.listening():
            yield

    def get_ready(self, for_policy: bool = True) -> None:
        """Homes the rig the first time, and only recentres it after that."""
        robot, held = self._robot, self.start.task.held
        if None in robot.zeros:
            self.start.home(robot, self._operator, by_hand=False)
        else:
            self._reset(damp=for_policy and not held)
        check_due = for_policy and self.played_s > (HELD_ZERO_CHECK_S if held else ZERO_CHECK_S)
        if held and (check_due or not for_policy):  # its holder may well have caught it
            robot.phase = "waiting"
            for name in held:
                if robot.settings.joints[name].hangs:  # a robot on wheels has no zero to check
                    robot.ask(self._operator, "let_hang", joint=name)
        robot.phase = "reset"
        if check_due:
            self.played_s = 0.0
            self.start.recover(robot)
        while not self.budget.is_rested:
            robot.read()

    def catch_up(self) -> None:
        """Call it first, after the learner has had its time. Raises RigFault on a fault."""
        gc.collect()  # now, and not while the motor is armed
        gc.freeze()
        self._robot.read(RECOVERABLE)

    def halt(self, wait_s: float = BRAKING_S, tolerate: Sequence[Fault] = DOUBTFUL) -> None:
        """Ends an episode, and clears the fault that ended it."""
        fault = self._robot.tick.state.fault
        halt(self._robot, fault in DOUBTFUL, wait_s, tolerate)
        if self._robot.tick.state.fault == Fault.FROZEN_ENCODER:
            self.played_s = math.inf  # a loose cable counts again too, but from a wrong zero
        self._robot.clear()

    def _reset(self, damp: bool) -> None:
        robot = self._robot
        robot.phase = "reset"
        while self.budget.is_hot:
            robot.read()
        for swing in self._swings if damp else ():
            damp_sway(robot, swing)
            self.halt(BRAKING_S if robot.tick.state.fault else 0.0)
        self.start.recover(robot, check_zeros=False)
