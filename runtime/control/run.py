"""A policy's run on a rig: the one path of `poise run`, `Connection.run`, `bringup` and `demo`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from firmware_protocol.reference.board import RECOVERABLE
from runtime.control.agents import PolicyAgent
from runtime.control.drift import DriftWatch
from runtime.control.episode import EpisodeRunner, RunResult
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.policy.compatibility import check_policy, own_task, setpoints_for
from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig
from runtime.sinks import LOG, Sink
from runtime.task.conditions import unmeasured


class PolicyRun:
    """Making one refuses a policy that does not suit the rig, and warns of one that may not."""

    def __init__(
        self,
        policy: Policy,
        rig: Rig,
        sink: Sink = LOG,
        *,
        seconds: float | None = None,
        log: Path | None = None,
        agent: Callable[..., PolicyAgent] = PolicyAgent,
    ) -> None:
        for warning in check_policy(policy, rig):
            sink.on_warning(warning)
        task = own_task(policy, rig)
        for warning in unmeasured(rig, task, (*task.ends, *task.successes)):
            sink.on_warning(f"{warning}.")
        self._policy, self._rig, self._seconds, self._log = policy, rig, seconds, log
        self._agent = agent
        self.setpoints, self.result = setpoints_for(policy, rig), RunResult()

    def complete(self, session: Session, on_ready: Callable[[], None] = lambda: None) -> RunResult:
        """Connects, plays and disconnects. A fault or Ctrl-C gives a result all the same."""
        try:
            with session.connected():
                self.play(session, on_ready)
        except KeyboardInterrupt:
            self.result.interrupted = True
        except RigFault as fault:
            self.result.record(fault)
        self.result.rig_seconds = session.rig_s
        return self.result

    def play(
        self,
        session: Session,
        on_ready: Callable[[], None] = lambda: None,
        before_tick: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        """Homes what has no zero, and plays until the time is up. Raises RigFault on a fault.

        `on_ready` is called just before a motor first moves. `before_tick` may set the setpoints.
        """
        robot, result, metadata = session.robot, self.result, metadata_of(self._policy)

        def setpoints() -> Sequence[float]:
            before_tick(result.seconds)
            return self.setpoints.wanted(result.seconds)

        def drifted(how: str) -> None:
            result.drift = how
            session.sink.on_warning(how)

        agent = self._agent(robot, session.operator, self._policy, self._rig, setpoints)
        if robot.tick.state.fault in RECOVERABLE:  # an earlier run's time was up during a reset
            robot.clear()
        if self._log:
            session.record_to(self._log, self.setpoints.units)
        agent.check_board()
        if agent.mode:
            session.confirm()
        on_ready()
        agent.start.home(robot, session.operator, by_hand=not agent.mode)
        with session.watched_by(DriftWatch(metadata, self._rig.settings, drifted)):
            EpisodeRunner(robot, session.sink, result).run(agent, self._seconds)
