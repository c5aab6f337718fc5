"""One connection to a rig, from the greeting to the closed recording."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from firmware_protocol.protocol.messages import Fault
from runtime.control.clock import ClockWatch
from runtime.control.proof import Proof, prove
from runtime.faults import RigFault
from runtime.link.ports import Port
from runtime.recording.writer import RecordingWriter, set_aside
from runtime.rig import Rig
from runtime.robot.operator import Both, Operator
from runtime.robot.robot import Robot, Tick
from runtime.robot.served import ServedPort
from runtime.sinks import LOG, Sink
from runtime.ui.console import ConsoleOperator
from runtime.ui.notebook import NotebookOperator, in_notebook
from runtime.ui.terminal import Terminal

OUTDATED = (
    "The board's firmware is old. It works, but cannot reverse-brake by itself, or find a dead "
    "encoder at a low duty. Update it with `poise flash`, or `poise embed`."
)


class Session:
    """A robot, its operator, and the sinks that are given its ticks.

    Opening a port resets its board. So one session may `keep_port` open for the next, which is
    given its robot as the `earlier` one, and need not find the ends again.
    """

    def __init__(
        self,
        rig: Rig,
        port: Port,
        sink: Sink = LOG,
        operator: Operator | None = None,
        confirm: bool = False,
        *,
        keep_port: bool = False,
        earlier: Robot | None = None,
    ) -> None:
        self._keep_port, self._earlier = keep_port, earlier
        self._user = operator or self._usual_operator()
        self.virtual: bool = getattr(port, "virtual", False)  # marks all that is measured on it
        if self.virtual and not isinstance(port, Operator):
            port = ServedPort(port, self._user)
        self.robot = Robot(rig.settings, port, self._on_tick)
        self.robot.stopped = sink.wants_stop
        self.sink, self._sinks = sink, [sink, ClockWatch(port.now_s, sink.on_warning)]
        self.rig, self._port, self._must_confirm = rig, port, confirm
        # No person can reach a virtual rig, so its port brings an operator of its own.
        self.operator = port if isinstance(port, Operator) else self._user
        if isinstance(port, Operator) and getattr(operator, "rehearses", False):
            self.operator = port if isinstance(port, ServedPort) else Both(port, self._user)
        self._recording: RecordingWriter | None = None
        self.rig_s = 0.0  # when it ended

    def _usual_operator(self) -> Operator:
        if in_notebook():
            return NotebookOperator(lambda: self.robot, Terminal().on_message)
        return ConsoleOperator(as_json=False, sink=Terminal())

    @contextmanager
    def connected(self, tolerate: Sequence[Fault] = ()) -> Iterator[Robot]:
        """Afterwards the motors are off, the recording is closed, and so is a port not kept."""
        fault = None
        self.sink.on_connect(self.rig.settings)
        gc.freeze()  # a full collection of all that torch has loaded would outlast the watchdog
        try:
            with ExitStack() as stack:
                if not self._keep_port:
                    stack.callback(self._port.close)
                stack.callback(self.robot.stop)
                self.robot.start(tolerate, self._earlier)
                if self.robot.outdated:
                    self.sink.on_warning(OUTDATED)
                try:
                    yield self.robot
                finally:
                    self.rig_s = round(self.robot.busy_s, 2)
        except RigFault as error:
            fault = error.name
            raise
        finally:
            gc.unfreeze()
            written = self.close_recording(fault)
            self.sink.on_disconnect()
        if not written:
            raise RigFault("recording")

    @contextmanager
    def watched_by(self, sink: Sink) -> Iterator[None]:
        self._sinks.append(sink)
        try:
            yield
        finally:
            self._sinks.remove(sink)

    @cached_property
    def proof(self) -> Proof:
        """Of a board on the Arduino port. Raises RigFault unless it passes."""
        return prove(self.robot)

    def trust_board(self) -> None:
        """Has such a board prove itself, unless it did so in the rig's calibration."""
        if self.rig.settings.board.fqbn and not (self.rig.calibrated or self.virtual):
            _ = self.proof

    def confirm(self) -> None:
        """Call it before a motor moves. It asks only once."""
        self.trust_board()
        if self._must_confirm:
            self.robot.ask(self._user, "confirm")
            self._must_confirm = False

    def record_to(self, log: Path, goals: Mapping[str, str] | None = None) -> None:
        if earlier := set_aside(log):
            self.sink.on_message(f"The earlier {log.name} is now {earlier.name}.")
        self._recording = RecordingWriter(log, self.rig.settings, goals, self.virtual)

    def end_recording(self, fault: str | None = None) -> None:
        """Only while disarmed, as it waits for the disk."""
        self.robot.phase = "idle"
        self.robot.read()  # hands the last tick over
        if not self.close_recording(fault):
            raise RigFault("recording")
        self.robot.read()  # and an idle one, which takes the status line away

    def close_recording(self, fault: str | None) -> bool:
        """Whether all of it was written."""
        recording, self._recording = self._recording, None
        return recording is None or recording.close(fault)

    def _on_tick(self, tick: Tick) -> None:
        if self._recording:
            self._recording.on_tick(tick)
        for sink in self._sinks:
            sink.on_tick(tick)
