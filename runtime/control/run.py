"""A controller's run on a rig: the one path of `poise run`, `Connection.run`, `bringup`, `demo`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from firmware_protocol.reference.board import RECOVERABLE
from runtime.control.agents import DryRunAgent, FunctionAgent, PolicyAgent, TaskAgent
from runtime.control.controls import RunControls
from runtime.control.drift import DriftWatch
from runtime.control.episode import EpisodeRunner, RunResult
from runtime.control.session import Session
from runtime.control.switching import SwitchingAgent
from runtime.faults import RigFault
from runtime.policy.compatibility import check_policy, own_task, setpoints_for
from runtime.policy.file import Policy, metadata_of
from runtime.policy.opening import AnyController
from runtime.rig import Rig
from runtime.rig.board_setup import encoder_warnings
from runtime.sinks import LOG, Sink
from runtime.task.conditions import unmeasured
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput


class PolicyRun:
    """Making one refuses a policy that does not suit the rig, and warns of one that may not.

    With `choices`, by label and with `policy` first, the session's sink is given the controls.
    """

    def __init__(
        self,
        policy: AnyController,
        rig: Rig,
        sink: Sink = LOG,
        *,
        seconds: float | None = None,
        log: Path | None = None,
        agent: Callable[..., PolicyAgent] = PolicyAgent,
        choices: Mapping[str, AnyController] | None = None,
    ) -> None:
        self._policy, self._rig, self._seconds, self._log = policy, rig, seconds, log
        self._agent, self._choices, self._adjustable = agent, choices or {"": policy}, bool(choices)
        warnings = []
        for each in self._choices.values():
            warnings += check_policy(each, rig) if isinstance(each, Policy) else []
        warnings += encoder_warnings(rig.settings)
        task = own_task(policy, rig) if isinstance(policy, Policy) else rig.task(policy.task)
        warnings += [f"{text}." for text in unmeasured(rig, task, (*task.ends, *task.successes))]
        for warning in dict.fromkeys(warnings):
            sink.on_warning(warning)
        self.setpoints, self.result = _setpoints_of(policy, rig), RunResult()
        for label, each in self._choices.items():
            ranges = list(_setpoints_of(each, rig).ranges.items())
            if each.task != policy.task or ranges != list(self.setpoints.ranges.items()):
                raise BadInput(
                    f"{label} is not for the task {policy.task} with the same goals, so it cannot "
                    "take over; leave it out."
                )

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
        robot, result = session.robot, self.result

        def setpoints() -> Sequence[float]:
            before_tick(result.seconds)
            return self.setpoints.wanted(result.seconds)

        def drifted(how: str) -> None:
            result.drift = how
            session.sink.on_warning(how)

        with ExitStack() as stack:
            agents = {
                label: stack.enter_context(closing(self._agent_of(each, session, setpoints)))
                for label, each in self._choices.items()
            }
            agent, first = (
                SwitchingAgent(agents, session.sink.on_message),
                next(iter(agents.values())),
            )
            if robot.tick.state.fault in RECOVERABLE:  # an earlier run's time was up during a reset
                robot.clear()
            if self._log:
                session.record_to(self._log, self.setpoints.units)
            for each in agents.values():
                each.check_board()
            if self._adjustable:
                session.sink.on_controls(controls := RunControls(self.setpoints, agent))
                stack.callback(lambda: [*map(session.sink.on_message, controls.changed_gains())])
            if agent.mode:
                session.confirm()
            on_ready()
            first.start.home(robot, session.operator, by_hand=not agent.mode)
            if isinstance(self._policy, Policy):
                watch = DriftWatch(metadata_of(self._policy), self._rig.settings, drifted)
                stack.enter_context(session.watched_by(watch))
            EpisodeRunner(robot, session.sink, result).run(agent, self._seconds)

    def _agent_of(
        self, controller: AnyController, session: Session, setpoints: Callable[[], Sequence[float]]
    ) -> TaskAgent:
        robot, operator, rig = session.robot, session.operator, self._rig
        if isinstance(controller, Policy):
            return self._agent(robot, operator, controller, rig, setpoints)
        return FunctionAgent(
            robot, operator, controller, rig, setpoints, self._agent is DryRunAgent
        )


def _setpoints_of(controller: AnyController, rig: Rig) -> Setpoints:
    if isinstance(controller, Policy):
        return setpoints_for(controller, rig)
    return Setpoints(rig.task(controller.task), rig.task(controller.task))
