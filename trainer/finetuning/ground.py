"""The rig as a practice ground: one recorded episode at a time, and disarmed in between."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from calibration.excitation import excite
from firmware_protocol.board import RECOVERABLE
from firmware_protocol.messages import Fault
from runtime.control import homing
from runtime.control.braking import BRAKING_S, halt
from runtime.control.creep import recentre
from runtime.control.session import Session
from runtime.control.supervisor import Outcome, Supervisor, orders_for
from runtime.errors import PoiseError
from runtime.faults import RigFault
from runtime.link.ports import Port
from runtime.policy.controller import Explore
from runtime.policy.file import Policy
from runtime.rig import Rig
from sim.wander import Wander
from trainer.finetuning.calming import calm, swings_of
from trainer.finetuning.duty_budget import DutyBudget

LISTEN_EVERY_S = 0.1
# Of play between checks of the zeros. A person who raises the pole should seldom wait for one.
ZERO_CHECK_S, HELD_ZERO_CHECK_S = 25.0, 120.0


class _MustRest(Exception):
    pass


class Ground:
    """Whatever its caller does between episodes, no motor is armed meanwhile."""

    def __init__(self, rig: Rig, task: str, session: Session, port: Port) -> None:
        self._rig, self._task, self._session, self._port = rig, rig.task(task), session, port
        self._machine, self._swings = session.machine, swings_of(rig)
        self._budget, self._played_s = DutyBudget(rig.settings), 0.0
        self._in_use, self._heard_s = threading.Lock(), port.now_s()
        self._error: PoiseError | None = None
        self._leans = 0

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Keeps up with the board's states while the caller learns, or they would overflow."""
        machine, over = self._machine, threading.Event()

        def listen() -> None:
            while not (over.wait(LISTEN_EVERY_S) or self._error):
                with self._in_use:
                    if self._port.now_s() > self._heard_s:  # simulated time stands still
                        try:
                            machine.read(RECOVERABLE)
                        except PoiseError as error:
                            self._error = error
                        self._heard_s = self._port.now_s()

        listener = threading.Thread(target=listen, daemon=True)
        with machine.after_each_read(lambda: self._budget.note(machine.tick)):
            listener.start()
            try:
                yield
            finally:
                over.set()
                listener.join()

    def play(self, policy: Policy, log: Path, seed: int, explore: Explore | None = None) -> None:
        """One episode. `seed` decides how the goals move."""
        machine, operator = self._machine, self._session.operator
        goals = self._goals(policy, seed)
        outcome, fault = Outcome(episodes=machine.episode), None
        supervisor = Supervisor(machine, policy, self._rig, operator, outcome, goals)

        def mind_the_budget() -> None:
            if self._budget.is_spent:
                raise _MustRest

        with self._turn(log):
            supervisor.prepare()
            try:
                with (
                    supervisor.time_limit(self._task.episode_s),
                    machine.after_each_read(mind_the_budget),
                ):
                    supervisor.episode(explore)
            except _MustRest:
                fault = "overload"
            except RigFault:
                if not self._may_be_a_steady_lean():
                    raise
            self._halt(BRAKING_S)
            self._session.end_recording(fault)
        self._played_s += outcome.seconds

    def excite(self, log: Path, seconds: float) -> None:
        with self._turn(log, from_rest=False):
            excite(self._machine, seconds)
            self._session.end_recording()

    @contextmanager
    def _turn(self, log: Path, from_rest: bool = True) -> Iterator[None]:
        machine = self._machine
        with self._in_use:
            if self._error:
                raise self._error
            gc.collect()  # now, and not while the motor is armed
            gc.freeze()
            machine.read(RECOVERABLE)
            self._session.record_to(log, {name: g.unit for name, g in self._task.goals.items()})
            if None in machine.zeros:
                homing.home(machine, self._session.operator)
            else:
                self._reset(from_rest)
            machine.phase = "reset"
            while not self._budget.is_rested:
                machine.read()
            yield
            self._heard_s = self._port.now_s()

    def _reset(self, from_rest: bool) -> None:
        machine, held = self._machine, self._task.start_upright
        machine.phase = "reset"
        for swing in self._swings if from_rest and not held else ():
            calm(machine, swing)
            self._halt(BRAKING_S if machine.tick.state.fault else 0.0)
        recentre(machine)
        if from_rest and self._played_s > (HELD_ZERO_CHECK_S if held else ZERO_CHECK_S):
            if held:  # its holder may well have caught it
                machine.phase = "waiting"
                machine.ask(self._session.operator, "let_hang", joint=held.joint)
            machine.phase, self._played_s = "reset", 0.0
            homing.check_zeros(machine)

    def _may_be_a_steady_lean(self) -> bool:
        """A poor policy can hold a pole quite still by driving ever faster towards an end.

        The board takes that for a dead encoder, and a pole that then falls shows that it was not.
        """
        self._leans += 1
        is_frozen = self._machine.tick.state.fault == Fault.FROZEN_ENCODER
        return is_frozen and self._leans <= self._rig.settings.safety.max_resets

    def _halt(self, wait_s: float) -> None:
        machine, tripped = self._machine, self._machine.tick.state.fault
        halt(machine, wait_s, (*RECOVERABLE, Fault.FROZEN_ENCODER))
        if tripped:  # a frozen pole encoder sends the cart into the travel guard
            homing.check_shaken(machine)
        machine.clear()

    def _goals(self, policy: Policy, seed: int) -> Callable[[float], Sequence[float]]:
        """They wander as in training, within the limits of both the policy and the rig."""
        orders, rate_hz = orders_for(policy, self._rig), self._rig.settings.board.rate_hz
        wander, rng = Wander(self._task, rate_hz, 1), np.random.default_rng(seed)
        own_order, path = list(self._task.goals), []
        wanted = np.array([[goal.default for goal in self._task.goals.values()]])
        for tick in range(round(self._task.episode_s * rate_hz) + 1):
            wander.move(rng, wanted, np.ones(1, bool), afresh=not tick)
            places = dict(zip(own_order, wanted[0].tolist(), strict=True))
            path.append(
                [min(max(places[n], low), high) for n, (low, high) in orders.ranges.items()]
            )
        return lambda seconds: path[min(round(seconds * rate_hz), len(path) - 1)]
