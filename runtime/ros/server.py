"""The control loop of `poise ros`. It serves the link, and does one requested job at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from runtime.control.episode import EpisodeRunner, RunResult
from runtime.control.practice import Practice
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.motion.recovery import DOUBTFUL
from runtime.policy.compatibility import check_policy, own_task, setpoints_for
from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig
from runtime.rig.board_setup import encoder_warnings
from runtime.ros.agents import CommandAgent, RosPolicyAgent, Startable
from runtime.ros.exchange import STOPPED, Exchange, Reply, Request
from runtime.signals.spec import spec_of
from runtime.task.conditions import unmeasured
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput, PoiseError

MAX_COMMAND_TIMEOUT_S = 1.0
OVERLOAD = "overload"


class _Halt(Exception):
    pass


@dataclass
class Learned:
    summary: str
    policy: Path | None  # if there is one that succeeds on the rig


class RigServer:
    """Making one refuses what does not suit the rig, and gathers `warnings`."""

    def __init__(
        self, rig: Rig, policy: Policy | None, task: str | None, timeout_s: float | None
    ) -> None:
        self._rig, self._policy, settings = rig, policy, rig.settings
        if policy and task not in (None, policy.task):
            raise BadInput(f"The policy was trained for the task {policy.task}; leave out --task.")
        self.warnings = [
            *(check_policy(policy, rig) if policy else ()),
            *encoder_warnings(settings),
        ]
        self.task_name = policy.task if policy else rig.task_name(task)
        self.task = own = own_task(policy, rig) if policy else rig.task(task)
        self.warnings += [f"{w}." for w in unmeasured(rig, own, (*own.ends, *own.successes))]
        self.exchange = (
            Exchange(metadata_of(policy).spec, setpoints_for(policy, rig), has_policy=True)
            if policy
            else Exchange(spec_of(settings, own), Setpoints(own, own), has_policy=False)
        )
        if timeout_s is not None and not 0 < timeout_s <= MAX_COMMAND_TIMEOUT_S:
            raise BadInput(f"--timeout must be over 0, and at most {MAX_COMMAND_TIMEOUT_S:g}.")
        step_s = own.action_repeat / settings.board.rate_hz
        self._timeout_s = timeout_s or max(settings.safety.command_timeout_s, 2 * step_s)
        self.result = RunResult()
        self._request: Request | None = None  # whose reply is still due

    def serve(self, connect: Callable[[], Session], learn: Callable[[], Learned]) -> RunResult:
        """Until Ctrl-C, or a fault that a safety reset may not clear. No client can clear one."""
        try:
            while True:
                session = connect()
                try:
                    with session.connected():
                        self._serve_until_learning(session)
                finally:
                    self.result.rig_seconds += session.rig_s
                self._learn(learn)
        except KeyboardInterrupt:
            self.result.interrupted = True
        except PoiseError as error:
            self.exchange.say(str(error))
            if not isinstance(error, RigFault):
                raise
            self.exchange.ended = error.name
            self.result.record(error)
        finally:
            self.exchange.enter("closed")
            self._reply(False, f"The node has ended. {self.exchange.message}")
        return self.result

    def _serve_until_learning(self, session: Session) -> None:
        robot, exchange = session.robot, self.exchange
        self._session, self._practice = session, Practice(session, self.task, swings=())
        self._agent, self._runner = self._new_agent(), EpisodeRunner(robot, result=self.result)
        self._agent.on_step = self._observed
        self._agent.check_board()
        session.confirm()
        with robot.after_each_read(self._note_tick):
            while True:
                robot.phase = "idle"
                robot.read(DOUBTFUL)
                if request := exchange.take_request():
                    self._request = request
                    if request.job == "learn":
                        return
                    self._reset() if request.job == "reset" else self._play()
                elif exchange.state == "ready":
                    exchange.observation = self._agent.observe_at_rest()

    def _note_tick(self) -> None:
        self._practice.budget.note(self._session.robot.tick)
        if self._session.sink.wants_stop():  # ROS has shut the node down
            raise KeyboardInterrupt

    def _new_agent(self) -> Startable:
        robot, operator, exchange = self._session.robot, self._session.operator, self.exchange

        def setpoints() -> Sequence[float]:
            return exchange.setpoints.wanted(0.0)

        if self._policy:
            return RosPolicyAgent(robot, operator, self._policy, self._rig, setpoints)
        commands = exchange.take_command, self._timeout_s
        return CommandAgent(robot, operator, self._rig, self.task, setpoints, *commands)

    def _reset(self) -> None:
        session, exchange = self._session, self.exchange
        exchange.observation, exchange.ended, exchange.message = None, "", ""
        is_homing = None in session.robot.zeros
        try:
            with session.robot.after_each_read(self._heed_halt):
                self._practice.catch_up()
                self._practice.get_ready()
                self._agent.start.prepare(session.robot, session.operator, by_hand=False)
        except _Halt:
            self._practice.halt()
            for joint in range(len(session.robot.joints)) if is_homing else ():
                session.robot.forget_zero(joint)  # it may not have been checked yet
            exchange.enter("idle")
            self._reply(False, "A stop ended the reset.")
        else:
            exchange.observation = self._agent.observe_at_rest()
            exchange.message = ""  # any request to the operator has been met
            exchange.enter("ready")
            self._reply(True, "Ready.")

    def _play(self) -> None:
        robot, exchange = self._session.robot, self.exchange
        began_s = robot.tick.time_s
        exchange.episode += 1
        self._reply(True, f"Episode {exchange.episode} has started.")
        try:
            with robot.after_each_read(self._heed_halt), self._runner.time_limit(None):
                while not (self._policy or exchange.has_command):  # the board stays disarmed
                    robot.read()
                    exchange.observation = self._agent.observe_at_rest()
                with robot.after_each_read(self._heed_budget):
                    ended = self._runner.play(self._agent)
        except _Halt as halt:
            ended = str(halt)
        tripped, exchange.observation = robot.tick.state.fault, self._agent.observe()
        exchange.ended, exchange.on_target = ended, False
        exchange.enter("stopping")
        self._practice.played_s += robot.tick.time_s - began_s
        robot.phase = "reset"
        self._practice.halt()
        self.result.resets += [ended] * (ended != STOPPED)
        self._session.sink.on_message(f"Episode {exchange.episode} has ended: {ended}.")
        if tripped and not robot.settings.safety.max_resets:
            raise RigFault("too_many_resets", ended)
        exchange.enter("idle")

    def _observed(self, observation: list[float], on_target: bool) -> None:
        self.exchange.observation, self.exchange.on_target = observation, on_target

    def _heed_halt(self) -> None:
        if self.exchange.halt_reason:
            raise _Halt(self.exchange.halt_reason)

    def _heed_budget(self) -> None:
        if self._practice.budget.is_spent:  # which the board would soon say, for good
            raise _Halt(OVERLOAD)

    def _learn(self, learn: Callable[[], Learned]) -> None:
        """It has the port to itself, so the rig must be homed again afterwards."""
        exchange = self.exchange
        exchange.observation, exchange.ended, exchange.message = None, "", ""
        self._reply(True, "Learning has started; the status will say how it ends.")
        try:
            learned = learn()
        except BadInput as error:
            learned = Learned(str(error), None)
        except KeyboardInterrupt:
            if exchange.halt_reason != STOPPED:
                raise
            learned = Learned("Learning was stopped; call learn to go on.", None)
        if learned.policy and self._policy:
            self._policy = Policy(learned.policy)
        exchange.say(learned.summary)
        exchange.enter("idle")

    def _reply(self, success: bool, message: str) -> None:
        request, self._request = self._request, None
        if request:
            request.reply.set_result(Reply(success, message))
