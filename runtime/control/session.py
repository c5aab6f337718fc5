"""One connection to a rig, from the greeting to the closed recording."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from runtime.connection import operator_at, started
from runtime.control.drift import DriftWatch
from runtime.control.machine import Machine, Tick
from runtime.control.on_board import refuse_other_policy
from runtime.control.operator import ConsoleOperator
from runtime.control.recording import Recording, set_aside
from runtime.control.round_trip import refuse_slow_link
from runtime.control.status import StatusLine
from runtime.control.supervisor import Outcome, Supervisor, orders_for
from runtime.faults import RigFault
from runtime.link.ports import Port
from runtime.policy.file import Policy, card_of
from runtime.rig import Rig
from runtime.task.orders import Orders


class Session:
    """A machine with its status line, its operator and, once asked for, its recording."""

    machine: Machine

    def __init__(self, rig: Rig, port: Port, confirm: bool = False, as_json: bool = False) -> None:
        self._rig, self._port, self.must_confirm = rig, port, confirm
        self._status = StatusLine(rig.settings)
        self._console = ConsoleOperator(as_json, self._status.say)
        self._recording: Recording | None = None
        self.operator, self.say = operator_at(port, self._console), self._status.say
        self.drift: DriftWatch | None = None
        self.rig_s = 0.0  # by the board's clock, less the waits for the operator

    @contextmanager
    def connected(self) -> Iterator[Machine]:
        """Afterwards the motors are off, and the port and the recording are closed."""
        fault = None
        try:
            with started(self._rig, self._port, self._watch) as self.machine:
                try:
                    yield self.machine
                finally:
                    self.rig_s = round(self.machine.tick.time_s - self.machine.waited_s, 2)
        except RigFault as error:
            fault = error.name
            raise
        finally:
            written = self._close_recording(fault)
            self._console.take_orders(None)
            self._status.close()
        if not written:
            raise RigFault("recording")

    def confirm(self) -> None:
        """Call it before a motor moves. It asks only once."""
        if self.must_confirm:
            self.machine.ask(self._console, "confirm")
            self.must_confirm = False

    def record_to(self, log: Path, goals: Mapping[str, str] | None = None) -> None:
        if earlier := set_aside(log):
            self.say(f"The earlier {log.name} is now {earlier.name}.")
        self._recording = Recording(log, self._rig.settings, goals)

    def end_recording(self, fault: str | None = None) -> None:
        """Only while disarmed, as it waits for the disk."""
        self.machine.phase = "idle"
        self.machine.read()  # hands the last tick over
        self._status.show(None)
        if not self._close_recording(fault):
            raise RigFault("recording")

    def _close_recording(self, fault: str | None) -> bool:
        recording, self._recording = self._recording, None
        return recording is None or recording.close(fault)

    def take_typed(self, orders: Orders) -> None:
        """Lets lines on stdin set the goals."""
        self.say(f"To set a goal, type NAME=VALUE and press Enter: {orders.describe()}.")
        self._console.take_orders(orders.obey)

    def _watch(self, tick: Tick) -> None:
        self._status.show(None if tick.phase == "idle" else tick)
        if self._recording:
            self._recording.add(tick)
        if self.drift:
            self.drift(tick)


def run_policy(
    policy: Policy,
    rig: Rig,
    port: Port,
    *,
    seconds: float | None = None,
    log: Path | None = None,
    dry_run: bool = False,
    confirm: bool = False,
    as_json: bool = False,
    orders: Orders | None = None,
    typed_goals: bool = False,
    on_board: bool = False,
) -> Outcome:
    """Closes the port. A fault or a KeyboardInterrupt ends the run with an outcome all the same."""
    orders = orders or orders_for(policy, rig)
    outcome, session = Outcome(), Session(rig, port, confirm and not dry_run, as_json)

    def drifted(how: str) -> None:
        outcome.drift = how
        session.say(f"Warning: {how}")

    session.drift = DriftWatch(card_of(policy), rig.settings, drifted)
    try:
        with session.connected() as machine:
            supervisor = Supervisor(
                machine,
                policy,
                rig,
                session.operator,
                outcome,
                orders.wanted,
                dry_run,
                session.say,
                on_board,
            )
            if log:
                session.record_to(log, orders.units)
            if on_board:
                refuse_other_policy(machine, policy)
            elif not dry_run:
                refuse_slow_link(machine, card_of(policy).longest_delay_s)
            session.confirm()
            if typed_goals and orders.units:
                session.take_typed(orders)
            supervisor.run(seconds)
    except KeyboardInterrupt:
        outcome.interrupted = True
    except RigFault as fault:
        outcome.record(fault)
    outcome.rig_seconds = session.rig_s
    return outcome
