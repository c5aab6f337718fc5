"""A rig from Python: `connect`, and what it yields."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Mode, Status
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import needs_calibration, open_port, rig_on, uncalibrated_message
from runtime.motion import homing
from runtime.policy.function import Function, Reading
from runtime.rig import Rig, load_rig
from runtime.sinks import LOG
from runtime.util import BadInput, suggestion

if TYPE_CHECKING:
    from runtime.control.episode import RunResult
    from runtime.policy.file import Policy


class Connection:
    """A board, connected and disarmed. Its methods raise RigFault once the motor is cut."""

    def __init__(self, rig: Rig, session: Session, uncalibrated: bool) -> None:
        self._rig, self._session, self._robot = rig, session, session.robot
        self._uncalibrated = uncalibrated

    def home(self) -> None:
        """Clears any fault and finds every joint's zero. This moves the motors."""
        self.disarm()
        self._robot.clear()
        try:
            self._session.trust_board()
            for joint in range(len(self._robot.joints)):
                self._robot.forget_zero(joint)
            homing.home(self._robot, self._session.operator)
        except BaseException:
            self._robot.stop()
            raise

    def arm(self) -> None:
        """From now on, answer each `read` with a `drive`, or the board cuts the motor."""
        if None in self._robot.zeros:
            raise BadInput("The travel guard needs the joints' zeros; call home() before arm().")
        self._robot.arm(Mode.RUN)
        self.drive({})

    def disarm(self) -> None:
        self._robot.disarm()

    def read(self) -> Reading:
        """Waits for the board's next tick."""
        return self._reading(self._robot.read().time_s)

    def run(
        self,
        policy: "Policy | Function",
        seconds: float | None = None,
        goals: Mapping[str, float] | Callable[[Reading], Mapping[str, float]] | None = None,
        *,
        log: str | os.PathLike[str] | None = None,
        task: str | None = None,
    ) -> "RunResult":
        """Homes what has no zero, and runs a controller with safety resets, as `poise run` does.

        It is a policy, or a function from a reading to duties, which plays `task`.
        `goals` is read anew each tick. Its function's reading counts time from the first of them.
        """
        # Imported here, so that connecting does not wait for onnxruntime.
        from runtime.control.run import PolicyRun
        from runtime.policy.compatibility import refuse_virtual_policy
        from runtime.policy.file import Policy
        from runtime.policy.opening import open_controller

        self.disarm()
        if seconds is not None and not seconds > 0:
            raise BadInput("The seconds must be more than 0; leave them out to run until Ctrl-C.")
        if not (isinstance(policy, Policy) or callable(policy)):
            raise BadInput("That is no policy or function; open a file with runtime.Policy(path).")
        if isinstance(policy, Policy) and not self._session.virtual:
            refuse_virtual_policy(policy, otherwise="")
        controller, began_s = open_controller(policy, self._rig, task), self._robot.busy_s
        run = PolicyRun(controller, self._rig, seconds=seconds, log=Path(log) if log else None)
        if self._uncalibrated:  # programs that ran such a rig must keep working
            LOG.on_warning(uncalibrated_message(self._rig, "as rig.toml's are trusted meanwhile"))

        def set_goals(time_s: float) -> None:
            given = goals(self._reading(time_s)) if callable(goals) else goals
            run.setpoints.set({} if given is None else given)

        if not callable(goals):
            set_goals(0.0)
        try:
            run.play(self._session, before_tick=set_goals)
        except RigFault as fault:
            run.result.record(fault)
            raise
        finally:
            self._robot.stop()
            written = self._session.close_recording(run.result.fault)
        if not written:
            raise RigFault("recording")
        run.result.rig_seconds = round(self._robot.busy_s - began_s, 2)
        return run.result

    def _reading(self, time_s: float) -> Reading:
        tick, names = self._robot.tick, self._robot.names
        positions = {n: p for n, p in zip(names, tick.positions, strict=True) if p is not None}
        speeds = {name: self._robot.speed(j) for j, name in enumerate(names)}
        return Reading(time_s, positions, dict(zip(names, tick.counts, strict=True)), speeds)

    def drive(self, duties: Mapping[str, float]) -> None:
        """Duty from -1 to 1, by motor. One that is left out brakes."""
        motors = self._robot.settings.motors
        if self._robot.tick.state.status != Status.ARMED:
            raise BadInput("The board is not armed; call arm() before drive().")
        for name, duty in duties.items():
            if name not in motors:
                self.disarm()
                raise BadInput(f"There is no motor {name!r}; {suggestion(name, motors)}")
            if not abs(duty) < float("inf"):
                self.disarm()
                raise RigFault("non_finite_action", name, f"{duty} is no duty")
        shares = [max(-1.0, min(float(duties.get(name, 0.0)), 1.0)) for name in motors]
        self._robot.drive([round(share * FULL_DUTY) for share in shares])


@contextmanager
def connect(rig: str | os.PathLike[str] | Rig, port: str | None = None) -> Iterator[Connection]:
    """Connects to a board, and leaves its motors off however the block ends."""
    rig = rig_on(port, load_rig(rig))
    session = Session(rig, open_port(port, rig))
    with session.connected():
        yield Connection(rig, session, needs_calibration(port, rig))
