"""A rig from Python: `connect`, and what it yields."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firmware_protocol.board import RECOVERABLE
from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Fault, Mode, Status
from runtime.control import homing
from runtime.control.machine import Machine, Tick
from runtime.control.operator import ConsoleOperator, Operator
from runtime.control.round_trip import refuse_slow_link
from runtime.errors import BadInput, suggestion
from runtime.faults import RigFault
from runtime.link.ports import Port, open_port
from runtime.rig import Rig, load_rig

if TYPE_CHECKING:
    from runtime.control.supervisor import Outcome
    from runtime.policy.file import Policy


@dataclass(frozen=True)
class Reading:
    time_s: float  # by the board's clock
    positions: dict[str, float]  # metres or radians, of the joints that are homed
    counts: dict[str, int]  # since the board started


class Connection:
    """A board, connected and disarmed. Its methods raise RigFault once the motor is cut."""

    def __init__(self, rig: Rig, machine: Machine, operator: Operator) -> None:
        self._rig, self._machine, self._operator = rig, machine, operator

    def home(self) -> None:
        """Clears any fault and finds every joint's zero. This moves the motors."""
        self.disarm()
        self._machine.clear()
        try:
            for joint in range(len(self._machine.joints)):
                self._machine.forget_zero(joint)
            homing.home(self._machine, self._operator)
        except BaseException:
            self._machine.stop()
            raise

    def arm(self) -> None:
        """From now on, answer each `read` with a `drive`, or the board cuts the motor."""
        if None in self._machine.zeros:
            raise BadInput("The travel guard needs the joints' zeros; call home() before arm().")
        self._machine.arm(Mode.RUN)
        self.drive({})

    def disarm(self) -> None:
        self._machine.disarm()

    def read(self) -> Reading:
        """Waits for the board's next tick."""
        return self._reading(self._machine.read().time_s)

    def run(
        self,
        policy: "Policy",
        seconds: float | None = None,
        goals: Mapping[str, float] | Callable[[Reading], Mapping[str, float]] | None = None,
    ) -> "Outcome":
        """Homes what has no zero, and runs a policy with safety resets, as `poise run` does.

        `goals` is read anew each tick. A function's reading counts time from the first of them.
        """
        # Imported here, so that connecting does not wait for onnxruntime.
        from runtime.control.supervisor import Outcome, Supervisor, orders_for
        from runtime.policy.file import Policy, card_of
        from runtime.policy.fit import check_fit

        machine, rig, outcome = self._machine, self._rig, Outcome()
        self.disarm()
        if seconds is not None and not seconds > 0:
            raise BadInput("The seconds must be more than 0; leave them out to run until Ctrl-C.")
        if not isinstance(policy, Policy):
            raise BadInput("That is no policy; open its file with runtime.Policy(path).")
        check_fit(card_of(policy), rig)
        if machine.tick.state.fault in RECOVERABLE:  # the last run's time was up during a reset
            machine.clear()
        orders, began_s = orders_for(policy, rig), machine.tick.time_s - machine.waited_s

        def wanted(time_s: float) -> list[float]:
            given = goals(self._reading(time_s)) if callable(goals) else goals
            orders.set({} if given is None else given)
            return orders.wanted(time_s)

        if not callable(goals):
            wanted(0.0)
        supervisor = Supervisor(machine, policy, rig, self._operator, outcome, wanted)
        try:
            refuse_slow_link(machine, card_of(policy).longest_delay_s)
            supervisor.run(seconds)
        finally:
            machine.stop()
        outcome.rig_seconds = round(machine.tick.time_s - machine.waited_s - began_s, 2)
        return outcome

    def _reading(self, time_s: float) -> Reading:
        tick, names = self._machine.tick, self._machine.names
        positions = {n: p for n, p in zip(names, tick.positions, strict=True) if p is not None}
        return Reading(time_s, positions, dict(zip(names, tick.counts, strict=True)))

    def drive(self, duties: Mapping[str, float]) -> None:
        """Duty from -1 to 1, by motor. One that is left out brakes."""
        motors = self._machine.settings.motors
        if self._machine.tick.state.status != Status.ARMED:
            raise BadInput("The board is not armed; call arm() before drive().")
        for name, duty in duties.items():
            if name not in motors:
                self.disarm()
                raise BadInput(f"There is no motor {name!r}; {suggestion(name, motors)}")
            if not abs(duty) < float("inf"):
                self.disarm()
                raise RigFault("non_finite_action", name, f"{duty} is no duty")
        shares = [max(-1.0, min(float(duties.get(name, 0.0)), 1.0)) for name in motors]
        self._machine.drive([round(share * FULL_DUTY) for share in shares])


@contextmanager
def connect(rig: str | os.PathLike[str] | Rig, port: str | None = None) -> Iterator[Connection]:
    """Connects to a board, and leaves its motors off however the block ends."""
    rig = load_rig(rig)
    console = ConsoleOperator(as_json=False, say=lambda text: print(text, file=sys.stderr))
    opened = open_port(port, rig)
    with started(rig, opened) as machine:
        yield Connection(rig, machine, operator_at(opened, console))


@contextmanager
def started(
    rig: Rig,
    port: Port,
    watch: Callable[[Tick], None] = lambda tick: None,
    tolerate: Sequence[Fault] = (),
) -> Iterator[Machine]:
    """A configured machine. Afterwards its motors are off and the port is closed."""
    machine = Machine(rig.settings, port, watch)
    gc.freeze()  # a full collection of all that torch has loaded would outlast the command watchdog
    try:
        machine.start(tolerate)
        yield machine
    finally:
        try:
            machine.stop()
        finally:
            port.close()
            gc.unfreeze()


def operator_at(port: Port, console: Operator) -> Operator:
    """No person can reach a virtual rig, so its port brings hands of its own."""
    return port if isinstance(port, Operator) else console
